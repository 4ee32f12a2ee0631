"""Open a zip file that can't be trusted. It must look the same to every program that reads zips."""

import os
import stat
import struct
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from hashlib import sha256
from pathlib import Path
from typing import IO, BinaryIO
from zipfile import ZipFile, ZipInfo

from provevi import limits
from provevi.bundles import layout
from provevi.bundles.layout import Malformed, Unsupported
from provevi.limits import MIB

MAGIC = b"PK\3\4"

_LOCAL = struct.Struct("<4s2xHH4xIIIHH")
_END = struct.Struct("<4s6xHIIH")
_END_64 = struct.Struct("<4s28xQQQ4s16x")  # With its locator.
_EXTRA = struct.Struct("<HH")
_PLAIN_EXTRAS = (0x0001, 0x000A, 0x5455, 0x5855, 0x7875)  # Others can rename a member.
_IS_ENCRYPTED, _SIZES_FOLLOW, _IN_EXTRA = 1, 8, 0xFFFFFFFF
_DAMAGE = (zipfile.BadZipFile, zlib.error, struct.error, EOFError, NotImplementedError)


class Archive:
    """Each byte of the file belongs to exactly one member, or to the zip's own records."""

    def __init__(self, file: BinaryIO) -> None:
        self._file, size = file, file.seek(0, os.SEEK_END)
        if self._at(0, len(MAGIC)) != MAGIC:
            raise Unsupported("isn't a zip file, as `provevi bundle` writes one")
        count, start = self._list(size)
        try:
            self._zip = ZipFile(file)
        except ValueError as error:
            raise Malformed("has a member whose name is no text") from error
        listed, at = self._zip.infolist(), 0
        self._members: dict[str, ZipInfo] = {}
        for member in sorted(listed, key=lambda each: each.header_offset):
            self._admit(member)
            if member.header_offset != at:
                raise Malformed("has bytes that belong to no member, or to two")
            at = self._end_of(member)
        if (len(listed), at) != (count, start):
            raise Malformed("has bytes that belong to no member, or to two")
        if sum(member.file_size for member in listed) > MIB + limits.BUNDLE_INFLATION * size:
            raise Malformed("would unpack to far more than any bundle of its size")
        self.names = self._members.keys() - layout.FOLDERS
        for name in self._members.keys() & layout.FOLDERS:
            self.read(name, 0)

    def packed_bytes(self, name: str) -> int:
        return self._member(name).compress_size

    def open(self, name: str) -> IO[bytes]:
        return self._zip.open(self._member(name))

    def read(self, name: str, most: int = limits.BUNDLE_PART_BYTES) -> bytes:
        if self._member(name).file_size > most:
            raise Malformed(f"has a {name} of more than {most:,} bytes")
        with self._whole(name) as member:
            return member.read(most + 1)

    def text(self, name: str) -> str:
        try:
            return self.read(name).decode()
        except UnicodeError:
            raise Malformed(f"has a {name} that is no text") from None

    def digest(self, name: str) -> str:
        with self._whole(name) as member:
            digest = sha256()
            while part := member.read(MIB):
                digest.update(part)
        return digest.hexdigest()

    @contextmanager
    def _whole(self, name: str) -> Iterator[IO[bytes]]:
        """`zipfile` stops at the stated size, and other programs go on. So ask for a byte more."""
        found = self._member(name)
        size, found.file_size = found.file_size, found.file_size + 1
        try:
            with self._zip.open(found) as member:
                yield member
                if member.tell() != size:
                    raise Malformed(f"has a {name} that isn't of the size that it states")
        finally:
            found.file_size = size

    def _member(self, name: str) -> ZipInfo:
        if name not in self._members:
            raise Malformed(f"lacks {name}")
        return self._members[name]

    def _list(self, size: int) -> tuple[int, int]:
        """Return how many members the list has, and where it starts, before it is loaded."""
        end = max(0, size - _END.size)
        magic, count, length, start, comment = _END.unpack(self._at(end, _END.size))
        if magic != b"PK\5\6" or comment:
            raise Malformed("is cut short, or has bytes after its end")
        if end >= _END_64.size:
            first, *wide, second = _END_64.unpack(self._at(end - _END_64.size, _END_64.size))
            if (first, second) == (b"PK\6\6", b"PK\6\7"):
                (count, length, start), end = wide, end - _END_64.size
        if length > limits.BUNDLE_LIST_BYTES:
            raise Malformed("lists far more members than a bundle can have")
        if start + length != end:
            raise Malformed("has bytes that belong to no member, or to two")
        return count, start

    def _admit(self, member: ZipInfo) -> None:
        name = member.orig_filename
        is_folder = name in layout.FOLDERS
        if not (is_folder or layout.is_member(name)):
            raise Malformed(f"holds {name[:80]!a}, which is no part of a bundle")
        if self._members.setdefault(name, member) is not member:
            raise Malformed(f"holds {name} twice")
        kind, method = stat.S_IFMT(member.external_attr >> 16), member.compress_type
        is_stored = method == zipfile.ZIP_STORED and member.compress_size == member.file_size
        if (
            kind not in (0, stat.S_IFDIR if is_folder else stat.S_IFREG)
            or not (is_stored or method == zipfile.ZIP_DEFLATED)
            or member.flag_bits & _IS_ENCRYPTED
            or member.comment
            or not _is_plain(member.extra)
        ):
            raise Malformed(f"has a {name} that is no plain file")

    def _end_of(self, member: ZipInfo) -> int:
        """Some programs go by the header before a member, and others by the list."""
        at: int = member.header_offset
        _, flags, method, *stated, name, extra = _LOCAL.unpack(self._at(at, _LOCAL.size))
        at += _LOCAL.size + int(name)
        facts = member.CRC, member.compress_size, member.file_size
        follow = flags & _SIZES_FOLLOW
        blanks = (0, _IN_EXTRA) if follow else (_IN_EXTRA,)
        agrees = all(said in (fact, *blanks) for said, fact in zip(stated, facts, strict=True))
        is_same = (flags, method) == (member.flag_bits, member.compress_type)
        if agrees and is_same and _is_plain(self._at(at, extra)):
            at += int(extra) + member.compress_size
            if not follow:
                return at
            is_wide = _IN_EXTRA in stated[1:] or max(facts) > _IN_EXTRA
            sizes = b"PK\7\x08" + struct.pack("<IQQ" if is_wide else "<III", *facts)
            if self._at(at, len(sizes)) == sizes:
                return at + len(sizes)
        raise Malformed(f"describes {member.filename} in two ways")

    def _at(self, offset: int, length: int) -> bytes:
        return os.pread(self._file.fileno(), length, min(offset, 2**62))


@contextmanager
def opened(path: Path) -> Iterator[Archive]:
    """Turn each sign of damage, here or while the archive is read, into `Malformed`."""
    if not stat.S_ISREG(path.stat().st_mode):
        raise Unsupported("isn't a file")
    try:
        with path.open("rb") as file:
            yield Archive(file)
    except (*_DAMAGE, UnicodeError) as error:
        raise Malformed(f"is damaged as a zip file ({str(error)[:200]!a})") from error


def _is_plain(extra: bytes) -> bool:
    while len(extra) >= _EXTRA.size:
        kind, length = _EXTRA.unpack_from(extra)
        if kind not in _PLAIN_EXTRAS or length > 32:
            return False
        extra = extra[_EXTRA.size + length :]
    return not extra
