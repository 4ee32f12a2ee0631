"""The texts of a span or a log record, in each of the forms that programs send them in.

A model call's input repeats the conversation, so its prompt is only what the user said last.
"""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

import msgspec

from provevi import limits
from provevi.agents import common
from provevi.errors import Unreadable
from provevi.model import json_size, otlp
from provevi.model.facts import Field, summarise
from provevi.model.otlp import Json
from provevi.model.records import ANY, parse

Texts = dict[Field, str]


_INPUTS = ("gen_ai.input.messages", "gen_ai.prompt")
_OUTPUTS = ("gen_ai.output.messages", "gen_ai.completion")
_INDEXED = re.compile(r"gen_ai\.(prompt|completion)\.([0-9]{1,6})\.(role|content)")
_FIRST_INDEXED = [
    f"gen_ai.{side}.0.{last}" for side in ("prompt", "completion") for last in ("role", "content")
]
_MESSAGE_EVENT = re.compile(r"gen_ai\.(system|user|assistant|tool)\.message")
_PREAMBLE = re.compile(r"\s*<([\w-]{1,40})>.{0,2000}?</\1>(?=\s*\S)", re.DOTALL)
_PART_FIELDS: dict[str, Field] = {"text": "answer", "reasoning": "thinking", "thinking": "thinking"}


class Messages:
    """What a model or an agent was given, and what it gave back."""

    def __init__(self) -> None:
        self._inputs: list[Any] = []
        self._outputs: list[Any] = []

    def add_attributes(self, attributes: Json) -> None:
        for names, messages in ((_INPUTS, self._inputs), (_OUTPUTS, self._outputs)):
            for name in names:
                if name in attributes:
                    messages += _messages(attributes[name])
                    break
        if not attributes.keys().isdisjoint(_FIRST_INDEXED):
            self._add_indexed(attributes)

    def add_event(self, name: str, attributes: Json, body: object = None) -> None:
        """An event of a span, or a log record."""
        message = _MESSAGE_EVENT.fullmatch(name)
        if not message and name != "gen_ai.choice":
            return self.add_attributes(attributes)
        # A span's event has no body, so it has the same fields as attributes, or as JSON in one.
        said = _opened(body or attributes.get("gen_ai.event.content")) or {
            name: _opened(attributes[name]) for name in ("content", "message") if name in attributes
        }
        if not isinstance(said, dict):
            said = {"content": said}
        if message:
            return self._inputs.append({"role": message[1], "content": said.get("content")})
        choice = said.get("message", said)
        return self._outputs.append(choice if isinstance(choice, dict) else {"content": choice})

    def texts(self) -> Texts:
        last: list[Any] = []
        for message in reversed(self._inputs):
            role = message.get("role", "user") if isinstance(message, dict) else "user"
            if role in ("user", "human"):
                last.append(message)
            elif role not in ("system", "developer"):
                break
        found: dict[Field, list[str]] = {"prompt": [], "thinking": [], "answer": []}
        found["prompt"] += (text for field, text in _parts(last[::-1]) if field == "answer")
        for field, text in _parts(self._outputs):
            found[field].append(text)
        return {field: "\n\n".join(dict.fromkeys(texts)) for field, texts in found.items() if texts}

    def _add_indexed(self, attributes: Json) -> None:
        found: dict[tuple[str, int], Json] = {}
        for name, value in attributes.items():
            if match := _INDEXED.fullmatch(name):
                found.setdefault((match[1], int(match[2])), {})[match[3]] = value
        for (side, _), message in sorted(found.items()):
            (self._inputs if side == "prompt" else self._outputs).append(message)


def arguments(value: object) -> object:
    return _opened(value, ("[", "{", '"'))


def result(value: object) -> str | None:
    if value is None or isinstance(value, str):
        return value
    return msgspec.json.encode(_opened(value)).decode()


def headline(prompt: str) -> str:
    """Some programs put a tagged note, such as the time, before what the person wrote."""
    preamble = _PREAMBLE.match(prompt)
    return summarise(prompt[preamble.end() :] if preamble else prompt)


def _opened(value: Any, starts: tuple[str, ...] = ("[", "{")) -> Any:
    """Return an attribute's value as ordinary JSON, whether it is structured or JSON in a text."""
    if isinstance(value, str):
        if value.lstrip().startswith(starts) and _is_bounded(data := value.encode()):
            with suppress(Unreadable):
                return parse(ANY, data)
    elif isinstance(value, dict) and value.keys() <= {"values"}:
        values = value.get("values", ())
        is_map = any("key" in item for item in values)
        return otlp.plain({"kvlistValue" if is_map else "arrayValue": value})
    return value


def _is_bounded(data: bytes) -> bool:
    most = limits.ATTRIBUTE_VALUES
    return len(data) < most or json_size.marks(data) + data.count(b"\\") < most


def _messages(value: Any) -> list[Any]:
    found = _opened(value)
    if isinstance(found, dict):
        found = found.get("messages", [found])
    if isinstance(found, list) and all(map(_is_message, found)):
        return found
    return [value] if isinstance(value, str) else []  # It may be JSON that the sender has cut.


def _is_message(item: object) -> bool:
    return isinstance(item, str) or (
        isinstance(item, dict) and ("role" in item or "parts" in item or "content" in item)
    )


def _parts(messages: Iterable[Any]) -> Iterator[tuple[Field, str]]:
    for message in messages:
        parts = (
            message.get("parts", message.get("content")) if isinstance(message, dict) else message
        )
        if isinstance(parts, str) and parts.startswith('[{"type"'):
            parts = _opened(parts)
        for part in parts if isinstance(parts, list) else [parts]:
            if not isinstance(part, dict):
                part = {"content": part}
            field = _PART_FIELDS.get(str(part.get("type", "text")))
            if field and (text := common.text_of(part.get("content") or part.get("text"))):
                yield field, text
