"""Record what a run's agents leave on disk: bodies in its inbox, and their session files."""

import os
import time
from collections.abc import Iterator
from contextlib import closing, suppress

from provevi import locks
from provevi.agents.registry import ADAPTERS
from provevi.capture import compressed, discovery, intake
from provevi.capture.files import FileRecorder
from provevi.capture.gate import Gate
from provevi.capture.run import folders, notes, objectives
from provevi.errors import ProveviError
from provevi.home import Home, RunHome
from provevi.ledger.ledger import Ledger

# Adapters take a file in an inbox by its age: a moment after its last write if it looks whole, and
# much later if not. A run makes files older instead of waiting for that.
MOMENT_SECONDS = 1
SETTLED_SECONDS = 3600
WRITE_SECONDS = 0.05  # For a write that had already begun.


def follow(ledger: Ledger, home: RunHome) -> None:
    """Record what is ready, while the run goes on."""
    intake.drain_spool(ledger)
    intake.drain_inboxes(ledger)
    _record_files(ledger, notes.read(home)[1], 0)


def finish(ledger: Ledger, home: RunHome, patience: float) -> None:
    """Record all that is left, now that nothing more will come."""
    intake.drain_spool(ledger)
    intake.drain_inboxes(ledger)
    sessions, named = notes.read(home)
    found = _session_files(home, {(session.agent, session.id) for session in sessions})
    recorded = _record_files(ledger, [*named, *found], patience)
    _age_inboxes(home, SETTLED_SECONDS)
    intake.drain_inboxes(ledger)
    if not recorded:
        raise ProveviError("Not all session files are recorded yet. Run `provevi import`.")


def finish_shared(ledger: Ledger) -> None:
    """After `setup`, bodies may go to the store's inbox, to which other sessions write too."""
    if intake.drain_inboxes(ledger):
        time.sleep(WRITE_SECONDS)
        _age_inboxes(ledger.home, MOMENT_SECONDS)
        intake.drain_inboxes(ledger)


def finish_abandoned(home: Home) -> None:
    for run in folders.abandoned(home):
        with closing(Ledger(run)) as ledger, suppress(ProveviError):  # The next try may work.
            objectives.release_abandoned(ledger, run)
            # Without its folder, the run has ended, and an agent that it left may still write.
            finish(ledger, run, 0) if run.folder.exists() else follow(ledger, run)
            folders.remove(run)


def _age_inboxes(home: Home, seconds: float) -> None:
    for path in (path for agent in ADAPTERS for path in home.inbox(agent).glob("*")):
        with suppress(FileNotFoundError):
            if path.is_file():
                os.utime(path, (path.stat().st_mtime - seconds,) * 2)


def _record_files(ledger: Ledger, paths: list[str], patience: float) -> bool:
    """Return False if an import is in the way. A file that can't be read is left to one."""
    if not paths:
        return True
    with locks.holding(ledger.home.lock("files"), patience) as turn:
        if turn is None:
            return False
        recorder = FileRecorder(ledger)
        if changes := recorder.changes(map(os.path.realpath, paths)):
            gate = Gate(ledger.home)
            for change in changes:
                recorder.record(gate, change)
            recorder.commit()
    return True


def _session_files(home: RunHome, sessions: set[tuple[str, str]]) -> Iterator[str]:
    """Find them in the agents' history, for the sessions that no hook has told of."""
    since = folders.started(home)
    if since is None:
        return
    for folder in discovery.history_folders() if sessions else ():
        for path in discovery.walk(str(folder), []):
            with suppress(OSError):
                if os.stat(path).st_mtime >= since and _session_of(path) in sessions:
                    yield path


def _session_of(path: str) -> tuple[str, str | None] | None:
    with compressed.open_plain(path) as file:
        found = discovery.recognise(path, file)
    return found and (found[0].id, found[1].session)
