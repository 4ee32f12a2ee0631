"""Cut a stream into lines, however its bytes arrive."""

from collections.abc import Iterator

from provevi import limits


class Lines:
    """Yields each line that isn't blank, with its length if it had to be cut."""

    def __init__(self) -> None:
        self._start = bytearray()
        self._length = 0

    def feed(self, chunk: bytes) -> Iterator[tuple[bytes, int | None]]:
        *whole, rest = chunk.split(b"\n")
        for part in whole:
            self._extend(part)
            yield from self.finish()
        self._extend(rest)

    def finish(self) -> Iterator[tuple[bytes, int | None]]:
        data, length = bytes(self._start), self._length
        self._start, self._length = bytearray(), 0
        if data and not data.isspace():
            yield data, length if length > len(data) else None

    def _extend(self, part: bytes) -> None:
        self._start += part[: limits.RECORD_BYTES - len(self._start)]
        self._length += len(part)
