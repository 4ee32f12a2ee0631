import gzip
import json
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from http.client import HTTPConnection

import pytest
from google.protobuf.json_format import ParseDict
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest

from provevi import limits, losses
from provevi.api import receiving
from provevi.web import receiver
from tests.genai import program
from tests.transcripts import MODEL, otlp_logs, usage

JSON, PROTOBUF = "application/json", "application/x-protobuf"
CALL = {"event.name": "api_request", "model": MODEL, "request_id": "req_1"} | usage(output=7)
BODIES = {
    JSON: json.dumps(otlp_logs(CALL)).encode(),
    PROTOBUF: ParseDict(otlp_logs(CALL), ExportLogsServiceRequest()).SerializeToString(),
}
LARGE = BODIES[JSON].ljust(2 * receiving.SMALL_BYTES)


def export(client, body=BODIES[JSON], content_type=JSON, encoding="identity"):
    headers = {"Content-Type": content_type, "Content-Encoding": encoding}
    return client.post("/v1/logs", content=body, headers=headers)


def start_upload(port, token):
    """Send the start of a chunked body, and leave it at that."""
    connection = socket.create_connection(("127.0.0.1", port), timeout=10)
    connection.sendall(
        f"POST /v1/logs HTTP/1.1\r\nHost: 127.0.0.1:{port}\r\nAuthorization: Bearer {token}\r\n"
        f"Content-Type: {JSON}\r\nTransfer-Encoding: chunked\r\n\r\n1\r\n{{\r\n".encode()
    )
    return connection


def export_in_chunks(port, token, body, encoding="identity"):
    headers = {"Authorization": f"Bearer {token}", "Content-Type": JSON}
    chunks = (body[at : at + 50] for at in range(0, len(body), 50))
    with closing(HTTPConnection("127.0.0.1", port, timeout=10)) as connection:
        connection.request("POST", "/v1/logs", chunks, headers | {"Content-Encoding": encoding})
        return connection.getresponse().status


@pytest.mark.parametrize("encoding", ["identity", "gzip"])
@pytest.mark.parametrize(("content_type", "answer"), [(JSON, b"{}"), (PROTOBUF, b"")])
def test_a_request_is_stored_before_its_answer(
    owner, store, received, content_type, answer, encoding
):
    body = gzip.compress(BODIES[content_type]) if encoding == "gzip" else BODIES[content_type]

    response = export(owner, body, content_type, encoding)

    assert (response.status_code, response.content) == (200, answer)
    assert response.headers["Content-Type"] == content_type
    assert (store.ledger.end(), len(received)) == (1, 1)
    assert store.usage().totals.tokens.output == 7


@pytest.mark.parametrize(
    ("signal", "request_"),
    [
        ("traces", {"resourceSpans": [{"scopeSpans": [{"spans": [{"name": "chat"}]}]}]}),
        ("metrics", {"resourceMetrics": [{"scopeMetrics": [{"metrics": [{"name": "cost"}]}]}]}),
    ],
)
def test_spans_and_metrics_are_stored_too(owner, store, signal, request_):
    assert owner.post(f"/v1/{signal}", json=request_).status_code == 200
    assert store.ledger.end() == 1


def test_a_retried_request_is_recorded_once(owner, store):
    assert [export(owner).status_code for _ in range(3)] == [200] * 3
    assert store.usage().totals.model_calls == store.ledger.end() == 1


@pytest.mark.parametrize(
    ("body", "content_type", "encoding", "status"),
    [
        (b"{", JSON, "identity", 400),
        (b"\xff\xff", PROTOBUF, "identity", 400),
        (b"{}", JSON, "gzip", 400),
        (b"{}", "text/plain", "identity", 415),
        (b"{}", JSON, "br", 415),
        (b" " * 2001, JSON, "identity", 413),
        (gzip.compress(b" " * 2001), JSON, "gzip", 413),
    ],
    ids=["json", "protobuf", "gzip", "type", "encoding", "large", "large inside"],
)
def test_a_bad_request_is_refused_for_good(
    owner, store, received, monkeypatch, body, content_type, encoding, status
):
    monkeypatch.setattr(limits, "OTLP_BYTES", 2000)

    response = export(owner, body, content_type, encoding)

    assert response.status_code == status and response.content
    assert response.headers["Content-Type"] == (PROTOBUF if content_type == PROTOBUF else JSON)
    assert not store.ledger.end() and not received
    (loss,) = losses.noted(store.home.path)
    assert "was refused" in loss.what and ("too large" in loss.what) == (status == 413)


