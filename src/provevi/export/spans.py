"""A session's activities as spans, by the OpenTelemetry GenAI conventions."""

import re
from collections.abc import Iterator
from datetime import datetime, timedelta
from hashlib import sha256
from typing import NamedTuple

from msgspec import Struct

from provevi.export import attributes as describing
from provevi.export import openinference
from provevi.export.attributes import FAILURES, Attributes, Style, Value
from provevi.export.content import Veil
from provevi.export.messages import Exchange, Messages
from provevi.export.runs import EPOCH, Runs
from provevi.model.delivery import Excerpt, SpanId
from provevi.model.facts import summarise
from provevi.model.views import Activity, Session

MAPPING_VERSION = 1  # Raise it when an id, a name or an attribute changes its meaning.

INTERNAL, CLIENT = 1, 3
UNSET, OK, ERROR = range(3)
_HOST = r"[\w.%-]+|\[[\w.:%]+\]"
_SERVER = re.compile(rf"({_HOST}):([0-9]{{1,5}})|{_HOST}|[0-9a-fA-F:.]+")
_MICROSECOND = timedelta(microseconds=1)
_NO_EXCHANGE = Exchange()


class Span(Struct, gc=False):
    id: SpanId
    parent: bytes | None
    trace_state: str | None
    name: str
    kind: int
    start_ns: int
    end_ns: int
    attributes: Attributes
    status: int = UNSET
    message: str = ""  # Why it failed.


class Place(NamedTuple):
    """Where an activity's span is, and what it hands down to those below it."""

    agent_name: str
    started_at: datetime | None = None
    id: SpanId | None = None
    parent: bytes | None = None
    trace_state: str | None = None


def resource(session: Session, style: Style) -> Attributes:
    service = style.veil.name(session.agent.removeprefix("otel:"), may_be_words=True)
    attributes: Attributes = {
        "service.name": service or "unknown_service",
        "service.version": session.agent_version and style.veil.name(session.agent_version),
        "provevi.content_mode": style.veil.mode,
    }
    for name in ("project", "branch", "title"):
        describing.add_text(attributes, name, getattr(session, name), style.veil)
    return attributes | style.resource


def placed(excerpt: Excerpt) -> Iterator[tuple[Activity, Place]]:
    """Yield each activity that is due, parents first. A run has the times of all of it."""
    agent, runs = excerpt.session.agent, Runs(excerpt.activities)
    top = Place(agent.removeprefix("otel:"), excerpt.session.started_at)
    places: dict[str | None, Place] = {}
    for run in runs.found:
        own = SpanId(bytes.fromhex(run.trace_id), bytes.fromhex(run.id))
        parent = bytes.fromhex(run.parent_span_id) if run.parent_span_id else None
        places[run.event.id] = Place(top.agent_name, run.event.started_at, own, parent, run.state)
        if run.event.id in excerpt.due:
            yield run.event, places[run.event.id]
    for activity in excerpt.activities:
        if activity.id in places:
            continue
        above = places.get(activity.parent, top)
        if not above.id and runs.found and (around := runs.around(activity)):
            above = places[around.event.id]._replace(agent_name=above.agent_name)
        elif not above.id and "trace_id" in (told := activity.details):
            caller = SpanId(*(bytes.fromhex(str(told[n])) for n in ("trace_id", "parent_span_id")))
            above = above._replace(id=caller, trace_state=str(told.get("tracestate", "")) or None)
        name = activity.name if activity.kind == "subagent" else above.agent_name
        start = activity.started_at or _stand_in(above.started_at, activity.ended_at)
        if activity.inherited_from:
            # Its span is another session's, and its children go to the nearest one here.
            places[activity.id] = above._replace(agent_name=name, started_at=start)
            continue
        if not (own_id := excerpt.sent.get(activity.id)):
            digest = sha256(f"{agent}\0{activity.id}".encode()).digest()
            own_id = SpanId(above.id.trace if above.id else digest[:16], digest[16:24])
        parent = above.id.span if above.id else None
        place = places[activity.id] = Place(name, start, own_id, parent, above.trace_state)
        if activity.id in excerpt.due:
            yield activity, place


