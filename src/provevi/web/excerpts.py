"""Prepare recorded text for a page. Templates escape it."""

import msgspec
from msgspec import Struct

from provevi.model import wording
from provevi.model.facts import Field

CHARACTERS: dict[Field, int] = {
    "prompt": 10_000,
    "answer": 10_000,
    "thinking": 4000,
    "input": 4000,
    "output": 4000,
}
MOST_ARGUMENTS = 20

_arguments = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode


class Excerpt(Struct):
    parts: list[tuple[str, str]]  # Labels and texts.
    left_out: int  # Characters.


def excerpt(field: Field, text: str) -> Excerpt:
    """Return the start of a text, or the start of each of a tool's arguments."""
    parts = (field == "input" and _split(text)) or [(field, text)]
    long = sum(len(value) > CHARACTERS[field] // MOST_ARGUMENTS for _, value in parts)
    room = CHARACTERS[field] // max(long, 1)
    return Excerpt(
        [(name[:80], value[:room].strip("\n")) for name, value in parts],
        sum(max(0, len(value) - room) for _, value in parts),
    )


def visible(text: str) -> str:
    return wording.mark_invisible(wording.without_colours(text))


def _split(text: str) -> list[tuple[str, str]]:
    try:
        arguments = _arguments(text)
        if len(arguments) <= MOST_ARGUMENTS:
            return [(name, _readable(bytes(value))) for name, value in arguments.items()]
    except (ValueError, msgspec.DecodeError, RecursionError):
        pass
    return []


def _readable(value: bytes) -> str:
    return msgspec.json.decode(value, type=str) if value.startswith(b'"') else value.decode()
