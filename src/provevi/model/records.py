"""Records: the bytes that an agent produced, and where they came from."""

import re
from contextlib import suppress
from typing import Annotated, Any, Literal, TypeVar

import msgspec
from msgspec import Struct

from provevi import limits
from provevi.errors import Unreadable
from provevi.model import json_size
from provevi.model.otlp import LAST_MS

Route = Literal["hook", "file", "otlp", "body", "stream", "marker"]  # The last is provevi's own.
Number = Annotated[int, msgspec.Meta(ge=-(2**62), le=2**62)]  # The index can hold it.
T = TypeVar("T")

UNATTRIBUTED = "unattributed"  # The agent of a record that no adapter recognises.
INLINE = "inline"  # The format of a call's body that came inside a log event.


class Caller(Struct, omit_defaults=True, gc=False):
    """The span that an agent's `TRACEPARENT` names."""

    trace_id: str
    span_id: str
    state: str | None = None


class Host(Struct, omit_defaults=True, gc=False):
    """What the program that ran `provevi hook` says of a payload."""

    delivery: str | None = None
    session: str | None = None
    parent: str | None = None  # The session that started this one.
    attributes: dict[str, str] = {}
    faults: list[str] = []  # What in that is wrong, or conflicts with something else.


class Origin(Struct, omit_defaults=True, gc=False):
    agent: str
    route: Route
    format: str  # Names the adapter's reader.
    source: str  # One file, or one session on one route. A source is one hash chain.
    session: str | None = None
    name: str | None = None  # A file's path, or the name of a body or of a hook's event.
    line: Number | None = None
    received_ms: int | None = None
    pid: Number | None = None  # The agent's process.
    full_bytes: Number | None = None  # Set if the data was cut, or is binary and left out.
    marker: str | None = None  # Set if provevi speaks, not the agent: "rewritten", "run".
    run: str | None = None  # The id of the `provevi run` that it came through.
    host: Host | None = None
    caller: Caller | None = None  # Outside a run.
    servers: dict[str, str] | None = None  # At a session's start: the host of each model provider.
    folder: str | None = None  # With a file's first record: its `SessionFile.folder`.
    repeats: Number = 0  # With a prompt's hook: its `HookContext.repeats`.

    def __post_init__(self) -> None:
        if self.received_ms is not None and not 0 <= self.received_ms <= LAST_MS:
            self.received_ms = None  # No date can hold it, whatever clock or sender it is from.


class Record(Struct, gc=False):
    origin: Origin
    data: bytes

    def to_body(self) -> bytes:
        """Return the ledger's form: the origin as one line of JSON, then the data."""
        return b"\n".join((_encode(self.origin), self.data))

    @classmethod
    def from_body(cls, body: bytes) -> "Record":
        origin, _, data = body.partition(b"\n")
        if json_size.holds_over(origin, limits.RECORD_VALUES):
            raise msgspec.DecodeError("its origin holds too many values")
        return cls(_decode_origin(origin), data)


def origin_in(body: bytes | None) -> Origin | None:
    """Return None for a body that is gone, or is no record's."""
    with suppress(ValueError, RecursionError):
        return Record.from_body(body or b"").origin
    return None


ANY, OBJECT = msgspec.json.Decoder(), msgspec.json.Decoder(dict[str, Any])  # For `parse`.
_encode = msgspec.json.Encoder().encode
_decode_origin = msgspec.json.Decoder(Origin).decode

_HIGH, _LOW = r"\\ud[89ab][0-9a-f]{2}", r"\\ud[c-f][0-9a-f]{2}"
_LONE_HALF = f"(?i){_HIGH}(?!{_LOW})|(?<!{_HIGH}){_LOW}"
_HIDDEN = "\ud800"  # No decoded text has it. Behind it, an escaped backslash starts no escape.


def parse(
    decoder: msgspec.json.Decoder[T], data: bytes | msgspec.Raw, any_depth: bool = False
) -> T:
    """Decode JSON as agents write it: a byte-order mark or half a character is no obstacle."""
    if not isinstance(data, msgspec.Raw):  # That is a part of what has been measured.
        if json_size.holds_over(data, limits.RECORD_VALUES):
            raise Unreadable(f"it holds over {limits.RECORD_VALUES:,} JSON values")
        if not any_depth and json_size.nests_over(data, limits.RECORD_DEPTH):
            raise Unreadable(f"it is nested more than {limits.RECORD_DEPTH} deep")
    try:
        return decoder.decode(data)
    except (ValueError, msgspec.DecodeError, RecursionError):
        text = bytes(data).decode("utf-8-sig", "replace").replace("\\\\", _HIDDEN)
    try:
        return decoder.decode(re.sub(_LONE_HALF, "\ufffd", text).replace(_HIDDEN, "\\\\"))
    except (msgspec.DecodeError, RecursionError) as error:
        raise Unreadable(str(error)) from error


_any_object = msgspec.json.Decoder(dict[str, msgspec.Raw])


def is_json_object(data: bytes) -> bool:
    try:
        parse(_any_object, data)
    except Unreadable:
        return False
    return True
