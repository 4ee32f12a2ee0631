"""One activity, with what backs it."""

from msgspec import Struct

from provevi.model.evidence import LogEntry
from provevi.model.views import Activity


class Inspection(Struct, kw_only=True):
    activity: Activity  # With its content.
    ancestors: list[Activity]  # The outermost first. Without their totals.
    session: str
    title: str | None
    agent: str
    entries: list[LogEntry]  # The first of those that it is read from, up to a limit.


class ProvedEntry(Struct):
    entry: LogEntry
    data: bytes | None  # The record's stored bytes, unless it has none or they were erased.
    proof: str | None
    unproved_because: str | None
