"""Bring one member's store into the cluster, and check it there."""

from pathlib import Path

from provevi import locks
from provevi.api.store import Progress, Store
from provevi.database.postgres import copying
from provevi.errors import ProveviError
from provevi.home import Home, Note, write_private
from provevi.hub import verifying
from provevi.hub.hub import Hub
from provevi.hub.mirror import machines, mirror
from provevi.model.hub import Member

ERASURE_SECONDS = 600


def move(source: Hub, target: Hub, member: Member, progress: Progress) -> int:
    """Return its number of entries. What an earlier try has left is kept, if it passes."""
    with (
        source.store(member) as old,
        locks.holding(old.home.lock("erase"), ERASURE_SECONDS) as turn,
    ):
        if turn is None:
            raise ProveviError(f"An erasure in the record of {member.name} doesn't finish.")
        _check_intact(source, member)  # This also signs what a killed hub has left unsigned.
        old.refresh()
        old.home.key("hub")  # So that there is a secret.
        _copy_notes(old.home, target.home_of(member))  # First, or the store would make its keys.
        with target.store(member) as new:
            new.progress = lambda stage, done, goal: progress(f"{stage} {member.name}", done, goal)
            if _fault(old, new):
                _copy_ledger(old, new)
                if fault := _fault(old, new):
                    raise ProveviError(f"The copy of the record of {member.name} fails: {fault}.")
            new.ledger.db.shelf.sweep()
            return new.ledger.end()


def _check_intact(source: Hub, member: Member) -> None:
    if not (found := verifying.verify(source, member.name).members[member.name]).ok:
        raise ProveviError(
            f"The record of {member.name} isn't intact: "
            f"{[*found.problems, *found.unchecked][0].what}. Restore it, and then move."
        )


def _copy_notes(old: Home, new: Home) -> None:
    for name in ("secret", "signing_key", "erased", "unscrubbed", "verification"):
        _copy_note(getattr(old, name), getattr(new, name))
    if isinstance(old.places, Path) and old.places.exists():
        new.places.mkdir(mode=0o700, exist_ok=True)
        for path in old.places.iterdir():
            _copy_note(path, new.places / path.name)


def _copy_note(old: Path | Note, new: Path | Note) -> None:
    if old.exists():
        write_private(new, old.read_bytes())
    elif new.exists():
        new.unlink()


def _copy_ledger(old: Store, new: Store) -> None:
    new.index.clear()
    with old.ledger.db.reading(), new.ledger.writing():
        copying.replace_rows(old.ledger.db, new.ledger.db)
        # The log goes on, as the original is closed. In any other copy a new one starts.
        own = "UPDATE logs SET inode = ? WHERE inode = ?"
        new.ledger.db.execute(own, (new.ledger.inode, old.ledger.inode))


def _fault(old: Store, new: Store) -> str | None:
    if unequal := copying.unequal_tables(old.ledger.db, new.ledger.db):
        return f"its {', '.join(unequal)} differ"
    if not (found := mirror.verify(new)).ok:
        return [*found.problems, *found.unchecked][0].what
    keys = {machines.cosigning_key(each.ledger).cosigner.text for each in (old, new)}
    if len(keys) > 1:
        return "its cosigning key differs"
    if _totals(old) != _totals(new):
        return "its totals differ"
    return None


def _totals(store: Store) -> object:
    return len(store.sessions().sessions), store.usage(by="model").totals
