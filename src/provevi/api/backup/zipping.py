"""A backup as a file: a zip of a manifest and the store's files, none of them compressed.

The ledger is compressed already, and this way nothing can unpack to more than the file's size.
"""

import io
import os
import shutil
import stat
import struct
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import datetime
from fnmatch import fnmatchcase
from pathlib import Path

import msgspec
from msgspec import Struct

from provevi.errors import ProveviError
from provevi.home import created
from provevi.limits import BACKUP_DEPTH, BACKUP_LIST_BYTES, MIB

FORMAT = 1
MANIFEST = "provevi-backup.json"
# A backup holds all that is in the store's folder, but for what starts with a dot, and these.
LEFT_OUT = (
    *("index.db", "prices.cache"),  # They are rebuilt.
    *("credentials.json", "hub.json", "inbox", "open.html"),  # They hold secrets in the clear.
    *("receipts", "runs", "recorder.*", "*.lock"),  # They are true only here and now.
    "hub",  # A team's record, which `hub backup` copies.
    *("*-wal", "*-shm", "*-journal"),  # A database's snapshot needs none.
    MANIFEST,
)


class Format(Struct):
    format: int


class Manifest(Format):
    version: str  # Of the provevi that made it.
    made_at: datetime
    files: int


class BadBackup(ProveviError):
    def __init__(self, path: Path, why: str) -> None:
        super().__init__(f"{path} can't be restored: {why}. Nothing was changed.")


def belongs(name: str) -> bool:
    """Whether a backup may hold this path, which is relative to the store."""
    parts = name.casefold().split("/")  # Some file systems ignore case.
    plain = all(part and part[0] != "." and "\\" not in part for part in parts)
    left_out = any(fnmatchcase(parts[0], pattern) for pattern in LEFT_OUT)
    return plain and name.isprintable() and len(parts) <= BACKUP_DEPTH and not left_out


def write(path: Path, files: Iterable[tuple[str, Path]], version: str, made_at: datetime) -> int:
    """Return the number of files. One that is gone by its turn is passed over."""
    with created(path) as file, zipfile.ZipFile(file, "w") as archive:
        for name, source in files:
            try:
                descriptor = os.open(source, os.O_RDONLY)
            except FileNotFoundError:
                continue
            member = _member(name, made_at, os.fstat(descriptor).st_size)
            with open(descriptor, "rb") as content, archive.open(member, "w") as stored:
                shutil.copyfileobj(content, stored, MIB)
        manifest = Manifest(FORMAT, version, made_at, len(archive.filelist))
        archive.writestr(_member(MANIFEST, made_at, 0), msgspec.json.encode(manifest))
    return manifest.files


class Archive:
    """A backup whose list of files has been checked. `unpack` checks each one's bytes."""

    def __init__(self, path: Path, archive: zipfile.ZipFile) -> None:
        self._archive = archive
        members = {member.orig_filename: member for member in archive.infolist()}
        if MANIFEST not in members or members[MANIFEST].file_size > MIB:
            raise BadBackup(path, "it is not a backup of provevi's")
        if not _is_stored(members[MANIFEST]):
            raise BadBackup(path, "it has been packed anew, or by a later provevi")
        text = archive.read(members.pop(MANIFEST))
        if (found := msgspec.json.decode(text, type=Format).format) != FORMAT:
            why = f"it has format {found}, and this provevi reads format {FORMAT}. Upgrade provevi"
            raise BadBackup(path, why)
        self.manifest = msgspec.json.decode(text, type=Manifest)
        if not len(members) == self.manifest.files == len(archive.infolist()) - 1:
            raise BadBackup(path, "files have been added to it, or taken out")
        for name, member in members.items():
            if not belongs(name) or not _is_stored(member):
                raise BadBackup(path, f"it holds {name[:100]!a}, which is no plain file of a store")
        self.names = list(members)
        self.size = sum(member.file_size for member in members.values())
        if self.size > path.stat().st_size:
            raise BadBackup(path, "it claims to hold more than its own size")

    def unpack(self, names: Iterable[str], folder: Path) -> None:
        for name in names:
            for parent in reversed(Path(name).parents):
                (folder / parent).mkdir(mode=0o700, exist_ok=True)
            with self._archive.open(name) as stored, created(folder / name) as file:
                shutil.copyfileobj(stored, file, MIB)


@contextmanager
def opened(path: Path) -> Iterator[Archive]:
    """Turn each sign of damage, here or in `unpack`, into `BadBackup`."""
    if not stat.S_ISREG(path.stat().st_mode):
        raise BadBackup(path, "it is not a file")
    damage = (zipfile.BadZipFile, EOFError, NotImplementedError, struct.error, OverflowError)
    try:
        with _Bounded(io.FileIO(path)) as file, zipfile.ZipFile(file) as archive:
            yield Archive(path, archive)
    except (*damage, ValueError, RecursionError, msgspec.DecodeError) as error:
        why = f"it is cut short, damaged or no backup ({str(error)[:200] or 'it ends early'})"
        raise BadBackup(path, why) from error
    except (FileExistsError, NotADirectoryError) as error:
        raise BadBackup(path, "two of its files have one place") from error


class _Bounded(io.BufferedReader):
    """`zipfile` loads the list of files in one read, of whatever length the file says."""

    def read(self, size: int | None = -1, /) -> bytes:
        if size and size > BACKUP_LIST_BYTES:
            raise zipfile.BadZipFile("it lists too many files")
        return super().read(size)


def _member(name: str, at: datetime, size: int) -> zipfile.ZipInfo:
    member = zipfile.ZipInfo(name, at.timetuple()[:6])
    member.external_attr, member.file_size = (stat.S_IFREG | 0o600) << 16, size
    return member


def _is_stored(member: zipfile.ZipInfo) -> bool:
    plain = stat.S_IFMT(member.external_attr >> 16) in (0, stat.S_IFREG)
    whole = member.compress_type == zipfile.ZIP_STORED and member.compress_size == member.file_size
    return plain and whole and member.header_offset >= 0 and not member.flag_bits & 1  # Encrypted.
