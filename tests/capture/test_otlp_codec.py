import base64
import gzip
import json
import subprocess
import sys
import tracemalloc
import zlib
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import (
    ExportTracePartialSuccess,
    ExportTraceServiceRequest,
)

from provevi import limits
from provevi.capture.otlp import sizing
from provevi.capture.otlp.codec import JSON, PROTOBUF, Unsupported, decode, failure, success
from provevi.errors import TooLarge, WrongCall
from provevi.model import json_size

TRACE, SPAN = bytes(range(240, 256)), bytes(range(8))
quick = settings(derandomize=True, max_examples=200, deadline=None, database=None)


def logs(record: Any) -> dict[str, Any]:
    return {"resourceLogs": [{"scopeLogs": [{"logRecords": [record]}]}]}


def protobuf_logs(record: dict[str, Any]) -> bytes:
    resource: Any = {"scope_logs": [{"log_records": [record]}]}
    return ExportLogsServiceRequest(resource_logs=[resource]).SerializeToString()


def from_json(request: Any) -> dict[str, Any]:
    return decode("logs", json.dumps(request).encode(), JSON, "")


def bare_deflate(data: bytes) -> bytes:
    return zlib.compress(data, wbits=-15)


def two_members(data: bytes) -> bytes:
    half = len(data) // 2
    return gzip.compress(data[:half]) + gzip.compress(data[half:])


HELLO = logs({"body": {"stringValue": "héllo"}})
PLAIN = json.dumps(HELLO).encode()
ENCODINGS = [
    ("", bytes),
    ("identity", bytes),
    (" GZIP ", gzip.compress),
    ("gzip", two_members),
    ("deflate", zlib.compress),
    ("deflate", bare_deflate),
]


@pytest.mark.parametrize(("encoding", "compress"), ENCODINGS)
def test_every_encoding_gives_the_same(encoding: str, compress: Callable[[bytes], bytes]) -> None:
    binary = protobuf_logs({"body": {"string_value": "héllo"}})
    assert decode("logs", compress(binary), PROTOBUF, encoding) == HELLO
    assert decode("logs", compress(PLAIN), "Application/JSON; charset=utf-8", encoding) == HELLO


def test_a_protobuf_span_becomes_otlp_json() -> None:
    span = {
        "trace_id": TRACE,
        "span_id": SPAN,
        "parent_span_id": SPAN,
        "kind": 3,
        "flags": 257,
        "start_time_unix_nano": 2**63 + 1,
        "status": {"code": 2},
        "links": [{"trace_id": TRACE, "span_id": SPAN}],
        "attributes": [
            {"key": "zero", "value": {"int_value": 0}},
            {"key": "no", "value": {"bool_value": False}},
            {"key": "list", "value": {"array_value": {"values": [{"double_value": 0.5}]}}},
            {},
        ],
    }
    resource: Any = {"scope_spans": [{"spans": [span]}]}
    body = ExportTraceServiceRequest(resource_spans=[resource]).SerializeToString()

    assert decode("traces", body, PROTOBUF, "")["resourceSpans"][0]["scopeSpans"][0]["spans"] == [
        {
            "traceId": "f0f1f2f3f4f5f6f7f8f9fafbfcfdfeff",
            "spanId": "0001020304050607",
            "parentSpanId": "0001020304050607",
            "kind": 3,
            "flags": 257,
            "startTimeUnixNano": "9223372036854775809",
            "status": {"code": 2},
            "links": [{"traceId": TRACE.hex(), "spanId": SPAN.hex()}],
            "attributes": [
                {"key": "zero", "value": {"intValue": "0"}},
                {"key": "no", "value": {"boolValue": False}},
                {"key": "list", "value": {"arrayValue": {"values": [{"doubleValue": 0.5}]}}},
                {"key": "", "value": {}},
            ],
        }
    ]


def test_a_protobuf_metric_keeps_exemplars_and_odd_numbers() -> None:
    point = {
        "sum": float("nan"),
        "bucket_counts": [1, 2],
        "explicit_bounds": [float("-inf"), 1.5, float("inf")],
        "exemplars": [{"trace_id": TRACE, "as_int": -7}],
    }
    resource: Any = {"scope_metrics": [{"metrics": [{"histogram": {"data_points": [point]}}]}]}
    body = ExportMetricsServiceRequest(resource_metrics=[resource]).SerializeToString()

    request = decode("metrics", body, PROTOBUF, "")

    assert request["resourceMetrics"][0]["scopeMetrics"][0]["metrics"][0]["histogram"] == {
        "dataPoints": [
            {
                "sum": "NaN",
                "bucketCounts": ["1", "2"],
                "explicitBounds": ["-Infinity", 1.5, "Infinity"],
                "exemplars": [{"traceId": TRACE.hex(), "asInt": "-7"}],
            }
        ]
    }


def test_json_is_tidied_and_unknown_keys_stay() -> None:
    sent = {"spanId": "AB", "body": None, "attributes": [{"key": "a"}], "new": {"attributes": 1}}
    kept = {"spanId": "ab", "attributes": [{"key": "a", "value": {}}], "new": {"attributes": 1}}
    assert from_json(logs(sent)) == logs(kept)


