"""The log events in which Claude Code sends a request's or a response's body itself."""

import re
from contextlib import suppress
from typing import Any

from provevi.agents import cut_json
from provevi.errors import Unreadable
from provevi.model import otlp
from provevi.model.otlp import Item, Json
from provevi.model.records import OBJECT, Record, parse

REQUEST, RESPONSE = "api_request_body", "api_response_body"
CUT_MARK = "\n\n[TRUNCATED"  # The agent's, which no JSON holds: its line ends would be escaped.

_WORD = re.compile(r'[^\s"\\]*')


def name_of(attributes: Json) -> str:
    return str(attributes.get("event.name")).removeprefix("claude_code.")


def to_keep(event: Json) -> Json | None:
    """Half a secret matches no pattern, so the agent's cut goes back to the start of its word."""
    attributes = otlp.attributes(event)
    body = attributes.get("body")
    if not isinstance(body, str) or name_of(attributes) not in (REQUEST, RESPONSE):
        return None
    if not _is_cut(attributes, body):
        return event
    text, mark, rest = body.partition(CUT_MARK)
    text = _WORD.sub("", text[::-1], 1)[::-1]
    kept = {"key": "body", "value": {"stringValue": text + mark + rest}}
    pairs = [kept if pair["key"] == "body" else pair for pair in event["attributes"]]
    return event | {"attributes": pairs}


def events(record: Record) -> list[Item]:
    return list(otlp.items(parse(OBJECT, record.data)))


def body_of(event: Item) -> tuple[dict[str, Any], bool]:
    """Return what can be read of it, and whether that is less than was sent."""
    text = event.text("body") or ""
    with suppress(Unreadable):
        if not _is_cut(event.attributes, text):
            return parse(OBJECT, text.encode(errors="replace")), False
    with suppress(Unreadable):
        return cut_json.salvage(text.partition(CUT_MARK)[0]), True
    return {}, True


def _is_cut(attributes: Json, body: str) -> bool:
    """An SDK's or a collector's limit cuts it too, and says nothing."""
    return attributes.get("body_truncated") in (True, "true") or not body.rstrip().endswith("}")