def spans(excerpt: Excerpt, style: Style) -> Iterator[tuple[Activity, Span]]:
    veil = style.veil
    conversation = veil.identifier(excerpt.session.id)
    subagents = {a.parent: a for a in excerpt.activities if a.kind == "subagent"}
    last_seen = _last_seen(excerpt.activities)
    messages = Messages(excerpt, veil) if veil.shows_text else None
    parents = {activity.parent for activity in excerpt.activities}
    session = resource(excerpt.session, style) if style.openinference else {}
    for activity, place in placed(excerpt):
        assert place.id
        attributes: Attributes = {
            "gen_ai.conversation.id": conversation,
            "gen_ai.agent.name": veil.name(place.agent_name, may_be_words=True),
            "provevi.mapping_version": MAPPING_VERSION,
        }
        name = _operation(attributes, activity, excerpt, subagents.get(activity.id), veil)
        describing.describe(attributes, activity, excerpt.due[activity.id], style)
        exchange = messages.add(attributes, activity) if messages else _NO_EXCHANGE
        if style.openinference:
            if messages and not exchange.output:
                exchange = exchange._replace(output=messages.last_answer(activity))
            openinference.add(attributes, activity, exchange, session, activity.id in parents)
        if activity.started_at is None:
            attributes["provevi.start_unknown"] = True
        if activity.ended_at is None:
            attributes["provevi.end_unknown"] = True
        start_ns = nanoseconds(place.started_at)
        end_ns = max(start_ns, nanoseconds(activity.ended_at or last_seen.get(activity.id)))
        kind = CLIENT if activity.kind == "model_call" else INTERNAL
        span = Span(
            place.id, place.parent, place.trace_state, name, kind, start_ns, end_ns, attributes
        )
        if activity.status in FAILURES:
            span.status, span.message = ERROR, _reason(attributes, veil)
        elif activity.status == "ok" and style.openinference:
            span.status = OK  # OpenTelemetry leaves a success unset, which Phoenix shows as such.
        yield activity, span


def _reason(attributes: Attributes, veil: Veil) -> str:
    """A failed tool's output is its reason."""
    told = attributes.get("provevi.error") or summarise(str(attributes.get("provevi.output", "")))
    return str(told if told and veil.is_clear else attributes["error.type"])


def _operation(
    attributes: Attributes,
    activity: Activity,
    excerpt: Excerpt,
    starts: Activity | None,
    veil: Veil,
) -> str:
    """Say which GenAI operation a span is, and return its name."""
    subject: Value | None = describing.shown_name(activity, veil)
    match activity.kind:
        case "event":
            return str(subject or "event")
        case "turn" | "subagent":
            operation, subject = "invoke_agent", attributes["gen_ai.agent.name"]
        case "model_call":
            provider = str(activity.details.get("provider", excerpt.provider))
            operation = "generate_content" if "gemini" in f"{provider} {activity.name}" else "chat"
            attributes["gen_ai.provider.name"] = veil.name(provider, may_be_words=True)
            server = activity.details.get("server_address", excerpt.server)
            if found := _SERVER.fullmatch(str(server or "")):
                attributes["server.address"] = (found[1] or found[0]).strip("[]")
                attributes["server.port"] = int(found[2]) if found[2] else None
        case "tool_call":
            operation = "execute_tool"
            attributes["gen_ai.tool.name"], attributes["gen_ai.tool.type"] = subject, "function"
            if starts:
                attributes["gen_ai.transfer.mode"] = "return_to_caller"
                attributes["gen_ai.transfer.target.name"] = describing.shown_name(starts, veil)
    attributes["gen_ai.operation.name"] = operation
    return f"{operation} {subject}" if subject else operation


def _last_seen(activities: list[Activity]) -> dict[str | None, datetime]:
    """What never ended lasted at least until the last thing that happened inside it."""
    latest: dict[str | None, datetime] = {}
    if any(activity.ended_at is None for activity in activities):
        for each in reversed(activities):
            times = each.started_at, each.ended_at, latest.get(each.id), latest.get(each.parent)
            if found := max(filter(None, times), default=None):
                latest[each.parent] = found
    return latest


def _stand_in(parent_start: datetime | None, end: datetime | None) -> datetime | None:
    """Return a time for an unknown start, which is never after the end."""
    return min(filter(None, (parent_start, end)), default=None)


def nanoseconds(moment: datetime | None) -> int:
    # In whole numbers, since a float would round. OTLP's times are unsigned, with 0 for unknown.
    count = (moment - EPOCH) // _MICROSECOND * 1000 if moment else 0
    return count if 0 <= count < 1 << 64 else 0
