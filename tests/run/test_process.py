"""`run` stands between a command and its caller without either noticing."""

import fcntl
import os
import pty
import signal
import sys
import termios
import time
from signal import Signals

import psutil
import pytest

from provevi import locks, losses
from tests.processes import eventually

# It prints each signal that it gets, and ends on SIGUSR2.
LISTENER = """
import signal
wanted = {signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGTERM, signal.SIGUSR1}
wanted.add(signal.SIGUSR2)
signal.pthread_sigmask(signal.SIG_BLOCK, wanted)
print("ready", flush=True)
while (number := signal.sigwait(wanted)) != signal.SIGUSR2:
    print(number.name, flush=True)
"""


def started(cli, program, **options):
    process = cli.start("run", "--", sys.executable, "-c", program, process_group=0, **options)
    assert process.stdout.readline() == b"ready\n"
    eventually(lambda: len(psutil.Process(process.pid).children()) == 2)
    return process


def test_streams_and_open_files_are_the_commands(cli):
    reading, writing = os.pipe()
    script = f"cat; echo problem >&2; echo extra > /dev/fd/{writing}"

    done = cli("run", "sh", "-c", script, stdin="é\0\n".encode(), pass_fds=[writing])

    assert (done.stdout, os.read(reading, 99)) == ("é\0\n", b"extra\n")
    assert done.stderr == "problem\nprovevi: No session was recorded.\n"


def test_options_after_the_command_are_its_own(cli):
    assert cli("run", "echo", "--no-trace", "--", "-h").stdout == "--no-trace -- -h\n"
    assert "COMMAND" in cli("run", status=2).stderr


@pytest.mark.parametrize(
    ("script", "status"),
    [("exit 42", 42), ("kill -TERM $$", -15), ("kill -INT $$", -2), ("kill -KILL $$", -9)],
)
def test_it_ends_as_the_command_does(cli, script, status):
    cli("run", "--", "sh", "-c", script, status=status)


def test_a_command_that_cant_start_has_a_shells_status(cli, user, home):
    (user / "script").write_text("exit 7")

    assert "absent: No such file" in cli("run", "--", "absent", status=127).stderr
    cli("run", "--", user / "codex", status=127)
    assert "Permission denied" in cli("run", "--", "./script", status=126).stderr
    assert list(home.runs.iterdir()) == []
    (user / "script").chmod(0o700)
    cli("run", "--", "./script", status=7)


def test_signals_are_as_the_caller_left_them(cli):
    program = (
        "import signal; print(signal.pthread_sigmask(0, []), signal.getsignal(signal.SIGHUP).name)"
    )

    def ignore():
        signal.signal(signal.SIGHUP, signal.SIG_IGN)

    assert cli("run", sys.executable, "-c", program, preexec_fn=ignore).stdout == "set() SIG_IGN\n"
    cli("run", "sh", "-c", "kill -PIPE $$", status=-13)


@pytest.mark.parametrize("send", [os.kill, os.killpg])
def test_each_signal_arrives_once(cli, send):
    process = started(cli, LISTENER)
    family = psutil.Process(process.pid)

    for name in ("SIGINT", "SIGTERM", "SIGINT", "SIGHUP", "SIGQUIT", "SIGUSR1"):
        before = set(family.children())
        send(process.pid, Signals[name])
        assert process.stdout.readline() == f"{name}\n".encode()
        eventually(lambda: len(now := set(family.children())) == 2 and now != before)  # noqa: B023
    process.send_signal(signal.SIGUSR2)

    assert (process.communicate()[0], process.returncode) == (b"", 0)


@pytest.mark.parametrize("send", [os.kill, os.killpg])
def test_it_stops_and_goes_on_with_the_command(cli, send):
    process = started(cli, "print('ready', flush=True); print(input())")

    send(process.pid, signal.SIGTSTP)
    assert os.WSTOPSIG(os.waitpid(process.pid, os.WUNTRACED)[1]) == signal.SIGTSTP
    assert psutil.STATUS_STOPPED in {p.status() for p in psutil.Process(process.pid).children()}
    send(process.pid, signal.SIGCONT)

    assert process.communicate(b"again\n", timeout=60)[0] == b"again\n"


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux ties a child to its parent")
def test_killing_it_leaves_no_process(cli):
    process = started(cli, LISTENER)
    children = psutil.Process(process.pid).children()

    process.kill()

    assert process.communicate(timeout=60)[0] == b""
    eventually(lambda: not any(p.is_running() and p.status() != "zombie" for p in children))


def test_the_terminal_is_the_commands(cli):
    def take_terminal():
        fcntl.ioctl(0, termios.TIOCSCTTY, 0)

    def read_until(end):
        text = b""
        while not text.endswith(end + b"\r\n"):
            text += os.read(keyboard, 1)
        return text

    keyboard, terminal = pty.openpty()
    termios.tcsetwinsize(terminal, (33, 111))
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), terminal)
    program = (
        f"import os; print(*os.get_terminal_size(), os.tcgetpgrp(0) == os.getpgrp()){LISTENER}"
    )
    process = cli.start(
        "run",
        sys.executable,
        "-c",
        program,
        start_new_session=True,
        preexec_fn=take_terminal,
        **streams,
    )

    assert read_until(b"ready") == b"111 33 True\r\nready\r\n"
    eventually(lambda: len(psutil.Process(process.pid).children()) == 2)
    os.write(keyboard, b"\x03")
    read_until(b"SIGINT")
    process.send_signal(signal.SIGUSR2)
    assert b"SIGINT" not in read_until(b"recorded.\x1b[0m")
    assert process.wait() == 0


def test_a_signal_cuts_a_long_ending_short(cli, store):
    with locks.holding(store.home.lock("spool"), 0):
        process = started(cli, "print('ready', flush=True); input()")
        process.stdin.write(b"\n")
        process.stdin.flush()
        eventually(lambda: not psutil.Process(process.pid).children())
        while process.poll() is None:
            process.terminate()
            time.sleep(0.05)

    assert process.returncode == 0
    assert b"cut short" in process.stderr.read()


@pytest.mark.parametrize("broken", ["config", "ledger", "folder"])
@pytest.mark.parametrize("options", [[], ["--no-trace"]])
def test_a_broken_store_doesnt_stop_the_command(cli, home, broken, options):
    if broken == "folder":
        home.path.write_text("")
    else:
        home.create()
        getattr(home, broken).write_text("[privacy\n" * 100)

    done = cli("run", *options, "sh", "-c", "echo hello; exit 3", status=3)

    assert done.stdout == "hello\n"
    assert options or "This run isn't recorded" in done.stderr
    for loss in losses.noted(home.path):
        loss.path.unlink()


@pytest.mark.parametrize(
    ("words", "status", "why"),
    [
        (["--no-trace", "--", "true"], 2, "neither --no-trace"),
        (["--", "claude", "--bare"], 1, "--bare keeps `claude` from running hooks"),
        (["--", "codex", "--disable", "hooks"], 1, "keeps `codex` from running hooks"),
        (["--", "codex", "-c", "features.hooks=false"], 1, "keeps `codex` from running hooks"),
    ],
)
def test_a_strict_run_doesnt_start_without_its_hooks(cli, user, words, status, why):
    done = cli("run", "--strict", *words, status=status, env=os.environ | {"PATH": str(user)})
    assert why in done.stderr
