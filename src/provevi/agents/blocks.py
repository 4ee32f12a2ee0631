"""Blocks that the requests of every provider have."""

import re
from collections.abc import Container, Iterator, Mapping
from typing import Any
from zlib import crc32

import msgspec

from provevi.agents import common
from provevi.agents.requests import Block
from provevi.model.context import PartKind

IMAGE_TOKENS = 1500  # About what providers charge for a screenshot.
SEALED_CHARACTERS_PER_TOKEN = 5  # Of encrypted reasoning, in base 64.


_TAG = re.compile(r"\s*<([a-z][\w -]{1,40})>")


def as_text(value: object) -> str:
    return value if isinstance(value, str) else msgspec.json.encode(value).decode()


def listed(value: object) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]


def without(body: Mapping[str, Any], names: Container[str]) -> dict[str, Any]:
    return {name: value for name, value in body.items() if name not in names}


def said(kind: PartKind, text: str) -> Block:
    """A text that is all within one tag is named for it."""
    tag = _TAG.match(text)
    if not tag or not text.rstrip().endswith(f"</{tag[1]}>"):
        return Block(kind, text)
    inside = text[tag.end() :].rstrip().removesuffix(f"</{tag[1]}>")
    return Block("notice" if kind == "prompt" else kind, text, tag[1], inside)


def definition(tool: Any, prefix: str = "") -> Iterator[Block]:
    match tool:
        case {"type": "namespace", "name": str(name), "tools": list(members)}:
            for member in members:
                yield from definition(member, f"{prefix}{name}.")
        case {"functionDeclarations": list(members)}:
            for member in members:
                yield from definition(member, prefix)
        case {"function": {"name": str(name)} as about} | ({"name": str(name)} as about):
            yield Block("tool", as_text(tool), prefix + name, as_text(about.get("description", "")))
        case {"type": str(name)}:
            yield Block("tool", as_text(tool), prefix + name)
        case _:
            yield Block("tool", as_text(tool))


def tool_call(call_id: object, name: object, arguments: object) -> Block:
    told = common.tool_call(str(call_id), "", str(name), arguments)
    return Block("tool_call", as_text(arguments), str(name), told.summary, _key(call_id))


def tool_result(call_id: object, text: str, name: str = "") -> Block:
    return Block("tool_result", text, name, call=_key(call_id))


def sealed(text: str, secret: str) -> Block:
    """Reasoning that the provider has encrypted, perhaps with a readable form."""
    tokens = max(len(secret) // SEALED_CHARACTERS_PER_TOKEN, len(text) // 4)
    return Block("thinking", text or "[encrypted]", tokens=tokens, identity=secret or None)


def media(name: str, value: object) -> Block:
    data = msgspec.json.encode(value)
    text = f"[{name}, {len(data):,} bytes as sent]"
    return Block("media", text, name, tokens=IMAGE_TOKENS, identity=str(crc32(data)))


def other(value: object) -> Block:
    name = value.get("type") if isinstance(value, dict) else None
    return Block("other", as_text(value), name if isinstance(name, str) else "")


def _key(call_id: object) -> str | None:
    return common.tool_key(call_id) if isinstance(call_id, str) else None
