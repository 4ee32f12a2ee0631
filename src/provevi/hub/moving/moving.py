"""Move a hub from its folder into PostgreSQL and a bucket.

The cluster is marked first, and then the folder. The cluster's mark goes last, and the folder's
stays. So at most one of the two can be used, at whatever moment the move is killed.
"""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cached_property
from pathlib import Path

from msgspec import Struct

from provevi import locks
from provevi.api.store import Progress
from provevi.database.postgres import Cluster, copying
from provevi.errors import ProveviError
from provevi.hub.hub import REGISTRY, SERVING_LOCK, Hub, folder_of
from provevi.hub.moving import marks, stores
from provevi.hub.moving.marks import Mark


class Moved(Struct):
    members: int
    bytes: int  # Of the ledgers in the folder.
    entries: int | None = None  # Once they are verified in the cluster.
    applied: bool = False


class Move:
    def __init__(self, source: Hub, cluster: Cluster, held: ExitStack) -> None:
        self._source, self._cluster, self._held = source, cluster, held
        if not (members := source.members.all()):
            raise ProveviError(f"The hub in {source.folder} has no members, so nothing to move.")
        self._id = min(member.id for member in members)
        folders = [folder_of(source.folder, member) for member in members]
        size = sum(path.stat().st_size for each in folders for path in each.glob("ledger.db*"))
        self.report = Moved(len(members), size)
        self.is_done = self._check_ends()

    def apply(self, progress: Progress | None = None) -> Moved:
        source, target = self._source, self._target
        with locks.holding(target.home.lock("move"), 2) as turn:
            if turn is None:
                raise ProveviError("Another move into this database is under way.")
            if self._check_ends():
                return self.report
            mark = marks.read(target.home) or Mark(self._id, os.urandom(16).hex())
            marks.put(target.home, mark)
            marks.put(source.home, mark)
            try:
                self._copy(progress or (lambda stage, done, goal: None))
            except BaseException:
                marks.remove(source.home)  # The cluster is still marked.
                raise
            marks.remove(target.home)
        self.report.applied = True
        return self.report

    @cached_property
    def _target(self) -> Hub:
        """Opening it makes its first tables, so a plan for an empty database doesn't."""
        hub = Hub(self._source.folder, cluster=self._cluster, is_moving=True)
        return self._held.enter_context(hub)

    def _check_ends(self) -> bool:
        """Return whether this move has been finished before."""
        ours, theirs, present = marks.read(self._source.home), None, set[int]()
        if self._cluster.has("registry"):
            theirs = marks.read(self._target.home)
            present = {member.id for member in self._target.members.all()}
        if ours and not theirs and self._id in present:
            return True
        if (present and not theirs) or (theirs and theirs.hub != self._id):
            raise ProveviError("That database already holds a hub. Name an empty one.")
        if present - {member.id for member in self._source.members.all()}:
            raise ProveviError("A replica has added members to that database. Name an empty one.")
        if ours and ours != theirs:
            raise ProveviError(
                f"The hub in {self._source.folder} was moved into another database. Name that one. "
                f"Only if that has never served, delete {marks.NAME} and move again."
            )
        return False

    def _copy(self, progress: Progress) -> None:
        source, target = self._source, self._target
        target.settings.set(source.settings.text())
        members, entries = source.members.all(), 0
        for done, member in enumerate(members):
            progress("Moving", done, len(members))
            entries += stores.move(source, target, member, progress)
        self._check_ends()
        with source.registry.writing() as old, target.registry.writing() as new:
            if source.members.all() != members:
                raise ProveviError("The members were changed meanwhile. Run this again.")
            copying.replace_rows(old, new)
            if unequal := copying.unequal_tables(old, new):
                raise ProveviError(f"The copy of the registry fails: its {unequal[0]} differ.")
        self.report.entries = entries


@contextmanager
def prepared(folder: Path, cluster: Cluster) -> Iterator[Move]:
    """Nothing changes unless `apply` is called."""
    if not (folder / REGISTRY).exists():
        raise ProveviError(f"There is no hub in {folder}.")
    with ExitStack() as held:
        if held.enter_context(locks.holding(folder / SERVING_LOCK, 0)) is None:
            raise ProveviError("The hub is running, or being moved. Stop it, and then move.")
        source = held.enter_context(Hub(folder, is_moving=True))
        source.settings.current()
        yield Move(source, cluster, held)
