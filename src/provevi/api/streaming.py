"""Record an agent's stream on a thread of its own, so that the stream never waits for the store."""

import os
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress

from provevi import clock
from provevi.agents import registry
from provevi.agents.streams import Splitter
from provevi.errors import WrongCall
from provevi.home import Home
from provevi.limits import MIB

BACKLOG_BYTES = 4 * MIB
PAUSE_SECONDS = 0.05  # Lines that follow one another closely share a commit.
RETRY_SECONDS = 0.25  # For lines that couldn't be placed or written.


def splitter_of(agent: str) -> Splitter:
    adapter = registry.find(agent)
    if not (splitter := adapter.splitter()):
        raise WrongCall(f"{adapter.title} has no stream to record.")
    return splitter


def examples() -> list[str]:
    return [line for agent in registry.ADAPTERS.values() for line in agent.stream_examples]


class Recording:
    """Any thread may use it. Whatever goes wrong in recording only makes it call `warn`."""

    def __init__(
        self,
        agent: str,
        warn: Callable[[str], None],
        folder: str | None = None,
        home: Home | None = None,
    ) -> None:
        """`folder` is where the agent works, for a stream that doesn't say."""
        self._agent, self._warn = agent, warn
        self._folder = folder and os.path.abspath(os.path.expanduser(folder))
        self._splitter = splitter_of(agent)
        self._home, self._began_ms = home or Home.find(), clock.now_ms()
        self._changed = threading.Condition()
        self._chunks: list[tuple[bytes, int]] = []
        self._written = self._taken = self._saved = self._wanted = 0  # In bytes.
        self._last_ms = 0
        self._closed = self._over = False
        self._thread = threading.Thread(target=self._run, name="provevi", daemon=True)
        self._thread.start()

    def write(self, chunk: bytes, at_ms: int | None = None) -> None:
        """Take any part of the stream, and return at once."""
        with self._changed:
            if not self._closed:
                self._last_ms = max(self._last_ms, at_ms or clock.now_ms())
                self._chunks.append((chunk, self._last_ms))
                self._written += len(chunk)
                if len(self._chunks) == 1 or self._is_behind():
                    self._changed.notify_all()

    def passing(self, chunks: Iterable[bytes]) -> Iterator[bytes]:
        """Take each chunk as it is yielded, and close at the end."""
        try:
            for chunk in chunks:
                self.wait_for_room()
                self.write(chunk)
                yield chunk
        finally:
            self.close()

    def write_message(self, message: object) -> None:
        """Take what the agent's Python SDK has made of a line."""
        self.write(self._splitter.encode(message) + b"\n")

    def wait_for_room(self) -> None:
        """Keep a stream that is faster than the store from filling the memory."""
        with self._changed:
            self._changed.wait_for(lambda: self._over or not self._is_behind())

    def sync(self, seconds: float) -> None:
        """Wait until the whole lines that were written are on disk, or can't be."""
        with self._changed:
            self._wanted = goal = self._written
            self._changed.notify_all()
            self._changed.wait_for(lambda: self._over or self._saved >= goal, seconds)

    def close(self, seconds: float | None = None) -> None:
        """Record what is left, and then the files of the stream's sessions."""
        with self._changed:
            self._closed = True
            self._changed.notify_all()
        self._thread.join(seconds)

    def _is_behind(self) -> bool:
        return self._written - self._taken >= BACKLOG_BYTES

    def _take(self, seconds: float | None) -> tuple[list[tuple[bytes, int]], bool]:
        """Return the next chunks, and whether they are the last."""

        def is_urgent() -> bool:
            return self._closed or self._wanted > self._saved or self._is_behind()

        with self._changed:
            self._saved = self._taken
            self._changed.notify_all()
            self._changed.wait_for(lambda: self._chunks or self._closed, seconds)
            self._changed.wait_for(is_urgent, PAUSE_SECONDS)
            chunks, self._chunks, self._taken = self._chunks, [], self._written
            self._changed.notify_all()
            return chunks, self._closed

    def _run(self) -> None:
        try:
            self._record()
        except Exception as error:  # A fault of provevi's own must not reach the stream either.
            self._warn(f"The rest of the stream wasn't recorded ({type(error).__name__}).")
        finally:
            with self._changed:
                self._closed = self._over = True
                self._changed.notify_all()

    def _record(self) -> None:
        # These load while the first lines already pass.
        from provevi.api.store import Store
        from provevi.capture.stream_lines import Lines
        from provevi.capture.streams import STORE_FAULTS, StreamRecorder

        lines, last = Lines(), False
        recorder = StreamRecorder(
            self._home, self._agent, self._splitter, self._began_ms, self._folder, self._warn
        )
        while not last:
            chunks, last = self._take(RETRY_SECONDS if recorder.is_waiting else None)
            for chunk, at_ms in chunks:
                for line in lines.feed(chunk):
                    recorder.take(*line, at_ms)
            recorder.commit()
        for line in lines.finish():
            recorder.take(*line, self._last_ms)
        recorder.finish(self._last_ms)
        if self._written:
            with suppress(*STORE_FAULTS), Store(self._home) as store:
                store.sign()
