"""The HTTP client, against backends on loopback that behave and misbehave."""

import base64
import datetime
import ipaddress
import logging
import socket
import ssl
import threading
import time
import traceback
import zlib
from contextlib import contextmanager, suppress
from email.utils import formatdate

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from hypothesis import given
from hypothesis import strategies as st
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceResponse
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse

from provevi.export import answers, network
from provevi.export.client import Accepted, Client, NotSent, Refused, TooBig, Unavailable
from provevi.export.destinations import Endpoint
from tests.sink import DROP, HANG, Reply, Sink

KEY = "Zq8vN2xKp4Lw7RtY"
REMOTE = "backend.invalid"  # It is reached only through a proxy on loopback.
SPAN = b'{"resourceSpans":[{"scopeSpans":[{"spans":[{"name":"chat"}]}]}]}'


def post(url, body=b"", **settings):
    with Client(Endpoint(url, **settings)) as client:
        return client.post(body)


def failure(url, kind=Unavailable, **settings):
    with pytest.raises(NotSent) as caught:
        post(url, **settings)
    assert type(caught.value) is kind
    return caught.value


@contextmanager
def raw_server(serve):
    """Hand one connection to `serve`."""

    def accept():
        with suppress(OSError), listener.accept()[0] as connection:
            serve(connection)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = threading.Thread(target=accept, daemon=True)
        thread.start()
        yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        thread.join(20)
        assert not thread.is_alive()


