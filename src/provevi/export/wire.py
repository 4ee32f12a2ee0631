"""Spans and log records as OTLP requests, in protobuf or JSON."""

import struct
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import Any, Literal

import msgspec

from provevi import __version__
from provevi.export.attributes import Attributes, Value
from provevi.export.logs import EVENT, Log
from provevi.export.spans import Span
from provevi.model import otlp
from provevi.model.delivery import SpanId

Group = tuple[Attributes, Iterable[Span | Log]]  # A resource, and what is under it.

SCOPE = {"name": "provevi", "version": __version__}
SEVERITY_INFO = 9

_encode = msgspec.json.Encoder().encode


def to_json(signal: Literal["spans", "logs"], groups: Iterable[Group]) -> Iterator[bytes]:
    """Yield the pieces of one request."""
    resources, scopes, leaves = otlp.LEVELS["traces" if signal == "spans" else signal]
    yield b'{"%b":[' % resources.encode()
    for position, (resource, items) in enumerate(groups):
        yield b'%b{"resource":%b,"%b":[{"scope":%b,"%b":[' % (
            b"," * bool(position),
            _encode({"attributes": _json_pairs(resource)}),
            scopes.encode(),
            _encode(SCOPE),
            leaves.encode(),
        )
        for count, item in enumerate(items):
            found = _json_span(item) if isinstance(item, Span) else _json_log(item)
            yield b"," * bool(count) + _encode(found)
        yield b"]}]}"
    yield b"]}"


def to_protobuf(groups: Iterable[Group]) -> bytes:
    """Written by hand, as the library's objects would take a third of a backfill's time.

    Each tag is a field's number times eight, plus its wire type. Both signals nest alike.
    """
    scope = _framed(0x0A, _text(0x0A, SCOPE["name"]) + _text(0x12, SCOPE["version"]))
    parts = []
    for resource, items in groups:
        records = [_framed(0x12, _span(i) if isinstance(i, Span) else _log(i)) for i in items]
        head = _framed(0x0A, _pairs(0x0A, resource))
        parts.append(_framed(0x0A, head + _framed(0x12, b"".join([scope, *records]))))
    return b"".join(parts)


def _span(span: Span) -> bytes:
    status = span.status and _text(0x12, span.message) + bytes((0x18, span.status))
    return b"".join(
        (
            _ids(0x0A, span.id),
            _text(0x1A, span.trace_state),
            _framed(0x22, span.parent) if span.parent else b"",
            _text(0x2A, span.name),
            struct.pack("<BBBQBQ", 0x30, span.kind, 0x39, span.start_ns, 0x41, span.end_ns),
            _pairs(0x4A, span.attributes),
            _framed(0x7A, status) if status else b"",
        )
    )


def _log(log: Log) -> bytes:
    return b"".join(
        (
            struct.pack("<BQBB", 0x09, log.at_ns, 0x10, SEVERITY_INFO),
            b"" if log.body is None else _framed(0x2A, _any_value(log.body)),
            _pairs(0x32, log.attributes),
            _ids(0x4A, log.id),
            _text(0x62, EVENT),
        )
    )


def _ids(tag: int, ids: SpanId) -> bytes:
    return _framed(tag, ids.trace) + _framed(tag + 8, ids.span)


def _pairs(tag: int, attributes: Attributes) -> bytes:
    """Attributes are nearly all of a request. What precedes a value recurs, so it is kept."""
    parts: list[bytes] = []
    for key, value in attributes.items():
        if type(value) is str:
            data = value.encode()
            parts += _before_text(tag, key, len(data)), data
        elif value is not None:
            data = _any_value(value) if isinstance(value, list) else _scalar(value)
            parts += _before_value(tag, key, len(data)), data
    return b"".join(parts)


@lru_cache(4096)
def _before_value(tag: int, key: str, size: int) -> bytes:
    start = _text(0x0A, key) + _before(0x12, size)
    return _before(tag, len(start) + size) + start


@lru_cache(4096)
def _before_text(tag: int, key: str, size: int) -> bytes:
    start = _before(0x0A, size)
    return _before_value(tag, key, len(start) + size) + start


def _any_value(value: Value) -> bytes:
    if isinstance(value, str):
        return _framed(0x0A, value.encode())
    if isinstance(value, list):
        return _framed(0x2A, b"".join(map(_element, value)))
    if isinstance(value, float):
        return struct.pack("<Bd", 0x21, value)
    if _is_too_wide(value):
        return _any_value(str(value))
    return (b"\x10" if isinstance(value, bool) else b"\x18") + _varint(value % 2**64)


_scalar = lru_cache(4096, typed=True)(_any_value)


@lru_cache(4096)
def _element(value: str | int) -> bytes:
    return _framed(0x0A, _any_value(value))


def _text(tag: int, text: str | None) -> bytes:
    return _framed(tag, text.encode()) if text else b""


def _framed(tag: int, data: bytes) -> bytes:
    return _before(tag, len(data)) + data


@lru_cache(4096)
def _before(tag: int, size: int) -> bytes:
    return bytes((tag,)) + _varint(size)


def _varint(number: int) -> bytes:
    found = bytearray()
    while number > 127:
        found.append(number & 127 | 128)
        number >>= 7
    found.append(number)
    return bytes(found)


def _is_too_wide(number: int) -> bool:
    """One number past 64 bits would make a backend refuse the whole request."""
    return number.bit_length() >= 64


def _json_span(span: Span) -> dict[str, Any]:
    found: dict[str, Any] = {
        "traceId": span.id.trace.hex(),
        "spanId": span.id.span.hex(),
        "name": span.name,
        "kind": span.kind,
        "startTimeUnixNano": str(span.start_ns),
        "endTimeUnixNano": str(span.end_ns),
        "attributes": _json_pairs(span.attributes),
    }
    if span.parent:
        found["parentSpanId"] = span.parent.hex()
    if span.trace_state:
        found["traceState"] = span.trace_state
    if span.status:
        found["status"] = {"code": span.status} | (
            {"message": span.message} if span.message else {}
        )
    return found


def _json_log(log: Log) -> dict[str, Any]:
    return {
        "traceId": log.id.trace.hex(),
        "spanId": log.id.span.hex(),
        "timeUnixNano": str(log.at_ns),
        "severityNumber": SEVERITY_INFO,
        "eventName": EVENT,
        "attributes": _json_pairs(log.attributes),
    } | ({} if log.body is None else {"body": {"stringValue": log.body}})


def _json_pairs(attributes: Attributes) -> list[dict[str, Any]]:
    return [{"key": key, "value": _json_value(v)} for key, v in attributes.items() if v is not None]


def _json_value(value: Value) -> dict[str, Any]:
    if isinstance(value, str):
        return {"stringValue": value}
    if isinstance(value, list):
        return {"arrayValue": {"values": [_json_value(item) for item in value]}}
    if isinstance(value, bool | float):
        return {"boolValue" if isinstance(value, bool) else "doubleValue": value}
    return {"stringValue" if _is_too_wide(value) else "intValue": str(value)}