@pytest.mark.parametrize("error", [OSError(28, "No space left on device"), KeyError("x")])
def test_what_cannot_be_stored_is_asked_for_again(owner, store, received, monkeypatch, error):
    def fail(*_):
        raise error

    with monkeypatch.context() as patch:
        patch.setattr(receiving, "receive", fail)
        responses = [export(owner) for _ in range(3)]

    assert {(r.status_code, r.headers["Retry-After"]) for r in responses} == {(503, "1")}
    assert not received
    assert export(owner).status_code == 200 and store.ledger.end() == 1


@contextmanager
def stuck(client, monkeypatch, body):
    """Keep one request inside the store for as long as this lasts."""
    inside, leave, receive = threading.Event(), threading.Event(), receiving.receive

    def wait_then_receive(*arguments):
        if not inside.is_set():
            inside.set()
            leave.wait(10)
        receive(*arguments)

    monkeypatch.setattr(receiving, "receive", wait_then_receive)
    monkeypatch.setattr(limits, "RECEIVER_QUEUE_SECONDS", 0.01)
    with ThreadPoolExecutor(1) as pool:
        admitted = pool.submit(export, client, body)
        inside.wait(10)
        yield
        leave.set()
    assert admitted.result().status_code == 200


def test_overload_is_turned_away_while_pages_still_work(owner, monkeypatch):
    with stuck(owner, monkeypatch, BODIES[JSON]):
        refused, page = export(owner), owner.get("/")

    assert (refused.status_code, refused.headers["Retry-After"]) == (503, "1")
    assert (page.status_code, export(owner).status_code) == (200, 200)


def test_a_large_request_holds_up_only_other_large_ones(owner, monkeypatch):
    with stuck(owner, monkeypatch, LARGE):
        bomb = export(owner, gzip.compress(LARGE), encoding="gzip")
        statuses = export(owner, LARGE).status_code, bomb.status_code, export(owner).status_code

    assert statuses == (503, 503, 200)


def test_bodies_in_memory_are_bounded_and_leave_room_for_small_ones(owner, monkeypatch):
    monkeypatch.setattr(limits, "RECEIVER_HELD_LARGE_BYTES", len(LARGE) - 1)
    assert (export(owner, LARGE).status_code, export(owner).status_code) == (503, 200)

    monkeypatch.setattr(
        limits, "RECEIVER_HELD_BYTES", receiver.CONNECTION_BYTES + len(BODIES[JSON])
    )
    assert [export(owner).status_code for _ in range(3)] == [200] * 3
    assert export(owner, BODIES[JSON] + b" ").status_code == 503


def test_slow_senders_hold_up_no_other(port, home, store):
    with ExitStack() as stack:
        for _ in range(50):
            stack.enter_context(start_upload(port, home.otlp_token))

        assert export_in_chunks(port, home.otlp_token, BODIES[JSON]) == 200


def test_a_length_over_the_limit_is_refused_before_any_of_the_body(port, home):
    with closing(HTTPConnection("127.0.0.1", port, timeout=5)) as connection:
        headers = {"Authorization": f"Bearer {home.otlp_token}", "Content-Length": 10**12}
        connection.request("POST", "/v1/logs", headers=headers)

        assert connection.getresponse().status == 413


def test_a_resource_that_each_record_would_repeat_counts_each_time(owner, store, monkeypatch):
    monkeypatch.setattr(limits, "RECORD_BYTES", 100_000)
    spans = [program.span("x", traceId=f"{number + 1:032x}") for number in range(20)]
    request = program.request("traces", spans, resource={"note": "n" * 10_000})

    assert owner.post("/v1/traces", json=request).status_code == 413
    assert not store.ledger.end()


def test_a_chunked_body_is_stored(port, home, store):
    assert export_in_chunks(port, home.otlp_token, gzip.compress(BODIES[JSON]), "gzip") == 200
    assert store.usage().totals.tokens.output == 7


@pytest.mark.parametrize(
    ("setting", "status"),
    [
        ((limits, "OTLP_BYTES", 0), 413),
        ((limits, "RECEIVER_UPLOAD_SECONDS", 0.05), 503),
        (None, 401),
    ],
)
def test_a_refusal_does_not_wait_for_the_body_to_end(port, home, monkeypatch, setting, status):
    if setting:
        monkeypatch.setattr(*setting)

    with start_upload(port, home.otlp_token if setting else "wrong") as connection:
        assert connection.recv(12) == f"HTTP/1.1 {status}".encode()


def test_senders_that_hang_up_give_their_room_back(port, home, store, monkeypatch):
    monkeypatch.setattr(limits, "RECEIVER_HELD_BYTES", 3 * receiver.CONNECTION_BYTES)
    for _ in range(8):
        with start_upload(port, home.otlp_token) as connection:
            connection.shutdown(socket.SHUT_WR)
            connection.recv(1)

    assert export_in_chunks(port, home.otlp_token, BODIES[JSON]) == 200
    assert store.ledger.end() == 1
