"""The request of a model call, as far as its span and that span's log records give it."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from provevi.agents import blocks
from provevi.agents.blocks import listed
from provevi.agents.genai import content
from provevi.agents.genai.adapter import TRACE
from provevi.agents.requests import Block, Request, Trail
from provevi.errors import Unreadable
from provevi.model import otlp
from provevi.model.context import PartKind
from provevi.model.otlp import Json
from provevi.model.records import OBJECT, parse

PARAMETER = "gen_ai.request."
SYSTEM, TOOLS = "gen_ai.system_instructions", "gen_ai.tool.definitions"
NOTE = "It is as the program reported it, and isn't in the provider's format."

_KINDS: dict[str, PartKind] = {"system": "system", "developer": "system", "tool": "tool_result"}
_KINDS |= {"assistant": "answer", "model": "answer", "ai": "answer"}


class Reported(content.Messages):
    def __init__(self) -> None:
        super().__init__()
        self._attributes: Json = {}

    def add_attributes(self, attributes: Json) -> None:
        self._attributes |= attributes
        if not self._inputs:  # A log record may repeat the span.
            super().add_attributes(attributes)

    def request(self) -> Request | None:
        if not self._inputs:
            return None
        settings = {
            name.removeprefix(PARAMETER): content.arguments(value)
            for name, value in self._attributes.items()
            if name.startswith(PARAMETER)
        }
        system, tools = (content.arguments(self._attributes.get(name)) for name in (SYSTEM, TOOLS))
        found = [block for tool in listed(tools) for block in blocks.definition(tool)]
        found += (_part(part, "system") for part in listed(system))
        found += (block for message in self._inputs for block in _message(message))
        lacks = [] if any(block.kind == "system" for block in found) else ["any system prompt"]
        lacks += [] if tools else ["the definitions of any tools"]
        given = {"system_instructions": system, "tools": tools, "messages": self._inputs}
        body = settings | {name: value for name, value in given.items() if value}
        lacks.append("whatever the program left out or cut short")
        return Request(body, "partial", found, settings, lacks, [NOTE])


def of(trail: Trail) -> Request | None:
    span_id, reported = trail.fact.key.rpartition(":")[2], Reported()
    for kept in trail.records(TRACE):
        with suppress(Unreadable):
            batch = parse(OBJECT, kept.record.data)
            for span in _own(batch, "traces", span_id):
                reported.add_attributes(otlp.attributes(span))
                for event in span.get("events", ()):
                    reported.add_event(str(event.get("name")), otlp.attributes(event))
            for record in _own(batch, "logs", span_id):
                attributes = otlp.attributes(record)
                name = str(record.get("eventName") or attributes.get("event.name"))
                reported.add_event(name, attributes, otlp.plain(record.get("body", {})))
    return reported.request()


def _own(batch: Json, signal: otlp.Signal, span_id: str) -> Iterator[Json]:
    items = (item for _, _, found in otlp.groups(batch, signal) for item in found)
    return (item for item in items if otlp.identifier(item.get("spanId")) == span_id)


def _message(message: Any) -> Iterator[Block]:
    if not isinstance(message, dict):
        message = {"content": message}
    kind = _KINDS.get(str(message.get("role")), "prompt")
    for part in listed(message.get("parts", message.get("content"))):
        yield _part(part, kind)
    for call in listed(message.get("tool_calls")):
        yield _part(call, kind)


def _part(part: Any, kind: PartKind) -> Block:
    match part:
        case {"type": "reasoning" | "thinking", "content": str(text)}:
            return Block("thinking", text)
        case {"type": "tool_call_response"}:
            result = blocks.as_text(part.get("response", part.get("result")))
            return blocks.tool_result(part.get("id"), result)
        case {"function": {"name": name} as call} | ({"type": "tool_call", "name": name} as call):
            return blocks.tool_call(part.get("id"), name, content.arguments(call.get("arguments")))
        case {"type": "blob" | "uri" | "file" | "image" | "image_url" as name}:
            return blocks.media(name, part)
        case str(text) | {"content": str(text)} | {"text": str(text)}:
            return blocks.said(kind, text)
    return blocks.other(part)
