"""A schema as one of a store's two databases."""

import time
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import groupby
from operator import itemgetter

from provevi.database.interface import PATIENCE_MS, Connection, Words
from provevi.database.postgres import dialect, words
from provevi.database.postgres.bucket import BucketShelf
from provevi.database.postgres.session import Session
from provevi.errors import ProveviError

SCRUB_SECONDS = 20

_COLUMNS = """
    SELECT relname::text, attname::text, attlen < 0 AND coalesce(attstattarget, -1) != 0
    FROM pg_class JOIN pg_attribute ON attrelid = pg_class.oid
    WHERE pg_class.oid IN (
        SELECT objid FROM pg_depend WHERE classid = 'pg_class'::regclass
            AND refclassid = 'pg_namespace'::regclass AND refobjid = to_regnamespace(?)
    ) AND relkind = 'r' AND attnum > 0 AND NOT attisdropped
    ORDER BY pg_class.oid, attnum
"""
# Whether any transaction or standby may still see what had been deleted before a transaction.
_IS_SEEN = """
    SELECT pg_snapshot_xmin(pg_current_snapshot()) < ?1::xid8 OR EXISTS (
        SELECT 1 FROM (
            SELECT backend_xmin FROM pg_stat_activity
            WHERE datname = current_database() OR datname IS NULL
            UNION ALL SELECT xmin FROM pg_replication_slots
        ) AS held WHERE age(backend_xmin) > age(?1::xid8::xid)
    )
"""


class Postgres(Session):
    shelf: BucketShelf  # Only a ledger has one.

    @property
    def identity(self) -> str:
        return "/".join((*self.lineage, self._number))

    @cached_property
    def _number(self) -> str:
        return str(self.execute("SELECT to_regnamespace(?)::oid::text", (self.name,)).get)

    @property
    def words(self) -> Words:
        return words.Gin(self)

    @property
    def format(self) -> int:
        return int(self.has_table("format") and self.execute("SELECT steps FROM format").get)

    def set_format(self, steps: int) -> None:
        self.run(
            "CREATE TABLE IF NOT EXISTS format (steps integer NOT NULL);"
            f"DELETE FROM format; INSERT INTO format VALUES ({steps:d})"
        )

    def make_schema(self, steps: Sequence[str] = ()) -> None:
        """Of replicas that start at once, one does the work."""
        is_there = self.execute("SELECT to_regnamespace(?) IS NOT NULL", (self.name,)).get
        if not is_there or (steps and self.format < len(steps)):
            with self.writing(PATIENCE_MS):
                # IF NOT EXISTS asks a cache, which misses what was made during the wait.
                query = "SELECT 1 FROM pg_namespace WHERE nspname = ?::name"
                if not self.execute(query, (self.name,)).get:
                    self.run(f'CREATE SCHEMA "{self.name}"')
                if due := steps[self.format :]:
                    self.run(";".join(due))
                    self.set_format(len(steps))
        if steps and self.format > len(steps):
            raise ProveviError(f"{self.name} was written by a later provevi. Upgrade this one.")

    def define(self, script: str) -> None:
        self.run(dialect.with_types(script))
        # The planner's statistics would keep samples of content, where no erasure reaches.
        sampled = [row for row in self.execute(_COLUMNS, (self.name,)) if row[2]]
        alterations = [
            f'ALTER TABLE "{table}" '
            + ", ".join(f'ALTER "{column}" SET STATISTICS 0' for _, column, _ in columns)
            for table, columns in groupby(sampled, itemgetter(0))
        ]
        if alterations:
            self.run(";".join(alterations))

    def tables(self) -> dict[str, list[str]]:
        return {name: each for name, each in self._tables().items() if name not in words.TABLES}

    def has_table(self, table: str) -> bool:
        # Unlike a look-up by name, this sees the same snapshot as the next statement.
        query = """
            SELECT count(*) FROM pg_class JOIN pg_namespace ON pg_namespace.oid = relnamespace
            WHERE relname = ?::name AND nspname = ?::name
        """
        return bool(self.execute(query, (table, self.name)).get)

    def is_laid_out_like(self, other: Connection) -> bool:
        return self.tables() == other.tables()

    def drop_tables(self) -> None:
        """The oldest goes first. Every reader starts with that, so the two can't deadlock."""
        if tables := self._tables():
            self.run("DROP TABLE " + ", ".join(f'"{table}"' for table in tables))

    def reset(self) -> None:
        with self.writing(PATIENCE_MS):
            self.drop_tables()

    def is_deleted(self) -> bool:
        """A write to a schema that is gone fails by itself."""
        return False

    def first_fault(self) -> None:
        return None

    def mistyped(self, table: str, **types: str) -> Iterator[int]:
        return iter(())

    def tidy(self) -> None:
        """Autovacuum does that."""

    def release_memory(self) -> None:
        """It holds none."""

    def scrub(self, *tables: str) -> None:
        """Only a rewrite leaves no dead row's bytes, and it keeps those that anyone can see."""
        if not tables:
            return  # The files of dropped tables are gone.
        now = self.execute("SELECT pg_current_xact_id()::text").get
        deadline = time.monotonic() + SCRUB_SECONDS
        while self.execute(_IS_SEEN, (now,)).get:
            if time.monotonic() > deadline:
                raise ProveviError(
                    "The entries are erased, but the database still has their bytes, as an older "
                    "transaction may read them. When that has ended, run this again."
                )
            time.sleep(0.02)
        self.run(f"VACUUM FULL {', '.join(tables)}")

    def end_stuck(self) -> None:
        self._pool.end_stuck()

    def size(self) -> int:
        query = "SELECT sum(pg_total_relation_size(name)) FROM unnest(string_to_array(?, ' ')) name"
        return self.execute(query, (" ".join(self._tables()),)).get or 0

    def _tables(self) -> dict[str, list[str]]:
        rows = groupby(self.execute(_COLUMNS, (self.name,)), itemgetter(0))
        return {table: [row[1] for row in columns] for table, columns in rows}
