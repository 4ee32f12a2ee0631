"""Run a command as if nothing stood between it and its caller.

It shares this process's group, so the terminal, job control and pipelines work as they would
without it. Only a signal that was sent to this process alone has to be passed on.
"""

import errno
import math
import os
import resource
import shutil
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from signal import SIG_BLOCK, SIG_DFL, SIG_SETMASK, SIG_UNBLOCK, Signals
from typing import NoReturn

ENDING = {Signals.SIGHUP, Signals.SIGINT, Signals.SIGQUIT, Signals.SIGTERM}
PASSED_ON = {*ENDING, Signals.SIGALRM, Signals.SIGUSR1, Signals.SIGUSR2, Signals.SIGTSTP}
NOT_EXECUTABLE, NOT_FOUND = 126, 127
REPEAT_SECONDS = 0.01  # `timeout` signals a process, and at once its group too.
HURRY_SECONDS = 2
_PR_SET_PDEATHSIG = 1


class Child:
    def __init__(self, command: Sequence[str], environment: Mapping[str, str]) -> None:
        """Raise OSError if it can't start. No thread may exist yet, or it would take signals."""
        heeded = {number for number in PASSED_ON if signal.getsignal(number) != signal.SIG_IGN}
        self._signals = {*heeded, Signals.SIGCHLD, Signals.SIGCONT}
        for number in (Signals.SIGCHLD, Signals.SIGCONT):
            signal.signal(number, lambda *_: None)  # Some systems drop what has no handler.
        mask = signal.pthread_sigmask(SIG_BLOCK, self._signals)
        tie = _tie_to_this_process()

        def prepare() -> None:
            tie()
            for number in heeded:
                signal.signal(number, SIG_DFL)
            signal.pthread_sigmask(SIG_SETMASK, mask)

        def start(*words: str) -> subprocess.Popen[bytes]:
            return subprocess.Popen(words, env=environment, close_fds=False, preexec_fn=prepare)

        try:
            self._process = start(*command)
        except OSError as error:
            if error.errno != errno.ENOEXEC:
                raise
            script = shutil.which(command[0], path=environment.get("PATH")) or command[0]
            self._process = start("/bin/sh", script, *command[1:])  # As shells run such a file.
        self._witness = _Witness()

    def wait(self) -> int:
        """Return its exit status, or the negative of the signal that ended it."""
        pid = self._process.pid
        while True:
            found, status = os.waitpid(pid, os.WNOHANG | os.WUNTRACED)
            if not found:
                self._pass_on(signal.sigwait(self._signals))
            elif os.WIFSTOPPED(status):
                _stop_too(os.WSTOPSIG(status))
            else:
                self._witness.dismiss()
                self._process.returncode = os.waitstatus_to_exitcode(status)
                for number in signal.sigpending() & self._signals:  # These were meant for it.
                    signal.sigwait([number])
                return self._process.returncode

    def _pass_on(self, number: int) -> None:
        pid = self._process.pid
        with suppress(OSError):
            if number in PASSED_ON:
                time.sleep(REPEAT_SECONDS)
                witness, self._witness = self._witness, _Witness()
                if number in signal.sigpending():
                    signal.sigwait([number])
                if witness.dismiss() == number and os.getpgid(pid) == os.getpgrp():
                    return
            if number != Signals.SIGCHLD:
                os.kill(pid, number)


class _Witness:
    """A process of this group that nobody would signal by itself.

    No system says whether a signal was sent to a process or to its group, but this one's fate does.
    """

    def __init__(self) -> None:
        self._pid = None
        reading, self._writing = os.pipe()
        streams = [(os.POSIX_SPAWN_DUP2, reading, stream) for stream in range(3)]
        with suppress(OSError):  # Without one, every signal is passed on.
            command = ["sh", "-c", "ulimit -c 0; read line"]
            self._pid = os.posix_spawn("/bin/sh", command, {}, file_actions=streams, setsigmask=())
        os.close(reading)

    def dismiss(self) -> int | None:
        """Return the signal that has reached it, if any."""
        os.close(self._writing)
        if self._pid is None:
            return None
        status = os.waitpid(self._pid, os.WUNTRACED)[1]
        if not os.WIFSTOPPED(status):
            return os.WTERMSIG(status) if os.WIFSIGNALED(status) else None
        os.kill(self._pid, Signals.SIGKILL)
        os.waitpid(self._pid, 0)
        return os.WSTOPSIG(status)


def status_of(error: OSError) -> int:
    """What a shell exits with when it can't start a command."""
    return NOT_FOUND if isinstance(error, FileNotFoundError) else NOT_EXECUTABLE


def wait_for(work: threading.Thread, seconds: float = math.inf) -> None:
    """Once the command has ended, a signal to end leaves what follows only a moment."""
    deadline = time.monotonic() + seconds
    while work.is_alive() and time.monotonic() < deadline:
        work.join(0.05)
        if signal.sigpending() & ENDING:
            deadline = min(deadline, time.monotonic() + HURRY_SECONDS)


def end_with(status: int) -> NoReturn:
    """A shell acts on whether a command exited or was killed, so this process does the same."""
    if status < 0:
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        _suffer(-status)
    os._exit(128 - status if status < 0 else status)


def _stop_too(number: int) -> None:
    """Let the shell see its job stop. But whoever stops the command from afar wakes only that."""
    if number != Signals.SIGSTOP or _is_in_foreground():
        _suffer(number)


def _is_in_foreground() -> bool:
    with suppress(OSError), open("/dev/tty", "rb", buffering=0) as terminal:
        return os.tcgetpgrp(terminal.fileno()) == os.getpgrp()
    return False


def _suffer(number: int) -> None:
    with suppress(OSError):  # Neither SIGKILL nor SIGSTOP has a handler.
        signal.signal(number, SIG_DFL)
    signal.raise_signal(number)
    signal.pthread_sigmask(SIG_SETMASK, signal.pthread_sigmask(SIG_UNBLOCK, [number]))


def _tie_to_this_process() -> Callable[[], object]:
    """Return a call by which a child has SIGKILL passed on too, where the system can do that."""
    if sys.platform == "linux":
        with suppress(ImportError, OSError, AttributeError):
            import ctypes

            prctl = ctypes.CDLL(None).prctl
            return lambda: prctl(_PR_SET_PDEATHSIG, ctypes.c_ulong(Signals.SIGKILL))
    return lambda: None
