"""Split a request to the Anthropic API into what the model reads."""

import re
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

from provevi.agents import blocks
from provevi.agents.blocks import listed
from provevi.agents.requests import Block, Request
from provevi.model.context import PartKind, Source

BILLING = "x-anthropic-billing-header"  # It is for the server, and changes with each request.
SUMMARY = "This session is being continued from a previous conversation"
WITHHELD = "<REDACTED>"  # What raw bodies have in place of thinking.

_NOT_SETTINGS = ("messages", "system", "tools", "metadata", "stream", "safeguards")
_KINDS: dict[str, PartKind] = {"user": "prompt", "assistant": "answer"}
_FILE = re.compile(r"^Contents of (.{1,1000}?)(?: \([^()\n]{1,200}\))?:\n\n", re.MULTILINE)
_REMINDER_END = "</system-reminder>"


def describe(body: dict[str, Any], source: Source) -> Request:
    return Request(body, source, list(_blocks(body)), blocks.without(body, _NOT_SETTINGS))


def captured(body: dict[str, Any]) -> Request:
    request = describe(body, "captured")
    if any(block.kind == "thinking" and block.text == WITHHELD for block in request.blocks):
        request.lacks = ["the text of earlier thinking, which the agent leaves out"]
    return request


def _blocks(body: dict[str, Any]) -> Iterator[Block]:
    deferred: dict[str, Any] = {}  # The model reads one only where a result refers to it.
    for tool in listed(body.get("tools")):
        match tool:
            case {"defer_loading": True, "name": str(name)}:
                deferred[name] = tool
            case _:
                yield from _marked(tool, blocks.definition(_unmarked(tool)))
    yield from _content(body.get("system"), "system", deferred)
    for message in listed(body.get("messages")):
        match message:
            case {"role": str(role), "content": content}:
                yield from _content(content, _KINDS.get(role, "notice"), deferred)
            case _:
                yield blocks.other(message)


def _content(content: object, kind: PartKind, deferred: dict[str, Any]) -> Iterator[Block]:
    for item in listed(content):
        yield from _marked(item, _item(_unmarked(item), kind, deferred))


def _item(item: Any, kind: PartKind, deferred: dict[str, Any]) -> Iterator[Block]:
    match item:
        case str(text) | {"type": "text", "text": str(text)}:
            yield from _text(text, kind)
        case {"type": "thinking", "thinking": str(text), "signature": str(signature)}:
            yield blocks.sealed(text, signature)
        case {"type": "redacted_thinking", "data": str(data)}:
            yield blocks.sealed("", data)
        case {"id": call, "name": name, "input": arguments}:
            yield blocks.tool_call(call, name, arguments)
        case {"tool_use_id": call}:
            yield from _result(call, listed(item.get("content")), deferred)
        case {"type": "image" | "document" as name}:
            yield blocks.media(name, item)
        case _:
            yield blocks.other(item)


def _result(call: object, content: list[Any], deferred: dict[str, Any]) -> Iterator[Block]:
    texts: list[str] = []
    following: list[Block] = []
    for item in content:
        match item:
            case {"type": "text", "text": str(text)}:
                texts.append(text)
            case {"type": "image" | "document" as name}:
                following.append(blocks.media(name, item))
            case {"type": "tool_reference", "tool_name": str(name)} if name in deferred:
                following += blocks.definition(_unmarked(deferred[name]))
            case _:
                texts.append(blocks.as_text(item))
    yield blocks.tool_result(call, "\n".join(texts))
    yield from following


def _text(text: str, kind: PartKind) -> Iterator[Block]:
    if kind == "system" and text.startswith(BILLING):
        return
    if kind == "prompt" and text.startswith(SUMMARY):
        yield Block("summary", text)
    elif kind != "answer" and text.startswith("<system-reminder>") and _FILE.search(text):
        yield from _instruction_files(text)
    else:
        yield blocks.said(kind, text)


def _instruction_files(text: str) -> Iterator[Block]:
    files = list(_FILE.finditer(text))
    opening = text[: files[0].start()]
    yield Block("notice", opening, "system-reminder", opening.partition(">")[2])
    edges = pairwise([*(file.start() for file in files), len(text)])
    for file, (start, end) in zip(files, edges, strict=True):
        inside = text[file.end() : end].partition(_REMINDER_END)[0]
        yield Block("instructions", text[start:end], file[1], inside)


def _unmarked(item: object) -> object:
    """The mark moves on with each request, and is no change of content."""
    return blocks.without(item, ("cache_control",)) if isinstance(item, dict) else item


def _marked(item: object, found: Iterator[Block]) -> list[Block]:
    made = list(found)
    if made and isinstance(item, dict) and item.get("cache_control"):
        made[-1].is_cache_point = True
    return made
