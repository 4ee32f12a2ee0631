"""Which ledger entries hold telemetry of a signal, a service, a trace and a time.

The tables are in the index's database, and go when that is rebuilt. They are filled when they are
asked for, so that receiving doesn't pay for them.
"""

from collections.abc import Iterator

from provevi import database
from provevi.api.store import Store
from provevi.api.telemetry import unpacking
from provevi.database import AMONG, among
from provevi.model.telemetry import TelemetryFilters

STEP_ENTRIES = 2000  # The index is locked for a step.

_TABLES = """
CREATE TABLE IF NOT EXISTS telemetry (
    entry    INTEGER NOT NULL,
    signal   TEXT NOT NULL,
    service  TEXT NOT NULL,
    trace    TEXT,
    first_ms INTEGER NOT NULL,
    last_ms  INTEGER NOT NULL
);
CREATE INDEX IF NOT EXISTS telemetry_by_time ON telemetry (last_ms);
CREATE INDEX IF NOT EXISTS telemetry_by_signal ON telemetry (signal, last_ms);
CREATE INDEX IF NOT EXISTS telemetry_by_service ON telemetry (service, last_ms);
CREATE INDEX IF NOT EXISTS telemetry_by_trace ON telemetry (trace) WHERE trace IS NOT NULL;
CREATE TABLE IF NOT EXISTS telemetry_progress (watermark INTEGER NOT NULL);
INSERT INTO telemetry_progress SELECT 0 WHERE NOT EXISTS (SELECT 1 FROM telemetry_progress);
"""


def catch_up(store: Store, goal: int | None = None) -> None:
    """Take in all that the index holds, or the entries before `goal`."""
    db, goal = store.index.db, store.index.watermark if goal is None else goal
    while (reached := watermark(store)) < goal:
        store.progress("Listing telemetry", max(reached, 0), goal)
        end = min(goal, max(reached, 0) + STEP_ENTRIES)
        rows = _rows(store, reached, end)
        with database.writing(db):
            if watermark(store) == reached:  # Otherwise another process has done this step.
                if reached < 0:
                    db.define(_TABLES)
                db.load("telemetry", "entry, signal, service, trace, first_ms, last_ms", rows)
                db.execute("UPDATE telemetry_progress SET watermark = ?", (end,))


def entries(
    store: Store, filters: TelemetryFilters, since_ms: int, until_ms: int
) -> Iterator[tuple[int, int]]:
    """Yield each entry that may match, and the time of its last item that may: newest first."""
    conditions = {
        "signal = :signal": filters.signal,
        "service = :service": filters.service,
        "trace >= :trace AND trace < :trace || '\U0010ffff'": filters.trace,
    }
    chosen = "".join(f" AND {condition}" for condition, value in conditions.items() if value)
    last_ms = "last_ms + 0" if filters.trace else "last_ms"  # The trace's index is the better.
    query = f"""
        SELECT entry, last_ms FROM telemetry
        WHERE {last_ms} >= :since AND first_ms < :until {chosen}
        ORDER BY {last_ms} DESC, entry DESC
    """
    values = {"signal": filters.signal, "service": filters.service, "trace": filters.trace}
    yield from store.index.db.stream(query, values | {"since": since_ms, "until": until_ms})


def watermark(store: Store) -> int:
    db = store.index.db
    if not db.has_table("telemetry_progress"):
        return -1
    return int(db.execute("SELECT watermark FROM telemetry_progress").get)


def _rows(store: Store, first: int, end: int) -> list[tuple[int | str | None, ...]]:
    query = "SELECT id, source FROM entries WHERE id >= ? AND id < ?"
    sources = dict(store.ledger.db.execute(query, (first, end)))
    query = f"SELECT id FROM sources WHERE route = 'otlp' AND id {AMONG}"
    wanted = {source for (source,) in store.index.db.execute(query, among({*sources.values()}))}
    times: dict[tuple[int, str, str, str | None], list[int]] = {}
    for entry in store.ledger.entries_at(at for at, source in sources.items() if source in wanted):
        for found in unpacking.unpack(entry):
            key = entry.id, found.signal, found.service, found.trace
            times.setdefault(key, []).append(found.at_us // 1000)
    return [(*key, min(found), max(found)) for key, found in times.items()]
