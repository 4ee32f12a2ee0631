"""Answers about what agents did, as the API returns them and `--json` prints them."""

import math
from datetime import datetime
from typing import Literal

import msgspec
from msgspec import Struct, field

from provevi.errors import WrongCall
from provevi.model.facts import Detail, Field, Kind, Status
from provevi.model.records import Route

SCHEMA = 1

Grouping = Literal[
    "day", "week", "month", "model", "agent", "project", "session", "subagent", "tool"
]
Split = Literal["model"]
State = Literal["idle", "working", "blocked"]


class Filters(Struct, frozen=True, kw_only=True):
    agent: str | None = None
    project: str | None = None  # A folder, with all below it, or the last part of its path.
    model: str | None = None
    session: str | None = None  # An id, a unique prefix, or "last".
    since: str | None = None  # A date, a time, or a duration before now.
    until: str | None = None  # A date includes its whole day.


class Tokens(Struct, kw_only=True):
    """None means that no call reported the figure."""

    input_uncached: int | None = None
    cache_read: int | None = None
    cache_write: int | None = None
    output: int | None = None
    reasoning: int | None = None
    total: int | None = None


class Totals(Struct, kw_only=True):
    sessions: int = 0
    prompts: int = 0
    model_calls: int = 0
    tool_calls: int = 0
    nested_tool_calls: int = 0
    subagents: int = 0
    tokens: Tokens = field(default_factory=Tokens)
    cost_usd: float | None = 0.0  # Of the priced calls; None if there are only unpriced ones.
    unpriced_calls: int = 0
    partial_calls: int = 0  # Some or all of their tokens weren't reported, or aren't final.
    incomplete_calls: int = 0
    cache_hit_rate: float | None = None  # The share of the input that was read from the cache.

    @property
    def at_least(self) -> bool:
        """Whether the cost leaves something out."""
        return bool(self.unpriced_calls or self.partial_calls)


class Session(Totals):
    id: str
    agent: str
    project: str | None
    title: str | None
    started_at: datetime | None
    last_active_at: datetime | None
    models: list[str]
    agent_version: str | None
    branch: str | None


class Activity(Struct, kw_only=True):
    id: str  # 16 hex digits, derived from the agent's own ids.
    parent: str | None
    depth: int
    kind: Kind
    name: str
    summary: str | None
    started_at: datetime | None
    ended_at: datetime | None
    status: Status | Literal["running"]
    routes: list[Route]
    entries: list[int]
    tokens: Tokens | None = None  # A model call's own; the sum below a turn or a subagent.
    cost_usd: float | None = None  # Likewise.
    at_least: bool = False  # The cost leaves out what is unpriced, or wasn't reported.
    details: dict[str, Detail] = {}
    gaps: dict[str, str] = {}  # What its routes couldn't report: each gap's name, and its text.
    replaced_at: datetime | None = None  # It is read from a cleaned copy, proved only from then.
    inherited_from: str | None = None  # In a fork: the session that did this, and bears its cost.
    content: dict[Field, str] | None = None  # Only when asked for.


class SessionList(Struct):
    sessions: list[Session]
    total: int  # How many match, whatever the limit.


class SessionTree(Struct):
    session: Session
    activities: list[Activity]  # Depth first, and siblings by time.
    state: State | None  # None unless the session is live.


class ToolUse(Struct, kw_only=True):
    errors: int
    denied: int
    took_ms: int | None  # Of the calls whose start and end are known, waiting included.
    output_characters: int


class UsageRow(Totals):
    key: str
    label: str | None = None  # A session's title, or a subagent's type and task.
    session: str | None = None  # A subagent's.
    agent: str | None = None  # A session's, as two agents may use one id.
    tool: ToolUse | None = None  # A tool has this in place of tokens and cost.
    parts: "list[UsageRow] | None" = None  # If a split was asked for.


class Budget(Struct):
    usd: float
    exceeded: bool
    certain: bool  # False if what is unpriced or unreported might exceed it.

    @classmethod
    def of(cls, usd: float, totals: Totals) -> "Budget":
        if not 0 <= usd < math.inf:
            raise WrongCall(f"A budget is an amount of dollars, from 0 up. {usd} isn't one.")
        exceeded = (totals.cost_usd or 0) > usd
        return cls(usd, exceeded, exceeded or not totals.at_least)


class UsageReport(Struct):
    by: Grouping
    timezone: str
    totals: Totals
    rows: list[UsageRow]
    unpriced_models: list[str]
    priced_as: dict[str, str]  # Each priced model, and the price entry that was used.
    has_sums: bool = False  # Some calls are reported only as a sum or not at all, so not counted.
    budget: Budget | None = None


class LiveSession(Struct):
    id: str
    agent: str
    state: State
    project: str | None
    title: str | None
    last_active_at: datetime | None


def to_json(answer: Struct | dict[str, object]) -> bytes:
    """Return an answer as one JSON object, with the version of its layout."""
    fields = msgspec.structs.asdict(answer) if isinstance(answer, Struct) else answer
    return msgspec.json.encode({"schema": SCHEMA, **fields})
