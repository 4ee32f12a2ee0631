"""Follow the folders in an inbox that an agent keeps open, and delete each once it has let go."""

import fcntl
import os
import shutil
import signal
import sys
import time
from contextlib import suppress
from pathlib import Path

from provevi.agents.registry import ADAPTERS
from provevi.capture import discovery
from provevi.capture.files import FileRecorder
from provevi.capture.gate import Gate
from provevi.ledger.ledger import Ledger

SILENCE_SECONDS = 86_400  # Where nothing tells who has a file open, this long a silence does.


def record(ledger: Ledger, agents: list[str]) -> None:
    home, gate = ledger.home, None
    for agent in agents:
        for folder, finished in ADAPTERS[agent].inbox_folders(home.inbox(agent)):
            # The deepest files come first, since they say where the session works.
            paths = list(discovery.walk(str(folder), []))[::-1]
            closed = _is_closed(folder, paths, finished)  # Asked first, so nothing can follow.
            recorder = FileRecorder(ledger)
            understood = True
            for change in filter(None, map(recorder.change, paths)):
                gate = gate or Gate(home)
                understood &= recorder.record(gate, change) or not change.unread_bytes
            recorder.commit()
            if closed and understood and not recorder.report.failed:
                shutil.rmtree(folder, ignore_errors=True)


def is_open(path: Path) -> bool:
    return path.is_dir() and not _is_closed(path, list(discovery.walk(str(path), [])), False)


def _is_closed(folder: Path, paths: list[str], finished: bool) -> bool:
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
