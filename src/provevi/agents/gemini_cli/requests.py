"""The request of a model call, from the telemetry that was logged as it was sent."""

import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, islice, pairwise
from typing import Any

from provevi.agents import blocks, common
from provevi.agents.blocks import listed
from provevi.agents.requests import Block, Kept, Request, Trail
from provevi.errors import Unreadable
from provevi.model import otlp
from provevi.model.context import PartKind
from provevi.model.facts import RETRIED_MS, Fact
from provevi.model.otlp import Item
from provevi.model.records import ANY, OBJECT, parse

SENT, ENDS = "gemini_cli.api_request", ("gemini_cli.api_response", "gemini_cli.api_error")
SAME = ("prompt_id", "role")  # Nothing else ties an answer to its request.
ITEMS_TO_TRY = 5000

_FILE = re.compile(r"--- Context from: (.+) ---\n")


def of(trail: Trail) -> Request | None:
    for kept in trail.records("otlp"):
        own = _items(kept)
        for at, end in enumerate(own):
            if _is_end_of(end, trail.fact):
                earlier = (item for each in trail.before(kept) for item in _items(each)[::-1])
                with suppress(Unreadable):
                    return _answered_by(end, chain(own[at::-1], earlier))
    return None


def _items(kept: Kept) -> list[Item]:
    with suppress(Unreadable):
        return list(otlp.items(parse(OBJECT, kept.record.data)))
    return []


def _is_end_of(item: Item, call: Fact) -> bool:
    at = common.time_ms(item.text("event.timestamp")) or item.started_ms or 0
    started = (call.details or {}).get(RETRIED_MS, call.started_ms)
    return item.text("event.name") in ENDS and at - (item.count("duration_ms") or 0) == started


def _answered_by(end: Item, newest_first: Iterator[Item]) -> Request | None:
    """The record that follows a request's has its system prompt and its parameters."""
    for details, sent in pairwise(islice(newest_first, ITEMS_TO_TRY)):
        if sent.text("event.name") == SENT and all(sent.text(n) == end.text(n) for n in SAME):
            contents = sent.text("request_text")
            return _request(sent, details, _json(contents)) if contents else None
    return None


def _request(sent: Item, details: Item, contents: object) -> Request:
    settings = {"model": sent.text("model")}
    lacks, system = ["the tools' definitions", "the request's parameters"], []
    with suppress(Unreadable):
        told = listed(_json(details.text("gen_ai.system_instructions") or "[]"))
        system = [{"text": common.text_of(part)} for part in told]
    found = [block for part in system for block in _text(part["text"], "system")]
    for content in listed(contents):
        match content:
            case {"parts": list(parts)}:
                kind: PartKind = "answer" if content.get("role") == "model" else "prompt"
                found += (block for part in parts for block in _part(part, kind))
            case _:
                found.append(blocks.other(content))
    body = {**settings, **({"systemInstruction": {"parts": system}} if system else {})}
    lacks += [] if system else ["the system prompt"]
    return Request(body | {"contents": contents}, "partial", found, settings, lacks)


def _part(part: Any, kind: PartKind) -> Iterator[Block]:
    match part:
        case {"text": str(text)}:
            yield from _text(text, "thinking" if part.get("thought") else kind)
        case {"functionCall": dict(call)}:
            yield blocks.tool_call(call.get("id"), call.get("name"), call.get("args"))
        case {"functionResponse": dict(result)}:
            text = common.text_of(result.get("response"))
            yield blocks.tool_result(result.get("id"), text, str(result.get("name")))
        case {"inlineData": data} | {"fileData": data}:
            yield blocks.media("file", data)
        case _:
            yield blocks.other(part)


def _text(text: str, kind: PartKind) -> Iterator[Block]:
    """Instruction files stand between marks, in the system prompt or the first message."""
    at = 0
    while kind in ("system", "prompt") and (file := _FILE.search(text, at)):
        mark = f"--- End of Context from: {file[1]} ---"
        if (end := text.find(mark, file.end())) < 0:
            break
        around: PartKind = "system" if kind == "system" else "notice"
        yield Block(around, text[at : file.start()])
        at = end + len(mark)
        yield Block("instructions", text[file.start() : at], file[1], text[file.end() : end])
    if at < len(text):
        yield blocks.said("notice" if at and kind == "prompt" else kind, text[at:])


def _json(text: str) -> object:
    return parse(ANY, text.encode())
