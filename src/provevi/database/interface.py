"""What an engine gives to a store."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from typing import Any, Literal, NamedTuple, Protocol, TypeVar

from provevi.errors import ProveviError, Unavailable
from provevi.home import Home

T = TypeVar("T")

PATIENCE_MS = 60_000

Part = Literal["ledger", "index"]
Value = int | float | str | bytes | None
Values = Sequence[Value] | Mapping[str, Value]
Row = tuple[Any, ...]
Question = tuple[str, Values]


class Busy(ProveviError):
    """Another process holds the write lock."""


class OtherTables(Unavailable):
    """A statement names a table or a column that isn't there."""


class Ids(str):
    """A JSON list of integers."""


class Rows(Protocol):
    def __iter__(self) -> Iterator[Any]: ...

    def __next__(self) -> Any: ...

    def fetchall(self) -> list[Any]: ...

    @property
    def get(self) -> Any:
        """None for no row, and no list or tuple around a lone row or a lone column."""


class Word(NamedTuple):
    text: str
    is_start: bool = False  # It stands for every word that starts so.


TAG = "\U0010fff0"  # A private character: a word that marks texts, and is quick to ask for.

Clause = list[Word]  # A text has to hold one of these.
Wanted = list[list[Clause]]  # A text has to fit all the clauses of some branch.


class Words(Protocol):
    """The word index. Both engines split words alike, and so propose exactly the same texts."""

    def create(self) -> None: ...

    def adding(self, first: int, texts: Sequence[str]) -> AbstractContextManager[None]:
        """Add texts, numbered from `first`. Meanwhile the caller leaves the connection alone."""

    def proposals(self, wanted: Wanted, among: str = "") -> tuple[str, dict[str, Value]]:
        """Return a query for the texts' numbers, as the column `proposed`, and its values.

        `among` is a query for a few numbers, to which they are limited.
        """

    def around(self, parts: Sequence[str]) -> Iterator[str]:
        """Yield each known word that holds one of these. Every word holds ""."""

    def occurrences(self) -> Iterator[Row]:
        """Yield each word, with the numbers of its texts: in order, and joined by commas."""


class Shelf(Protocol):
    """Where full blocks lie. The ledger's row keeps what `put` returns."""

    def put(self, data: bytes) -> bytes:
        """The caller holds the write lock. The block is safe when this returns."""

    def get(self, block: int, kept: bytes) -> bytes | None:
        """None means that it is lost for certain. In doubt, this raises `Unavailable`."""

    def sweep(self) -> int:
        """Destroy what no row names, and return how many blocks that was."""


class Connection(Protocol):
    """For one thread at a time. `with` it is a snapshot, or inside a transaction a savepoint."""

    @property
    def name(self) -> str:
        """For messages. It is empty for a scratch database."""

    @property
    def identity(self) -> str:
        """A copy or a restored backup has another."""

    @property
    def words(self) -> Words: ...

    @property
    def shelf(self) -> Shelf: ...

    @property
    def in_transaction(self) -> bool: ...

    @property
    def format(self) -> int:
        """How many of its schema's steps it has had."""

    def set_format(self, steps: int) -> None: ...

    def __enter__(self) -> object: ...

    def __exit__(self, kind: Any, error: Any, trace: Any, /) -> bool | None: ...

    def close(self) -> None: ...

    def reading(self) -> AbstractContextManager[object]: ...

    def sharing(self, snapshot: "Connection") -> AbstractContextManager[None]:
        """Until it writes, `reading` may use the snapshot that another is in, to save resources."""

    def writing(self, patience_ms: int) -> AbstractContextManager[None]: ...

    def steady(self) -> AbstractContextManager["Connection"]:
        """Lend a view of one snapshot, for a generator whose caller may use this connection."""

    def execute(self, sql: str, values: Values = ..., /) -> Rows: ...

    def together(self, questions: Iterable[Question]) -> list[list[Row]]:
        """Return the rows of each, for the cost of one round trip."""

    def side_by_side(self, calls: Sequence[Callable[[], T]]) -> list[T]:
        """Return the result of each. In this snapshot, their questions share round trips.

        A call only reads, holds no lock over a question, and may be cut off and made again.
        """

    def executemany(self, sql: str, rows: Iterable[Sequence[Value]], /) -> object: ...

    def stream(self, sql: str, values: Values = ..., /) -> Iterator[Any]:
        """For more rows than are good to hold at once."""

    def load(self, table: str, columns: str, rows: Iterable[Sequence[Value]]) -> None:
        """Add rows in the fastest way there is."""

    def define(self, script: str) -> None:
        """Make or alter tables."""

    def changes(self) -> int:
        """How many rows the last statement changed."""

    def total_changes(self) -> int: ...

    def tables(self) -> dict[str, list[str]]:
        """Return each table's columns. Those of the word index are left out."""

    def has_table(self, table: str) -> bool: ...

    def is_laid_out_like(self, other: "Connection") -> bool: ...

    def drop_tables(self) -> None: ...

    def reset(self) -> None:
        """Empty it, even if it is damaged, and under other connections."""

    def is_deleted(self) -> bool: ...

    def first_fault(self) -> str | None:
        """Run the engine's own check of its pages and indexes, if it has one."""

    def mistyped(self, table: str, **types: str) -> Iterator[int]:
        """Yield the id of each row in which a column has another type than it should."""

    def tidy(self) -> None:
        """Give back the room of deleted rows, if that is cheap."""

    def release_memory(self) -> None: ...

    def scrub(self, *tables: str) -> None:
        """Leave no byte of dropped tables, or of what was deleted from these."""


class Remote(Home):
    """A store that isn't in its folder."""

    is_local = False

    def connect(self, part: Part) -> Connection:
        raise NotImplementedError
