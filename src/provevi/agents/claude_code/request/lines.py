"""The parts of a transcript's lines that a request is rebuilt from."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

import msgspec
from msgspec import Raw, Struct

from provevi.agents.claude_code import hashes
from provevi.agents.requests import Kept
from provevi.errors import Unreadable
from provevi.model.records import parse


class Mark(Struct):
    path: list[str | int]
    value: Any


class Said(Struct):
    content: str | list[Any]
    id: str | None = None
    model: str | None = None


class Line(Struct, rename="camel", gc=False):
    type: str = ""
    uuid: str | None = None
    parent_uuid: str | None = None
    message: Raw = Raw()
    request_ref: str | None = None
    attachment: Raw = Raw()
    rendered: Any = None
    compact_metadata: Any = None
    # A request, and what it names.
    id: str | None = None
    base: str | None = None
    keep: int = 0
    tail: list[str] = []
    params: Raw = Raw()
    cache_control: list[Mark] = []
    hash: str | None = None
    shape_hash: str | None = None
    shape: Raw = Raw()

    @property
    def said(self) -> Said | None:
        if self.type in ("user", "assistant"):
            with suppress(Unreadable):
                said = parse(_SAID, self.message)
                said.content = hashes.as_blocks(said.content)
                return said
        return None


_LINE = msgspec.json.Decoder(Line)
_SAID = msgspec.json.Decoder(Said)


def decode(kept: Kept) -> Line:
    try:
        return parse(_LINE, kept.record.data)
    except Unreadable:
        return Line()


def decoded(records: Iterable[Kept]) -> Iterator[Line]:
    return map(decode, records)
