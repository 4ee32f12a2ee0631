"""A session as it is read: all its activities at once, and their texts only when asked for."""

from collections.abc import Callable, Collection, Sequence

from msgspec import Struct

from provevi.model.facts import Field
from provevi.model.views import Activity, Session, State

Texts = dict[Field, str]


class Excerpt(Struct, frozen=True):
    """The turns that hold some activities. The times of all in those turns spare a whole load."""

    around: Collection[str]
    onward: bool = False  # And every turn after them.
    first_ms: int = 0
    last_ms: int | None = None


class Transcript(Struct):
    session: Session
    state: State | None
    activities: list[Activity]  # Depth first, and without content.
    lengths: dict[str, dict[Field, int]]  # For each activity, the characters of each text.
    read: Callable[[Sequence[Activity]], list[Texts]]  # It needs the store to be still open.
    side_calls: set[str]  # The model calls that don't carry a conversation on.
    resume_command: str | None = None  # Quoted for a POSIX shell.
    is_whole: bool = True
