"""A folder that the user syncs elsewhere. Files are added to it, and never changed or deleted."""

import os
import re
from collections.abc import Iterator
from hashlib import sha256
from itertools import count
from pathlib import Path

from provevi import limits
from provevi.errors import ProveviError
from provevi.ledger.note import InvalidNote, Verifier, claimed_checkpoint
from provevi.model.anchors import Sighting
from provevi.model.wording import mark_invisible

_NAME = re.compile(r"(?P<size>[0-9]{12,})-[0-9a-f]{8}-(?P<place>[0-9a-f]{8})\b")


def title(folder: Path) -> str:
    return mark_invisible(f"the folder {folder}")


def share(folder: Path, key: Verifier) -> Path:
    """Return the part that a store and its copies write to."""
    if not folder.is_dir():  # To make it would hide a disk that isn't mounted.
        raise ProveviError(f"{folder} isn't there, or isn't a folder.")
    return folder / f"provevi-{sha256(key.public_key).hexdigest()[:16]}"


def put(own: Path, note: str, place: str) -> None:
    checkpoint, data = claimed_checkpoint(note), note.encode()
    log = own / checkpoint.origin.rpartition("/")[2]
    own.mkdir(exist_ok=True)
    log.mkdir(exist_ok=True)
    stem = f"{checkpoint.size:012}-{checkpoint.root[:4].hex()}-{place}"
    # Synced disks often lack links, and a rename would replace. So a crash may leave half a file.
    for number in count():
        path = log / f"{stem}{f'.{number}' * bool(number)}.checkpoint"
        try:
            with path.open("xb") as file:
                file.write(data)
                file.flush()
                os.fsync(file.fileno())
            return
        except FileExistsError:
            if _read(path) == data:
                return


def read(
    folder: Path, key: Verifier, by: str, known: dict[str, int] | None = None
) -> Iterator[Sighting]:
    """Yield the checkpoints that the key has signed. Any other file is no evidence either way.

    `known` has a size for some origins, below which files aren't read again.
    """
    sizes = {origin.rpartition("/")[2]: size for origin, size in (known or {}).items()}
    for parent, _, names in os.walk(folder, onerror=_raise) if folder.exists() else ():
        for name in sorted(names):
            named, path = _NAME.match(name), Path(parent, name)
            if named and int(named["size"]) < sizes.get(path.parent.name, 0):
                continue
            try:
                note = _read(path).decode("utf-8-sig").replace("\r\n", "\n").strip() + "\n"
                found = Verifier(claimed_checkpoint(note).origin, key.public_key).open(note)
                at_ms = path.stat().st_mtime_ns // 1_000_000
            except (InvalidNote, UnicodeError, FileNotFoundError):
                continue
            if found.size:
                place = named["place"] if named else None
                yield Sighting(by, found.origin, found.size, note, at_ms, place)


def _read(path: Path) -> bytes:
    if not path.is_file() or path.stat().st_size > limits.NOTE_FILE_BYTES:
        return b""
    return path.read_bytes()


def _raise(error: OSError) -> None:
    if not isinstance(error, FileNotFoundError):
        raise error
