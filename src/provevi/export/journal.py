"""What each destination has, and which sessions have more for it.

The ledger and the index are the queue, and this is only each destination's place in it. It has a
database of its own, since a write to the ledger's would send a hook down its slower path.
"""

import json
from collections.abc import Collection, Iterable, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any, NamedTuple

from provevi import clock, database
from provevi.database import AMONG, among, sqlite
from provevi.export.endpoints import Signal
from provevi.model.delivery import SpanId

RETIRED = -1  # As a watermark: the destination was removed, and starts anew if it comes back.

TABLES = """
CREATE TABLE IF NOT EXISTS channels (       -- One signal to one destination.
    id          INTEGER PRIMARY KEY,
    destination TEXT NOT NULL,
    signal      TEXT NOT NULL,
    name        TEXT,                       -- The last that it had in the settings.
    since_ms    INTEGER NOT NULL,           -- What was over by then is history, and not sent.
    watermark   INTEGER NOT NULL,           -- The first entry whose changes aren't in `pending`.
    sent        INTEGER NOT NULL DEFAULT 0,
    sent_ms     INTEGER,
    behind_ms   INTEGER,                    -- Since when something due has been unsent.
    error       TEXT,
    error_ms    INTEGER,
    dropped     INTEGER NOT NULL DEFAULT 0, -- By the backend, which doesn't say which.
    refusal     TEXT,
    UNIQUE (destination, signal)
);
CREATE TABLE IF NOT EXISTS pending (
    channel  INTEGER,
    session  INTEGER,
    since_ms INTEGER NOT NULL,              -- All before it has been dealt with,
    waiting  TEXT NOT NULL DEFAULT '[]',    -- except for these activities.
    entry    INTEGER NOT NULL,              -- The last that changed it.
    fault    TEXT,                          -- Why provevi couldn't make its records.
    PRIMARY KEY (channel, session)
) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS handled (
    channel  INTEGER,
    activity INTEGER,
    ids      BLOB NOT NULL,                 -- Of its trace and its span.
    aside    INTEGER,                       -- The backend won't take it. NULL until it answers.
    PRIMARY KEY (channel, activity)
) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS set_aside ON handled (channel) WHERE aside;
"""


class Pending(NamedTuple):
    session: int
    since_ms: int
    entry: int
    waiting: Sequence[int] = ()


class Rest(NamedTuple):
    """What is left of a session: all from this time on, and these activities from before it."""

    since_ms: int
    waiting: Sequence[int]


class State(NamedTuple):
    since_ms: int
    watermark: int
    sent: int
    sent_ms: int | None
    behind_ms: int | None
    error: str | None
    error_ms: int | None
    set_aside: int
    refusal: str | None
    pending: int
    fault: str | None


