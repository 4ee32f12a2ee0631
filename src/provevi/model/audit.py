"""The answer to "is the record whole?"."""

from datetime import datetime
from typing import Literal

from msgspec import Struct

FindingKind = Literal[
    "hooks_silenced",
    "hooks_missing",
    "telemetry_silenced",
    "telemetry_missing",
    "telemetry_hole",
    "recorder_down",
    "totals_differ",
    "file_incomplete",
    "file_rewritten",
    "never_ended",
    "record_cut",
    "record_unreadable",
    "loss",
]


class Finding(Struct, kw_only=True):
    """Something that should be in the record and isn't, or that was changed."""

    kind: FindingKind
    what: str
    fix: str
    session: str | None = None
    agent: str | None = None
    project: str | None = None
    started_at: datetime | None = None
    ended_at: datetime | None = None
    activities: list[str] = []
    entries: list[int] = []


class ExpectedGap(Struct, kw_only=True):
    """Something that the record lacks although nothing went wrong with the recording."""

    kind: str
    agent: str | None
    what: str
    sessions: list[str] = []
    activities: int = 0  # How many it concerns, if it is about particular ones.


class Audit(Struct):
    ok: bool
    sessions: int  # How many were looked at.
    findings: list[Finding]
    expected_gaps: list[ExpectedGap]
