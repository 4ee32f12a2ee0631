"""Carry out a machine's erasures on the hub."""

from collections.abc import Iterator
from contextlib import suppress

import msgspec

from provevi.api.erasing.sessions import remains_of
from provevi.api.store import Store
from provevi.database import AMONG, among
from provevi.hub.mirror.bodies import GONE, own_source
from provevi.hub.mirror.chains import Doomed
from provevi.hub.mirror.machines import Mirror
from provevi.index import holdings, remains
from provevi.index.selection import SessionRow
from provevi.index.sessions import Sessions
from provevi.ledger import blocks, erasing
from provevi.ledger.header import EntryKind
from provevi.model.erasure import Erasure
from provevi.model.records import Record


def carry_out(store: Store, mirror: Mirror, erasures: list[Doomed]) -> None:
    """The caller holds a snapshot of the index.

    The hub keeps the usage of what it held itself. The machine's account of that comes only while
    the session is shared, and may cover more.
    """
    if not erasures:
        return
    ledger = store.ledger
    ended = {row.id: row for each in erasures for row in _sessions(store, each)}
    holders = [_holders(mirror, each) for each in erasures]
    for doomed, entries in zip(erasures, holders, strict=True):
        why = Erasure(doomed.cause, f"Entry {doomed.seq} of the member's machine {mirror.id}.")
        if erasing.erase(ledger, [*doomed.entries, *entries], msgspec.json.encode(why)):
            store.home.unscrubbed.touch(0o600)
    aliases = remains.aliases_of(store.index.db, ended)
    for row in ended.values():
        for key, record in remains_of(store, row, aliases):
            ledger.append(key, blocks.seal([record.to_body()]), kind=EntryKind.MARKER)


def _sessions(store: Store, doomed: Doomed) -> Iterator[SessionRow]:
    db, source = store.index.db, store.ledger.source(own_source(doomed.source))
    if doomed.cause == "secret" or not doomed.places or source is None:
        return
    rows = holdings.sessions_in(db, [source])
    if len(rows) < 2:
        yield from rows
        return
    states, named = Sessions(db), set()
    for entry in store.ledger.entries_at(doomed.places):
        with suppress(msgspec.DecodeError):
            origin = Record.from_body(entry.body or b"").origin
            named.add(states.whole(origin.agent, origin.session or "")[0])
    yield from (row for row in rows if row.id in named)


def _holders(mirror: Mirror, doomed: Doomed) -> list[int]:
    """Return the entries that are read in those places now. An admin may have replaced some."""
    rows = list(
        mirror.db.execute(
            f"""
            SELECT place.id, holder.id, holder.erased_by FROM entries place
            JOIN entries holder ON holder.id = coalesce(place.replaced_by, place.id)
            WHERE place.id {AMONG}
            """,
            among(doomed.places),
        )
    )
    if gone := [place for place, _, erased_by in rows if erased_by is not None]:
        mirror.db.execute(  # So that no replacement fills them again.
            f"UPDATE mirror_entries SET place = ? WHERE place {AMONG} AND source IN "
            "(SELECT id FROM mirror_sources WHERE machine = ? AND key = ?)",
            (GONE, *among(gone), mirror.id, doomed.source),
        )
    return [holder for _, holder, _ in rows]
