"""Objectives: named ranges of time, and what agents did in them."""

from datetime import datetime
from typing import Literal

from msgspec import Struct

from provevi.errors import WrongCall
from provevi.model.facts import Status
from provevi.model.signs import Result as Result
from provevi.model.views import Activity, Tokens, Totals, UsageRow

ID_CHARACTERS, TITLE_CHARACTERS = 200, 500


class Range(Struct):
    opened_at: datetime
    closed_at: datetime | None  # Not included. None while it is open.
    result: Result | None
    exit_status: int | None  # If the end of a `run` closed it.


class Objective(Struct, kw_only=True):
    id: str
    title: str | None
    state: Literal["open", "closed"]
    result: Result | None  # The last range's.
    opened_at: datetime  # The first time.
    closed_at: datetime | None  # The last time. None while it is open.
    took_ms: int  # Of all its ranges, up to now.
    ranges: list[Range]  # Oldest first.
    totals: Totals


class ObjectiveList(Struct):
    objectives: list[Objective]  # The open ones first, then the last to be closed.
    total: int  # How many match, whatever the limit.


class TracedTurn(Struct, kw_only=True):
    """Its figures are those of the work that began inside the objective."""

    id: str
    name: str
    summary: str | None
    started_at: datetime | None
    ended_at: datetime | None
    status: Status | Literal["running"]
    is_partial: bool  # It began, or did some of its work, outside the objective.
    model_calls: int
    tool_calls: int
    tokens: Tokens | None
    cost_usd: float | None
    unpriced_calls: int
    at_least: bool


class TracedSession(Struct, kw_only=True):
    id: str
    agent: str
    project: str | None
    title: str | None
    is_erased: bool  # Erased or pruned: only its usage is left.
    totals: Totals  # Inside the objective.
    turns: list[TracedTurn]
    activities: list[Activity] | None = None  # If asked for: depth first, with their ancestors.


class ObjectiveTrace(Objective, kw_only=True):
    models: list[UsageRow]  # Dearest first.
    overlaps: list[str]  # The other objectives that count some of the same time.
    sessions: list[TracedSession]  # Oldest first. Without a limit, `totals.sessions` of them.


def checked_id(given: str) -> str:
    name = _one_line("id", given, ID_CHARACTERS)
    if name in (".", ".."):  # No web address can end in these.
        raise WrongCall(f"An objective's id can't be {name!r}.")
    return name


def checked_title(given: str | None) -> str | None:
    return _one_line("title", given, TITLE_CHARACTERS) if given and given.strip() else None


def _one_line(what: str, given: str, most: int) -> str:
    text = " ".join(given.split())
    # A zero-width joiner holds an emoji or a Persian word together.
    if not (
        0 < len(text) <= most and text.replace("\u200d", "").replace("\u200c", "").isprintable()
    ):
        raise WrongCall(f"An objective's {what} is 1 to {most} printable characters.")
    return text
