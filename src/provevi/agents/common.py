"""What the formats of several agents have in common."""

import re
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Annotated, TypeVar

import msgspec

from provevi.errors import Unreadable
from provevi.model.facts import Fact, Field, strings_in, summarise
from provevi.model.otlp import LAST_MS
from provevi.model.records import parse

T = TypeVar("T")
Position = Annotated[int, msgspec.Meta(ge=0, le=10**12)]
Count = Position | None
Time = Annotated[int, msgspec.Meta(gt=0, le=LAST_MS)] | None

# The argument that says most about a call, in order of preference.
HEADLINES = ("command", "cmd", "file_path", "pattern", "query", "url", "description", "skill")
NOT_TEXT = frozenset(("type", "source", "base64", "image_url", "encrypted_content", "originalFile"))

UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")

_FOLDER = re.compile(rb'"cwd": ?("(?:[^"\\]|\\.)*+")')
_TEXT = msgspec.json.Decoder(str)


def tool_call(call_id: str, session: str, name: str | None, arguments: object = None) -> Fact:
    fact = Fact("tool_call", tool_key(call_id), session, name)
    fact.details = {"call_id": call_id}
    if name and name.startswith("mcp__"):
        fact.details["mcp_server"] = name.split("__")[1]
    if arguments is not None:
        text = msgspec.json.encode(arguments).decode()
        fact.texts = (("input", text),)
        fact.summary = summarise(_headline(arguments) or text)
    return fact


def tool_key(call_id: str) -> str:
    return f"tool:{call_id}"


def text_of(value: object) -> str:
    return value if isinstance(value, str) else "\n".join(filter(None, strings_in(value, NOT_TEXT)))


def output_text(value: object) -> tuple[tuple[Field, str], ...]:
    text = text_of(value)
    return (("output", text),) if text else ()


def hook_head(decoder: msgspec.json.Decoder[T], payload: bytes) -> T:
    """Read the fields that place a hook. They come first, so a payload that was cut has them."""
    with suppress(Unreadable):  # Only the top level is used, and the agent is waiting.
        return parse(decoder, payload, any_depth=True)
    member = rb'"(?:session_id|cwd|transcript_path)"\s*:\s*"(?:[^"\\]|\\.)*+"'
    with suppress(Unreadable):
        return parse(decoder, b"{%b}" % b",".join(re.findall(member, payload[:16384])[::-1]))
    return decoder.decode(b"{}")


def session_path(text: str | None) -> Path | None:
    usable = text and text.startswith("/") and text.endswith(".jsonl") and "\0" not in text
    return Path(text) if text and usable else None


def hook_event(key: str, session: str, event: str, at_ms: int | None, **said: object) -> Fact:
    """Return a hook that is no more than an event, with what it says."""
    name = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", summarise(event)).lower()
    fact = Fact("event", key, session, name, at_ms, at_ms, "ok")
    fact.details = {key: summarise(str(value)) for key, value in said.items() if value}
    fact.summary = summarise(" ".join(map(str, fact.details.values()))) or None
    return fact


def nth(counts: dict[str, int], key: str) -> str:
    """Name a thing without an id by how many like it came before, which each route can count."""
    counts[key] = counts.get(key, 0) + 1
    return f"{key}:{counts[key]}"


def time_ms(text: str | None) -> int | None:
    try:
        at = datetime.fromisoformat(text or "")
    except ValueError:
        return None
    # A time without a zone would depend on where the index is built.
    return round(at.timestamp() * 1000) if at.tzinfo and 1970 < at.year < 2200 else None


def working_folders(lines: bytes) -> set[str]:
    """Return the value of each `cwd` member in some lines of JSON."""
    folders = set()
    for quoted in set(_FOLDER.findall(lines)):
        with suppress(Unreadable):
            folders.add(parse(_TEXT, quoted))
    return folders


def ids_in(lines: bytes, member: bytes) -> set[str]:
    """Return the value of each member of this name in some lines of JSON."""
    return {found.decode() for found in re.findall(rb'"%b": ?"([\w-]+)"' % member, lines)}


def _headline(arguments: object) -> str | None:
    if isinstance(arguments, str):
        return arguments
    if isinstance(arguments, dict):
        for name in HEADLINES:
            if isinstance(value := arguments.get(name), str | list):
                words = strings_in(value)
                return " ".join(words[2:] if words[1:2] in (["-lc"], ["-c"]) else words)
    return None
