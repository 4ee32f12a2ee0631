"""The Python API: the functions behind the commands, under names that stay."""

import os
import warnings
from collections.abc import Iterable, Iterator, Mapping
from datetime import date, timedelta
from pathlib import Path
from typing import Any, Self, TypedDict, Unpack

from provevi import answers
from provevi.api import (
    approvals,
    audit,
    blame,
    context,
    documents,
    following,
    importing,
    objectives,
    receiving,
    searching,
    secrets,
    streaming,
)
from provevi.api.exporting import ContentMode
from provevi.api.store import Store
from provevi.api.verifying import verifying
from provevi.home import Home
from provevi.model.approvals import Decider, Decision
from provevi.model.facts import Field, Kind
from provevi.model.objectives import Result
from provevi.model.runs import OFF_VARIABLE
from provevi.model.search import Order, Query
from provevi.model.views import Filters, Grouping, Split

StrPath = str | os.PathLike[str]
Moment = str | date | timedelta | None


class Where(TypedDict, total=False):
    """The filters. A time is a date, a datetime, a timedelta before now, or text such as "30d"."""

    agent: str | None
    project: StrPath | None
    model: str | None
    session: str | None
    since: Moment
    until: Moment


def open(folder: StrPath | None = None) -> "History":
    """Open the store in `folder`, or else the one that the commands use. A new one is made."""
    return History(folder)


