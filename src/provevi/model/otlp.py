"""Walk an OTLP request in its JSON form. Senders vary in types, so reading values is lenient."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any, Literal

from msgspec import Struct

Json = dict[str, Any]
Signal = Literal["logs", "traces", "metrics"]

# The names of a request's three levels, for each signal.
LEVELS: dict[Signal, tuple[str, str, str]] = {
    "logs": ("resourceLogs", "scopeLogs", "logRecords"),
    "traces": ("resourceSpans", "scopeSpans", "spans"),
    "metrics": ("resourceMetrics", "scopeMetrics", "metrics"),
}
METRIC_TYPES = ("gauge", "sum", "histogram", "exponentialHistogram", "summary")
LAST_MS = 7_258_118_400_000  # The year 2200.

_INTEGER = re.compile("-?[0-9]{1,20}")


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
        return count(self.attributes.get(name))


def attributes(holder: Json) -> Json:
    """Return each value without its type. Lists and maps stay as sent, for `plain` to open."""
    pairs = holder.get("attributes", ())
    return {pair["key"]: value for pair in pairs for value in pair.get("value", {}).values()}


def plain(value: Json) -> Any:
    """Return an `AnyValue` as ordinary JSON."""
    for kind, found in value.items():
        if kind == "arrayValue":
            return [plain(item) for item in found.get("values", ())]
        if kind == "kvlistValue":
            return plain_pairs(found.get("values", ()))
        if kind == "intValue" and isinstance(found, str) and _INTEGER.fullmatch(found):
            return int(found)
        return found
    return None


def plain_pairs(pairs: Iterable[Json]) -> Json:
    return {pair["key"]: plain(pair["value"]) for pair in pairs}


def points(metric: Json) -> tuple[str, list[Json]]:
    """Return a metric's type and its data points."""
    kind = next((kind for kind in METRIC_TYPES if kind in metric), "")
    return kind, metric[kind].get("dataPoints", []) if kind else []


def identifier(value: object) -> str | None:
    """Return a trace's or a span's id. One of all zeros is OTLP's way to say that there is none."""
    return value[:64] if isinstance(value, str) and value.strip("0") else None


def service(resource: Json) -> str:
    """`resource` is its attributes."""
    name = resource.get("service.name")
    return name[:200] if name and isinstance(name, str) else "unknown_service"


def is_own(scope: Json) -> bool:
    """Whether provevi itself exported what a scope holds."""
    return bool(scope.get("scope", {}).get("name") == "provevi")


def has_failed(span: Json) -> bool:
    status = span.get("status")
    return isinstance(status, dict) and status.get("code") in (2, "STATUS_CODE_ERROR")


def groups(request: Json, signal: Signal) -> Iterator[tuple[Json, Json, list[Json]]]:
    """Yield each scope's spans, log records or metrics, after its resource and itself."""
    resources, scopes, leaves = LEVELS[signal]
    for resource in request.get(resources, ()):
        for scope in resource.get(scopes, ()):
            yield resource, scope, scope.get(leaves, [])


def items(request: Json) -> Iterator[Item]:
    for _, _, found in chain(groups(request, "logs"), groups(request, "traces")):
        yield from map(_item, found)


def _item(found: Json) -> Item:
    return Item(
        str(found.get("name") or found.get("eventName") or ""),
        attributes(found),
        time_ms(found.get("startTimeUnixNano") or found.get("timeUnixNano")),
        time_ms(found.get("endTimeUnixNano")),
        str(found.get("spanId") or "").lower() or None,
        has_failed(found),
    )


def time_ms(nanoseconds: object) -> int | None:
    return (count(nanoseconds, LAST_MS * 10**6) or 0) // 10**6 or None


def count(value: Any, most: int = 10**12) -> int | None:
    if value is None:
        return None
    try:
        number = int(value)
    except (TypeError, ValueError, OverflowError):
        return None
    return number if 0 <= number <= most else None
