"""Spans, log records and metrics as they were received, whether or not they are in a session."""

from datetime import datetime
from typing import Any

from msgspec import Struct

from provevi.model.otlp import Signal


class TelemetryFilters(Struct, frozen=True, kw_only=True):
    signal: Signal | None = None
    service: str | None = None
    trace: str | None = None  # An id, or its start.
    since: str | None = None
    until: str | None = None


class SpanEvent(Struct):
    name: str
    at: datetime | None
    attributes: dict[str, Any]


class TelemetryItem(Struct, kw_only=True):
    """A span, a log record, or one data point of a metric."""

    signal: Signal
    service: str
    at: datetime  # A span's start. Without a time of its own, when it was received.
    name: str | None
    trace_id: str | None
    span_id: str | None  # A log record's is that of the span that it is in.
    parent_span_id: str | None = None
    duration_ms: float | None = None
    status: str | None = None  # "ok" or "error" for a span; a log record's severity.
    message: Any = None  # A span's status message, or a log record's body.
    value: Any = None  # A number, or a distribution's count, sum and buckets.
    unit: str | None = None
    attributes: dict[str, Any]
    events: list[SpanEvent] = []
    resource: dict[str, Any]
    scope: str | None
    entry: int


class TelemetryList(Struct):
    items: list[TelemetryItem]  # Newest first.
    more: bool  # Whether the limit left some out.
