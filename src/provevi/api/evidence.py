"""Read the ledger, sign it and prove its entries."""

from collections.abc import Iterable, Iterator
from contextlib import suppress

import msgspec

from provevi.api.store import Store
from provevi.index import health
from provevi.index.selection import to_time
from provevi.ledger import checkpoints, header, proofs
from provevi.ledger.header import EntryKind
from provevi.ledger.ledger import Entry
from provevi.model.erasure import Erasure
from provevi.model.evidence import LogEntry
from provevi.model.records import Record
from provevi.model.views import Filters

KIND_NAMES = {kind.value: kind.name.lower() for kind in EntryKind}


def log(
    store: Store, session: str | None = None, last: int | None = None
) -> Iterator[tuple[LogEntry, bytes | None]]:
    """Yield entries in order, each with its record's stored bytes: all, or the `last` so many."""
    store.take_in()
    ledger = store.ledger
    if session is None:
        entries = ledger.entries_from(ledger.end() - last if last else 0, as_stored=True)
    else:
        store.refresh()
        chosen = list(store.select(Filters(session=session)).sessions)
        entries = ledger.entries_of(health.sources_of(store.index.db, chosen), last, as_stored=True)
    return map(_described, entries)


def entries(store: Store, seqs: Iterable[int]) -> Iterator[tuple[LogEntry, bytes | None]]:
    return map(_described, store.ledger.entries_at(seqs, as_stored=True))


def checkpoint(store: Store) -> str:
    store.take_in()
    return checkpoints.sign(store.ledger)


def verifier_key(store: Store, seq: int | None = None) -> str:
    """Return the key of the latest log, or of the one that holds an entry."""
    store.take_in()
    return (store.ledger.log() if seq is None else proofs.log_of(store.ledger, seq)).verifier_key


def prove(store: Store, seq: int) -> str:
    checkpoint(store)
    return proofs.Prover(store.ledger, proofs.log_of(store.ledger, seq)).inclusion(seq).text


def _described(entry: Entry) -> tuple[LogEntry, bytes | None]:
    at, kind = to_time(header.recorded_ms(entry.header)), header.kind(entry.header)
    name = KIND_NAMES.get(kind, "unknown")
    found, data = (
        LogEntry(entry.id, entry.header, at, name, entry.erased_by, entry.replaced_by),
        None,
    )
    with suppress(msgspec.DecodeError, ValueError):  # `verify` says what is wrong with it.
        if kind == EntryKind.ERASURE:
            found.reason = msgspec.json.decode(entry.body or b"", type=Erasure).reason
        else:
            record = Record.from_body(entry.body or b"")
            origin, data = record.origin, record.data
            found.route, found.agent, found.session = origin.route, origin.agent, origin.session
            found.name, found.line, found.size = origin.name, origin.line, len(data)
            found.marker = origin.marker
    return found, data