def test_a_byte_order_mark_and_half_a_character_are_tolerated() -> None:
    body = b"\xef\xbb\xbf" + json.dumps(logs({"body": {"stringValue": "a\ud83d"}})).encode()
    assert decode("logs", body, JSON, "") == logs({"body": {"stringValue": "a\ufffd"}})


@pytest.mark.parametrize("content_type", [JSON, PROTOBUF])
def test_an_empty_request_is_fine(content_type: str) -> None:
    assert decode("metrics", b"", content_type, "") == {}


@pytest.mark.parametrize(
    ("data", "text"),
    [(b"token=???>>>a", "token=???>>>a"), (b"\xff\xfe\0", "[binary, 3 bytes]"), (b"", "")],
)
def test_bytes_never_stay_base64(data: bytes, text: str) -> None:
    def nested(value: dict[str, str]) -> dict[str, Any]:
        inner = {"key": "k", "value": {"arrayValue": {"values": [value]}}}
        return logs({"attributes": [{"key": "a", "value": {"kvlistValue": {"values": [inner]}}}]})

    for encoded in (base64.b64encode(data), base64.urlsafe_b64encode(data).rstrip(b"=")):
        assert from_json(nested({"bytesValue": encoded.decode()})) == nested({"stringValue": text})
    binary = protobuf_logs({"body": {"bytes_value": data}})
    assert decode("logs", binary, PROTOBUF, "") == logs({"body": {"stringValue": text}})


@pytest.mark.parametrize(
    ("sent", "cause"),
    [
        ([], "the request must be an object"),
        ({"resourceLogs": {}}, "resourceLogs must be a list"),
        ({"resourceLogs": [{"resource": []}]}, "resource must be an object"),
        ({"resourceSpans": []}, "holds resourceLogs, not 'resourceSpans'"),
        ({"resource_logs": []}, "holds resourceLogs, not 'resource_logs'"),
        (logs(None), "each of logRecords must be an object"),
        (logs({"attributes": [{"key": 1}]}), "key must be a string"),
        (logs({"attributes": [{"key": "a", "value": "b"}]}), "value must be an object"),
        (logs({"body": {"bytesValue": "not base64!"}}), "must be base64"),
        (logs({"body": {"bytesValue": 5}}), "must be base64"),
        (logs({"body": {"stringValue": {"values": 1}}}), "can't be an object"),
        (logs({"new": json.loads("[" * 200 + "]" * 200)}), "nested more than 100 deep"),
    ],
)
def test_a_wrong_shape_is_named(sent: Any, cause: str) -> None:
    with pytest.raises(WrongCall, match=cause):
        from_json(sent)


@pytest.mark.parametrize(
    ("body", "content_type", "encoding", "cause"),
    [
        (PLAIN[:-1], JSON, "", "valid JSON"),
        (b"[" * 100_000, JSON, "", "valid JSON"),
        (b"\x0a\x7f", PROTOBUF, "", "valid protobuf"),
        (PLAIN, JSON, "gzip", "valid gzip"),
        (gzip.compress(PLAIN, mtime=0)[:-3], JSON, "gzip", "valid gzip"),
        (zlib.compress(PLAIN)[:-3], JSON, "deflate", "ends early"),
        (zlib.compress(PLAIN) * 2, JSON, "deflate", "more data follows"),
        (gzip.compress(b"") * 1000, JSON, "gzip", "more data follows"),
    ],
    ids=range(8),
)
def test_a_broken_body_is_named(body: bytes, content_type: str, encoding: str, cause: str) -> None:
    with pytest.raises(WrongCall, match=cause) as caught:
        decode("logs", body, content_type, encoding)
    assert not isinstance(caught.value, Unsupported)


@pytest.mark.parametrize(("content_type", "encoding"), [("text/plain", ""), ("", ""), (JSON, "br")])
def test_other_types_and_encodings_are_unsupported(content_type: str, encoding: str) -> None:
    with pytest.raises(Unsupported):
        decode("logs", PLAIN, content_type, encoding)


@pytest.mark.parametrize(("encoding", "compress"), ENCODINGS)
def test_the_limit_counts_decompressed_bytes_in_bounded_memory(
    monkeypatch: pytest.MonkeyPatch, encoding: str, compress: Callable[[bytes], bytes]
) -> None:
    monkeypatch.setattr(limits, "OTLP_BYTES", 1000)
    assert decode("logs", compress(PLAIN.ljust(1000)), JSON, encoding) == HELLO
    for body in (compress(PLAIN.ljust(1001)), compress(bytes(10 * limits.MIB))):
        tracemalloc.start()
        with pytest.raises(TooLarge):
            decode("logs", body, JSON, encoding)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert peak < limits.MIB


def field(number: int, content: bytes) -> bytes:
    length, size = bytearray(), len(content)
    while size > 127:
        length.append(size & 127 | 128)
        size >>= 7
    return bytes([number << 3 | 2, *length, size]) + content


