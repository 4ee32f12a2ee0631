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

Group = tuple[Attributes, Iterable[Span | Log]]  # A resource, and what is under it.

SCOPE = {"name": "provevi", "version": __version__}
STATUS_ERROR, SEVERITY_INFO = 2, 9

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


def to_protobuf(signal: Literal["spans", "logs"], groups: Iterable[Group]) -> bytes:
    from opentelemetry.proto.logs.v1.logs_pb2 import LogsData
    from opentelemetry.proto.trace.v1.trace_pb2 import TracesData

    # These have the encoding of the two export requests.
    traces, logs = TracesData(), LogsData()
    for resource, items in groups:
        group: Any = traces.resource_spans.add() if signal == "spans" else logs.resource_logs.add()
        _add_pairs(group.resource, resource)
        scope = (group.scope_spans if signal == "spans" else group.scope_logs).add(scope=SCOPE)
        for item in items:
            _add_span(scope, item) if isinstance(item, Span) else _add_log(scope, item)
    return (traces if signal == "spans" else logs).SerializeToString()


def _add_span(scope: Any, span: Span) -> None:
    added = scope.spans.add(
        trace_id=span.id.trace,
        span_id=span.id.span,
        parent_span_id=span.parent,
        trace_state=span.trace_state,
        name=span.name,
        kind=span.kind,
        start_time_unix_nano=span.start_ns,
        end_time_unix_nano=span.end_ns,
    )
    if span.error is not None:
        added.status.code, added.status.message = STATUS_ERROR, span.error
    _add_pairs(added, span.attributes)


def _add_log(scope: Any, log: Log) -> None:
    added = scope.log_records.add(
        trace_id=log.id.trace,
        span_id=log.id.span,
        time_unix_nano=log.at_ns,
        severity_number=SEVERITY_INFO,
        event_name=EVENT,
    )
    if log.body is not None:
        added.body.string_value = log.body
    _add_pairs(added, log.attributes)


def _add_pairs(holder: Any, attributes: Attributes) -> None:
    """Attributes are nearly all of a request, and most recur. Their encodings can be joined."""
    tag = _tag(holder.DESCRIPTOR.fields_by_name["attributes"].number)
    pairs = [
        _recurring(tag, key, value)
        if type(value) is str and len(value) < 200
        else _pair(tag, key, value)
        for key, value in attributes.items()
        if value is not None
    ]
    holder.MergeFromString(b"".join(pairs))


def _pair(tag: bytes, key: str, value: Value) -> bytes:
    return _framed(tag, _framed(b"\x0a", key.encode()) + _framed(b"\x12", _any_value(value)))


_recurring = lru_cache(4096)(_pair)


def _any_value(value: Value) -> bytes:
    if isinstance(value, str):
        return _framed(b"\x0a", value.encode())
    if isinstance(value, list):
        return _framed(b"\x2a", b"".join([_framed(b"\x0a", _any_value(item)) for item in value]))
    if isinstance(value, float):
        return b"\x21" + struct.pack("<d", value)
    if _is_too_wide(value):
        return _any_value(str(value))
    return (b"\x10" if isinstance(value, bool) else b"\x18") + _varint(value % 2**64)


def _tag(field_number: int) -> bytes:
    return _varint(field_number << 3 | 2)


def _framed(tag: bytes, data: bytes) -> bytes:
    return tag + _varint(len(data)) + data


@lru_cache(4096)
def _varint(number: int) -> bytes:
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + _varint(number >> 7)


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
    if span.error is not None:
        found["status"] = {"code": STATUS_ERROR} | ({"message": span.error} if span.error else {})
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
