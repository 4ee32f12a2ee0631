"""An OTLP backend on loopback that keeps what it is sent, and misbehaves when told to.

with Sink() as sink:
    sink.answer(503, Reply(429, {"Retry-After": "1"}), HANG, DROP)  # And then 200.
    sink.rule = lambda request: 413 if len(request.records) > 10 else 200
    sink.down(); sink.up()
    sink.wait_for(lambda: len(sink.spans) == 3)
"""

import gzip
import json
import socket
import threading
import time
from collections import deque
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from provevi.capture.otlp import codec

HANG = "hang"  # No answer until `release`, `down` or the end.
DROP = "drop"  # The connection ends with no answer.


@dataclass
class Reply:
    status: int = 200
    headers: dict = field(default_factory=dict)
    body: bytes | dict | None = None


@dataclass
class Request:
    path: str
    headers: dict  # By lower-case name.
    wire: bytes
    port: int  # The client's, which tells connections apart.
    at: float = field(default_factory=time.time)
    status: int | None = None  # None while it has no answer.

    @property
    def signal(self):
        return "logs" if self.path.partition("?")[0].endswith("/logs") else "spans"

    @cached_property
    def body(self):
        zipped = self.headers.get("content-encoding") == "gzip"
        return gzip.decompress(self.wire) if zipped else self.wire

    @cached_property
    def message(self):
        """The request as OTLP JSON, whichever way it was encoded."""
        signal = "logs" if self.signal == "logs" else "traces"
        return codec.decode(signal, self.body, self.headers["content-type"], "")

    @cached_property
    def records(self):
        """Its spans or log records, with `attributes` and `resource` as plain dictionaries."""
        kind, name = ("Logs", "logRecords") if self.signal == "logs" else ("Spans", "spans")
        return [
            record
            | {
                "attributes": attributes(record),
                "resource": attributes(resource.get("resource", {})),
                "scope": scope.get("scope", {}),
            }
            for resource in self.message.get(f"resource{kind}", ())
            for scope in resource.get(f"scope{kind}", ())
            for record in scope.get(name, ())
        ]


def attributes(holder):
    return {each["key"]: plain(each["value"]) for each in holder.get("attributes", ())}


def plain(value):
    if "arrayValue" in value:
        return [plain(item) for item in value["arrayValue"].get("values", ())]
    if "kvlistValue" in value:
        return attributes({"attributes": value["kvlistValue"].get("values", ())})
    return int(value["intValue"]) if "intValue" in value else next(iter(value.values()), None)


class Sink:
    def __init__(self, tls=None):
        self.requests = []
        self.rule = lambda request: 200  # It decides once the script has run out.
        self.port = 0
        self._tls = tls
        self._script = deque()
        self._server = None
        self._connections = set()
        self._released = threading.Event()
        self.up()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.down()

    @property
    def url(self):
        return f"{'https' if self._tls else 'http'}://127.0.0.1:{self.port}"

    @property
    def spans(self):
        """Each span of each request that was answered with success, repeats included."""
        return self._accepted("spans")

    @property
    def logs(self):
        return self._accepted("logs")

    def answer(self, *replies):
        """Script the next answers: each a status, a `Reply`, `HANG` or `DROP`."""
        self._script.extend(replies)

    def release(self):
        """End the connections that hang."""
        released, self._released = self._released, threading.Event()
        released.set()

    def up(self):
        self._server = _Server(("127.0.0.1", self.port), _Handler)
        self._server.sink = self
        if self._tls:
            self._server.socket = self._tls.wrap_socket(self._server.socket, server_side=True)
        self.port = self._server.server_address[1]
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    def down(self):
        if server := self._server:
            self._server = None
            server.shutdown()
            server.server_close()
        for connection in list(self._connections):
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)
        self.release()

    def wait_for(self, condition, seconds=30):
        deadline = time.monotonic() + seconds
        while not (result := condition()):
            assert time.monotonic() < deadline, [(r.path, r.status) for r in self.requests[-20:]]
            time.sleep(0.01)
        return result

    def _accepted(self, signal):
        taken = [each for each in list(self.requests) if 200 <= (each.status or 0) < 300]
        return [record for each in taken if each.signal == signal for record in each.records]


class _Server(ThreadingHTTPServer):
    def process_request(self, request, client_address):
        self.sink._connections.add(request)
        super().process_request(request, client_address)

    def close_request(self, request):
        self.sink._connections.discard(request)
        super().close_request(request)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        with suppress(OSError):  # The client may be killed at any point.
            super().handle()

    def do_POST(self):
        sink, size = self.server.sink, int(self.headers.get("content-length", 0))
        if len(wire := self.rfile.read(size)) < size:
            raise ConnectionResetError
        headers = {name.lower(): value for name, value in self.headers.items()}
        request, released = (
            Request(self.path, headers, wire, self.client_address[1]),
            sink._released,
        )
        sink.requests.append(request)
        try:
            reply = sink._script.popleft()
        except IndexError:
            reply = sink.rule(request)
        if reply == HANG:
            released.wait()
        if reply in (HANG, DROP):
            raise ConnectionResetError
        self._reply(request, Reply(reply) if isinstance(reply, int) else reply)

    def _reply(self, request, reply):
        asked = request.headers.get("content-type", "")
        if reply.status < 300:
            body, media_type = codec.success(asked)
        else:
            body, media_type = codec.failure(asked, f"told to answer {reply.status}")
        if isinstance(reply.body, dict):
            body, media_type = json.dumps(reply.body).encode(), codec.JSON
        elif reply.body is not None:
            body = reply.body
        request.status = reply.status
        self.send_response(reply.status)
        headers = {"Content-Type": media_type, "Content-Length": len(body)} | reply.headers
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass
