"""What a search asks for, and what it finds."""

from datetime import datetime
from typing import Literal

from msgspec import Struct

from provevi.model.facts import Field, Kind, Status

Order = Literal["relevance", "recency"]


class Query(Struct, frozen=True):
    """Every part that is given must hold. With no text, the other parts choose on their own."""

    text: str = ""  # Words and "quoted phrases", each taken literally, in any letter case.
    regex: bool = False  # The text is one RE2 pattern instead.
    kind: Kind | None = None
    field: Field | None = None
    tool: str | None = None  # A tool's name, in any letter case.
    error: bool = False  # Only what failed.
    file: str | None = None  # Only the tool calls that touched this file.
    order: Order = "relevance"


class Hit(Struct):
    session: str
    activity: str
    snippet: str
    marks: list[tuple[int, int]]  # Where the matches start and end in the snippet.
    field: Field | None  # None if the snippet is the activity's summary.
    kind: Kind
    name: str
    at: datetime | None
    project: str | None
    title: str | None
    status: Status = "ok"
    score: int = 0  # Hits come by falling score. It compares across stores, for one query.


class SearchResult(Struct):
    query: str
    hits: list[Hit]
    more: bool  # Whether the limit left some out.
