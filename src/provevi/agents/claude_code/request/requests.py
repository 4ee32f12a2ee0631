"""The request of a model call: its raw body, or else the best that the transcript gives."""

from collections.abc import Callable
from contextlib import suppress

from provevi.agents.claude_code.request import exact, inline, splitting, thread
from provevi.agents.claude_code.request.lines import decode
from provevi.agents.requests import Request, Trail
from provevi.errors import Unreadable
from provevi.model.records import OBJECT, parse


def of(trail: Trail) -> Request | None:
    """A truncated body gives way to a transcript that names each of the request's messages."""
    sent = _first(trail, _captured, inline.find)
    if not sent:
        return _first(trail, _exact, _from_thread)
    return (sent.source == "partial" and _first(trail, _exact)) or sent


def _first(trail: Trail, *ways: Callable[[Trail], Request | None]) -> Request | None:
    for way in ways:
        with suppress(Unreadable):
            if request := way(trail):
                return request
    return None


def _captured(trail: Trail) -> Request | None:
    for kept in trail.records("body"):
        if (kept.record.origin.name or "").endswith(".request.json"):
            return splitting.captured(parse(OBJECT, kept.record.data))
    return None


def _exact(trail: Trail) -> Request | None:
    for kept in trail.records("transcript"):
        if decode(kept).type == "api-request":
            return exact.rebuild(trail, kept)
    return None


def _from_thread(trail: Trail) -> Request | None:
    if (trail.fact.details or {}).get("purpose") == "advisor":
        return None  # It shares its line with the call that asked for advice.
    for kept in trail.records("transcript"):
        if (line := decode(kept)).uuid and line.type in ("assistant", "system"):
            return thread.rebuild(trail, kept, line)
    return None
