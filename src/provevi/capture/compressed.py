"""Read a zstd file as the plain one that it holds, without writing that anywhere."""

import errno
import io
from typing import Any, BinaryIO

import zstandard

SUFFIX = ".zst"


def open_plain(path: str) -> BinaryIO:
    file = open(path, "rb")  # noqa: SIM115
    return io.BufferedReader(_Unpacked(file), 1 << 20) if path.endswith(SUFFIX) else file


class _Unpacked(io.RawIOBase):
    """Seeking back starts over, so it suits a look at the head and then one pass."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self._rewind()

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def fileno(self) -> int:
        return self._file.fileno()

    def tell(self) -> int:
        return self._stream.tell()

    def readinto(self, buffer: Any) -> int:
        try:
            return self._stream.readinto(buffer)
        except zstandard.ZstdError as error:
            raise OSError(errno.EILSEQ, f"it can't be unpacked ({error})") from error

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        if offset < self.tell():
            self._rewind()
        while self.tell() < offset and self.read(min(offset - self.tell(), 1 << 20)):
            pass
        return self.tell()

    def close(self) -> None:
        self._file.close()
        super().close()

    def _rewind(self) -> None:
        self._file.seek(0)
        unpacker = zstandard.ZstdDecompressor()
        self._stream = unpacker.stream_reader(self._file, read_across_frames=True, closefd=False)
