"""Follow the folders in an inbox that an agent keeps open, and delete each once it has let go."""

import fcntl
import os
import shutil
import signal
import sys
import time
from contextlib import suppress
from pathlib import Path

from provevi import losses
from provevi.agents.registry import ADAPTERS
from provevi.capture import discovery
from provevi.capture.files import FileRecorder
from provevi.capture.gate import Gate
from provevi.home import Home
from provevi.ledger.ledger import Ledger

KEPT = ".kept"  # Marks a folder that has been reported, and is left to the user.
SILENCE_SECONDS = 86_400  # Where nothing tells who has a file open, this long a silence does.


def record(ledger: Ledger, agents: list[str]) -> None:
    home, gate = ledger.home, None
    for agent in agents:
        for folder, finished in ADAPTERS[agent].inbox_folders(home.inbox(agent)):
            closed = _is_closed(folder, finished)  # Asked first, so nothing can follow.
            # The deepest files come first, and by number: they say where the session is from.
            paths = sorted(discovery.walk(str(folder), []), key=lambda p: (-p.count("/"), len(p)))
            recorder, excluded = FileRecorder(ledger), set[str]()
            for change in filter(None, map(recorder.change, paths)):
                gate = gate or Gate(home)
                recorder.record(gate, change)
                if recorder.report.excluded > len(excluded):
                    excluded.add(change.path)
            recorder.commit()
            if closed and not (folder / KEPT).exists():
                with suppress(OSError):  # It is tried again.
                    _dispose(folder, recorder, excluded, home)


def _dispose(folder: Path, recorder: FileRecorder, excluded: set[str], home: Home) -> None:
    """Delete a folder if each of its files, of whatever name, is in the ledger or must not be."""
    files = (os.path.realpath(path) for path in folder.rglob("*") if path.is_file())
    left = [path for path in files if path not in excluded and not recorder.has_consumed(path)]
    if not left:
        shutil.rmtree(folder, ignore_errors=True)
    elif not recorder.report.failed:  # What failed may pass, so the next look decides.
        (folder / KEPT).touch()
        name = os.path.basename(min(left))
        losses.note(home.path, f"{name} can't be read to its end, so the inbox keeps {folder.name}")


def is_open(path: Path) -> bool:
    return path.is_dir() and not _is_closed(path, False)


def _is_closed(folder: Path, finished: bool) -> bool:
    paths = list(discovery.walk(str(folder), []))
    with suppress(OSError):
        found = [os.stat(path) for path in paths]
        if sys.platform == "linux" and any(each.st_size for each in found):
            with suppress(OSError):
                return not any(map(_has_writer, paths))
        last = max(each.st_mtime for each in (folder.stat(), *found))
        return finished or time.time() - last > SILENCE_SECONDS
    return False


def _has_writer(path: str) -> bool:
    """Linux grants a lease for reading only on a file that no process has open for writing."""
    with open(path, "rb") as file:
        fcntl.fcntl(file, fcntl.F_SETSIG, signal.SIGURG)  # The default would end this process.
        try:
            fcntl.fcntl(file, fcntl.F_SETLEASE, fcntl.F_RDLCK)
        except BlockingIOError:
            return True
    return False
