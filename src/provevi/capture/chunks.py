"""Cut a session file into runs of whole lines."""

from collections.abc import Callable, Iterator
from io import BytesIO
from typing import BinaryIO, NamedTuple

from provevi import limits
from provevi.agents.adapter import Frame
from provevi.ledger import blocks
from provevi.limits import MIB
from provevi.model.records import is_json_object

CHUNK_BYTES = 2 * MIB


class Chunk(NamedTuple):
    data: bytes
    end: int  # Where in the file the next begins.
    full_bytes: int | None = None  # The length of its last line, if that was cut.
    frames: tuple[Frame, ...] = ()

    def lines(self) -> list[bytes]:
        """As `data.split(b"\\n")`, which looks at one byte at a time and takes twice as long."""
        found = [line.removesuffix(b"\n") for line in BytesIO(self.data)]
        return [*found, b""] if self.data.endswith(b"\n") else found


def whole(file: BinaryIO, size: int) -> Iterator[Chunk]:
    file.seek(0)
    if data := file.read(min(size, limits.RECORD_BYTES)):
        yield Chunk(data, size, size if size > limits.RECORD_BYTES else None)


def framed(
    file: BinaryIO, start: int, read: Callable[[BinaryIO], Iterator[Frame]]
) -> Iterator[Chunk]:
    file.seek(start)
    ends = ((frame, file.tell()) for frame in read(file))
    for run in blocks.fill(ends, lambda pair: len(pair[0].data), CHUNK_BYTES):
        frames = tuple(frame for frame, _ in run)
        yield Chunk(b"\n".join(frame.data for frame in frames) + b"\n", run[-1][1], None, frames)


def lines(file: BinaryIO, start: int) -> Iterator[Chunk]:
    file.seek(start)
    while data := file.read(CHUNK_BYTES):
        data += b"" if data.endswith(b"\n") else file.readline(limits.RECORD_BYTES)
        if data.endswith(b"\n"):
            yield Chunk(data, file.tell())
            continue
        last = data.rfind(b"\n") + 1
        last_start = file.tell() - len(data) + last
        if len(data) - last >= limits.RECORD_BYTES and _skip_line(file):
            yield Chunk(data + b"\n", file.tell(), file.tell() - last_start - 1)
            continue
        # A whole last line needs no newline. An unfinished one waits.
        if is_json_object(data[last:]):
            yield Chunk(data, last_start + len(data) - last)
        elif last:
            yield Chunk(data[:last], last_start)
        return


def _skip_line(file: BinaryIO) -> bool:
    """Return whether the line has an end."""
    return any(part.endswith(b"\n") for part in iter(lambda: file.readline(CHUNK_BYTES), b""))
