"""A session's tree as traces in OTLP JSON, by the OpenTelemetry GenAI conventions."""

from collections.abc import Iterable, Iterator
from datetime import datetime, timedelta
from hashlib import sha256
from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from provevi import __version__
from provevi.export.attributes import FAILURES, Attributes, Value, describe, texts
from provevi.export.content import ContentMode as ContentMode
from provevi.export.content import Veil
from provevi.export.runs import EPOCH, Runs
from provevi.model.views import Activity, Session, SessionTree

MAPPING_VERSION = 1  # Raise it when an id, a name or an attribute changes its meaning.

_INTERNAL, _CLIENT = 1, 3
_STATUS_ERROR = 2

_encode = msgspec.json.Encoder().encode


class _Place(Struct, frozen=True):
    """What an activity hands down to those below it."""

    agent_name: str
    started_at: datetime | None
    trace_id: str | None = None
    span_id: str | None = None
    trace_state: str | None = None


def trace_request(
    trees: Iterable[tuple[SessionTree, str]], content: ContentMode, key: bytes
) -> Iterator[bytes]:
    """Yield the pieces of one OTLP JSON request, given each tree with its GenAI provider's name."""
    veil = Veil(content, key)
    scope = _encode({"name": "provevi", "version": __version__})
    written_runs: set[str] = set()
    yield b'{"resourceSpans":['
    for position, (tree, provider) in enumerate(trees):
        yield b'%b{"resource":%b,"scopeSpans":[{"scope":%b,"spans":[' % (
            b"," if position else b"",
            _encode(resource(tree.session, veil)),
            scope,
        )
        for count, span in enumerate(spans(tree, provider, veil, written_runs)):
            yield (b"," if count else b"") + _encode(span)
        yield b"]}]}"
    yield b"]}\n"


def resource(session: Session, veil: Veil) -> dict[str, Any]:
    attributes: Attributes = {
        "service.name": session.agent,
        "service.version": session.agent_version,
        "provevi.content_mode": veil.mode,
    }
    named = {"project": session.project, "branch": session.branch, "title": session.title}
    return {"attributes": _key_values(attributes | texts(named, veil))}


def spans(
    tree: SessionTree, provider: str, veil: Veil, written_runs: set[str]
) -> Iterator[dict[str, Any]]:
    """Yield a span for each activity that is the session's own, parents first.

    The sessions of one run share its span, so it is left out if it is among `written_runs`.
    """
    session, runs = tree.session, Runs(tree.activities)
    top = _Place(session.agent, session.started_at)
    places: dict[str | None, _Place] = {}
    subagents = {a.parent: a.name for a in tree.activities if a.kind == "subagent"}
    for run in runs.found:
        above = _Place(session.agent, None, run.trace_id, run.parent_span_id)
        place = _Place(session.agent, run.event.started_at, run.trace_id, run.id, run.state)
        places[run.event.id] = place
        if run.id not in written_runs:
            written_runs.add(run.id)
            operation = _operation(run.event, session.agent, provider, None)
            yield _span(run.event, session, above, place, operation, veil)
    for activity in tree.activities:
        if activity.id in places:
            continue
        above = places.get(activity.parent, top)
        if not above.trace_id and (around := runs.around(activity)):
            above = replace(places[around.event.id], agent_name=above.agent_name)
        agent_name = activity.name if activity.kind == "subagent" else above.agent_name
        start = activity.started_at or _stand_in(above.started_at, activity.ended_at)
        # If it is another session's, so is its span, and its children go to the nearest one here.
        place = replace(above, agent_name=agent_name, started_at=start)
        if not activity.inherited_from:
            digest = sha256(f"{session.agent}\0{activity.id}".encode()).hexdigest()
            place = replace(place, trace_id=above.trace_id or digest[:32], span_id=digest[32:48])
            operation = _operation(activity, agent_name, provider, subagents.get(activity.id))
            yield _span(activity, session, above, place, operation, veil)
        places[activity.id] = place


def _span(
    activity: Activity,
    session: Session,
    above: _Place,
    place: _Place,
    operation: tuple[str, Attributes],
    veil: Veil,
) -> dict[str, Any]:
    name, attributes = operation
    attributes |= describe(activity, veil) | {
        "gen_ai.conversation.id": session.id,
        "provevi.mapping_version": MAPPING_VERSION,
        "provevi.start_unknown": activity.started_at is None or None,
        "provevi.end_unknown": activity.ended_at is None or None,
    }
    start_ns = _nanoseconds(place.started_at)
    span: dict[str, Any] = {
        "traceId": place.trace_id,
        "spanId": place.span_id,
        "name": name,
        "kind": _CLIENT if activity.kind == "model_call" else _INTERNAL,
        "startTimeUnixNano": str(start_ns),
        "endTimeUnixNano": str(max(start_ns, _nanoseconds(activity.ended_at))),
        "attributes": _key_values(attributes),
    }
    if above.span_id:
        span["parentSpanId"] = above.span_id
    if place.trace_state:
        span["traceState"] = place.trace_state
    if activity.status in FAILURES:
        span["status"] = {"code": _STATUS_ERROR}
        if message := attributes.get("provevi.error"):
            span["status"]["message"] = message
    return span


def _operation(
    activity: Activity, agent_name: str, provider: str, starts_agent: str | None
) -> tuple[str, Attributes]:
    """Return a span's name, and the attributes that say which GenAI operation it is."""
    attributes: Attributes = {"gen_ai.agent.name": agent_name}
    match activity.kind:
        case "event":
            return activity.name, attributes
        case "turn" | "subagent":
            operation, subject = "invoke_agent", agent_name
        case "model_call":
            operation = "generate_content" if provider.startswith("gcp.") else "chat"
            subject = activity.name
            attributes["gen_ai.provider.name"] = provider
        case "tool_call":
            operation, subject = "execute_tool", activity.name
            attributes |= {"gen_ai.tool.name": subject, "gen_ai.tool.type": "function"}
            if starts_agent is not None:
                attributes["gen_ai.transfer.mode"] = "return_to_caller"
                attributes["gen_ai.transfer.target.name"] = starts_agent
    return f"{operation} {subject}".rstrip(), attributes | {"gen_ai.operation.name": operation}


def _stand_in(parent_start: datetime | None, end: datetime | None) -> datetime | None:
    """Return a time for an unknown start, which is never after the end."""
    return min(filter(None, (parent_start, end)), default=None)


def _nanoseconds(moment: datetime | None) -> int:
    # In whole numbers, since a float would round. OTLP's times are unsigned, with 0 for unknown.
    count = (moment - EPOCH) // timedelta(microseconds=1) * 1000 if moment else 0
    return count if 0 <= count < 1 << 64 else 0


def _key_values(attributes: Attributes) -> list[dict[str, Any]]:
    return [{"key": key, "value": _any_value(v)} for key, v in attributes.items() if v is not None]


def _any_value(value: Value) -> dict[str, Any]:
    if isinstance(value, str):
        return {"stringValue": value}
    if isinstance(value, bool):
        return {"boolValue": value}
    if isinstance(value, int):
        # One number past 64 bits would make a backend refuse the whole request.
        return {"intValue" if value.bit_length() < 64 else "stringValue": str(value)}
    if isinstance(value, float):
        return {"doubleValue": value}
    return {"arrayValue": {"values": [_any_value(item) for item in value]}}
