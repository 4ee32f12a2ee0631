"""A process that runs jobs for a hub, at a lower priority. It ends when the hub does."""

import logging
import os
import socket
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, NamedTuple

from provevi.api import freshness
from provevi.api.receiving import Unsupported
from provevi.errors import NotFound, ProveviError, TooLarge, Unavailable, WrongCall
from provevi.hub.hub import Hub
from provevi.hub.jobs import Answer
from provevi.hub.stores import Indexing
from provevi.model.hub import Member
from provevi.model.sync import Conflict

NICENESS = 5  # Much more, and one that holds a lock would starve on a busy machine.
# Only these cross to the hub, as the errors that derive from them may not survive pickling.
ERRORS = (Conflict, Unsupported, TooLarge, WrongCall, NotFound, Indexing, Unavailable, ProveviError)
FAULT = "The hub can't use this record just now. Its log says why."

log = logging.getLogger("provevi.hub")

Job = tuple[Callable[..., Any], Member, tuple[Any, ...]]


class Outcome(NamedTuple):
    value: Any = None
    cursor: str | None = None  # How far the member's index is afterwards.
    error: ProveviError | None = None
    is_behind: bool = False  # Whether the job found the member's index far behind.
    entries: int = 0  # How many it added to the member's log.


def perform(hub: Hub, job: Job) -> Outcome:
    hub.behind.discard(member := job[1].id)
    return _attempt(hub, job)._replace(is_behind=member in hub.behind)


def _attempt(hub: Hub, job: Job) -> Outcome:
    work, member, arguments = job
    try:
        with hub.store(member) as store:
            before = store.ledger.appended
            value = work(hub, member, store, *arguments)
            cursor = freshness.cursor(store, value.position if isinstance(value, Answer) else None)
            entries = store.ledger.appended - before
        return Outcome(value, cursor, entries=entries)
    except ProveviError as error:
        return Outcome(error=next(kind for kind in ERRORS if isinstance(error, kind))(str(error)))
    except Exception:
        log.exception("`%s` failed in the store of %s", work.__name__, member.name)
        return Outcome(error=ProveviError(FAULT))


class Worker:
    """The hub's end of one process, for one thread at a time."""

    def __init__(self, hub: Hub) -> None:
        self._folder, self._cluster, self._is_dismissed = hub.folder, hub.cluster, False
        self._running: tuple[subprocess.Popen[bytes], Connection] | None = None
        self.starts = 0

    def start(self) -> Connection:
        if self._running and self._running[0].poll() is not None:
            self.close()
        if not self._running:
            ours, theirs = socket.socketpair()
            with theirs:
                command = [sys.executable, "-P", "-m", __name__, str(self._folder)]
                # In a group of its own, which a terminal's Ctrl-C doesn't reach.
                process = subprocess.Popen(command, stdin=theirs.fileno(), process_group=0)
            self._running = process, Connection(ours.detach())
            self.starts += 1
            self._running[1].send(self._cluster)  # Its keys show in no list of processes.
        return self._running[1]

    def perform(self, job: Job, seconds: float | None) -> Outcome:
        with suppress(OSError, EOFError):
            (line := self.start()).send(job)
            if line.poll(seconds):
                return Outcome(*line.recv())
        if not self._is_dismissed:
            log.error("A worker died or hung at `%s` for %s", job[0].__name__, job[1].name)
        self.close()
        return Outcome(error=ProveviError("The hub's worker failed, and is replaced. Try again."))

    def dismiss(self) -> None:
        """Any thread may call this. A job is whole or not at all, whenever it is cut off."""
        self._is_dismissed = True
        if running := self._running:
            running[0].kill()

    def close(self) -> None:
        if running := self._running:
            self._running = None
            running[0].kill()
            running[0].wait()
            running[1].close()


def _main(folder: Path) -> None:
    os.nice(NICENESS)
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    line = Connection(sys.stdin.fileno())
    with suppress(EOFError, ConnectionError):
        cluster = line.recv()
        while True:
            try:
                hub = Hub(folder, cluster=cluster)
                break
            except Unavailable as error:  # It is tried again for each job, which is refused.
                line.recv()
                line.send(tuple(Outcome(error=Unavailable(str(error)))))
        with hub, suppress(OSError):
            while True:
                line.send(tuple(perform(hub, line.recv())))


if __name__ == "__main__":
    _main(Path(sys.argv[1]))