MANY = 300_000
CROWDS = {
    "records": (field(1, field(2, b"\x12\0" * MANY)), PROTOBUF),
    "attributes": (field(1, field(2, field(2, b"\x32\0" * MANY))), PROTOBUF),
    "JSON attributes": (json.dumps(logs({"attributes": [{}] * MANY})).encode(), JSON),
    "unknown JSON": (json.dumps(logs({"new": [[]] * MANY})).encode(), JSON),
}


@pytest.mark.parametrize("crowd", CROWDS)
def test_too_many_values_are_refused_before_they_take_memory(
    monkeypatch: pytest.MonkeyPatch, crowd: str
) -> None:
    monkeypatch.setattr(limits, "OTLP_VALUES", 1000)
    decode("logs", b"", PROTOBUF, "")  # Its imports take memory too.
    tracemalloc.start()
    with pytest.raises(TooLarge, match="1,000 values"):
        decode("logs", *CROWDS[crowd], "")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 5 * limits.MIB


def test_too_many_records_are_refused(monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setattr(limits, "OTLP_ITEMS", 3)
    scopes = [{"logRecords": [{}, {}]}] * 2
    with pytest.raises(TooLarge, match="3 logRecords"):
        from_json({"resourceLogs": [{"scopeLogs": scopes}]})
    with pytest.raises(TooLarge, match="3 logRecords"):
        decode("logs", field(1, field(2, b"\x12\0" * 2) * 2), PROTOBUF, "")


@quick
@given(st.text('\\",{[a', min_size=1, max_size=40), st.integers(1, 9))
def test_what_is_in_a_text_is_no_value(text: str, part_bytes: int) -> None:
    data = json.dumps([text, [text + "," * 9]]).encode()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(json_size, "MIB", part_bytes)
        patch.setattr(limits, "OTLP_VALUES", 3)
        sizing.check_json(data)
        patch.setattr(limits, "OTLP_VALUES", 2)
        with pytest.raises(TooLarge):
            sizing.check_json(data)


@quick
@given(st.integers(0, 90), st.binary(max_size=3))
def test_measuring_refuses_no_protobuf_that_can_be_parsed(position: int, noise: bytes) -> None:
    attribute = {"key": "a" * 130, "value": {"array_value": {"values": [{"int_value": -1}]}}}
    record = {"time_unix_nano": 1, "flags": 1, "severity_number": 9, "attributes": [attribute]}
    body = bytearray(protobuf_logs(record))
    body[position : position + len(noise)] = noise

    def outcome() -> object:
        with suppress(WrongCall):
            return decode("logs", bytes(body), PROTOBUF, "")
        return None

    unmeasured = outcome()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sizing, "SMALL_BYTES", 0)
        assert outcome() == unmeasured


def test_answers_are_in_the_type_of_the_request() -> None:
    assert success(PROTOBUF) == (b"", PROTOBUF)
    assert success("application/json; charset=utf-8") == (b"{}", JSON)
    assert failure("text/plain", "no\ud800") == (b'{"message":"no?"}', JSON)
    for message in ("no", "é" * 64, "x" * 20_000):
        body, media_type = failure(PROTOBUF, message)
        # Like google.rpc.Status, this message has its text in field 2.
        assert ExportTracePartialSuccess.FromString(body).error_message == message
        assert media_type == PROTOBUF


def test_json_does_not_import_protobuf() -> None:
    program = (
        "import sys; from provevi.capture.otlp.codec import decode;"
        "decode('logs', b'{}', 'application/json', ''); print('google.protobuf' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", program], env={}) == b"False\n"


NAMES = st.sampled_from(["attributes", "body", "key", "value", "values", "bytesValue", "spanId"])
ANY_JSON = st.recursive(
    st.none() | st.integers() | st.floats() | st.text(max_size=4),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(NAMES, inner, max_size=3),
    max_leaves=6,
)


@quick
@given(st.dictionaries(NAMES, ANY_JSON, max_size=2))
def test_any_json_is_refused_or_can_be_walked(record: Any) -> None:
    with suppress(WrongCall):
        request = from_json(logs(record))
        (kept,) = request["resourceLogs"][0]["scopeLogs"][0]["logRecords"]
        for attribute in kept.get("attributes", []):
            assert isinstance(attribute["key"], str) and isinstance(attribute["value"], dict)
        assert msgspec.json.decode(msgspec.json.encode(request)) == request


@quick
@given(st.integers(0, 50), st.binary(min_size=1, max_size=3))
def test_damaged_protobuf_is_refused_or_can_be_encoded(position: int, noise: bytes) -> None:
    attribute = {"key": "a", "value": {"double_value": float("inf")}}
    body = bytearray(protobuf_logs({"trace_id": TRACE, "attributes": [attribute] * 2}))
    body[position : position + len(noise)] = noise
    with suppress(WrongCall):
        request = decode("logs", bytes(body), PROTOBUF, "")
        assert msgspec.json.decode(msgspec.json.encode(request)) == request