@pytest.fixture
def identity(tmp_path):
    """A self-signed certificate with its key, in one file."""
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.datetime.now(datetime.UTC)
    name, day = x509.Name.from_rfc4514_string("CN=test"), datetime.timedelta(days=1)
    hosts = [x509.IPAddress(ipaddress.ip_address("127.0.0.1")), x509.DNSName(REMOTE)]
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
        .add_extension(x509.SubjectAlternativeName(hosts), critical=False)
        .sign(key, hashes.SHA256())
    )
    pem, path = serialization.Encoding.PEM, tmp_path / "identity.pem"
    private = key.private_bytes(
        pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    path.write_bytes(certificate.public_bytes(pem) + private)
    return str(path)


def serving(identity):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(identity)
    return context


@pytest.mark.parametrize("gzip", [True, False])
def test_requests_arrive_whole_on_one_connection(sink, gzip):
    endpoint = Endpoint(f"{sink.url}/v1/traces?a=b", {"X-Team": "é"}, "json", gzip)
    with Client(endpoint) as client:
        assert [client.post(SPAN), client.post(SPAN)] == [Accepted(), Accepted()]
    first, second = sink.requests
    assert [span["name"] for span in sink.spans] == ["chat", "chat"]
    assert (first.path, first.port) == ("/v1/traces?a=b", second.port)
    assert first.headers["content-type"] == "application/json"
    assert first.headers["x-team"].encode("latin-1").decode() == "é"
    assert (first.wire != SPAN) is gzip


def test_the_user_in_an_address_signs_in(sink):
    post(sink.url.replace("//", "//dev1:p%2Fw@"))
    assert sink.requests[0].headers["authorization"] == "Basic " + base64.b64encode(
        b"dev1:p/w"
    ).decode("ascii")
    assert sink.requests[0].headers["content-type"] == "application/x-protobuf"


@pytest.mark.parametrize(
    ("status", "kind"),
    [(413, TooBig), (400, Refused), (422, Refused)]
    + [(s, Unavailable) for s in (401, 403, 404, 405, 407, 408, 409, 415, 429, 500, 502, 503, 504)],
)
@pytest.mark.parametrize("protocol", ["protobuf", "json"])
def test_only_the_content_s_own_fault_is_final(sink, status, kind, protocol):
    sink.answer(status)
    error = failure(sink.url, kind, protocol=protocol)
    assert f"answered {status}: told to answer {status}." in str(error)


def test_plain_http_on_a_tls_port_loses_nothing(sink):
    sink.answer(Reply(400, body=b"Client sent an HTTP request to an HTTPS server.\n"))
    assert "https://" in str(failure(sink.url))


@pytest.mark.parametrize(
    ("value", "seconds"),
    [
        *{"7": 7, "0.5": 0.5, "-1": None, "soon": None, "nan": None, "9" * 400: 3600}.items(),
        ("Thu, 01 Jan 1970 00:00:00 GMT", 0),
        ("Thu, 01 Jan 99999999 00:00:00 GMT", None),
    ],
)
def test_retry_after(sink, value, seconds):
    sink.answer(Reply(429, {"Retry-After": value}))
    assert failure(sink.url).retry_after_seconds == seconds


def test_retry_after_as_a_date(sink):
    sink.answer(Reply(503, {"Retry-After": formatdate(time.time() + 600, usegmt=True)}))
    assert 500 < failure(sink.url).retry_after_seconds <= 600


def test_a_partial_success_says_how_many_were_dropped(sink):
    # 60 bytes inside make the answer start with a line end and "<".
    spans = ExportTraceServiceResponse(
        partial_success={"rejected_spans": 2, "error_message": "x" * 56}
    ).SerializeToString()
    assert spans.startswith(b"\n<")
    logs = ExportLogsServiceResponse(partial_success={"rejected_log_records": 3})
    sink.answer(
        Reply(body=spans),
        Reply(body=logs.SerializeToString()),
        Reply(body={"partialSuccess": {"rejectedSpans": "4", "errorMessage": "too old"}}),
        Reply(body={"partialSuccess": {"rejectedLogRecords": 5, "errorMessage": None}}),
    )
    assert [post(sink.url) for _ in range(4)] == [
        Accepted(2, "x" * 56),
        Accepted(3),
        Accepted(4, "too old"),
        Accepted(5),
    ]


@pytest.mark.parametrize(
    "reply",
    [
        Reply(202),
        Reply(204, body=b""),
        Reply(body={"id": "job-1", "partialSuccess": None}),
        Reply(headers={"Content-Type": "text/html"}, body=b"OK"),
        Reply(headers={"Content-Type": "application/json"}, body=b"[" * 50_000),
    ],
)
def test_a_backend_s_own_way_to_say_yes_is_success(sink, reply):
    sink.answer(reply)
    assert post(sink.url) == Accepted()


@pytest.mark.parametrize(
    ("headers", "page"),
    [
        ({"Content-Type": "text/html; charset=utf-8"}, b"Please <a>sign in</a>"),
        ({"Content-Type": "text/plain"}, b"\n<!doctype html><p>Sign in"),
        (
            {"Content-Type": "text/html", "Content-Encoding": "gzip"},
            zlib.compress(b"<p>", wbits=31),
        ),
    ],
)
def test_a_web_page_is_no_success(sink, headers, page):
    sink.answer(Reply(200, headers, page))
    assert "a web page" in str(failure(sink.url))


@pytest.mark.parametrize("status", [301, 302, 303, 307, 308])
def test_a_redirect_is_named_and_not_followed(sink, status):
    with Sink() as other:
        sink.answer(Reply(status, {"Location": f"{other.url}/login?key={KEY}"}))
        error = failure(sink.url, headers={"x-key": KEY})
        assert f"a redirect to {other.url}/login, which" in str(error)
        assert other.requests == []


def test_an_outage_ends_when_the_backend_is_back(sink):
    with Client(Endpoint(sink.url)) as client:
        client.post(b"")
        sink.down()
        with pytest.raises(Unavailable, match="nothing listens there"):
            client.post(b"")
        sink.up()
        sink.answer(DROP, HANG)
        with pytest.raises(Unavailable, match="without an HTTP answer"):
            client.post(b"")
        with pytest.raises(Unavailable, match=r"within 0\.3 s"):
            client.post(b"", 0.3)
        sink.wait_for(lambda: len(sink.requests) == 3)
        assert client.post(b"") == Accepted()


@pytest.mark.parametrize(
    "start", [b"HTTP/1.1 200 OK\r\nx: ", b"HTTP/1.1 200 OK\r\ncontent-length: 9999999\r\n\r\n"]
)
def test_an_answer_that_drips_is_cut_off(start):
    def drip(connection):
        connection.sendall(start)
        while True:
            connection.sendall(b"x")
            time.sleep(0.02)

    with raw_server(drip) as url:
        assert "didn't answer" in str(failure(url, timeout_seconds=0.3))


def test_an_endless_answer_is_not_read_to_its_end():
    def flood(connection):
        connection.sendall(b"HTTP/1.1 503 No\r\n\r\n")
        while True:
            connection.sendall(b"busy " * 10_000)

    with raw_server(flood) as url:
        message = str(failure(url))
    assert "answered 503: busy" in message
    assert len(message) < 320


def test_a_413_before_the_upload_ends_is_still_read():
    def refuse(connection):
        connection.recv(1000)
        connection.sendall(b"HTTP/1.1 413 Large\r\ncontent-length: 0\r\n\r\n")

    with raw_server(refuse) as url:
        failure(url, TooBig, body=bytes(30_000_000), gzip=False)


def test_a_lookup_that_hangs_is_left_and_sends_nothing_later(sink, monkeypatch):
    go, threads, look_up = threading.Event(), [], socket.getaddrinfo

    def slowly(*arguments):
        threads.append(threading.current_thread())
        go.wait()
        return look_up(*arguments)

    monkeypatch.setattr(socket, "getaddrinfo", slowly)
    assert "didn't answer" in str(failure(sink.url, timeout_seconds=0.1))
    go.set()
    sink.wait_for(lambda: threads)[0].join()
    assert sink.requests == []


@pytest.mark.parametrize(
    ("address", "headers"),
    [
        ("http://{}", {"authorization": f"Bearer {KEY}"}),
        ("http://{}", {"authorization": "Basic " + base64.b64encode(f"a:{KEY}".encode()).decode()}),
        ("http://{}", {"x-anything": KEY}),
        (f"http://dev1:{KEY}@{{}}", {}),
        (f"http://{KEY}@{{}}", {}),
        (f"http://{{}}/v1/traces?code={KEY}", {}),
        (f"http://{{}}/v1/traces?{KEY}", {}),
        (f"http://{{}}/in/{KEY}{KEY}/v1/traces", {}),
    ],
)
def test_no_message_repeats_a_credential(sink, caplog, address, headers):
    caplog.set_level(logging.DEBUG)
    endpoint = Endpoint(address.format(f"127.0.0.1:{sink.port}"), headers)

    def echo(request):
        sent = request.headers.get("authorization", "")
        text = f"\x1b[31mbad\x07\u202e\nkey {KEY[:9]}… {KEY[:3]}\0{KEY[3:]} {sent} {request.path}"
        body = {"message": text, "partialSuccess": {"errorMessage": text}}
        return Reply(statuses.pop(), {"X-Echo": KEY}, body)

    sink.rule, statuses, said = echo, [401, 400, 413, 200], []
    with Client(endpoint) as client:
        said.append(client.post(b"").message)
        for _ in range(4):
            with pytest.raises(NotSent) as caught:
                client.post(b"")
            said.append(str(caught.value))
            if not statuses:
                sink.down()
    assert all(text.isprintable() for text in said)
    assert all("bad key ***" in text for text in said[:4])
    everything = [*said, repr(endpoint), caplog.text, *traceback.format_exception(caught.value)]
    sent = sink.requests[0].headers.get("authorization", f"x {KEY}").split()[1]
    assert [text for text in everything if KEY[:8] in text or sent[:12] in text] == []


@given(st.text(max_size=300), st.text("abcXYZ019/+=-", min_size=1, max_size=40), st.text())
def test_a_quotation_is_one_short_line_without_the_secret(before, secret, after):
    line = answers.quoted(f"{before} {secret} {after}", [secret])
    assert secret not in (line if len(secret) > 5 else line.split())
    assert line.isprintable()
    assert len(line) <= answers.QUOTE_CHARACTERS


def test_tls_trusts_only_what_it_is_told_to(identity, monkeypatch):
    with Sink(serving(identity)) as sink:
        assert "certificate isn't trusted" in str(failure(sink.url))
        assert "/none.pem" in str(failure(sink.url, certificate="/none.pem"))
        assert sink.requests == []
        post(sink.url, certificate=identity)
        for variable in ("CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE", "SSL_CERT_FILE"):
            with monkeypatch.context() as patch:
                patch.setenv(variable, identity)
                post(sink.url)
        assert len(sink.requests) == 4


def test_a_client_certificate_is_shown(identity):
    context = serving(identity)
    context.load_verify_locations(identity)
    context.verify_mode = ssl.CERT_REQUIRED
    with Sink(context) as sink:
        failure(sink.url, certificate=identity)
        post(sink.url, certificate=identity, client_certificate=identity)
        assert len(sink.requests) == 1


def test_tls_on_a_plain_port_is_explained():
    with raw_server(lambda c: (c.recv(9999), c.sendall(b"HTTP/1.1 400 No\r\n\r\n"))) as url:
        assert "wants http://" in str(failure(url.replace("http", "https")))


def test_the_environment_s_proxy_is_used_but_never_for_loopback(sink, monkeypatch):
    with Sink() as proxy:
        monkeypatch.setenv("HTTP_PROXY", f"dev1:{KEY}@127.0.0.1:{proxy.port}")
        post(f"http://{REMOTE}/v1/traces")
        post(sink.url)
        post(f"http://localhost:{sink.port}", proxy=proxy.url)
        (request,) = proxy.requests
        assert request.path == f"http://{REMOTE}/v1/traces"
        assert (
            base64.b64decode(request.headers["proxy-authorization"][6:]).decode() == f"dev1:{KEY}"
        )
        assert len(sink.requests) == 2
    message = str(failure(f"http://{REMOTE}"))
    assert f"by the proxy {proxy.url}" in message
    assert KEY not in message


def test_a_proxy_sees_no_header_of_a_tls_request(identity):
    seen = []

    def copy(source, target):
        with suppress(OSError):
            while data := source.recv(65536):
                seen.append(data)
                target.sendall(data)

    def tunnel(connection):
        seen.append(connection.recv(65536))
        connection.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
        with socket.create_connection(("127.0.0.1", sink.port)) as onward:
            threading.Thread(target=copy, args=(onward, connection), daemon=True).start()
            copy(connection, onward)

    with Sink(serving(identity)) as sink, raw_server(tunnel) as proxy:
        post(f"https://{REMOTE}", headers={"x-key": KEY}, proxy=proxy, certificate=identity)
    assert seen[0].startswith(f"CONNECT {REMOTE}:443".encode())
    assert KEY.encode() not in b"".join(seen)
    assert sink.requests[0].headers["x-key"] == KEY


@pytest.mark.parametrize(
    ("host", "no_proxy", "is_direct"),
    [
        ("a.corp.invalid", "x, corp.invalid", True),
        ("a.corp.invalid", ".corp.invalid", True),
        ("a.corp.invalid", "*.corp.invalid", True),
        ("acorp.invalid", "corp.invalid", False),
        ("a.invalid:4318", "a.invalid:4318", True),
        ("a.invalid:4318", "a.invalid:80", False),
        ("192.0.2.7", "localhost,192.0.2.0/24", True),
        ("192.0.2.7", "198.51.100.0/24,,", False),
        ("a.invalid", "*", True),
        *((host, "", True) for host in ("127.8.0.1", "127.1", "[::1]", "LocalHost.", "0.0.0.0")),
        ("127.0.0.1.invalid", "", False),
    ],
)
def test_no_proxy(monkeypatch, host, no_proxy, is_direct):
    monkeypatch.setenv("all_proxy", "http://proxy.invalid:3128")
    monkeypatch.setenv("NO_PROXY", no_proxy)
    assert (network.proxy_for(f"https://{host}/", None) is None) is is_direct
    assert network.proxy_for(f"https://{host}/", "") is None
