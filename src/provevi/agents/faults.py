"""Remember where other packages' adapters have failed, for `doctor`."""

import os
import time
from contextlib import suppress
from pathlib import Path

FOLDER = "adapter-faults"
KEPT_SECONDS = 7 * 24 * 3600

_store: Path | None = None


def keep_in(store: Path) -> None:
    """An adapter is called with no word of the store that it works for."""
    global _store
    _store = store


def note(agent: str, what: str) -> None:
    """A note is an empty file, so a lasting fault leaves only one."""
    with suppress(OSError):
        if _store:
            (_store / FOLDER).mkdir(mode=0o700, exist_ok=True)
            (_store / FOLDER / f"{agent} {what}"[:150].replace(os.sep, " ")).touch(0o600)


def noted(store: Path, agent: str) -> list[str]:
    since = time.time() - KEPT_SECONDS
    notes = (path for path in (store / FOLDER).glob(f"{agent} *") if path.stat().st_mtime > since)
    return sorted(path.name.partition(" ")[2] for path in notes)


def dismiss(store: Path) -> None:
    for path in (store / FOLDER).glob("*"):
        path.unlink(missing_ok=True)
