"""The request of a model call: its raw body, or else the best that the transcript gives."""

from contextlib import suppress

from provevi.agents import blocks
from provevi.agents.claude_code import request_blocks, request_exact, request_thread
from provevi.agents.claude_code.request_lines import decode
from provevi.agents.requests import Request, Trail
from provevi.errors import Unreadable
from provevi.model.records import parse


def of(trail: Trail) -> Request | None:
    for way in (_captured, _exact, _from_thread):
        with suppress(Unreadable):
            if request := way(trail):
                return request
    return None


def _captured(trail: Trail) -> Request | None:
    for kept in trail.records("body"):
        if (kept.record.origin.name or "").endswith(".request.json"):
            request = request_blocks.describe(parse(blocks.OBJECT, kept.record.data), "captured")
            thoughts = (block.text for block in request.blocks if block.kind == "thinking")
            if request_blocks.WITHHELD in thoughts:
                request.lacks = ["the text of earlier thinking, which the agent leaves out"]
            return request
    return None


def _exact(trail: Trail) -> Request | None:
    for kept in trail.records("transcript"):
        if decode(kept).type == "api-request":
            return request_exact.rebuild(trail, kept)
    return None


def _from_thread(trail: Trail) -> Request | None:
    if (trail.fact.details or {}).get("purpose") == "advisor":
        return None  # It shares its line with the call that asked for advice.
    for kept in trail.records("transcript"):
        if (line := decode(kept)).uuid and line.type in ("assistant", "system"):
            return request_thread.rebuild(trail, kept, line)
    return None
