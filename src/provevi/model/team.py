"""A hub's answers about several members. Each is the local answer, with whose each row is."""

from datetime import date, datetime

from msgspec import Struct, field

from provevi.model.objectives import Objective
from provevi.model.roster import Choices
from provevi.model.search import Hit, SearchResult
from provevi.model.sync import FlagKind
from provevi.model.views import (
    Session,
    SessionList,
    SessionTree,
    State,
    Totals,
    UsageReport,
    UsageRow,
)


class LeftOut(Struct):
    """A member whose record an answer lacks."""

    member: str
    reason: str


class TeamSession(Session, kw_only=True):
    member: str


class TeamSessions(SessionList):
    left_out: list[LeftOut]


class TeamSessionTree(SessionTree):
    member: str


class TeamRow(UsageRow, kw_only=True):
    member: str | None  # None if it sums over members.


class TeamUsage(UsageReport):
    left_out: list[LeftOut] = []


class TeamHit(Hit, kw_only=True):
    member: str


class TeamHits(SearchResult):
    left_out: list[LeftOut]


class TeamChoices(Choices):
    members: list[str]


class TeamObjective(Objective, kw_only=True):
    member: str


class TeamObjectives(Struct):
    objectives: list[TeamObjective]  # The open ones first, then the last to be closed.
    total: int
    left_out: list[LeftOut]


class Doing(Struct, kw_only=True):
    """A live session."""

    id: str
    agent: str
    state: State
    since: datetime | None  # When the hub learnt of this state. None if it is inferred.
    machine: str | None  # None if no heartbeat names it, so that its state is inferred.
    is_recorded: bool = False  # Its heartbeat can come before its first entry.
    project: str | None = None
    title: str | None = None
    last_active_at: datetime | None = None
    waits_for: str | None = None  # The tool call that a person is asked about.


class OpenObjective(Struct):
    id: str
    title: str | None


class FlaggedMachine(Struct):
    machine: str
    kind: FlagKind
    what: str
    at: datetime
    reason: str | None  # Set once the member has gone on.


class Standing(Struct, kw_only=True):
    """A member's row on the board."""

    name: str
    state: State = "idle"
    since: datetime | None = None
    is_connected: bool = False  # One of their machines sends heartbeats.
    is_revoked: bool = False
    last_active_at: datetime | None = None
    sessions: list[Doing] = field(default_factory=list)  # Blocked, then working, then idle.
    objectives: list[OpenObjective] = field(default_factory=list)
    today: Totals | None = None  # None if they are left out.
    flags: list[FlaggedMachine] = field(default_factory=list)


class Board(Struct):
    members: list[Standing]  # The longest blocked first, then the working, then the idle.
    today: Totals
    day: date  # Today, in the hub's zone.
    timezone: str
    left_out: list[LeftOut]


class Stretch(Struct):
    """A turn, or the whole of a session that has none."""

    activity: str | None
    summary: str | None
    started_at: datetime
    ended_at: datetime | None  # None while it is running.


class Lane(Session, kw_only=True):
    """Its totals are those of the period."""

    state: State | None
    turns: list[Stretch]


class Timeline(Struct, kw_only=True, rename={"since": "from", "until": "to"}):
    member: str
    state: State
    since: datetime | None
    until: datetime | None  # Not included.
    totals: Totals  # Of the period, whatever the limit.
    sessions: list[Lane]  # Newest first.
    total: int
    objectives: list[Objective]  # Those that meet the period, each with its whole totals.
    last_active_at: datetime | None  # In any period.
