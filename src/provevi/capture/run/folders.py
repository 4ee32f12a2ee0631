"""The folders of runs. Each is locked while its run lasts, so a run that was killed shows."""

import os
import shutil
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from provevi import locks
from provevi.capture.run import notes
from provevi.home import Home, RunHome

STARTED = "started"  # An empty file, with the run's start by the file system's clock.
OFF_THE_RECORD = "off-the-record"


def create(home: RunHome, *, recorded: bool) -> None:
    """The folder appears locked, and stays so until this process ends."""
    home.create()
    home.runs.mkdir(mode=0o700, exist_ok=True)
    draft = home.runs / f".{home.run}"
    draft.mkdir(mode=0o700)
    locks.acquire(os.open(draft, os.O_RDONLY), 0)
    (draft / notes.FIRINGS).mkdir()
    (draft / (STARTED if recorded else OFF_THE_RECORD)).touch()
    draft.rename(home.folder)


def started(home: RunHome) -> float | None:
    """Return None if the run is off the record, or its folder is gone."""
    with suppress(FileNotFoundError):
        return (home.folder / STARTED).stat().st_mtime
    return None


def remove(home: RunHome) -> None:
    """An inbox stays for as long as it holds something."""
    shutil.rmtree(home.folder, ignore_errors=True)
    for folder in (*home.inboxes.glob("*"), home.inboxes):
        with suppress(OSError):
            folder.rmdir()


def abandoned(home: Home) -> Iterator[RunHome]:
    """Yield the runs that were killed, or whose agents have outlived them."""
    names = {path.name for path in (*home.runs.glob("[!.]*"), *home.run_inboxes.glob("*"))}
    runs = (RunHome(home.path, name) for name in sorted(names))
    return (run for run in runs if not _is_locked(run.folder))


def any_off_the_record(home: Home) -> bool:
    return any(_is_locked(path.parent) for path in home.runs.glob(f"*/{OFF_THE_RECORD}"))


def _is_locked(folder: Path) -> bool:
    with suppress(FileNotFoundError), locks.holding(folder, 0, shared=True) as free:
        return free is None
    return False
