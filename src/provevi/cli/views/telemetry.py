"""Render received spans, log records and metrics."""

from collections.abc import Iterator
from datetime import date, timedelta

import msgspec
from rich.text import Text

from provevi.cli.views.screen import line, table, text
from provevi.model import wording
from provevi.model.facts import summarise
from provevi.model.telemetry import TelemetryFilters, TelemetryItem, TelemetryList

SIGNALS = {"traces": ("span", "blue"), "logs": ("log", "magenta"), "metrics": ("metric", "green")}
STATUS_STYLES = {"warn": "yellow", "error": "red", "fatal": "bold red"}
DEEPEST = 20  # Deeper spans aren't indented further.


def show(found: TelemetryList, filters: TelemetryFilters, full: bool) -> None:
    if not found.items:
        nothing = "Nothing has been received. `provevi status --json` says where to send OTLP."
        line(nothing if filters == TelemetryFilters() else "No telemetry matches.")
        return
    placed = _as_tree(found.items) if filters.trace else ((item, 0) for item in found.items)
    if full:
        for item, _ in placed:
            _whole(item)
    else:
        rows = [[*_place(item), _what(item, depth)] for item, depth in placed]
        table(["TIME", "SERVICE", "TRACE", "SIGNAL", "WHAT"], rows)
    if found.more:
        line(text("There are older ones. Raise --limit, or add a filter.", "dim"))


def _as_tree(items: list[TelemetryItem]) -> Iterator[tuple[TelemetryItem, int]]:
    """Oldest first, with each span's children and log records below it."""
    spans = {(item.trace_id, item.span_id) for item in items if item.signal == "traces"}
    below: dict[object, list[TelemetryItem]] = {}
    for item in items:
        above = item.trace_id, item.parent_span_id if item.signal == "traces" else item.span_id
        below.setdefault(above if above[1] and above in spans else None, []).append(item)
    while below:  # Spans whose parents form a cycle are below no root.
        stack = [(item, 0) for item in below.pop(None if None in below else next(iter(below)))]
        while stack:
            item, depth = stack.pop()
            yield item, depth
            if item.signal == "traces":
                children = below.pop((item.trace_id, item.span_id), ())
                stack += [(child, depth + 1) for child in children]


def _place(item: TelemetryItem) -> list[Text]:
    at = item.at.astimezone()
    service = text(summarise(item.service))
    service.truncate(20, overflow="ellipsis")
    return [
        text(f"{at:%H:%M:%S}" if at.date() == date.today() else f"{at:%Y-%m-%d %H:%M:%S}", "dim"),
        service,
        text(summarise((item.trace_id or "")[:8]), "cyan"),
        text(*SIGNALS[item.signal]),
    ]


def _what(item: TelemetryItem, depth: int) -> Text:
    attributes = " ".join(f"{name}={_brief(value)}" for name, value in item.attributes.items())
    parts = [*_headline(item), text(_brief(item.message)), text(summarise(attributes), "dim")]
    return Text("  " * min(depth, DEEPEST)) + Text(" ").join(filter(None, parts))


def _headline(item: TelemetryItem) -> list[Text]:
    end = item.at + timedelta(milliseconds=item.duration_ms or 0)
    status = "" if item.status == "ok" else item.status or ""
    return [
        text(summarise(item.name or ""), "bold"),
        text(_figure(item) if item.value is not None else wording.duration(item.at, end)),
        text(summarise(status), STATUS_STYLES.get(status, "dim")),
    ]


def _figure(item: TelemetryItem) -> str:
    value, unit = item.value, "" if item.unit in (None, "1") else f" {_brief(item.unit)}"
    if isinstance(value, dict):
        return f"count {_brief(value.get('count', 0))}, sum {_brief(value.get('sum', 0))}{unit}"
    return f"{_brief(value)}{unit}"


def _whole(item: TelemetryItem) -> None:
    line(Text("  ").join(filter(None, [*_place(item), *_headline(item)])))
    own = ("trace_id", "span_id", "parent_span_id", "message", "value", "scope", "entry")
    fields = [(name.replace("_", " "), getattr(item, name)) for name in own]
    fields += item.attributes.items()
    fields += ((f"event {event.name}", event.attributes) for event in item.events)
    fields += ((f"resource {name}", value) for name, value in item.resource.items())
    for name, value in fields:
        if value is not None:
            # Every line is indented, so that recorded text can't pass for another item.
            line(text(f"  {summarise(name)}: ", "dim"), _as_text(value).replace("\n", "\n    "))
    line()


def _as_text(value: object) -> str:
    return value if isinstance(value, str) else msgspec.json.encode(value).decode()


def _brief(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.6g}"
    return "" if value is None else summarise(_as_text(value))
