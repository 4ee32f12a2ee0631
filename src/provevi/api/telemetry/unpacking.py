"""Unpack the spans, log records and data points of a ledger entry."""

from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import Any, NamedTuple

import msgspec

from provevi.errors import Unreadable
from provevi.ledger.header import recorded_ms
from provevi.ledger.ledger import Entry
from provevi.model import otlp
from provevi.model.otlp import Json, Signal
from provevi.model.records import OBJECT, Record, parse
from provevi.model.telemetry import SpanEvent, TelemetryItem

SEVERITIES = ("trace", "debug", "info", "warn", "error", "fatal")  # Each has four numbers.

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_NOT_OF_THE_VALUE = ("attributes", "exemplars", "flags", "startTimeUnixNano", "timeUnixNano")


class Found(NamedTuple):
    """Enough of an item to filter and sort by. Opening the rest costs more."""

    at_us: int
    entry: int
    number: int
    signal: Signal
    service: str
    trace: str | None
    resource: Json
    scope: Json
    leaf: Json
    item: Json  # The leaf itself, or one of a metric's data points.


def unpack(entry: Entry) -> Iterator[Found]:
    """Yield nothing for a damaged entry, which `verify` names."""
    request, number = {}, 0
    with suppress(Unreadable, msgspec.DecodeError):
        request = parse(OBJECT, Record.from_body(entry.body or b"").data)
    for signal in otlp.LEVELS:
        for resource, scope, leaves in otlp.groups(request, signal):
            service = otlp.service(otlp.attributes(resource.get("resource", {})))
            for leaf in leaves:
                for item in (otlp.points(leaf)[1] if signal == "metrics" else None) or [leaf]:
                    at_us = _start_us(signal, item) or recorded_ms(entry.header) * 1000
                    trace, number = otlp.identifier(item.get("traceId")), number + 1
                    yield Found(
                        at_us, entry.id, number, signal, service, trace, resource, scope, leaf, item
                    )


def view(found: Found) -> TelemetryItem:
    leaf, item = found.leaf, found.item
    shown = TelemetryItem(
        signal=found.signal,
        service=found.service,
        at=_time(found.at_us),
        name=_text(leaf.get("name")),
        trace_id=found.trace,
        span_id=otlp.identifier(item.get("spanId")),
        attributes=_attributes(item),
        resource=_attributes(found.resource.get("resource", {})),
        scope=_text(found.scope.get("scope", {}).get("name")),
        entry=found.entry,
    )
    if found.signal == "traces":
        shown.parent_span_id = otlp.identifier(item.get("parentSpanId"))
        if end_us := _microseconds(item.get("endTimeUnixNano")):
            shown.duration_ms = max(0, end_us - found.at_us) / 1000
        shown.status = "error" if otlp.has_failed(item) else "ok"
        shown.message = _text(item.get("status", {}).get("message"))
        shown.events = list(map(_event, item.get("events", ())))
    elif found.signal == "logs":
        shown.name = _text(item.get("eventName") or shown.attributes.get("event.name"))
        shown.status, shown.message = _severity(item), otlp.plain(item.get("body", {}))
    elif item is not leaf:
        shown.value, shown.unit = _value(item), _text(leaf.get("unit"))
    return shown


def _start_us(signal: Signal, item: Json) -> int | None:
    if signal == "traces":
        return _microseconds(item.get("startTimeUnixNano"))
    return _microseconds(item.get("timeUnixNano")) or _microseconds(
        item.get("observedTimeUnixNano")
    )


def _microseconds(nanoseconds: object) -> int | None:
    return (otlp.count(nanoseconds, otlp.LAST_MS * 10**6) or 0) // 1000 or None


def _time(at_us: int) -> datetime:
    return _EPOCH + timedelta(microseconds=at_us)


def _event(event: Json) -> SpanEvent:
    at_us = _microseconds(event.get("timeUnixNano"))
    return SpanEvent(
        str(event.get("name", "")), _time(at_us) if at_us else None, _attributes(event)
    )


def _severity(record: Json) -> str | None:
    if number := otlp.count(record.get("severityNumber"), 4 * len(SEVERITIES)):
        return SEVERITIES[(number - 1) // 4]
    return (_text(record.get("severityText")) or "").lower() or None


def _value(point: Json) -> Any:
    value = {name: _number(found) for name, found in point.items() if name not in _NOT_OF_THE_VALUE}
    return value.get("asInt", value.get("asDouble", value or None))


def _number(value: Any) -> Any:
    """OTLP's JSON has whole numbers as strings."""
    if isinstance(value, list):
        return list(map(_number, value))
    if isinstance(value, dict):
        return {name: _number(member) for name, member in value.items()}
    return otlp.plain({"intValue": value})


def _attributes(holder: Json) -> Json:
    return otlp.plain_pairs(holder.get("attributes", ()))


def _text(value: object) -> str | None:
    return str(value) if value else None
