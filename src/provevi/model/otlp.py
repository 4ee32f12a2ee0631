"""Walk an OTLP request in its JSON form. Senders vary in types, so reading values is lenient."""

from collections.abc import Iterator
from typing import Any

from msgspec import Struct

Json = dict[str, Any]

# The names of a request's three levels, for each signal.
LEVELS = {
    "logs": ("resourceLogs", "scopeLogs", "logRecords"),
    "traces": ("resourceSpans", "scopeSpans", "spans"),
    "metrics": ("resourceMetrics", "scopeMetrics", "metrics"),
}
METRIC_TYPES = ("gauge", "sum", "histogram", "exponentialHistogram", "summary")
LAST_MS = 7_258_118_400_000  # The year 2200.


class Item(Struct):
    """A span or a log record."""

    name: str
    attributes: Json
    started_ms: int | None
    ended_ms: int | None
    span_id: str | None
    failed: bool

    def text(self, name: str) -> str | None:
        value = self.attributes.get(name)
        return value if isinstance(value, str) else None

    def count(self, name: str) -> int | None:
        return _whole(self.attributes.get(name), 10**12)


def attributes(holder: Json) -> Json:
    return {
        pair["key"]: next(iter(pair.get("value", {}).values()), None)
        for pair in holder.get("attributes", ())
    }


def items(request: Json) -> Iterator[Item]:
    for resources, scopes, leaves in (LEVELS["logs"], LEVELS["traces"]):
        for resource in request.get(resources, ()):
            for scope in resource.get(scopes, ()):
                yield from map(_item, scope.get(leaves, ()))


def _item(found: Json) -> Item:
    status = found.get("status")
    return Item(
        str(found.get("name") or found.get("eventName") or ""),
        attributes(found),
        _time_ms(found.get("startTimeUnixNano") or found.get("timeUnixNano")),
        _time_ms(found.get("endTimeUnixNano")),
        str(found.get("spanId") or "").lower() or None,
        isinstance(status, dict) and status.get("code") == 2,
    )


def _time_ms(nanoseconds: object) -> int | None:
    return (_whole(nanoseconds, LAST_MS * 10**6) or 0) // 10**6 or None


def _whole(value: Any, most: int) -> int | None:
    try:
        number = int(value)
    except (TypeError, ValueError, OverflowError):
        return None
    return number if 0 <= number <= most else None
