"""Remember what couldn't be recorded, for `doctor`.

A note is an empty file whose name is the message, since that still fits on a full disk. If the
store can't be written at all, it goes into the temporary folder.
"""

import os
import re
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple
from zlib import crc32

FOLDER = "losses"
MOST_BYTES = 150  # Of a message, as a file's name has at most 255.


class Loss(NamedTuple):
    at_ms: int
    what: str
    path: Path


def note(store: Path, what: str) -> None:
    told = re.sub("[/\0\n]", " ", what).encode(errors="replace")[:MOST_BYTES]
    # One note a second is enough, and keeps a lasting fault from filling the folder.
    name = f"{_prefix(store)}{int(time.time())}000 {told.decode(errors='ignore')}"
    for folder in _folders(store):
        with suppress(OSError):
            folder.mkdir(mode=0o700, exist_ok=True)
            os.close(os.open(folder / name, os.O_CREAT | os.O_WRONLY | os.O_NOFOLLOW, 0o600))
            return


def noted(store: Path) -> list[Loss]:
    found = []
    for folder in _folders(store):
        with suppress(OSError):
            for path in folder.glob(f"{_prefix(store)}*"):
                match = re.fullmatch(r"(\d{13}) (.+)", path.name.removeprefix(_prefix(store)))
                if match and path.lstat().st_uid == os.getuid():
                    found.append(Loss(int(match[1]), match[2], path))
    return sorted(found)


def _folders(store: Path) -> tuple[Path, Path]:
    return store / FOLDER, Path("/tmp")  # Not TMPDIR: the agent's may differ from the shell's.


def _prefix(store: Path) -> str:
    return f"provevi-{crc32(os.fsencode(store)):08x}-"
