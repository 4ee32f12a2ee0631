"""Copy a stream, and hand a recording the same bytes."""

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


class Copier(threading.Thread):
    """It closes the sink when the source ends, and then calls `done`."""

    def __init__(
        self, source: int, sink: int, recording: Recording, done: Callable[[], object] = tuple
    ) -> None:
        super().__init__(daemon=True)
        self.fault: OSError | None = None
        self._source, self._sink, self._recording, self._done = source, sink, recording, done
        self._reading = threading.Lock()  # Held while bytes are read, but not yet handed over.
        self._told, self._tell = os.pipe()
        sys.setswitchinterval(SWITCH_SECONDS)
        self.start()

    def run(self) -> None:
        try:
            found = os.fstat(self._source)
            # A stream that was saved is from when its file was written.
            at_ms = found.st_mtime_ns // 1_000_000 if stat.S_ISREG(found.st_mode) else None
            while chunk := self._read(at_ms):
                self._write(memoryview(chunk))
                self._recording.wait_for_room()
        except OSError as error:
            self.fault = error
        finally:
            let_go(self._sink)  # The next program needn't wait for the store.
            self._done()

    def run_dry(self) -> None:
        """Wait until what has come is copied, even if the source stays open."""
        os.write(self._tell, b"!")
        self.join()

    def finish(self) -> None:
        """Read no more, and record what was read."""
        self._reading.acquire()
        self._recording.close()

    def _read(self, at_ms: int | None) -> bytes:
        if self._source not in select.select([self._source, self._told], [], [])[0]:
            return b""
        with self._reading:
            chunk = os.read(self._source, CHUNK_BYTES)
            self._recording.write(chunk, at_ms)
        return chunk

    def _write(self, rest: memoryview) -> None:
        while rest:
            try:
                rest = rest[os.write(self._sink, rest) :]
            except BlockingIOError:
                select.select([], [self._sink], [])
            except OSError as error:
                # Reading goes on, so that the agent is neither killed nor left unrecorded.
                self.fault = None if isinstance(error, ConnectionError) else error
                let_go(self._sink)


class Tee:
    """From stdin to stdout."""

    def __init__(self, agent: str, warn: Callable[[str], None], folder: str | None) -> None:
        fill_standard_streams()
        self._recording = Recording(agent, warn, folder)
        self._signal: int | None = None

    def run(self) -> None:
        """Copy until the input ends. After a signal, record what was read and die of it."""
        # Any thread may get a signal, and a handler runs only once this one is awake.
        woken, wake = os.pipe()
        os.set_blocking(wake, False)
        signal.set_wakeup_fd(wake)
        for number in SIGNALS:
            if signal.getsignal(number) != signal.SIG_IGN:
                signal.signal(number, self._note_signal)
        copier = Copier(STDIN, STDOUT, self._recording, lambda: os.write(wake, b"!"))
        os.read(woken, 1)
        copier.join(GRACE_SECONDS)
        copier.finish()
        if self._signal:
            signal.signal(self._signal, signal.SIG_DFL)
            signal.raise_signal(self._signal)
        if copier.fault:
            raise copier.fault

    def _note_signal(self, number: int, frame: object) -> None:
        if self._signal:  # After a second, the next one kills at once.
            signal.signal(number, signal.SIG_DFL)
        self._signal = number


def fill_standard_streams() -> None:
    """One that is closed would pass its number on to one of the store's files."""
    while (spare := os.open(os.devnull, os.O_RDWR)) <= STDERR:
        pass
    os.close(spare)


def let_go(stream: int) -> None:
    """Close it. Its number stays taken, or the next file to be opened would get it."""
    with open(os.devnull, "r+b") as nothing:
        os.dup2(nothing.fileno(), stream)