class History:
    """An open store, for one thread at a time. It works with or without the recorder.

    Each answer holds all that was recorded before the call. A session is named by its id, a
    unique start of that, or "last". An unknown name raises `NotFound`, and an ambiguous one or a
    wrong argument `WrongCall`.
    """

    def __init__(self, folder: StrPath | None = None) -> None:
        self._store = Store(Home.find() if folder is None else Home.at(folder))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def close(self) -> None:
        """Let go of the store's files."""
        self._store.close()

    def sessions(self, *, limit: int | None = None, **where: Unpack[Where]) -> answers.SessionList:
        """List sessions with their totals, newest first."""
        return self._store.sessions(_filters(where), limit)

    def show(self, session: str = "last", *, content: bool = False) -> answers.SessionTree:
        """Return a session's activities, depth first. `content` adds their texts."""
        return self._store.show(session, content=content)

    def follow(self, session: str = "last") -> Iterator[answers.Activity]:
        """Yield a session's activities, and each again as it changes, until the session ends."""
        return following.follow(self._store, session)

    def usage(
        self,
        by: Grouping = "day",
        *,
        split: Split | None = None,
        budget: float | None = None,
        **where: Unpack[Where],
    ) -> answers.UsageReport:
        """Report tokens and cost, and whether that is over a `budget` in US dollars."""
        return self._store.usage(_filters(where), by, split=split, budget_usd=budget)

    def search(
        self,
        text: str = "",
        *,
        regex: bool = False,
        kind: Kind | None = None,
        field: Field | None = None,
        tool: str | None = None,
        error: bool = False,
        file: StrPath | None = None,
        order: Order = "relevance",
        limit: int = 20,
        **where: Unpack[Where],
    ) -> answers.SearchResult:
        """Find words and "quoted phrases", or with `regex` an RE2 pattern."""
        query = Query(text, regex, kind, field, tool, error, _text(file), order)
        return searching.search(self._store, query, _filters(where), limit)

    def context(self, activity: str = "last") -> answers.Context:
        """Tell what the model saw at a call, and what had changed since the one before."""
        return context.context(self._store, activity)

    def approvals(
        self,
        *,
        tool: str | None = None,
        decision: Decision | None = None,
        decided_by: Decider | None = None,
        limit: int | None = None,
        **where: Unpack[Where],
    ) -> answers.Approvals:
        """Tell who or what allowed or denied each tool call."""
        chosen = _filters(where)
        return approvals.approvals(
            self._store, chosen, tool=tool, decision=decision, decided_by=decided_by, limit=limit
        )

    def blame(
        self,
        file: StrPath | None = None,
        line: int | None = None,
        last_line: int | None = None,
        *,
        commit: str | None = None,
        repository: StrPath | None = None,
        limit: int = 50,
        **where: Unpack[Where],
    ) -> answers.Blame:
        """Find the session, prompt and tool call behind a file, some of its lines, or a commit."""
        return blame.blame(
            self._store,
            file,
            line,
            last_line,
            commit=commit,
            repository=repository,
            filters=_filters(where),
            limit=limit,
        )

    def secrets(self, fingerprint: str | None = None, **where: Unpack[Where]) -> answers.SecretList:
        """List the secrets that passed through sessions, or follow one."""
        return secrets.secrets(self._store, _filters(where), fingerprint)

    def objectives(
        self,
        *,
        only_open: bool = False,
        since: Moment = None,
        until: Moment = None,
        limit: int | None = None,
    ) -> answers.ObjectiveList:
        """List objectives with their totals, the open ones first."""
        return objectives.listing(
            self._store, only_open=only_open, since=_text(since), until=_text(until), limit=limit
        )

    def objective(self, id: str, *, activities: bool = True) -> answers.ObjectiveTrace:
        """Return the sessions, turns and cost inside an objective."""
        return objectives.show(self._store, id, activities=activities)

    def open_objective(self, id: str, title: str | None = None) -> answers.Objective:
        """Count all that agents do from now on towards an objective."""
        return objectives.open(self._store, id, title)

    def close_objective(self, id: str, result: Result) -> answers.Objective:
        """Close an objective, or correct a closed one's result."""
        return objectives.close(self._store, id, result)

    def export(
        self, format: documents.Format, *, content: ContentMode = "redact", **where: Unpack[Where]
    ) -> Iterator[bytes]:
        """Yield the pieces of one document that holds each matching session."""
        return documents.export(self._store, format, _filters(where), content)

    def audit(self, **where: Unpack[Where]) -> answers.Audit:
        """Tell whether the record is whole."""
        return audit.audit(self._store, _filters(where))

    def verify(self, *, deep: bool = False) -> answers.Verification:
        """Check the ledger, and with `deep` the index. It asks no witness."""
        return verifying.verify(self._store, deep=deep)

    def import_files(self, *paths: StrPath) -> answers.ImportReport:
        """Record the session files at or below `paths`, or else in every agent's own folders."""
        return importing.import_files(self._store, [Path(path).expanduser() for path in paths])

    def record_hook(
        self, agent: str, payload: bytes | str | Mapping[str, Any], *, event: str = ""
    ) -> bool:
        """Put a hook's payload on disk. Return False if it is excluded or off the record."""
        return receiving.receive_hook(self._store, agent, payload, event, _is_off())

    def record_otlp(
        self, signal: receiving.Signal, body: bytes, content_type: str = "application/x-protobuf"
    ) -> None:
        """Put an OTLP export request on disk. The other type is "application/json"."""
        receiving.receive(self._store, signal, body, content_type, "", _is_off())

    def record_stream(
        self, agent: str, chunks: Iterable[bytes], *, folder: StrPath | None = None
    ) -> Iterator[bytes]:
        """Yield the chunks of an agent's JSON stream unchanged, and record them meanwhile.

        `folder` is where the agent works. A fault in recording is only a warning.
        """
        recording = streaming.Recording(agent, warnings.warn, _text(folder), self._store.home)
        return recording.passing(chunks)


def _is_off() -> bool:
    return bool(os.environ.get(OFF_VARIABLE))


def _filters(where: Mapping[str, Any]) -> Filters:
    return Filters(**{name: _text(value) for name, value in where.items()})


def _text(value: StrPath | date | timedelta | None) -> str | None:
    if isinstance(value, timedelta):
        return f"{value.total_seconds():f}s"
    if isinstance(value, date):
        return value.isoformat()
    return None if value is None else os.fspath(value)
