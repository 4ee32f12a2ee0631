"""Answers about the record itself: what was taken in, what it holds and what it proves."""

from datetime import datetime
from typing import Literal

from msgspec import Struct

from provevi.model.records import Route

AnchorKind = Literal["kept", "witnessed", "timestamped"]


class Problem(Struct):
    seq: int | None  # None if no single entry can be named.
    what: str


class Anchoring(Struct):
    kind: AnchorKind
    by: str
    entries: int  # How many of those checked it covers, from the first.
    at: datetime | None  # By when they existed.


class ErasureEntry(Struct):
    seq: int
    at: datetime  # As its header says.
    entries: int  # How many it erased.


class Verification(Struct, kw_only=True):
    ok: bool
    verdict: Literal["intact", "altered", "unchecked"]
    entries: int
    signed: int  # How many of them a checkpoint covers.
    erased: int
    replaced: int  # Of the erased ones.
    erasures: list[ErasureEntry]  # The latest thousand.
    erasure_count: int
    withheld: int  # From a bundle.
    key: str | None
    pinned: bool
    anchors: list[Anchoring]
    problems: list[Problem]  # What was altered. The first thousand.
    unchecked: list[Problem]  # What couldn't be checked, and may be either.
    established: list[str]  # What the check shows, in sentences.
    not_established: list[str]


class LogEntry(Struct):
    seq: int
    header: bytes
    recorded_at: datetime | None
    kind: str
    erased_by: int | None
    replaced_by: int | None
    # From the body, and None if that is gone.
    route: Route | None = None
    agent: str | None = None
    session: str | None = None
    name: str | None = None
    line: int | None = None
    size: int | None = None
    marker: str | None = None
    reason: str | None = None  # Of an erasure.


class Notice(Struct):
    """Something in the input that a person may want to look at."""

    what: str
    path: str | None = None
    line: int | None = None
    seq: int | None = None


class ImportReport(Struct, kw_only=True):
    files: int = 0  # Session files found, changed or not.
    entries: int = 0  # New ones.
    bytes: int = 0
    unreadable: int = 0  # New entries that are kept, but broken or cut.
    unknown: int = 0  # New entries that are kept, but of a type that this version doesn't know.
    waiting: int = 0  # Files whose last line isn't finished yet.
    rewritten: int = 0  # Files that changed behind their cursor.
    excluded: int = 0  # Files of excluded folders.
    failed: int = 0  # Files that couldn't be opened, or were named and aren't session files.
    searched: list[str] = []
    notices: list[Notice] = []  # The first hundred.
