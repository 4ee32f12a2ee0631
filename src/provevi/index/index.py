"""Open the index, and keep it level with the ledger."""

import os
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from typing import NamedTuple

from provevi import database
from provevi.agents import faults
from provevi.agents.registry import ADAPTERS, GENAI
from provevi.database import sqlite
from provevi.errors import ProveviError
from provevi.home import Home
from provevi.index import schema
from provevi.ledger.ledger import Entry, Ledger

TURN_MS = 20
_READERS = (*ADAPTERS.values(), GENAI)
VERSION = " ".join([str(schema.VERSION), *(f"{a.id}={a.version}" for a in _READERS)])

_BUILT: set[str] = set()  # The indexes that this process has seen in its own version.

Advanced = Callable[[int, int], None]  # Gets how far the index is, and its goal.


class OtherVersion(ProveviError):
    """The process that came first gives way, or the two would rebuild the index for ever."""


class Position(NamedTuple):
    build: int
    watermark: int
    last_header: bytes | None
    next_header: bytes | None  # Of the first entry that is not yet indexed, if there is one.
    last_erasure: int | None


class _Outdated(Exception):
    pass


class Index:
    """One connection, for one thread at a time. Processes that catch up together take turns."""

    seen: Position  # The last one found. Within a snapshot it stays, though an erasure may come.

    def __init__(self, home: Home | None, ledger: Ledger) -> None:
        """With no `home` to write in, it is a scratch index, in a file that has no name."""
        self.ledger = ledger
        self._was_cleared = not home
        self.db = database.connect(home, "index") if home else sqlite.scratch()
        if not home or not self.db.name:
            self._make_tables()
        elif home.is_local:
            faults.keep_in(home.path)

    def close(self) -> None:
        self.db.close()

    @property
    def watermark(self) -> int:
        """The first entry not yet indexed. It is -1 if the tables have to be made anew."""
        return found.watermark if (found := self.position()) else -1

    def position(self) -> Position | None:
        """Without one, a transaction is left unspoilt, and with no lock in a rebuild's way."""
        return self._look()[0]

    def is_level(self) -> bool:
        return self.watermark >= self.ledger.end()

    @contextmanager
    def snapshot(self, advanced: Advanced | None = None) -> Iterator[None]:
        """Index all that the ledger holds now, and keep that view whatever others do."""
        goal, waits = self.ledger.end(), Counter[int]()
        while True:
            with database.reading(self.db):
                if (reached := self.watermark) >= goal:
                    yield
                    return
            if advanced:
                advanced(max(reached, 0), goal)
            try:  # A short wait, as the process that holds the lock may be doing this very work.
                self.step()
            except database.Busy:
                waits[reached] += TURN_MS
                if waits[reached] > database.PATIENCE_MS:
                    raise

    def catch_up(self) -> Position | None:
        """For a caller who has just added entries, and so needn't look first."""
        with suppress(database.Busy):
            if level := self.step():
                return level
        with self.snapshot():
            return self.position()

    def step(self) -> Position | None:
        """Index one batch. Return the position if that has made it level with the ledger."""
        with database.writing(self.db, TURN_MS):
            found, end = self._look()
            found = found or self._make_tables()
            if entries := self.ledger.page_from(found.watermark, end):
                self.add_batch(entries)
                found = found._replace(watermark=entries[-1].id + 1, last_header=entries[-1].header)
        return found._replace(next_header=None) if found.watermark == end else None

    def add_batch(self, entries: Sequence[Entry]) -> None:
        self._add(entries)
        self.db.execute("INSERT INTO batches VALUES (?)", (entries[-1].id,))
        self.db.execute(
            "UPDATE progress SET watermark = ?, last_header = ?",
            (entries[-1].id + 1, entries[-1].header),
        )

    def clear(self) -> None:
        """Empty the index in a way that works on a damaged file, and under other connections."""
        self.db.reset()
        self._was_cleared = True

    def _look(self) -> tuple[Position, int] | tuple[None, None]:
        """Also return the ledger's end."""
        try:
            with self.db if self.db.in_transaction else nullcontext():
                query = "SELECT version, build, watermark, last_header FROM progress"
                version, build, watermark, last_header = self.db.execute(query).get
                if str(version).startswith(f"{VERSION} "):
                    _BUILT.add(self.db.name)
                elif self.db.name in _BUILT:
                    raise OtherVersion(
                        "Another version of provevi has taken over the index. Try again."
                    )
                erasure, before, following, end = self.ledger.around(watermark)
                if (version, last_header) != (_version(erasure), before):
                    raise _Outdated
                self.seen = Position(build, int(watermark), last_header, following, erasure)
                return self.seen, end
        except (*database.OTHER_TABLES, TypeError, _Outdated):
            return None, None

    def _make_tables(self) -> Position:
        self.db.drop_tables()
        self.db.define(schema.TABLES)
        self.db.words.create()
        erasure, build = self.ledger.last_erasure(), int.from_bytes(os.urandom(7))
        self.db.execute("INSERT INTO progress VALUES (?, ?, 0, NULL)", (_version(erasure), build))
        return Position(build, 0, None, None, erasure)

    def _add(self, entries: Sequence[Entry]) -> None:
        """An entry that can't be merged is singled out and reported, and costs no other."""
        from provevi.index.merging import Merge
        from provevi.index.reading import Readers

        readers = Readers(self.db, {entry.source for entry in entries})
        try:
            with self.db:
                Merge(self.db).run(list(filter(None, map(readers.read, entries))))
                readers.save()
        except (*database.FAULTS, OSError, MemoryError):
            raise
        except Exception as error:
            # What can't be read back even after a rebuild is some entry's doing.
            if isinstance(error, database.DAMAGE) and not self._was_cleared:
                raise
            if len(entries) == 1:
                readers.report(entries[0], None, f"merging failed with {type(error).__name__}")
            else:
                self._add(entries[: len(entries) // 2])
                self._add(entries[len(entries) // 2 :])


def _version(last_erasure: int | None) -> str:
    """An erasure changes what earlier entries say, so all is read again."""
    return f"{VERSION} erased={last_erasure}"
