"""Statements that wait to be sent with the next one whose answer is needed.

A round trip costs both sides more than most statements do, and a batch has a hundred.
"""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import psycopg
from psycopg import abc, errors
from psycopg.adapt import PyFormat, Transformer
from psycopg.pq import ExecStatus, Format
from psycopg.pq.abc import PGresult
from psycopg.waiting import Wait

from provevi.database.interface import Row, Value

MOST_STATEMENTS = 500

Counted = Callable[[int], None]  # Gets how many rows a statement has changed.


class _Statement(NamedTuple):
    sql: bytes
    values: Sequence[abc.Buffer | None] | None = None
    types: Sequence[int] | None = None
    formats: Sequence[Format] | None = None
    counted: Counted | None = None


class Outbox:
    """`failed` is called when a statement fails, as those after it are then not carried out."""

    def __init__(self, link: psycopg.Connection[Any], failed: Callable[[], None]) -> None:
        self._link, self._failed = link, failed
        self._waiting: list[_Statement] = []
        self._cause: psycopg.Error | None = None

    @cached_property
    def _converter(self) -> abc.Transformer:
        return Transformer(self._link)  # A link gets its adapters only after it is made.

    @property
    def has_writes(self) -> bool:
        return any(each.counted for each in self._waiting)

    def control(self, sql: str) -> None:
        self._waiting.append(_Statement(sql.encode()))

    def add(
        self, sql: str, values: Sequence[Value], counted: Counted | None, *, typed: bool = True
    ) -> None:
        """Unless they are `typed`, values take the types of their columns, as in COPY."""
        if len(self._waiting) >= MOST_STATEMENTS:
            self.send()
        converter, form = self._converter, PyFormat.AUTO if typed else PyFormat.TEXT
        dumped = converter.dump_sequence(values, [form] * len(values))
        types = converter.types if typed else None
        self._waiting.append(_Statement(sql.encode(), dumped, types, converter.formats, counted))

    def ask(self, sql: str, values: Sequence[Value], counted: Counted | None) -> list[Row]:
        self.add(sql, values, counted)
        if not (result := self.send()) or not result.ntuples:
            return []
        self._converter.set_pgresult(result)
        try:
            return self._converter.load_rows(0, result.ntuples, tuple)
        finally:
            self._converter.set_pgresult(None)

    def send(self) -> PGresult | None:
        """Return the last statement's result."""
        if not (sent := self._waiting):
            return None
        self._waiting = []
        try:
            results = self._link.wait(self._exchange(sent))
        except BaseException:  # The rest of this exchange would be taken for the next one's.
            self._link.pgconn.finish()
            raise
        for statement, result in zip(sent, results, strict=False):
            if result.status == ExecStatus.FATAL_ERROR:
                self._failed()
                error = errors.error_from_result(result)
                # A write's fault may surface where it is caught, and has to reach its savepoint.
                if not (self._cause and isinstance(error, errors.InFailedSqlTransaction)):
                    self._cause = error
                raise self._cause
            if statement.counted:
                statement.counted(result.command_tuples or 0)
        self._cause = None
        return results[-1]

    def _exchange(self, sent: list[_Statement]) -> abc.PQGen[list[PGresult]]:
        line, results, was_empty = self._link.pgconn, list[PGresult](), False
        line.enter_pipeline_mode()
        for sql, values, types, formats, _ in sent:
            line.send_query_params(sql, values, types, formats, Format.BINARY)
        line.pipeline_sync()
        while line.flush():
            if (yield Wait.RW):
                line.consume_input()
        while True:
            while line.is_busy():
                if (yield Wait.R):
                    line.consume_input()
            if (result := line.get_result()) is None:  # One ends each statement's results.
                if was_empty:
                    raise psycopg.OperationalError("the connection is lost")
            elif result.status == ExecStatus.PIPELINE_SYNC:
                line.exit_pipeline_mode()
                return results
            else:
                results.append(result)
            was_empty = result is None
