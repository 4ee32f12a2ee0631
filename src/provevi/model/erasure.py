"""What an erasure will destroy, and what it leaves in a session's place."""

from datetime import datetime
from typing import Literal

from msgspec import Struct

from provevi.model.facts import Kind, Status, Usage

REMAINS = "remains"  # The format and the marker of a record that holds `Remains`.
BOOKMARK = "bookmark"  # The marker that holds the state of a pruned source's reader.


class Erasure(Struct):
    """The body of an entry that erases others."""

    of: Literal["session", "secret", "age"]
    reason: str


class Counted(Struct, omit_defaults=True, gc=False):
    """As much of an activity as totals need. Other activities are named by their ids."""

    id: int
    kind: Kind
    name: str | None = None
    started_ms: int | None = None
    ended_ms: int | None = None
    status: Status | None = None
    usage: Usage | None = None
    thread: int | None = None
    nested: bool = False
    aliases: tuple[int, ...] = ()


class Remains(Struct, omit_defaults=True):
    """It is stored for good, so fields may only be added."""

    project: str | None = None
    at_ms: int | None = None
    activities: list[Counted] = []


class AffectedSession(Struct):
    id: str
    agent: str
    project: str | None
    title: str | None
    last_active_at: datetime | None


class Match(Struct):
    fingerprint: str
    line: int | None  # In the file that gave the secret.
    entries: int


class ErasureReport(Struct, kw_only=True):
    """The same, whether it is a plan or has been carried out."""

    entries: int = 0  # Whose bodies are to go.
    bytes: int = 0  # Of those bodies, uncompressed.
    sessions: list[AffectedSession] = []
    matches: list[Match] = []
    erased: int = 0
    replaced: int = 0
    freed_bytes: int = 0
    notes: list[str] = []
    copies: list[str] = []  # Which are out of reach.
