"""Answers about how far the record can be trusted just now."""

from datetime import datetime

from msgspec import Struct

from provevi.model.anchors import Anchors
from provevi.model.evidence import Verification
from provevi.model.health import Check
from provevi.model.records import Route


class Remembered(Struct):
    """A run of `verify`. It is only a note: whoever can alter the ledger can alter this."""

    at: datetime
    options: list[str]  # Those that made it stricter, such as "--against".
    result: Verification
    # An earlier run that failed, with options that no run since has had.
    unanswered: "Remembered | None" = None


class PastErasure(Struct):
    seq: int
    at: datetime | None
    reason: str | None
    entries: int
    replaced: int  # Of those, by a cleaned copy.


class Overview(Struct, kw_only=True):
    entries: int
    last: Remembered | None
    entries_since: int  # Negative if the ledger has lost entries.
    anchors: Anchors
    erasures: list[PastErasure]  # The latest first, up to a limit.
    erasure_count: int


class AgentRoutes(Struct):
    id: str
    title: str
    last_recorded: dict[Route, datetime | None]  # Each route that it has.
    checks: list[Check]  # Only what needs attention.


class Flow(Struct):
    """What comes in, and what goes out."""

    agents: list[AgentRoutes]  # Those that are installed, or were ever recorded.
    destinations: list[Check]
