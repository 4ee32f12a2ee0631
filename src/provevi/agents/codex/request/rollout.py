"""Rebuild a request's input from the rollout, by reading back to the last compaction."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import takewhile
from typing import Any

import msgspec
from msgspec import Raw, Struct

from provevi.agents import blocks, common
from provevi.agents.codex.lines import member
from provevi.agents.codex.request import splitting
from provevi.agents.requests import Kept, Request, Trail
from provevi.errors import Unreadable
from provevi.model.records import OBJECT, parse

Item = dict[str, Any]

UNSENT = ("ghost_snapshot", None)  # Types of item.
CALLS = ("function_call", "custom_tool_call")
UNSENT_MEMBERS = ("internal_chat_message_metadata_passthrough",)
ROLLED_BACK = b'"thread_rolled_back"'


class Line(Struct, gc=False):
    type: str | None = None
    ordinal: int | None = None
    payload: Raw = Raw()


_LINE = msgspec.json.Decoder(Line)


def rebuild(trail: Trail, answer: Kept) -> Request:
    """`answer` is the first line that the call gave."""
    lacks: list[str] = []
    items = [
        blocks.without(item, UNSENT_MEMBERS)
        for item in _history(_earlier(trail, answer, lacks), lacks)
        if isinstance(item, dict) and item.get("type") not in UNSENT
    ]
    body: Item = {"model": trail.fact.name}
    prompt = member(_header(trail.first(answer)), "base_instructions", "text")
    has_tools = any(item["type"] == "additional_tools" for item in items)
    if prompt and not has_tools and not any(_says(item, prompt) for item in items):
        body["instructions"] = prompt  # Older versions send it beside the input, not in it.
    request = splitting.describe(body | {"input": list(_with_outputs(items))}, "partial")
    if not has_tools:
        lacks.append("the tools' definitions")
    if not prompt and not has_tools:
        lacks.append("the system prompt")
    request.lacks = [*lacks, "the request's parameters"]
    request.notes = [
        "Codex may shorten or repair items as it sends them. A trace bundle has the exact request."
    ]
    return request


def _says(item: Item, prompt: str) -> bool:
    return item.get("role") == "developer" and common.text_of(item.get("content")) == prompt


def _with_outputs(items: list[Item]) -> Iterator[Item]:
    """As it sends them, Codex gives each call that has no output one."""
    answered = {str(item.get("call_id")) for item in items if "output" in item}
    for item in items:
        yield item
        if item["type"] in CALLS and str(call := item.get("call_id")) not in answered:
            yield {"type": f"{item['type']}_output", "call_id": call, "output": "aborted"}


def _history(earlier: Iterator[tuple[str, Item]], lacks: list[str]) -> list[Any]:
    items: list[Any] = []
    undone = 0  # Turns that were rolled back.
    for kind, payload in earlier:
        if kind == "rolled_back":
            undone += turns if isinstance(turns := payload.get("num_turns"), int) else 0
        elif kind == "compacted":
            if not isinstance(kept := payload.get("replacement_history"), list):
                text = {"type": "input_text", "text": payload.get("message")}
                kept = [{"type": "message", "role": "user", "content": [text]}]
                lacks.append("the prompts that the compaction kept beside its summary")
            return kept + items[::-1]
        elif undone > 0:
            undone -= _is_prompt(payload)
        else:
            items.append(payload)
    return items[::-1]


def _is_prompt(item: Item) -> bool:
    found = splitting.describe({"input": [item]}, "partial").blocks
    return item.get("role") == "user" and any(block.kind == "prompt" for block in found)


def _earlier(trail: Trail, start: Kept, lacks: list[str]) -> Iterator[tuple[str, Item]]:
    """Yield what changes the history, newest first. A fork's or a revert's is in another file."""
    records, seen = trail.before(start), {start.source}
    while True:
        for kept in records:
            with suppress(Unreadable):
                yield from _changes(kept)
        if not (base := _header(trail.first(start)).get("history_base")):
            return
        if not (found := _base_file(trail, base, seen)):
            lacks.append("the history before a fork or a revert, whose file isn't in the store")
            return
        start, end = found
        seen.add(start.source)
        records = _back_from(trail, start, end)


def _back_from(trail: Trail, first: Kept, end: int) -> Iterator[Kept]:
    return reversed(list(takewhile(lambda kept: _ordinal(kept) < end, trail.after(first))))


def _changes(kept: Kept) -> Iterator[tuple[str, Item]]:
    line = parse(_LINE, data := kept.record.data)
    if not line.payload:  # The first format has bare items.
        yield "response_item", parse(OBJECT, data)
    elif line.type in ("response_item", "compacted"):
        yield line.type, parse(OBJECT, line.payload)
    elif line.type == "event_msg" and ROLLED_BACK in data:
        payload = parse(OBJECT, line.payload)
        if payload.get("type") == "thread_rolled_back":
            yield "rolled_back", payload


def _base_file(trail: Trail, base: object, seen: set[int]) -> tuple[Kept, int] | None:
    """A file's name ends with the id by which others refer to it."""
    name, end = member(base, "thread_id"), member(base, "end_ordinal_exclusive")
    if not isinstance(name, str) or not isinstance(end, int):
        return None
    for kept in (*trail.files(trail.fact.session), *trail.files(name)):
        if kept.source not in seen and kept.record.origin.source.endswith(f"{name}.jsonl"):
            return kept, end
    return None


def _header(kept: Kept) -> Item:
    with suppress(Unreadable):
        if (line := parse(_LINE, kept.record.data)).type == "session_meta":
            return parse(OBJECT, line.payload)
    return {}


def _ordinal(kept: Kept) -> int:
    with suppress(Unreadable):
        return parse(_LINE, kept.record.data).ordinal or 0
    return 0
