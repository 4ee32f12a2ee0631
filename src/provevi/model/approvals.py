"""Who or what allowed or denied a tool call."""

from datetime import datetime
from typing import Literal, get_args

from msgspec import Struct

Decision = Literal["allowed", "denied", "unknown"]
Decider = Literal["person", "rule", "mode", "hook", "program", "model", "unknown"]

DECISIONS: tuple[Decision, ...] = get_args(Decision)  # The index keeps their positions.
DECIDERS: tuple[Decider, ...] = get_args(Decider)


class Ruling(Struct, frozen=True, gc=False):
    decision: Decision = "unknown"
    decided_by: Decider = "unknown"
    basis: str = ""  # Why, and which route and labels say so. It never quotes recorded prose.
    waited_ms: int | None = None  # From the request to its answer, if both are known.


class Approval(Struct, gc=False):
    activity: str
    session: str
    agent: str
    at: datetime | None
    tool: str
    summary: str | None  # The command, the file or the like.
    decision: Decision
    decided_by: Decider
    basis: str
    waited_ms: int | None


class ApprovalCount(Struct):
    decision: Decision
    decided_by: Decider
    calls: int
    waited_ms: int


class Approvals(Struct):
    """The counts and the waiting are of all calls that match, whatever the limit."""

    approvals: list[Approval]  # Newest first.
    total: int
    waited_ms: int
    counts: list[ApprovalCount]  # Largest first.
