"""Erase whole sessions, since a reader needs a file from its start. Their usage stays."""

from collections.abc import Iterator
from datetime import datetime
from itertools import islice
from typing import NamedTuple

import msgspec

from provevi import clock
from provevi.api.erasing.plan import Plan
from provevi.api.store import Store, query
from provevi.capture import intake, spool
from provevi.index import holdings, live, remains, selection, settling
from provevi.index.selection import SessionRow
from provevi.index.sessions import Sessions
from provevi.ledger import blocks, erasing
from provevi.ledger.header import EntryKind, Header
from provevi.ledger.ledger import Entry
from provevi.model.erasure import REMAINS, Erasure
from provevi.model.records import Origin, Record, origin_in
from provevi.model.wording import count
from provevi.privacy.places import Places

TRANSACTION_SESSIONS = 100


class _Doomed(NamedTuple):
    row: SessionRow
    names: set[str]  # Its own, and its threads'.
    sources: list[int]
    entries: list[int]


class _SessionsPlan(Plan):
    def _doomed(self, row: SessionRow) -> _Doomed:
        db, ledger = self._store.index.db, self._store.ledger
        names, entries, states = {row.name}, [], Sessions(db)
        for source, own, spoken_of in (shares := holdings.shares(db, row)):
            names |= own
            if others := {name for name, is_shown in spoken_of.items() if is_shown}:
                found = ((entry, origin_in(entry.body)) for entry in ledger.entries_of([source]))
                entries += [
                    entry.replaced_by or entry.id
                    for entry, origin in found
                    if origin
                    and states.whole(row.agent, origin.session or "")[1].name not in others
                ]
            else:
                entries += erasing.content_of(ledger, source)
        return _Doomed(row, names, [share.source for share in shares], entries)

    def _erase(self, rows: list[SessionRow], why: bytes, *, is_pruning: bool) -> None:
        """The caller holds a snapshot of the index, which the first erasure would take away."""
        ledger, index = self._store.ledger, self._store.index
        known, aliases = index.watermark, remains.aliases_of(index.db, (row.id for row in rows))
        for at in range(0, len(rows), TRANSACTION_SESSIONS):
            self._store.progress("Erasing", at, len(rows))
            with erasing.amending(ledger):
                for row in rows[at : at + TRANSACTION_SESSIONS]:
                    doomed = self._doomed(row)
                    if is_pruning and max(doomed.entries, default=0) >= known:
                        continue
                    self._discard_leftovers(doomed)
                    bookmarks = list(self._bookmarks(doomed)) if is_pruning else []
                    self.report.erased += erasing.erase(ledger, doomed.entries, why)
                    for key, record in (*bookmarks, *remains_of(self._store, row, aliases)):
                        ledger.append(key, blocks.seal([record.to_body()]), kind=EntryKind.MARKER)

    def _discard_leftovers(self, doomed: _Doomed) -> None:
        names = [msgspec.msgpack.encode(name) for name in doomed.names]
        spool.discard_leftovers(self._store.home, lambda data: any(n in data for n in names))

    def _bookmarks(self, doomed: _Doomed) -> Iterator[tuple[bytes, Record]]:
        """The agent may yet resume the session, and add to its files."""
        for source, entry, origin in self._last_records(doomed):
            if record := remains.bookmark(self._store.index.db, source, origin):
                yield Header.from_bytes(entry.header).source, record

    def _last_records(self, doomed: _Doomed) -> Iterator[tuple[int, Entry, Origin]]:
        ledger = self._store.ledger
        for source in doomed.sources:
            for entry in ledger.entries_at(erasing.content_of(ledger, source)[-1:], as_stored=True):
                if origin := origin_in(entry.body):
                    yield source, entry, origin


def remains_of(
    store: Store, row: SessionRow, aliases: dict[int, list[int]]
) -> Iterator[tuple[bytes, Record]]:
    """Yield the markers that keep a session's usage, each with its source's key."""
    if selection.session_row(store.index.db, row.id, erased_too=True):
        origin = Origin(row.agent, "marker", REMAINS, row.name, row.name, marker=REMAINS)
        for data in remains.write(store.index.db, row.id, aliases):
            yield intake.source_key(store.home, origin), Record(origin, data)


