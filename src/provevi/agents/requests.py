"""What an adapter is given to find the request of a model call, and what it gives back."""

from collections.abc import Iterator
from typing import Any, Literal, NamedTuple, Protocol

from msgspec import Struct

from provevi.model.context import PartKind, Source
from provevi.model.facts import Fact
from provevi.model.records import Record

Purpose = Literal["conversation", "compaction", "aside"]


class Kept(NamedTuple):
    entry: int
    source: int
    record: Record


class Trail(Protocol):
    """The records around one model call. Each is read only when it is asked for."""

    fact: Fact

    def records(self, format: str) -> list[Kept]:
        """Those in this format that tell of the call, the most trusted source's first."""
        ...

    def before(self, kept: Kept) -> Iterator[Kept]:
        """The earlier records of its source, newest first."""
        ...

    def after(self, kept: Kept) -> Iterator[Kept]: ...

    def first(self, kept: Kept) -> Kept:
        """The record that opens its source."""
        ...

    def files(self, session: str) -> list[Kept]:
        """The record that opens each file of a session."""
        ...

    def call(self, key: str) -> "Trail | None":
        """The trail of another call of this agent."""
        ...


class Block(Struct, gc=False):
    """One thing that the model reads."""

    kind: PartKind
    text: str
    name: str = ""
    summary: str | None = None  # If the start of its text isn't the best one.
    call: str | None = None  # The key of the tool call that it is, or is the result of.
    tokens: int | None = None  # An estimate, if the size of its text is no guide.
    identity: str | None = None  # What tells it from others, if its text doesn't.
    is_cache_point: bool = False


class Request(Struct):
    body: dict[str, Any]
    source: Source
    blocks: list[Block]  # In the order in which the model reads.
    settings: dict[str, Any] = {}  # The parameters that shape the answer.
    lacks: list[str] = []  # Each completes "It lacks …".
    notes: list[str] = []
