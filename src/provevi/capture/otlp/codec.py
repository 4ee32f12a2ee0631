"""OTLP over HTTP: turn a request in any encoding into OTLP JSON, and write the answer to it."""

import binascii
import math
import zlib
from collections.abc import Callable
from functools import cache
from typing import TYPE_CHECKING, Any

import msgspec

from provevi import limits
from provevi.capture.otlp import sizing
from provevi.errors import TooLarge, Unreadable, WrongCall
from provevi.model.otlp import METRIC_TYPES
from provevi.model.otlp import Signal as Signal
from provevi.model.records import ANY, parse

if TYPE_CHECKING:
    from google.protobuf.descriptor import FieldDescriptor
    from google.protobuf.message import Message

JSON = "application/json"
PROTOBUF = "application/x-protobuf"

_PROTOBUF_TYPES = (PROTOBUF, "application/protobuf")
_IDS = frozenset(("traceId", "spanId", "parentSpanId"))
_SCALARS = frozenset(("stringValue", "boolValue", "intValue", "doubleValue"))

# For each message, the messages that it holds: one by name, or a list of them.
_ATTRIBUTES = {"attributes": ["KeyValue"]}
_SHAPES: dict[str, dict[str, Any]] = {
    "logs": {"resourceLogs": ["ResourceLogs"]},
    "traces": {"resourceSpans": ["ResourceSpans"]},
    "metrics": {"resourceMetrics": ["ResourceMetrics"]},
    "ResourceLogs": {"resource": "Attributed", "scopeLogs": ["ScopeLogs"]},
    "ResourceSpans": {"resource": "Attributed", "scopeSpans": ["ScopeSpans"]},
    "ResourceMetrics": {"resource": "Attributed", "scopeMetrics": ["ScopeMetrics"]},
    "ScopeLogs": {"scope": "Attributed", "logRecords": ["LogRecord"]},
    "ScopeSpans": {"scope": "Attributed", "spans": ["Span"]},
    "ScopeMetrics": {"scope": "Attributed", "metrics": ["Metric"]},
    "LogRecord": {"body": "Value", **_ATTRIBUTES},
    "Span": {"events": ["Attributed"], "links": ["Attributed"], "status": "Plain", **_ATTRIBUTES},
    "Metric": {"metadata": ["KeyValue"], **dict.fromkeys(METRIC_TYPES, "Points"), **_ATTRIBUTES},
    "Points": {"dataPoints": ["Point"]},
    "Point": {"exemplars": ["Exemplar"], **_ATTRIBUTES},
    "Exemplar": {"filteredAttributes": ["KeyValue"]},
    "Attributed": _ATTRIBUTES,
    "KeyValue": {"value": "Value"},
    "Value": {"arrayValue": "Array", "kvlistValue": "KeyValues"},
    "Array": {"values": ["Value"]},
    "KeyValues": {"values": ["KeyValue"]},
    "Plain": {},
}


class Unsupported(WrongCall):
    """The request's content type or encoding isn't one that OTLP uses. HTTP answers 415."""


def decode(signal: Signal, body: bytes, content_type: str, content_encoding: str) -> dict[str, Any]:
    """Return a request as OTLP JSON, in which each message or list is absent or the right shape.

    Every attribute has a string `key` and an object `value`. No value is left as bytes.
    Raises `Unsupported`, `TooLarge`, or `WrongCall` if the body is malformed.
    """
    media_type = _media_type(content_type)
    if media_type != JSON and media_type not in _PROTOBUF_TYPES:
        raise Unsupported(f"Content-Type {media_type[:80]!r} isn't OTLP. Use {PROTOBUF} or {JSON}.")
    limit = limits.OTLP_BYTES
    if len(data := _decompress(body, content_encoding, limit + 1)) > limit:
        raise TooLarge(f"The body is over {limit:,} bytes uncompressed. Send smaller batches.")
    return _from_json(signal, data) if media_type == JSON else _from_protobuf(signal, data)


def is_large(body: bytes, content_encoding: str) -> bool:
    """Tell in a few milliseconds whether a request could take long to decode. Raises likewise."""
    most = sizing.SMALL_BYTES
    return len(body) > most or len(_decompress(body, content_encoding, most + 1)) > most