class SessionErasure(_SessionsPlan):
    def __init__(self, store: Store, session: str, reason: str) -> None:
        super().__init__(store, Erasure("session", reason))
        self._doomed_now = query(self._look)(store, session)

    def _doomed(self, row: SessionRow) -> _Doomed:
        doomed = super()._doomed(row)
        for source in holdings.unattributed_sources(self._store.index.db, doomed.names):
            doomed.entries.extend(erasing.content_of(self._store.ledger, source))
        return doomed

    def _look(self, store: Store, session: str) -> _Doomed:
        row = store.row(session, erased_too=session != "last")
        doomed = self._doomed(row)
        self._describe(doomed.entries, [row])
        self.report.notes += [
            "Its id, folder, times, models and token counts stay, so totals don't change.",
            "If it goes on, or is resumed or forked, that won't be recorded.",
        ]
        self.report.copies += [
            f"The session {other.name}, which shares its history: erase that too"
            for other in holdings.sharing(store.index.db, row.id)
        ]
        self._list_copies(origin for _, _, origin in self._last_records(doomed))
        return doomed

    def _shut_out(self) -> None:
        places = Places(self._store.home, ())
        for name in self._doomed_now.names:
            places.keep_out(name)

    def _destroy(self, why: bytes) -> None:
        with self._store.index.snapshot():
            self._erase([self._doomed_now.row], why, is_pruning=False)


class Pruning(_SessionsPlan):
    """`age` is a duration, or the date before which all must have ended."""

    def __init__(self, store: Store, age: str, reason: str | None = None) -> None:
        super().__init__(store, Erasure("age", reason or f"older than {age}"))
        self._before_ms = selection.moment(age, store.zone(), "older-than")
        self._misdated = _misdated(store, self._before_ms)
        query(self._look)(store)

    def _look(self, store: Store) -> None:
        rows, loose = self._old_sessions(), list(self._old_telemetry())
        self._planned = {row.id for row in rows}
        entries = [entry for row in rows for entry in self._doomed(row).entries]
        shown = {row.id for row in selection.session_rows(store.index.db)}
        self._describe(entries + loose, (row for row in rows if row.id in shown))
        if loose:
            self.report.notes.append(f"That includes {count(len(loose), 'record')} of no session.")
        before = datetime.fromtimestamp(self._before_ms / 1000, store.zone())
        self.report.notes.append(f"They ended before {before:%Y-%m-%d %H:%M}. Their usage stays.")

    def _destroy(self, why: bytes) -> None:
        ledger = self._store.ledger
        with self._store.index.snapshot():
            rows = [row for row in self._old_sessions() if row.id in self._planned]
            loose = iter(list(self._old_telemetry()))
            self._erase(rows, why, is_pruning=True)
        while entries := list(islice(loose, 100_000)):
            with erasing.amending(ledger):
                self.report.erased += erasing.erase(ledger, entries, why)

    def _old_sessions(self) -> list[SessionRow]:
        db = self._store.index.db
        rows = holdings.sessions_before(db, self._before_ms)
        running = {row.id for row, _ in live.live_sessions(db, rows)}
        recent = set(self._misdated.values())
        return [
            row
            for row in rows
            if row.id not in running
            and not (recent and settling.has_source(self._store.index, row, recent))
        ]

    def _old_telemetry(self) -> Iterator[int]:
        """What belongs to no session goes by when it was recorded."""
        for source in holdings.sessionless_sources(self._store.index.db):
            old = erasing.content_of(self._store.ledger, source, self._before_ms)
            yield from (entry for entry in old if entry not in self._misdated)


def _misdated(store: Store, before_ms: int) -> dict[int, int]:
    """Return the entries, with their sources, that seem old though they follow one that isn't.

    They were recorded while the clock was set back.
    """
    at = "substr(CAST(header AS BLOB), 3, 8)"
    query = f"""
        SELECT id, source FROM entries
        WHERE {at} < ?1 AND id > (SELECT min(id) FROM entries WHERE {at} BETWEEN ?1 AND ?2)
    """
    bounds = [max(at_ms, 0).to_bytes(8) for at_ms in (before_ms, clock.now_ms())]
    return dict(store.ledger.db.execute(query, bounds))
