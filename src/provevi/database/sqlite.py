"""The engine of a local store."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext, suppress
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, TypeVar

import apsw
import msgspec

from provevi import locks
from provevi.database.interface import (
    PATIENCE_MS,
    Busy,
    Connection,
    Part,
    Question,
    Row,
    Value,
    Values,
    Words,
)
from provevi.errors import ProveviError
from provevi.home import Home, open_private

T = TypeVar("T")

DatabaseError = apsw.Error
OtherTables = apsw.SQLError
# A page may be well-formed, and hold a text or a saved value that isn't.
DAMAGE = (apsw.CorruptError, apsw.NotADBError, UnicodeDecodeError, msgspec.DecodeError)
# These say nothing about the bytes on disk.
UNAVAILABLE = (
    apsw.BusyError,
    apsw.CantOpenError,
    apsw.IOError,
    apsw.NoMemError,
    apsw.FullError,
    apsw.ReadOnlyError,
)

_SETTINGS: dict[Part, str] = {
    "ledger": "PRAGMA synchronous = FULL; PRAGMA checkpoint_fullfsync = ON",
    # Unless it is zeroed, a new table's first page has what the file held there before a `reset`.
    "index": "PRAGMA synchronous = NORMAL; PRAGMA cache_size = -32000; PRAGMA secure_delete = FAST",
}


class _InRows:
    """Each block stays in its row."""

    def put(self, data: bytes) -> bytes:
        return data

    def get(self, block: int, kept: bytes) -> bytes:
        return kept

    def sweep(self) -> int:
        return 0


class Sqlite(apsw.Connection):
    shelf = _InRows()
    _path: Path
    _file: os.stat_result

    if TYPE_CHECKING:  # apsw takes any sequence, and says that it takes lists and tuples.

        def execute(self, sql: str, values: Values = ..., /) -> apsw.Cursor: ...  # type: ignore[override]

        def executemany(self, sql: str, rows: Iterable[Sequence[Value]], /) -> apsw.Cursor: ...  # type: ignore[override]

    @property
    def name(self) -> str:
        return self.filename

    @property
    def identity(self) -> str:
        return str(self._file.st_ino)

    @property
    def words(self) -> Words:
        from provevi.database.sqlite_words import Fts5

        return Fts5(self)

    @property
    def format(self) -> int:
        return int(self.pragma("user_version"))

    def set_format(self, steps: int) -> None:
        self.pragma("user_version", steps)

    def reading(self) -> Self:
        return self

    def sharing(self, snapshot: Connection) -> AbstractContextManager[None]:
        return nullcontext()

    @contextmanager
    def writing(self, patience_ms: int) -> Iterator[None]:
        self.set_busy_timeout(patience_ms)
        try:
            self.execute("BEGIN IMMEDIATE")
        except apsw.BusyError as error:
            raise Busy(f"Another process has locked {self.filename}. Try again.") from error
        finally:
            self.set_busy_timeout(PATIENCE_MS)
        try:
            yield
            self.execute("COMMIT")
        finally:
            if self.in_transaction:
                self.execute("ROLLBACK")

    @contextmanager
    def steady(self) -> Iterator[Self]:
        with closing(self.execute("SELECT 1 FROM sqlite_schema")):  # Open ones share a snapshot.
            yield self

    def together(self, questions: Iterable[Question]) -> list[list[Row]]:
        return [self.execute(sql, values).fetchall() for sql, values in questions]

    def side_by_side(self, calls: Sequence[Callable[[], T]]) -> list[T]:
        return [call() for call in calls]

    def stream(self, sql: str, values: Values = (), /) -> Iterator[Any]:
        return self.execute(sql, values)

    def load(self, table: str, columns: str, rows: Iterable[Sequence[Value]]) -> None:
        marks = "?" + ", ?" * columns.count(",")
        self.executemany(f"INSERT INTO {table} ({columns}) VALUES ({marks})", rows)

    def define(self, script: str) -> None:
        self.execute(script)

    def tables(self) -> dict[str, list[str]]:
        plain = """
            SELECT name FROM pragma_table_list
            WHERE schema = 'main' AND type = 'table' AND name != 'sqlite_schema'
        """
        columns = "SELECT name FROM pragma_table_info(?)"
        return {
            table: list(chain.from_iterable(self.execute(columns, (table,))))
            for (table,) in list(self.execute(plain))
        }

    def has_table(self, table: str) -> bool:
        return self.table_exists("main", table)

    def is_laid_out_like(self, other: Connection) -> bool:
        layout = "SELECT name, sql FROM sqlite_schema ORDER BY name"
        return self.execute(layout).fetchall() == other.execute(layout).fetchall()

    def drop_tables(self) -> None:
        # A virtual table takes its own tables with it, so it goes first.
        query = "SELECT name FROM sqlite_schema WHERE type = 'table' ORDER BY rootpage"
        for (table,) in list(self.execute(query)):
            self.execute(f'DROP TABLE IF EXISTS "{table}"')

    def reset(self) -> None:
        self.config(apsw.SQLITE_DBCONFIG_RESET_DATABASE, 1)
        try:
            self.execute("VACUUM")
        finally:
            self.config(apsw.SQLITE_DBCONFIG_RESET_DATABASE, 0)
        if self.filename:
            use_write_ahead_log(self)
        self.execute(_SETTINGS["index"])

    def is_deleted(self) -> bool:
        try:
            return not os.path.samestat(self._file, self._path.stat())
        except FileNotFoundError:
            return True

    def first_fault(self) -> str | None:
        answer: str = self.execute("PRAGMA main.integrity_check(1)").get
        return None if answer == "ok" else " ".join(answer.split())

    def mistyped(self, table: str, **types: str) -> Iterator[int]:
        """SQLite takes any type in any column, and a query may then read it in another way."""
        odd = " OR ".join(f"typeof({column}) != '{kind}'" for column, kind in types.items())
        return chain.from_iterable(self.execute(f"SELECT id FROM {table} WHERE {odd}"))

    def tidy(self) -> None:
        self.execute("PRAGMA incremental_vacuum").fetchall()

    def scrub(self, *tables: str) -> None:
        """SQLite keeps deleted bytes in free pages, in the gaps of used ones, and in its log."""
        if tables:
            self.execute("VACUUM")
        if self.execute("PRAGMA wal_checkpoint(TRUNCATE)").get[0]:
            raise ProveviError(
                f"The entries are erased, but {self.filename}-wal still has their bytes, as "
                "another process is reading it. Stop that, and run this again."
            )


def open_part(home: Home, part: Part) -> Sqlite:
    path = home.ledger if part == "ledger" else home.index
    if is_read_only(path) and part == "index":
        return scratch()
    if part == "index" and _has_lost_its_pages(path):
        with locks.holding(home.lock("index"), PATIENCE_MS / 1000):
            if _has_lost_its_pages(path):  # Or another process has just made a new one.
                _discard(path)
    db = _connect_to_copy(path) if is_read_only(path) else connect(path)
    try:
        if not is_read_only(path):
            use_write_ahead_log(db)
        db.execute(_SETTINGS[part])
    except DAMAGE:
        if part == "ledger":
            raise
        db.reset()
    db._path, db._file = path, path.stat()
    return db


def _has_lost_its_pages(path: Path) -> bool:
    """It was deleted or emptied while it was open, so its side files speak of another."""
    try:
        return Path(f"{path}-shm").exists() and not path.stat().st_size
    except FileNotFoundError:
        return True


def has_lost_its_log(error: Exception) -> bool:
    return getattr(error, "extendedresult", None) == apsw.SQLITE_IOERR_SHORT_READ


def _discard(path: Path) -> None:
    """Those who have it open keep files with no name, and so are in no one's way."""
    for ending in ("", "-wal", "-shm"):
        Path(f"{path}{ending}").unlink(missing_ok=True)


