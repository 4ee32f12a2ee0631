"""Which tool calls wrote a file, some of its lines, or a commit."""

from datetime import datetime
from typing import Literal

from msgspec import Struct

Confidence = Literal["certain", "likely", "possible"]
CONFIDENCES: tuple[Confidence, ...] = ("possible", "likely", "certain")
POSSIBLE, LIKELY, CERTAIN = range(3)


class Lines(Struct, kw_only=True):
    file: str
    first: int
    last: int
    text: list[str]  # As the call wrote them. Nothing here is taken from the file itself.


class Match(Struct, kw_only=True):
    session: str
    activity: str  # The tool call.
    prompt: str | None
    turn: str | None  # The activity of that prompt.
    agent: str
    project: str | None
    tool: str
    summary: str | None
    at: datetime | None
    role: Literal["edit", "commit"]
    confidence: Confidence
    why: str
    lines: list[Lines]  # Where they are now, or in the commit.


class Blame(Struct, kw_only=True):
    matches: list[Match]  # The best first.
    more: bool = False  # The limit left some out.
    file: str | None = None
    commit: str | None = None
    lines: int = 0  # How many were asked about. Of a commit, those that it adds.
    unmatched: int = 0  # How many of them no recorded call wrote.
    notes: list[str] = []
