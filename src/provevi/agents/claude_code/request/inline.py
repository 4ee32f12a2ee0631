"""A call's request, from the log event that holds its body."""

from provevi.agents.claude_code import keys
from provevi.agents.claude_code.inline import log_events
from provevi.agents.claude_code.inline.order import Sent
from provevi.agents.claude_code.inline.reader import BY_ORDER
from provevi.agents.claude_code.request import splitting
from provevi.agents.requests import Request, Trail
from provevi.model.otlp import Item
from provevi.model.records import INLINE

SAME_MOMENT_MS = 10
JOINED_BY_ORDER = (
    "This version gives a body no id, so it was matched to the call by order and time."
)
LIMIT = "CLAUDE_CODE_OTEL_CONTENT_MAX_LENGTH"


def find(trail: Trail) -> Request | None:
    by_id = _event(trail)
    if not (event := by_id or _by_order(trail)):
        return None
    body, is_cut = log_events.body_of(event)
    request = splitting.captured(body)
    if is_cut:
        request.source = "partial"
        request.lacks.insert(0, f"the end of its body, which was truncated; {LIMIT} sets where")
    if not by_id:
        request.notes.append(JOINED_BY_ORDER)
    return request


def _event(trail: Trail, name: str | None = None) -> Item | None:
    """Return the request with this name, or else with an id. A trail may also hold others."""
    for kept in trail.records(INLINE):
        for event in log_events.events(kept.record):
            is_it = Sent.of(event).name == name if name else event.text("request_body_id")
            if is_it and log_events.name_of(event.attributes) == log_events.REQUEST:
                return event
    return None


def _by_order(trail: Trail) -> Item | None:
    """Calls that overlap may end in any order, but each began as its body was sent."""
    fact = trail.fact
    if not (names := str((fact.details or {}).get(BY_ORDER, "")).split()):
        return None

    def distance_ms(name: str) -> int:
        return min(abs(int(name.partition("-")[0]) - (fact.started_ms or 0)), SAME_MOMENT_MS)

    name = min(names, key=distance_ms)
    body = trail.call(keys.ordered_body(fact.session, name))
    return _event(body, name) if body else None