def success(content_type: str) -> tuple[bytes, str]:
    """Return the body and media type of the answer to a request that was stored."""
    return (b"", PROTOBUF) if _media_type(content_type) in _PROTOBUF_TYPES else (b"{}", JSON)


def failure(content_type: str, message: str) -> tuple[bytes, str]:
    """Return the body and media type of a refusal: a `google.rpc.Status`, whose code is unused."""
    text = message.encode(errors="replace")
    if _media_type(content_type) not in _PROTOBUF_TYPES:
        return msgspec.json.encode({"message": text.decode()}), JSON
    return b"\x12" + _varint(len(text)) + text, PROTOBUF  # Field 2, with a length.


def _varint(number: int) -> bytes:
    if number < 0x80:
        return bytes([number])
    return bytes([number & 0x7F | 0x80]) + _varint(number >> 7)


def _media_type(content_type: str) -> str:
    return content_type.partition(";")[0].strip().lower()


def _decompress(body: bytes, content_encoding: str, most: int) -> bytes:
    """Stop after `most` bytes."""
    encoding = content_encoding.strip().lower()
    try:
        if encoding in ("", "identity"):
            return body
        if encoding in ("gzip", "x-gzip"):
            return _inflate(body, most, 16 + zlib.MAX_WBITS, limits.OTLP_GZIP_MEMBERS)
        if encoding == "deflate":
            # HTTP's "deflate" has a zlib header (RFC 1950), but some clients leave it out.
            wrapped = len(body) > 1 and body[0] & 0x0F == 8 and int.from_bytes(body[:2]) % 31 == 0
            return _inflate(body, most, zlib.MAX_WBITS if wrapped else -zlib.MAX_WBITS, 1)
    except zlib.error as error:
        raise WrongCall(f"The body isn't valid {encoding}: {error}") from error
    raise Unsupported(f"Content-Encoding {encoding[:80]!r} isn't supported. Use gzip.")


def _inflate(body: bytes, most: int, window: int, members: int) -> bytes:
    parts: list[bytes] = []
    while body and most:
        if len(parts) == members:
            raise zlib.error("more data follows its end")
        stream = zlib.decompressobj(window)
        parts.append(stream.decompress(body, most))
        body, most = stream.unused_data, most - len(parts[-1])
        if most and not stream.eof:
            raise zlib.error("it ends early")
    return b"".join(parts)


def _from_json(signal: Signal, data: bytes) -> dict[str, Any]:
    sizing.check_json(data)
    try:
        # Mending half a character takes memory for each escape in the body.
        mend = data.count(b"\\") < limits.OTLP_VALUES
        request = parse(ANY, data or b"{}") if mend else ANY.decode(data)
    except (Unreadable, ValueError, msgspec.DecodeError, RecursionError) as error:
        raise WrongCall(f"The body isn't valid JSON: {error}") from error
    if not isinstance(request, dict):
        raise WrongCall("In OTLP, the request must be an object.")
    # Ignoring these as unknown keys would acknowledge a whole batch and keep none of it.
    (root,) = _SHAPES[signal]
    if root not in request and (found := [key for key in request if key.startswith("resource")]):
        raise WrongCall(f"A request for {signal} holds {root}, not {found[0][:80]!r}.")
    sizing.check_json_items(request, signal)
    _tidy(request, signal, "the request", 0)
    return request


def _from_protobuf(signal: Signal, data: bytes) -> dict[str, Any]:
    from google.protobuf.message import DecodeError
    from opentelemetry.proto.logs.v1.logs_pb2 import LogsData
    from opentelemetry.proto.metrics.v1.metrics_pb2 import MetricsData
    from opentelemetry.proto.trace.v1.trace_pb2 import TracesData

    # On the wire, these are the same as the collector's Export…ServiceRequest messages.
    message = {"logs": LogsData, "traces": TracesData, "metrics": MetricsData}[signal]()
    sizing.check_protobuf(data, message.DESCRIPTOR)
    try:
        message.ParseFromString(data)
    except (DecodeError, UnicodeDecodeError) as error:
        raise WrongCall(f"The body isn't valid protobuf for {signal}: {error}") from error
    sizing.check_protobuf_items(message)
    return _builtins(message)


def _builtins(message: "Message") -> dict[str, Any]:
    result = {}
    for field, value in message.ListFields():
        name, convert = _converter(field)
        result[name] = convert(value) if convert else value
    return result


