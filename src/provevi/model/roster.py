"""The sessions as a person browses them, and news of which have changed."""

from msgspec import Struct

from provevi.model.views import Session, State


class Choices(Struct):
    """What there is to filter by, in the whole store."""

    agents: list[str]
    projects: list[str]
    models: list[str]


class Roster(Struct):
    sessions: list[Session]  # The live ones, then the rest, each with the latest activity first.
    total: int  # How many match, as in `SessionList`.
    states: dict[str, State]  # Of all live sessions that match.


class Changes(Struct):
    cursor: str  # Ask with this for what comes next.
    sessions: list[str] | None  # None if any may have changed.
