"""A ledger of a bundle's entries, for the usual readers. Its file has no name, so nothing stays."""

from provevi.bundles.walking import Passed
from provevi.database import sqlite
from provevi.home import Home
from provevi.ledger import blocks, header, schema
from provevi.ledger.blocks import Slot
from provevi.ledger.header import Header
from provevi.ledger.ledger import Ledger


class Replica(Ledger):
    """Entries keep their seq, and a withheld one is left out. It is only for reading."""

    def __init__(self, home: Home) -> None:
        self.home, self.db = home, sqlite.scratch()
        self.db.execute("PRAGMA journal_mode = OFF").fetchall()
        for step in schema.STEPS:
            self.db.define(step)
        self._sources: dict[bytes, int] = {}
        self._slots: list[Slot] = []
        self._rows: list[tuple[int | bytes | None, ...]] = []
        self._bytes = 0

    def add(self, entry: Passed) -> None:
        if entry.slot is None and entry.erased_by is None:
            return
        source = self._sources.setdefault(
            Header.from_bytes(entry.header).source, len(self._sources)
        )
        slot, size = (len(self._slots), len(entry.slot[1])) if entry.slot else (None, None)
        self._rows.append(
            (entry.seq, source, entry.header, entry.erased_by, entry.replaced_by, slot, size)
        )
        self._slots += [entry.slot] if entry.slot else []
        self._bytes += len(entry.header) + header.SALT_BYTES + (size or 0)
        if self._bytes >= blocks.PLAIN_BYTES:
            self.flush()

    def flush(self) -> None:
        with self.db:
            block = self.put_block(0, 0, blocks.pack(self._slots), loose=False)
            self.db.executemany(
                "INSERT INTO entries (id, log, seq, source, header, erased_by, replaced_by, "
                "slot, size, block) VALUES (?1, 0, ?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8)",
                [(*row, None if row[-1] is None else block) for row in self._rows],
            )
        self._slots, self._rows, self._bytes = [], [], 0
