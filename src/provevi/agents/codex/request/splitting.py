"""Split a request to the Responses API into what the model reads."""

import re
from collections.abc import Iterator
from typing import Any

from provevi.agents import blocks, common
from provevi.agents.blocks import listed
from provevi.agents.codex import tools
from provevi.agents.requests import Block, Request
from provevi.model.context import PartKind, Source

SUMMARY = "Another language model started to solve this problem"

_NOT_SETTINGS = ("input", "instructions", "tools", "client_metadata", "stream", "type")
_KINDS: dict[str, PartKind] = {"user": "prompt", "assistant": "answer"}
_FILE = re.compile(r"# (AGENTS\.md) instructions(?: for (.+))?\s+|<user_instructions>\s*")


def describe(body: dict[str, Any], source: Source) -> Request:
    return Request(body, source, list(_blocks(body)), blocks.without(body, _NOT_SETTINGS))


def _blocks(body: dict[str, Any]) -> Iterator[Block]:
    for tool in listed(body.get("tools")):
        yield from blocks.definition(tool)
    if instructions := body.get("instructions"):
        yield Block("system", blocks.as_text(instructions))
    is_opening = True  # What the developer says before anyone else is the system prompt.
    for item in listed(body.get("input")):
        is_opening &= isinstance(item, dict) and item.get("role") in ("developer", "system")
        yield from _item(item, "system" if is_opening else "notice")


def _item(item: Any, developer: PartKind) -> Iterator[Block]:
    match item:
        case {"type": "additional_tools" | "tool_search_output", "tools": list(found)}:
            for tool in found:
                yield from blocks.definition(tool)
        case {"role": str(role), "content": content}:
            for part in listed(content):
                yield _part(part, _KINDS.get(role, developer))
        case {"type": "agent_message", "content": content}:
            yield from (_part(part, "prompt") for part in listed(content))
        case {"type": "reasoning"}:
            text = common.text_of([item.get("summary"), item.get("content")])
            yield blocks.sealed(text, str(item.get("encrypted_content") or ""))
        case {"type": "compaction" | "compaction_summary", "encrypted_content": str(secret)}:
            yield _encrypted("summary", secret)
        case {"call_id": call, "output": output}:
            found = [_part(part, "tool_result") for part in listed(output)]
            texts = (block.text for block in found if block.kind != "media")
            yield blocks.tool_result(call, "\n".join(texts))
            yield from (block for block in found if block.kind == "media")
        case {"call_id": call, "name": name, "input": given}:
            yield blocks.tool_call(call, name, given)
        case {"call_id": call, "arguments": given}:
            name = item.get("name") or item.get("type")
            yield blocks.tool_call(call, name, tools.decoded(given))
        case {"type": str(kind), "action": action}:
            call = item.get("call_id") or item.get("id")
            yield blocks.tool_call(call, kind.removesuffix("_call"), action)
        case _:
            yield blocks.other(item)


def _part(part: object, kind: PartKind) -> Block:
    match part:
        case str(text) | {"text": str(text)}:
            if kind == "prompt" and (file := _FILE.match(text)):
                name = "/".join(filter(None, (file[2], "AGENTS.md")))
                inside = text[file.end() :].removeprefix("<INSTRUCTIONS>")
                return Block("instructions", text, name, inside.partition("</INSTRUCTIONS>")[0])
            if kind == "prompt" and text.startswith(SUMMARY):
                return Block("summary", text)
            return blocks.said(kind, text)
        case {"type": "input_image" | "input_file" | "input_audio" as name}:
            return blocks.media(name.removeprefix("input_"), part)
        case {"encrypted_content": str(secret)}:
            return _encrypted(kind, secret)
    return blocks.other(part)


def _encrypted(kind: PartKind, secret: str) -> Block:
    block = blocks.sealed("", secret)
    block.kind = kind
    return block