class Journal:
    """Of one channel, which starts at `start` if it is new. With no `path` it isn't kept."""

    def __init__(
        self, path: Path | None, destination: str, signal: Signal, start: tuple[int, int]
    ) -> None:
        self._db = db = _connect(path)
        name = destination, signal
        db.execute(
            "INSERT OR IGNORE INTO channels (destination, signal, since_ms, watermark) "
            "VALUES (?, ?, ?, ?)",
            (*name, *start),
        )
        own = "SELECT id FROM channels WHERE destination = ? AND signal = ?"
        self._id: int = db.execute(own, name).get
        self._destination, self._signal = destination, signal

    def close(self) -> None:
        self._db.close()

    def state(self) -> State:
        return State(
            *self._db.execute(
                """
                SELECT since_ms, watermark, sent, sent_ms, behind_ms, error, error_ms,
                    dropped + (SELECT count(*) FROM handled WHERE channel = ?1 AND aside),
                    refusal, (SELECT count(*) FROM pending WHERE channel = ?1),
                    (SELECT max(fault) FROM pending WHERE channel = ?1)
                FROM channels WHERE id = ?1
                """,
                (self._id,),
            ).get
        )

    def take_name(self, name: str, configured: Collection[str], start: tuple[int, int]) -> None:
        """Go on from where the name's last address had got to, unless that is still in use."""
        former = """
            SELECT id, destination, since_ms, watermark FROM channels
            WHERE name = ? AND signal = ? AND watermark != ?
        """
        with database.writing(self._db):
            if self.state().watermark == RETIRED:
                _restart(self._db, self._id, *start)
            for old, destination, *place in list(
                self._db.execute(former, (name, self._signal, RETIRED))
            ):
                if destination not in configured:
                    _restart(self._db, self._id, *place)
                    move = "UPDATE pending SET channel = ? WHERE channel = ?"
                    self._db.execute(move, (self._id, old))
                    _restart(self._db, old, 0, RETIRED)
            self._set(name=name)

    def restart(self, since_ms: int, watermark: int) -> None:
        with database.writing(self._db):
            _restart(self._db, self._id, since_ms, watermark)

    def note_changes(self, changes: Iterable[tuple[int, int, int]], first: int, end: int) -> None:
        """Move the watermark from `first` to `end`, unless the channel was retired meanwhile."""
        with database.writing(self._db):
            if self.state().watermark != first:
                return
            self._db.executemany(
                "INSERT INTO pending (channel, session, since_ms, entry) VALUES (?, ?, ?, ?) "
                "ON CONFLICT DO UPDATE "
                "SET since_ms = min(since_ms, excluded.since_ms), entry = excluded.entry",
                [(self._id, *change) for change in changes],
            )
            self._set(watermark=end)

    def pending(self) -> list[Pending]:
        """The newest come first, so that a backlog doesn't hold up live work."""
        rows = self._db.execute(
            "SELECT session, since_ms, entry, waiting FROM pending WHERE channel = ? "
            "ORDER BY entry DESC",
            (self._id,),
        )
        return [Pending._make((*place, json.loads(waiting))) for *place, waiting in rows]

    def advance(self, sessions: Sequence[tuple[int, Rest | None]]) -> None:
        if not sessions:
            return
        with database.writing(self._db):
            for session, rest in sessions:
                row = "WHERE channel = ?1 AND session = ?2"
                if rest is None:
                    self._db.execute(f"DELETE FROM pending {row}", (self._id, session))
                else:
                    self._db.execute(
                        f"UPDATE pending SET since_ms = ?3, waiting = ?4, fault = NULL {row}",
                        (self._id, session, rest.since_ms, json.dumps(rest.waiting)),
                    )

    def note_fault(self, session: int, fault: str) -> None:
        change = "UPDATE pending SET fault = ? WHERE channel = ? AND session = ?"
        self._db.execute(change, (fault, self._id, session))

    def rename(self, successors: Iterable[tuple[int, int]]) -> None:
        """Count what was sent for each first activity, on either signal, as sent for the second."""
        with database.writing(self._db):
            self._db.executemany(
                "UPDATE OR IGNORE handled SET activity = ?2 WHERE activity = ?1 "
                "AND channel IN (SELECT id FROM channels WHERE destination = ?3)",
                [(*pair, self._destination) for pair in successors],
            )

    def lookup(self, activities: Iterable[int], aside: bool) -> tuple[dict[int, SpanId], set[int]]:
        """Return the ids that they have had on either signal, and those done with on this one."""
        rows: list[Any] = self._db.execute(
            f"""
            SELECT activity, ids, channel = ? AND aside IS NOT NULL AND (? OR NOT aside)
            FROM handled
            WHERE channel IN (SELECT id FROM channels WHERE destination = ?) AND activity {AMONG}
            """,
            (self._id, aside, self._destination, *among(activities)),
        ).fetchall()
        ids = {row[0]: SpanId(row[1][:16], row[1][16:]) for row in rows}
        return ids, {row[0] for row in rows if row[2]}

    def note_offered(self, items: Iterable[tuple[int, SpanId]]) -> None:
        """Before a request: its repeat needs the same ids, and a later record may change them."""
        if rows := [(self._id, activity, ids.trace + ids.span) for activity, ids in items]:
            with database.writing(self._db):
                self._db.executemany("INSERT OR IGNORE INTO handled VALUES (?, ?, ?, NULL)", rows)

    def note_sent(
        self, items: Iterable[tuple[int, SpanId]], records: int, dropped: int, why: str
    ) -> None:
        with database.writing(self._db):
            self._note(items, aside=False)
            self._db.execute(
                "UPDATE channels SET sent = sent + ?, dropped = dropped + ? WHERE id = ?",
                (records - dropped, dropped, self._id),
            )
            if records:
                self._set(sent_ms=clock.now_ms(), error=None, error_ms=None)
            if dropped:
                self._set(refusal=why or "The backend dropped them, and gave no reason.")

    def set_aside(self, activity: int, ids: SpanId, why: str) -> None:
        with database.writing(self._db):
            self._note([(activity, ids)], aside=True)
            self._set(refusal=why)

    def note_error(self, message: str) -> None:
        self._set(
            error=message,
            error_ms=clock.now_ms(),
            behind_ms=self.state().behind_ms or clock.now_ms(),
        )

    def note_level(self) -> None:
        self._db.execute(
            "UPDATE channels SET behind_ms = NULL, error = NULL WHERE id = ? AND behind_ms",
            (self._id,),
        )

    def dismiss_refusals(self) -> None:
        with database.writing(self._db):
            self._set(dropped=0, refusal=None)

    def _note(self, items: Iterable[tuple[int, SpanId]], aside: bool) -> None:
        self._db.executemany(
            "REPLACE INTO handled VALUES (?, ?, ?, ?)",
            [(self._id, activity, ids.trace + ids.span, aside) for activity, ids in items],
        )

    def _set(self, **values: int | str | None) -> None:
        columns = ", ".join(f"{name} = ?" for name in values)
        self._db.execute(
            f"UPDATE channels SET {columns} WHERE id = ?", (*values.values(), self._id)
        )


def retire_all_but(
    path: Path, destinations: Collection[tuple[str, str]], names: Collection[tuple[str, str]]
) -> None:
    """A channel stays if its destination or its name is given, with its signal."""
    query = "SELECT id, destination, name, signal FROM channels"
    with closing(_connect(path)) as db, database.writing(db):
        for channel, destination, name, signal in list(db.execute(query)):
            if (destination, signal) not in destinations and (name, signal) not in names:
                _restart(db, channel, 0, RETIRED)


def _connect(path: Path | None) -> sqlite.Sqlite:
    db = sqlite.connect(path) if path else sqlite.Sqlite(":memory:")
    if path:
        sqlite.use_write_ahead_log(db)
    db.execute("PRAGMA synchronous = NORMAL")  # At worst a span is sent again, with its ids.
    db.execute(TABLES)
    return db


def _restart(db: sqlite.Sqlite, channel: int, since_ms: int, watermark: int) -> None:
    """What it has stays known, so that adding a destination again sends nothing twice."""
    db.execute(
        "UPDATE channels SET since_ms = ?, watermark = ?, behind_ms = NULL, error = NULL "
        "WHERE id = ?",
        (since_ms, watermark, channel),
    )
    db.execute("DELETE FROM pending WHERE channel = ?", (channel,))
