"""Find, start and stop the recorder's process. It tells of itself in the file that it locks."""

import os
import re
import signal
import sys
import time
from contextlib import suppress

import msgspec
from msgspec import Struct

import provevi
from provevi import config, locks
from provevi.errors import ProveviError
from provevi.home import Home, open_private

HOST = "127.0.0.1"
START_SECONDS = 30
STOP_SECONDS = 5

# Nothing else is passed on: the agent's variables hold keys, and an OTLP endpoint would be a loop.
VARIABLES = ("HOME", "PATH", "LANG", "LC_ALL", "TZ", *config.VARIABLES.values())


class Process(Struct):
    pid: int
    version: str
    ready: bool = False
    port: int | None = None  # None while another program holds it.


def command(*words: str) -> list[str]:
    return [sys.executable, "-P", "-m", "provevi", *words]


def environment(home: Home) -> dict[str, str]:
    from provevi.agents.registry import ADAPTERS

    names = [*VARIABLES, *(name for agent in ADAPTERS.values() for name in agent.variables)]
    kept = {name: os.environ[name] for name in names if name in os.environ}
    return kept | {"PROVEVI_HOME": str(home.path)}


def is_older(version: str, than: str) -> bool:
    def order(text: str) -> tuple[list[int], bool, str]:
        release = re.split(r"\.?[a-z+]", text)[0]  # What follows marks a pre-release.
        return [int(part) for part in re.findall(r"\d+", release)], release == text, text

    return order(version) < order(than)


def announce(lock: int, process: Process) -> None:
    os.pwrite(lock, msgspec.json.encode(process).ljust(200), 0)


def last_alive_ms(home: Home) -> int | None:
    """A recorder touches its lock every second, so one that is killed has left the time."""
    with suppress(OSError):
        return (home.path / home.lock("recorder").name).stat().st_mtime_ns // 1_000_000
    return None


def find(home: Home) -> Process | None:
    path = home.lock("recorder")
    for _ in range(100):
        if not path.exists():
            break
        with locks.holding(path, 0, shared=True) as free:
            if free is not None:
                break
        with suppress(msgspec.DecodeError, FileNotFoundError):
            return msgspec.json.decode(path.read_bytes(), type=Process)
        time.sleep(0.01)  # It has the lock, and is about to announce itself.
    return None


def start(home: Home, *, patient: bool = True) -> Process | None:
    """Have a recorder of this version or later running. Impatient callers leave it to another."""
    import subprocess

    home.create()
    with locks.holding(home.lock("start"), START_SECONDS if patient else 0) as turn:
        if turn is None:
            return None
        child, deadline = None, time.monotonic() + START_SECONDS
        while time.monotonic() < deadline:
            process = find(home)
            if process and not is_older(process.version, provevi.__version__):
                if process.ready:
                    return process
            elif child is None:
                with open(home.log, "ab", opener=open_private) as log:
                    child = subprocess.Popen(
                        command("serve", "--on-demand"),
                        stdin=subprocess.DEVNULL,
                        stdout=subprocess.DEVNULL,
                        stderr=log,
                        cwd="/",
                        env=environment(home),
                        start_new_session=True,
                    )
            elif child.poll() is not None:
                break
            time.sleep(0.01)
    raise ProveviError(f"The recorder didn't start. See {home.log}, or run `provevi serve`.")


def stop(home: Home) -> Process | None:
    """Return the process that was stopped, if one ran."""
    if not (process := find(home)):
        return None
    for number in (signal.SIGTERM, signal.SIGKILL):
        with suppress(ProcessLookupError):
            os.kill(process.pid, number)
            os.kill(process.pid, signal.SIGCONT)  # A frozen one can then end in good order.
        deadline = time.monotonic() + STOP_SECONDS
        while time.monotonic() < deadline:
            if not (now := find(home)) or now.pid != process.pid:
                return process
            time.sleep(0.01)
    raise ProveviError(f"The recorder, process {process.pid}, doesn't stop.")


def answers(home: Home) -> bool:
    """Whether the recorder would answer a hook. It says no to an empty message, at once."""
    import socket
    from contextlib import chdir

    with suppress(OSError), chdir(home.path), socket.socket(socket.AF_UNIX) as connection:
        connection.settimeout(2)
        connection.connect(home.socket.name)
        connection.shutdown(socket.SHUT_WR)
        return connection.recv(1) == b"0"
    return False
