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

from provevi.config import ConfigError
from provevi.home import Home, open_private


class Loss(NamedTuple):
    at_ms: int
    what: str
    path: Path


def note(home: Home, what: str) -> None:
    # One note a second is enough, and keeps a lasting fault from filling the folder.
    name = f"{_prefix(home)}{int(time.time())}000 {what.replace('/', ' ')[:150]}"
    for folder in _folders(home):
        with suppress(OSError):
            folder.mkdir(mode=0o700, exist_ok=True)
            os.close(open_private(folder / name, os.O_CREAT | os.O_WRONLY | os.O_NOFOLLOW))
            return


def cause(error: BaseException) -> str:
    """Name an error without its message, which could quote what was to be recorded."""
    if isinstance(error, ConfigError):
        return "config.toml is broken"
    return getattr(error, "strerror", None) or type(error).__name__


def noted(home: Home) -> list[Loss]:
    found = []
    for folder in _folders(home):
        with suppress(OSError):
            for path in folder.glob(f"{_prefix(home)}*"):
                match = re.fullmatch(r"(\d{13}) (.+)", path.name.removeprefix(_prefix(home)))
                if match and path.lstat().st_uid == os.getuid():
                    found.append(Loss(int(match[1]), match[2], path))
    return sorted(found)


def _folders(home: Home) -> tuple[Path, Path]:
    return home.losses, Path("/tmp")  # Not TMPDIR: the agent's may differ from the shell's.


def _prefix(home: Home) -> str:
    return f"provevi-{crc32(os.fsencode(home.path)):08x}-"
