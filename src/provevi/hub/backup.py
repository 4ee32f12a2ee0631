"""A hub as one file: its registry and config, and an ordinary backup of each member's store."""

import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

from msgspec import Struct

import provevi
from provevi import locks
from provevi.api.backup import backup, restoring, zipping
from provevi.api.backup.zipping import BadBackup
from provevi.database import DatabaseError
from provevi.errors import ProveviError, WrongCall
from provevi.home import Home, sync_folder, write_private
from provevi.hub.hub import REGISTRY, SERVING_LOCK, Hub, folder_of
from provevi.hub.members import Members
from provevi.hub.registry import Registry, local
from provevi.model.hub import Member

CONFIG = "config.toml"


class HubBackup(Struct):
    path: str
    bytes: int = 0
    members: int = 0
    entries: int = 0
    problems: list[str] = []  # Of stores that `restore` will pass over.


def make(hub: Hub, path: Path) -> HubBackup:
    """The hub goes on serving. The file appears whole or not at all."""
    if hub.cluster:
        raise WrongCall("This hub is in PostgreSQL. Back up its database, and then its bucket.")
    target = path.resolve()
    if target.is_relative_to(hub.folder.resolve()) or target.is_dir() or not target.parent.is_dir():
        raise WrongCall(f"Name a file outside {hub.folder}, in a folder that exists.")
    made = HubBackup(str(target))
    with tempfile.TemporaryDirectory(prefix=f".{target.name[:50]}.", dir=target.parent) as name:
        draft, now = Path(name, "draft"), datetime.now(UTC).replace(microsecond=0)
        zipping.write(draft, _files(hub, Path(name), made), provevi.__version__, now)
        draft.replace(target)
    sync_folder(target.parent)
    made.bytes = target.stat().st_size
    return made


def _files(hub: Hub, scratch: Path, made: HubBackup) -> Iterator[tuple[str, Path]]:
    """The registry comes first, so that an access on its way to a log is in one or the other."""
    with hub.registry.reading() as db:
        db.execute("VACUUM INTO ?", (str(scratch / REGISTRY),))
    members = _members_in(scratch / REGISTRY)
    yield REGISTRY, scratch / REGISTRY
    yield CONFIG, hub.folder / CONFIG
    for member in members:
        part, note = scratch / "part", scratch / "note"
        if problem := _copy(hub, member, part, made):
            made.problems.append(f"{member.name}: {problem}")
            note.write_text(problem)
            yield _note(member), note
        yield _part(member), part  # One that isn't intact is still evidence.
        part.unlink(missing_ok=True)


def _copy(hub: Hub, member: Member, part: Path, made: HubBackup) -> str | None:
    """Return what is wrong with the store. That costs no other member their backup."""
    try:
        with hub.store(member) as store:  # That of a new member is made only now.
            copied = backup.make(store.home, part)
    except (DatabaseError, ProveviError) as error:
        return f"it can't be copied ({str(error).rstrip('.')})"
    if not copied.problem:
        made.members, made.entries = made.members + 1, made.entries + copied.entries
    return copied.problem


class Restoration:
    """Over the same hub, members and tokens stay as they are now, so no revoked one comes back."""

    def __init__(self, folder: Path, unpacked: Path, members: list[Member]) -> None:
        self._folder, self._unpacked = folder, unpacked
        self.members, self.stores = members, dict[str, restoring.Restoration]()
        self._is_new = not (folder / REGISTRY).exists()
        if not self._is_new and not _identities(members) <= _identities(_present_members(folder)):
            raise ProveviError(f"{folder} holds another hub, or an older one. Move it away first.")

    def warnings(self) -> Iterator[str]:
        for name in (each.name for each in self.members if each.name not in self.stores):
            yield f"{name}: The store was damaged when the backup was made, and is passed over."
        if self._is_new:
            yield "Tokens and permissions are those of the backup. Rotate and revoke again."
            yield "What was erased since the backup comes back. Erase it again."
            return
        for name, store in self.stores.items():
            yield from (f"{name}: {each}" for each in store.outlook.warnings)

    def apply(self) -> None:
        for store in self.stores.values():
            store.apply()
        # The registry comes last, so that a restore that was killed can simply be run again.
        for name in (CONFIG, REGISTRY) if self._is_new else ():
            if (saved := self._unpacked / name).exists():
                write_private(self._folder / name, saved.read_bytes(), replace=False)


@contextmanager
def prepared(folder: Path, path: Path) -> Iterator[Restoration]:
    """Verify every store in the backup. No record changes unless `apply` is called."""
    for each in (folder.parent, folder):
        each.mkdir(mode=0o700, parents=True, exist_ok=True)
    with ExitStack() as held:
        if held.enter_context(locks.holding(folder / SERVING_LOCK, 0)) is None:
            raise ProveviError("The hub is running. Stop it, and then restore.")
        scratch = Path(held.enter_context(tempfile.TemporaryDirectory(prefix=".", dir=folder)))
        with zipping.opened(path) as archive:
            if REGISTRY not in archive.names:
                raise BadBackup(path, "it is not a hub's")
            archive.unpack(archive.names, scratch)
        try:
            restoration = Restoration(folder, scratch, _members_in(scratch / REGISTRY))
        except DatabaseError as error:
            raise BadBackup(path, f"its {REGISTRY} is damaged") from error
        for member in restoration.members:
            if _note(member) in archive.names:
                continue
            if not (part := scratch / _part(member)).is_file():
                raise BadBackup(path, f"it lacks the store of {member.name}")
            store = restoring.prepared(Home(folder_of(folder, member)), part)
            restoration.stores[member.name] = held.enter_context(store)
            part.unlink()
        yield restoration


def _members_in(path: Path) -> list[Member]:
    with closing(Registry(partial(local, path))) as registry:
        return Members(registry).all()


def _present_members(folder: Path) -> list[Member]:
    try:
        return _members_in(folder / REGISTRY)
    except DatabaseError as error:
        raise ProveviError(f"{folder / REGISTRY} is damaged. Move {folder} away first.") from error


def _identities(members: list[Member]) -> set[tuple[int, str]]:
    return {(member.id, member.name) for member in members}


def _part(member: Member) -> str:
    return f"members/{member.id}.zip"


def _note(member: Member) -> str:
    return f"members/{member.id}.problem"
