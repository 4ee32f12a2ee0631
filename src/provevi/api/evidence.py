"""Read the ledger, sign it and check it."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import msgspec

from provevi.api.store import Store
from provevi.errors import WrongCall
from provevi.index import health
from provevi.index.selection import to_time
from provevi.ledger import checkpoints, header, note
from provevi.ledger import verify as checking
from provevi.ledger.ledger import Entry
from provevi.limits import MIB
from provevi.model.evidence import LogEntry, Verification
from provevi.model.records import Record
from provevi.model.views import Filters


def log(
    store: Store, session: str | None = None, last: int | None = None
) -> Iterator[tuple[LogEntry, bytes | None]]:
    """Yield entries in order, each with its record's stored bytes: all, or the `last` so many."""
    store.take_in()
    entries: Iterator[Entry]
    if session is None:
        entries = store.ledger.entries_from(store.ledger.end() - last if last else 0)
    else:
        store.refresh()
        chosen = list(store.select(Filters(session=session)).sessions)
        entries = store.ledger.entries_of(health.sources_of(store.index.db, chosen), last)
    for entry in entries:
        at = to_time(header.recorded_ms(entry.header))
        found, data = LogEntry(entry.seq, entry.header, at), None
        with suppress(msgspec.DecodeError, ValueError):  # `verify` says what is wrong with it.
            record = Record.from_body(entry.body or b"")
            origin, data = record.origin, record.data
            found.route, found.agent, found.session = origin.route, origin.agent, origin.session
            found.name, found.line, found.size = origin.name, origin.line, len(data)
            found.marker = origin.marker
        yield found, data


def checkpoint(store: Store) -> str:
    store.take_in()
    return checkpoints.sign(store.ledger)


def verifier_key(store: Store) -> str:
    return checkpoints.verifier_key(store.ledger)


def prove(store: Store, seq: int) -> str:
    store.take_in()
    return checkpoints.prove(store.ledger, seq)


def verify(store: Store, key: str | None = None, against: Path | None = None) -> Verification:
    """`key` is a verifier key, or a file that holds one. `against` is a file with a checkpoint."""
    pinned = kept = None
    try:
        if key is not None:
            name = "--key"
            pinned = note.Verifier.from_text(_read(Path(key)) if Path(key).is_file() else key)
        if against is not None:
            name = str(against)
            note.claimed_checkpoint(kept := _read(against))
    except (note.InvalidNote, OSError, ValueError) as error:
        raise WrongCall(f"{name} can't be used: {error}.") from error
    with suppress(Exception):  # A damaged ledger may take nothing in, and must still be checked.
        store.take_in()
    return checking.verify(store.ledger, pinned, kept)


def _read(path: Path) -> str:
    """Editors and mail change line ends and the last newline, which no signature depends on."""
    with path.open(encoding="utf-8-sig") as file:
        return file.read(MIB).strip() + "\n"