def scratch() -> Sqlite:
    """Its file has no name, so nothing of it stays."""
    db = Sqlite("")
    db.execute(_SETTINGS["index"])
    return db


def is_read_only(path: Path) -> bool:
    return not os.access(path.parent, os.W_OK)


def connect(path: Path) -> Sqlite:
    # SQLite gives its side files this file's mode. An existing file must not be opened here:
    # closing any descriptor of it would drop the locks of this process's other connections.
    with suppress(FileExistsError):
        os.close(open_private(path, os.O_CREAT | os.O_EXCL | os.O_WRONLY))
    db = Sqlite(str(path))
    db.set_busy_timeout(PATIENCE_MS)
    return db


def connect_if_there(path: Path) -> Sqlite:
    """It makes no file, and waits for no lock."""
    return Sqlite(str(path), apsw.SQLITE_OPEN_READWRITE)


def use_write_ahead_log(db: Sqlite) -> None:
    while db.pragma("journal_mode") != "wal":
        # Two processes that switch at once get "busy" without the usual wait.
        with suppress(apsw.BusyError):
            db.execute("PRAGMA auto_vacuum = INCREMENTAL; PRAGMA journal_mode = WAL").fetchall()
    db.pragma("journal_size_limit", 4 << 20)


def _connect_to_copy(path: Path) -> Sqlite:
    """In a folder that can't be written, SQLite can't make the side files that it reads with."""
    is_at_rest = not path.with_name(f"{path.name}-wal").exists()
    flags = apsw.SQLITE_OPEN_READONLY | apsw.SQLITE_OPEN_URI
    return Sqlite(f"{path.absolute().as_uri()}?immutable={is_at_rest:d}", flags)
