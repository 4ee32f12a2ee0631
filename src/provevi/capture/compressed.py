"""Read a zstd file as the plain one that it holds, without writing that anywhere."""

import io
from collections.abc import Iterator
from typing import Any, BinaryIO

import zstandard

from provevi import limits

SUFFIX = ".zst"
PIECE_BYTES = 1024  # Even this can unpack to 32 MiB.
UNFINISHED = "it can't be unpacked to its end, which is missing"


def open_plain(path: str) -> BinaryIO:
    file = open(path, "rb")  # noqa: SIM115
    return io.BufferedReader(_Unpacked(file), 1 << 20) if path.endswith(SUFFIX) else file


def damage(file: BinaryIO, grows: bool) -> str | None:
    """Return what ended the reading of a file from `open_plain` early, if anything did."""
    raw = getattr(file, "raw", None)
    found = raw.damage if isinstance(raw, _Unpacked) else None
    return None if grows and found == UNFINISHED else found


class _Unpacked(io.RawIOBase):
    """Seeking back starts over, so it suits a look at the head and then one pass."""

    _position: int
    _piece: io.BytesIO
    _pieces: Iterator[bytes]

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self.damage: str | None = None
        self._rewind()

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def fileno(self) -> int:
        return self._file.fileno()

    def tell(self) -> int:
        return self._position

    def readinto(self, buffer: Any) -> int:
        if not (size := self._piece.readinto(buffer)):
            self._piece = io.BytesIO(next(self._pieces, b""))
            size = self._piece.readinto(buffer)
        self._position += size
        return size

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        if offset < self._position:
            self._rewind()
        while self._position < offset and self.read(min(offset - self._position, 1 << 20)):
            pass
        return self._position

    def close(self) -> None:
        self._file.close()
        super().close()

    def _rewind(self) -> None:
        self._file.seek(0)
        self._position, self._piece, self._pieces = 0, io.BytesIO(), filter(None, self._unpack())

    def _unpack(self) -> Iterator[bytes]:
        frame, rest, size = None, b"", 0
        try:
            while data := rest or self._file.read(PIECE_BYTES):
                frame = frame or zstandard.ZstdDecompressor().decompressobj()
                yield (piece := frame.decompress(data))
                size += len(piece)
                if size > limits.FREE_BYTES + limits.EXPANSION * self._file.tell():
                    self.damage = f"it unpacks to over {limits.EXPANSION:,} times its size"
                    return
                frame, rest = (None, frame.unused_data) if frame.eof else (frame, b"")
        except zstandard.ZstdError as error:
            self.damage = f"it can't be unpacked to its end ({error})"
        else:
            self.damage = UNFINISHED if frame else None
