"""Copy the store into one file while it records."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import closing, suppress
from datetime import UTC, datetime
from pathlib import Path

import apsw
from msgspec import Struct

import provevi
from provevi.api.backup import zipping
from provevi.api.store import Store
from provevi.database import PATIENCE_MS, DatabaseError
from provevi.errors import ProveviError, WrongCall
from provevi.home import Home, sync_folder
from provevi.ledger import checkpoints, verify
from provevi.ledger.verdict import Verdict


class Backup(Struct):
    path: str
    bytes: int
    files: int
    entries: int
    problem: str | None  # Set if the ledger isn't intact, and `restore` will refuse the file.


def check_target(home: Home, path: Path) -> bool:
    """Return whether there is a file to overwrite."""
    target = path.resolve()
    if not home.ledger.exists():
        raise ProveviError(f"There is no store in {home.path}.")
    if target.is_relative_to(home.path.resolve()):
        raise WrongCall(f"{path} is inside the store. Name a file elsewhere.")
    if not target.parent.is_dir() or (target.exists() and not target.is_file()):
        raise WrongCall(f"{path} is no place for a file. Name one in a folder that exists.")
    return target.exists()


def make(home: Home, path: Path, *, overwrite: bool = False) -> Backup:
    """It only reads while it copies, so no hook waits. The file appears whole or not at all."""
    target = path.resolve()
    _check_free(home, path, overwrite)
    with tempfile.TemporaryDirectory(prefix=f".{target.name[:50]}.", dir=target.parent) as name:
        scratch = Path(name)
        with Store(home) as store:
            with suppress(ProveviError, DatabaseError):  # A damaged store is still worth a copy.
                store.take_in()
                store.sign()
            problem = fault_of(store)
        draft, now = scratch / "draft", datetime.now(UTC).replace(microsecond=0)
        files = zipping.write(draft, _files(home, scratch), provevi.__version__, now)
        with zipping.opened(draft), closing(read_only(scratch / home.ledger.name)) as db:
            entries = db.execute("SELECT count(*) FROM entries").get
        _check_free(home, path, overwrite)
        draft.replace(target)
    sync_folder(target.parent)
    return Backup(str(target), target.stat().st_size, files, entries, problem)


def fault_of(store: Store) -> str | None:
    """Say what keeps a ledger from being verified or signed.

    Anchors are left out: to them, each older backup rightly looks like a rollback.
    """
    verify.verify(store.ledger, verdict := Verdict(None))
    if problems := verdict.conclude().problems:
        return f"its ledger isn't intact, as {problems[0].what}"
    try:
        checkpoints.check_signing_key(store.ledger)
    except ProveviError:
        return "its signing key is missing, or is not its ledger's"
    return None


def read_only(path: Path) -> apsw.Connection:
    db = apsw.Connection(str(path), flags=apsw.SQLITE_OPEN_READONLY)
    db.set_busy_timeout(PATIENCE_MS)
    return db


def _check_free(home: Home, path: Path, overwrite: bool) -> None:
    if check_target(home, path) and not overwrite:
        raise ProveviError(f"{path} exists. Name another file, or pass --yes to overwrite it.")


def _files(home: Home, scratch: Path) -> Iterator[tuple[str, Path]]:
    """The ledger comes last, so that no anchor or delivery is of an entry that the copy lacks."""
    ledger = home.ledger.name
    for name in [*(name for name in _names(home.path, "") if name != ledger), ledger]:
        if name.endswith(".db"):
            # One read transaction. It copies no free page, where erased bytes might linger.
            snapshot = scratch / name.replace("/", "-")
            with closing(read_only(home.path / name)) as db:
                db.execute("VACUUM INTO ?", (str(snapshot),))
            if name == ledger:
                _end_log(snapshot)
            yield name, snapshot
        else:
            yield name, home.path / name


def _end_log(snapshot: Path) -> None:
    """A copy starts a new log as its inode differs. But a deleted file's is soon used again."""
    with closing(apsw.Connection(str(snapshot))) as db:
        db.execute("UPDATE logs SET inode = 'backup'")


def _names(folder: Path, prefix: str) -> Iterator[str]:
    with os.scandir(folder) as entries:
        for entry in entries:
            if zipping.belongs(name := prefix + entry.name):
                if entry.is_dir():
                    yield from _names(Path(entry.path), f"{name}/")
                elif entry.is_file():
                    yield name
