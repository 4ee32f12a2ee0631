"""Statements that wait to be sent with the next one whose answer is needed.

A round trip costs both sides more than most statements do, and so does planning one anew.
"""

import select
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import cached_property
from itertools import count
from typing import TYPE_CHECKING, NamedTuple

import psycopg
from psycopg import abc, errors
from psycopg.adapt import PyFormat, Transformer
from psycopg.pq import ExecStatus, Format
from psycopg.pq.abc import PGresult

from provevi.database.interface import Ids, Row, Value

if TYPE_CHECKING:
    from provevi.database.postgres.link import Link

MOST_STATEMENTS = 500
MOST_PLANS = 3000  # Of one connection. Each takes some 20 KB of the server's memory.
LONGEST_PLANNED = 4000  # Characters.
LONG_LIST = 2000  # Characters.
PLAN_SECONDS = 600  # Then all are dropped, to make room for what is asked now.

Counted = Callable[[int], None]  # Gets how many rows a statement has changed.
Types = tuple[int, ...] | None

_PLANNED = ("SELECT", "INSERT", "UPDATE", "DELETE", "WITH")
_names = count()


class _Statement(NamedTuple):
    sql: str
    values: Sequence[abc.Buffer | None] | None = None
    types: Types = None
    formats: Sequence[Format] | None = None
    counted: Counted | None = None
    schema: str = ""  # If it has one, it may be prepared.


class Plans:
    """The names of a connection's prepared statements. A plan holds for one schema."""

    def __init__(self) -> None:
        self.of = defaultdict[str, dict[tuple[str, Types], bytes]](dict)
        self.expiry = time.monotonic() + PLAN_SECONDS
        self._seen, self._room = set[str](), MOST_PLANS

    def new_name(self, sql: str) -> bytes | None:
        """Only what has been asked before gets one, in whichever schema that was."""
        if not self._room or len(sql) > LONGEST_PLANNED or not sql.lstrip().startswith(_PLANNED):
            return None
        if sql not in self._seen:
            if len(self._seen) < MOST_PLANS:
                self._seen.add(sql)
            return None
        self._room -= 1
        return b"plan_%d" % next(_names)


class Outbox:
    def __init__(self, link: "Link") -> None:
        self.link, self.plans = link, Plans()
        self._waiting: list[_Statement] = []
        self._cause: psycopg.Error | None = None

    @cached_property
    def _converter(self) -> abc.Transformer:
        return Transformer(self.link)  # A link gets its adapters only after it is made.

    @property
    def has_writes(self) -> bool:
        return any(each.counted for each in self._waiting)

    def drop_old_plans(self) -> None:
        if time.monotonic() > self.plans.expiry:
            self.plans = Plans()
            self.control("DEALLOCATE ALL")

    def control(self, sql: str) -> None:
        self._waiting.append(_Statement(sql))

    def add(
        self, sql: str, values: Sequence[Value], counted: Counted | None, *, typed: bool = True
    ) -> int:
        """Return its place among the results. Unless `typed`, values take their columns' types."""
        if counted and len(self._waiting) >= MOST_STATEMENTS:
            self.send()
        schema = self.link.schema
        if Ids in map(type, values) and _has_long_list(values):  # Its own plan can hash it.
            self.control("SELECT set_config('plan_cache_mode', 'auto', true)")
            schema = ""
        converter, form = self._converter, PyFormat.AUTO if typed else PyFormat.TEXT
        dumped = converter.dump_sequence(values, [form] * len(values))
        types = converter.types if typed else None
        self._waiting.append(_Statement(sql, dumped, types, converter.formats, counted, schema))
        return len(self._waiting) - 1

    def rows(self, result: PGresult) -> list[Row]:
        if not result.ntuples:
            return []
        self._converter.set_pgresult(result)
        try:
            return self._converter.load_rows(0, result.ntuples, tuple)
        finally:
            self._converter.set_pgresult(None)

    def send(self) -> list[PGresult]:
        """Return each statement's result. Those after one that fails aren't carried out."""
        with self.link.turn:
            sent, self._waiting = self._waiting, []
            results = self.exchange(sent) if sent else []
        for statement, result in zip(sent, results, strict=True):
            if result.status == ExecStatus.FATAL_ERROR:
                raise self._fault(errors.error_from_result(result))
            if statement.counted:
                statement.counted(result.command_tuples or 0)
        if sent:
            self._cause = None
        return results

    def exchange(self, sent: list[_Statement]) -> list[PGresult]:
        """The caller has the link's turn."""
        line = self.link.pgconn
        try:
            line.enter_pipeline_mode()
            prepared = [self._write(statement) for statement in sent]
            line.pipeline_sync()
            while line.flush():
                self.link.take_input(select.POLLIN | select.POLLOUT)
            results = list(map(self._read, sent, prepared))
            self._next_result()  # The pipeline's end.
            line.exit_pipeline_mode()
        except BaseException:  # The rest of this exchange would be taken for the next one's.
            line.finish()
            raise
        return results

    def _write(self, statement: _Statement) -> bool:
        """Return whether it is being prepared."""
        (sql, values, types, formats, _, schema), line = statement, self.link.pgconn
        name = new = None
        if schema and not (name := (known := self.plans.of[schema]).get((sql, types))):  # noqa: SIM102
            if new := self.plans.new_name(sql):
                name = known[sql, types] = new
                line.send_prepare(name, sql.encode(), types)
        if name:
            line.send_query_prepared(name, values, formats, Format.BINARY)
        else:
            line.send_query_params(sql.encode(), values, types, formats, Format.BINARY)
        return bool(new)

    def _read(self, statement: _Statement, is_prepared_first: bool) -> PGresult:
        if is_prepared_first and (first := self._next_result()).status != ExecStatus.COMMAND_OK:
            del self.plans.of[statement.schema][statement.sql, statement.types]
            self._next_result()
            return first
        return self._next_result()

    def _next_result(self) -> PGresult:
        line = self.link.pgconn
        for _ in range(2):  # A None ends each statement's results.
            while line.is_busy():
                self.link.take_input(select.POLLIN)
            if result := line.get_result():
                return result
        raise psycopg.OperationalError("the connection is lost")

    def _fault(self, error: psycopg.Error) -> psycopg.Error:
        self.link.forget_schema()
        if isinstance(error, errors.FeatureNotSupported):  # A plan's columns have other types now.
            self.plans.expiry = 0
        # A write's fault may surface where it is caught, and has to reach its savepoint.
        if not (self._cause and isinstance(error, errors.InFailedSqlTransaction)):
            self._cause = error
        return self._cause


def _has_long_list(values: Sequence[Value]) -> bool:
    return any(isinstance(each, Ids) and len(each) > LONG_LIST for each in values)
