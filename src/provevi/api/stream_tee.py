"""Copy stdin to stdout, and hand a recording the same bytes."""

import os
import select
import signal
import stat
import sys
import threading
from collections.abc import Callable

from provevi.api.streaming import Recording

STDIN, STDOUT, STDERR = 0, 1, 2
CHUNK_BYTES = 1 << 16
SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
GRACE_SECONDS = 2  # The agent gets the same signal, and has last words.
SWITCH_SECONDS = 0.0005  # How long recording may keep the interpreter from copying.


class Tee:
    def __init__(self, agent: str, warn: Callable[[str], None], folder: str | None) -> None:
        # A standard stream that is closed would pass its number on to one of the store's files.
        while (spare := os.open(os.devnull, os.O_RDWR)) <= STDERR:
            pass
        os.close(spare)
        self._recording = Recording(agent, warn, folder)
        self._reading = threading.Lock()  # Held while bytes are read, but not yet handed over.
        self._signal: int | None = None
        self._fault: OSError | None = None
        self._woken, self._wake = os.pipe()

    def run(self) -> None:
        """Copy until the input ends. After a signal, record what was read and die of it."""
        # Any thread may get a signal, and a handler runs only once this one is awake.
        os.set_blocking(self._wake, False)
        signal.set_wakeup_fd(self._wake)
        for number in SIGNALS:
            if signal.getsignal(number) != signal.SIG_IGN:
                signal.signal(number, self._note_signal)
        sys.setswitchinterval(SWITCH_SECONDS)
        copier = threading.Thread(target=self._copy, daemon=True)
        copier.start()
        os.read(self._woken, 1)
        copier.join(GRACE_SECONDS)
        self._reading.acquire()
        self._recording.close()
        if self._signal:
            signal.signal(self._signal, signal.SIG_DFL)
            signal.raise_signal(self._signal)
        if self._fault:
            raise self._fault

    def _note_signal(self, number: int, frame: object) -> None:
        if self._signal:  # After a second, the next one kills at once.
            signal.signal(number, signal.SIG_DFL)
        self._signal = number

    def _copy(self) -> None:
        try:
            found = os.fstat(STDIN)
            # A stream that was saved is from when its file was written.
            at_ms = found.st_mtime_ns // 1_000_000 if stat.S_ISREG(found.st_mode) else None
            while chunk := self._read(at_ms):
                self._write(memoryview(chunk))
                self._recording.wait_for_room()
        except OSError as error:
            self._fault = error
        finally:
            _close_stdout()  # The next program needn't wait for the store.
            os.write(self._wake, b"!")

    def _read(self, at_ms: int | None) -> bytes:
        select.select([STDIN], [], [])
        with self._reading:
            chunk = os.read(STDIN, CHUNK_BYTES)
            self._recording.write(chunk, at_ms)
        return chunk

    def _write(self, rest: memoryview) -> None:
        while rest:
            try:
                rest = rest[os.write(STDOUT, rest) :]
            except BlockingIOError:
                select.select([], [STDOUT], [])
            except OSError as error:
                # Reading goes on, so that the agent is neither killed nor left unrecorded.
                self._fault = None if isinstance(error, ConnectionError) else error
                _close_stdout()


def _close_stdout() -> None:
    """Its number stays taken, or the next file to be opened would get it."""
    with open(os.devnull, "wb") as nothing:
        os.dup2(nothing.fileno(), STDOUT)