def _pairs(pairs: Any) -> list[dict[str, Any]]:
    return [{"key": pair.key, "value": _builtins(pair.value)} for pair in pairs]


@cache
def _converter(field: "FieldDescriptor") -> tuple[str, Callable[[Any], Any] | None]:
    """Return a field's name in JSON, and what turns its value into JSON if it isn't already."""
    if field.message_type and field.message_type.name == "KeyValue":
        return field.json_name, _pairs
    if field.json_name == "bytesValue":
        return "stringValue", _as_text
    converters: dict[int, Callable[[Any], Any]] = {
        field.CPPTYPE_MESSAGE: _builtins,
        field.CPPTYPE_INT64: str,
        field.CPPTYPE_UINT64: str,
        field.CPPTYPE_DOUBLE: _double,
    }
    convert = bytes.hex if field.json_name in _IDS else converters.get(field.cpp_type)
    # Protobuf 7 has no `label`, and 5 has no `is_repeated`.
    if getattr(field, "is_repeated", False) or getattr(field, "label", 0) == field.LABEL_REPEATED:
        return field.json_name, (lambda values: list(map(convert, values))) if convert else list
    return field.json_name, convert


def _double(number: float) -> float | str:
    if math.isfinite(number):
        return number
    return "NaN" if math.isnan(number) else "Infinity" if number > 0 else "-Infinity"


def _tidy(message: object, shape: str, where: str, depth: int) -> None:
    """Check a message against its shape, and bring it to canonical form in place."""
    if not isinstance(message, dict):
        raise WrongCall(f"In OTLP, {where} must be an object.")
    if depth > limits.OTLP_DEPTH:
        raise _too_deep()
    parts = _SHAPES[shape]
    if shape == "KeyValue" and "value" in message:
        message["value"] = message.pop("value")  # The scan for secrets expects the key first.
    for name, value in list(message.items()):
        part = parts.get(name)
        if value is None:
            del message[name]
        elif part is None:
            if isinstance(value, (dict, list)):
                _check_depth(value, depth + 1)
            elif name in _IDS and isinstance(value, str):
                message[name] = value.lower()
        elif isinstance(part, str):
            _tidy(value, part, name, depth + 1)
        elif isinstance(value, list):
            for item in value:
                _tidy(item, part[0], "each of " + name, depth + 1)
        else:
            raise WrongCall(f"In OTLP, {name} must be a list.")
    if shape == "KeyValue":
        message.setdefault("value", {})
        if not isinstance(message.setdefault("key", ""), str):
            raise WrongCall("In OTLP, an attribute's key must be a string.")
    elif shape == "Value":
        _tidy_value(message)


def _tidy_value(value: dict[str, Any]) -> None:
    """Readers take a value's one member for what it is, whatever its name."""
    for kind, member in list(value.items()):
        if kind == "bytesValue":
            value["stringValue"] = _as_text(value.pop(kind))
        elif kind in _SCALARS:
            if isinstance(member, (dict, list)):
                raise WrongCall(f"In OTLP, {kind} can't be an object or a list.")
        elif kind not in _SHAPES["Value"]:
            del value[kind]


def _check_depth(value: dict[str, Any] | list[Any], depth: int) -> None:
    if depth > limits.OTLP_DEPTH:
        raise _too_deep()
    for item in value.values() if isinstance(value, dict) else value:
        if isinstance(item, (dict, list)):
            _check_depth(item, depth + 1)


def _too_deep() -> WrongCall:
    return WrongCall(f"The request is nested more than {limits.OTLP_DEPTH} deep.")


def _as_text(value: object) -> str:
    """Return a `bytesValue` as text. As base64, a secret in it would get past the scan."""
    if isinstance(value, str):
        # Protobuf's JSON allows either alphabet, with or without padding.
        digits = value.rstrip("=").replace("-", "+").replace("_", "/")
        try:
            value = binascii.a2b_base64(digits + "=" * (-len(digits) % 4), strict_mode=True)
        except ValueError:
            value = None
    if not isinstance(value, bytes):
        raise WrongCall("In OTLP JSON, a bytesValue must be base64.")
    try:
        return value.decode()
    except UnicodeDecodeError:
        return f"[binary, {len(value)} bytes]"
