"""Make a bundle of a session, check one, and read the session in one."""

import io
import os
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

from msgspec.structs import replace

from provevi import database, limits
from provevi.anchors import folder, state
from provevi.api.store import Progress, Store, query
from provevi.api.verifying.verifying import OFFLINE, Given
from provevi.bundles import checking, choosing
from provevi.bundles.anchoring import Outside
from provevi.bundles.choosing import Choice
from provevi.bundles.replica import Replica
from provevi.bundles.walking import Passed, Sink
from provevi.bundles.writing import Writer
from provevi.errors import NotFound, ProveviError, TooLarge, WrongCall
from provevi.home import Home, created, draft_of
from provevi.index import health, selection, totals, tree
from provevi.index.index import Index
from provevi.index.selection import Selection, SessionRow
from provevi.ledger import checkpoints, header
from provevi.ledger.note import Verifier, claimed_checkpoint
from provevi.ledger.proofs import Prover
from provevi.model import json_size
from provevi.model.bundles import BundleReport, BundleVerification, Disclosure
from provevi.model.views import Filters, SessionTree
from provevi.model.wording import count
from provevi.pricing.prices import Prices

if TYPE_CHECKING:
    from provevi.index.tree import Content

EVERYTHING = Disclosure()
CHUNK_BYTES = 256 * 1024


def save(
    store: Store,
    session: str,
    path: Path,
    disclosure: Disclosure = EVERYTHING,
    given: Given = OFFLINE,
) -> BundleReport:
    """The file is private, and appears only once it has verified. It replaces one that is there."""
    check_target(store.home, path)
    with draft_of(path) as draft:
        with (
            _writer(store, session, disclosure, given) as (choice, writer),
            created(draft) as file,
            closing(writer.write(file)) as steps,
        ):
            for step in steps:
                store.progress("Bundling", *step)
        store.progress("Verifying", 0, 0)
        found = verify(draft, Given(kept=given.kept))
        if not found.ok:
            raise ProveviError(f"No bundle was written, as {_fault(found)}. Run `provevi verify`.")
        draft.replace(path)
    if not writer.receipts:
        choice.notes.append(
            "No witness or timestamp covers it, so it proves less: `provevi doctor`."
        )
    return BundleReport(
        os.path.abspath(path),
        path.stat().st_size,
        choice.session,
        *(found.entries, found.present, found.withheld, found.erased),
        len(found.chains),
        len(writer.receipts),
        found.key or "",
        choice.notes,
    )


def check_target(home: Home, path: Path) -> bool:
    """Return whether there is a file to replace."""
    if not path.parent.is_dir():
        raise WrongCall(f"There is no folder {path.parent}.")
    if path.exists() and not path.is_file():
        raise WrongCall(f"{path} isn't a file.")
    if path.parent.resolve().is_relative_to(home.path.resolve()):
        raise WrongCall(f"{path} is inside the store. Choose a place outside it.")
    return path.exists()


def stream(
    store: Store, session: str, disclosure: Disclosure = EVERYTHING, given: Given = OFFLINE
) -> Iterator[bytes]:
    """Yield a bundle in chunks. A wrong call raises at the first. It keeps `store` busy."""
    pipe = _Pipe()
    with (
        _writer(store, session, disclosure, given) as (_, writer),
        closing(writer.write(pipe)) as steps,  # type: ignore[arg-type]
    ):
        for _ in steps:
            if len(pipe.waiting) >= CHUNK_BYTES:
                yield pipe.take()
    yield pipe.take()


def verify(path: Path, given: Given = OFFLINE, sink: Sink | None = None) -> BundleVerification:
    """This opens no store, and asks no witness."""
    return checking.verify(path, given.key, Outside(given.kept, given.folders, given.trust), sink)


class BundleStore(Store):
    """Answers a store's questions from the verified bodies of a bundle."""

    ledger: Replica
    verification: BundleVerification
    session: str

    def __init__(self, home: Home, progress: Progress | None) -> None:
        self.home, self.ledger = home, Replica(home)
        self.progress = progress or (lambda stage, done, goal: None)
        self.index = Index(None, self.ledger)
        self.notes: list[str] = []  # What a reader must be told.

    def load(self, path: Path, given: Given) -> None:
        self.progress("Verifying", 0, 0)
        found = self.verification = verify(path, given, self._add)
        if not found.ok:
            raise ProveviError(
                f"{path} doesn't verify: {_fault(found)}. `provevi verify` says more."
            )
        self.ledger.flush()
        self.refresh()
        rows = selection.session_rows(self.index.db)
        own = [row for row in rows if (row.agent, row.name) == (found.agent, found.session)]
        if not own:
            why = "its bodies aren't of the session that it names" if rows else "it has no content"
            raise NotFound(f"{path} verifies, but can't be read: {why}.")
        self._row, self.session = own[0], own[0].name
        self.notes += _caveats(found)
        if others := len(rows) - 1:
            self.notes.append(
                f"It also has records of {count(others, 'other session')}, not shown."
            )
        if unreadable := sum(health.problems(self.index.db)[:2]):
            self.notes.append(
                f"{count(unreadable, 'record')} in it can't be read, and isn't shown."
            )

    def _add(self, entry: Passed) -> None:
        """A few packed bytes can hold millions of values, which take gigabytes once parsed."""
        parts = bytes(entry.slot[1]).split(b"\n", 1) if entry.slot else ()
        if any(json_size.holds_over(part, limits.RECORD_VALUES) for part in parts):
            raise TooLarge(
                f"The bundle can't be read, as entry {entry.seq} holds over "
                f"{limits.RECORD_VALUES:,} values. `provevi verify` still checks it."
            )
        self.ledger.add(entry)

    def take_in(self) -> None:
        """Nothing waits."""

    def select(self, filters: Filters, *, erased_too: bool = False) -> Selection:
        """Only the bundle's own session, whatever else was put into it."""
        found = super().select(replace(filters, session=None))
        own = {id: row for id, row in found.sessions.items() if row == self._row}
        return found._replace(sessions=own)

    def _tree(self, row: SessionRow, prices: Prices, content: "Content") -> SessionTree:
        """Nothing in a bundle is live, whatever runs on this machine."""
        (about,) = totals.list_sessions(self.index.db, Selection({row.id: row}), prices).sessions
        return SessionTree(about, tree.activities(self.index, row, prices, None, content), None)


@contextmanager
def opened(
    path: Path, given: Given = OFFLINE, progress: Progress | None = None
) -> Iterator[BundleStore]:
    """Refuse a bundle that doesn't verify. Of the user's store, only the settings are read."""
    with TemporaryDirectory(prefix="provevi-") as scratch:  # It gets nothing of the session's.
        home = Home(Path(scratch))
        home.config = Home.find().config
        with BundleStore(home, progress) as store:
            store.load(path, given)
            yield store


@contextmanager
def _writer(
    store: Store, session: str, disclosure: Disclosure, given: Given
) -> Iterator[tuple[Choice, Writer]]:
    ledger = store.ledger
    checkpoints.check_signing_key(ledger)
    while True:
        choice = _choose(store, session, disclosure)
        checkpoints.sign(ledger)
        for log in ledger.logs():
            Prover(ledger, log)  # It saves what it hashes, which it can't within a snapshot.
        with database.reading(ledger.db):
            later = "SELECT CAST(header AS BLOB) FROM entries WHERE id >= ?"
            kinds = {header.kind(row[0]) for row in ledger.db.execute(later, (choice.end,))}
            if kinds <= set(header.READABLE):  # Otherwise an erasure has outdated the choice.
                yield choice, Writer(ledger, choice, _kept_elsewhere(store, given))
                return


@query
def _choose(store: Store, session: str, disclosure: Disclosure) -> Choice:
    return choosing.choose(store.index, store.row(session), disclosure)


def _kept_elsewhere(store: Store, given: Given) -> Iterator[str]:
    logs = {log.origin: log for log in store.ledger.logs()}
    for each in given.kept:
        old = claimed_checkpoint(each.note)
        if old.origin not in logs or old.size > logs[old.origin].size:
            raise WrongCall("The checkpoint in --against has entries that this store lacks.")
        Prover(store.ledger, logs[old.origin]).consistency(old)
        yield each.note
    key = Verifier.from_text(store.ledger.log().verifier_key)
    seen = [each for path in given.folders for each in folder.read(path, key, "")]
    seen += [each for found in state.all_progress(store.home) for each in found.sent.values()]
    yield from (each.note for each in seen if each.note)


def _fault(found: BundleVerification) -> str:
    first, *_ = found.problems or found.unchecked
    return first.what if first.seq is None else f"entry {first.seq} is wrong ({first.what})"


def _caveats(found: BundleVerification) -> Iterator[str]:
    key = "the key that you gave" if found.pinned else f"the key that came with it, {found.key}"
    yield f"Verified through entry {found.through}, with {key}."
    if found.withheld:
        entries = count(found.withheld, "entry", "entries")
        yield f"The sender withheld {entries}, so activities and totals may be incomplete."
    if found.replaced:
        yield f"{count(found.replaced, 'entry is', 'entries are')} shown as cleaned by an erasure."
    if gone := found.erased - found.replaced:
        yield f"{count(gone, 'entry was', 'entries were')} erased."


class _Pipe(io.RawIOBase):
    def __init__(self) -> None:
        self.waiting = bytearray()

    def write(self, data: bytes) -> int:  # type: ignore[override]
        self.waiting += data
        return len(data)

    def take(self) -> bytes:
        taken, self.waiting = bytes(self.waiting), bytearray()
        return taken
