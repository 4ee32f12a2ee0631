"""Post OTLP requests to one endpoint. It never retries: that is for whoever keeps the queue."""

import gzip
import logging
import socket
import ssl
import threading
from concurrent.futures import Future
from contextlib import closing, suppress
from typing import Any, Self

import httpx

import provevi
from provevi import limits
from provevi.errors import WrongCall
from provevi.export import network, urls
from provevi.export.answers import Accepted as Accepted
from provevi.export.answers import Answer, judge, quoted
from provevi.export.answers import NotSent as NotSent
from provevi.export.answers import Refused as Refused
from provevi.export.answers import TooBig as TooBig
from provevi.export.answers import Unavailable as Unavailable
from provevi.export.endpoints import Endpoint, basic, login, user_secrets

GZIP_LEVEL = 1
MEDIA_TYPES = {"protobuf": "application/x-protobuf", "json": "application/json"}

# At its debug level it logs the headers of answers, which may echo a credential.
logging.getLogger("httpcore").setLevel(logging.WARNING)


class Client:
    """Keeps its connection between requests. One thread uses it at a time."""

    most_answer_bytes = limits.ANSWER_BYTES
    peer, speaks = "backend", "takes OTLP over HTTP (often 4318), and not gRPC"  # For advice.
    trusting = "as `certificate`"

    def __init__(self, endpoint: Endpoint) -> None:
        self.endpoint = endpoint
        self._line: _Line | None = None
        self._proxy: str | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """A later request connects anew."""
        line, self._line = self._line, None
        if line:
            line.cut()

    def post(self, body: bytes, timeout_seconds: float | None = None) -> Accepted:
        """Send an encoded request. Raises `TooBig`, `Refused` or `Unavailable`.

        It returns within the endpoint's timeout, or within `timeout_seconds` if that is less.
        """
        seconds = self.endpoint.timeout_seconds
        if timeout_seconds is not None:
            seconds = min(seconds, max(timeout_seconds, 0.001))
        answer = self._exchange(body, MEDIA_TYPES[self.endpoint.protocol], seconds)
        return judge(answer, self.endpoint, self._secrets())

    def check(self, timeout_seconds: float | None = None) -> None:
        """Send a request that holds nothing."""
        self.post(b"{}" if self.endpoint.protocol == "json" else b"", timeout_seconds)

    def _exchange(
        self, body: bytes | None, media_type: str, seconds: float, url: str | None = None
    ) -> Answer:
        """Post the body, or get the address if there is none. Raises `Unavailable`."""
        try:
            line = self._line = self._line or self._open()
            return line.exchange(self._request(body, media_type, url), seconds)
        except (httpx.TransportError, httpx.InvalidURL, OSError, UnicodeError, WrongCall) as error:
            self.close()
            raise Unavailable(self._explain(error, seconds)) from None  # It may hold a credential.

    def _open(self) -> "_Line":
        endpoint = self.endpoint
        self._proxy = network.proxy_for(endpoint.url, endpoint.proxy)
        scheme, proxy_scheme = (
            urls.origin(url)[0] for url in (endpoint.url, self._proxy or endpoint.url)
        )
        try:
            # Loading the authorities takes a while, and plain HTTP needs none.
            plain = scheme == proxy_scheme == "http"
            tls = (
                ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT) if plain else network.tls_context(endpoint)
            )
        except OSError as error:
            bundle = endpoint.certificate or network.bundle_in_environment()
            files = filter(None, (bundle, endpoint.client_certificate, endpoint.client_key))
            raise WrongCall(
                f"Check {', '.join(files)}: each must be PEM, without a password ({error})."
            ) from None
        proxy = None
        if self._proxy:
            proxy = httpx.Proxy(self._proxy, ssl_context=tls if proxy_scheme == "https" else None)
        # Unlike httpx's client, its transport follows no redirect, keeps no cookie and logs no URL.
        return _Line(httpx.HTTPTransport(verify=tls, proxy=proxy), self.most_answer_bytes)

    def _request(self, body: bytes | None, media_type: str, url: str | None) -> httpx.Request:
        endpoint = self.endpoint
        headers = {"user-agent": f"provevi/{provevi.__version__}"}
        if pair := login(endpoint.url):
            headers["authorization"] = basic(*pair)
        headers |= {name.lower(): value for name, value in endpoint.headers.items()}
        headers |= {"content-type": media_type, "accept-encoding": "identity"}
        if endpoint.gzip and body is not None:
            headers["content-encoding"] = "gzip"
            body = gzip.compress(body, GZIP_LEVEL, mtime=0)
        encoded = [(name.encode(), value.encode()) for name, value in headers.items()]
        method = "GET" if body is None else "POST"
        return httpx.Request(method, url or endpoint.url, headers=encoded, content=body)

    def _secrets(self) -> list[str]:
        return self.endpoint.secrets() + list(filter(None, user_secrets(self._proxy or "")))

    def _explain(self, error: Exception, seconds: float) -> str:
        where = self.endpoint.shown
        if self._proxy:
            where += f" (by the proxy {urls.shown(self._proxy)})"
        if isinstance(error, WrongCall):
            return f"{where} can't be reached. {error}"
        if isinstance(error, (TimeoutError, httpx.TimeoutException)):
            fix = f"Check that the {self.peer} is well."
            return f"{where} didn't answer within {seconds:.3g} s. {fix}"
        cause: BaseException = error
        while not isinstance(cause, OSError) and (deeper := cause.__cause__ or cause.__context__):
            cause = deeper
        what, fix = _diagnose(error, cause, self)
        return f"{where} can't be reached: {quoted(what, self._secrets()).rstrip('.')}. {fix}"


def _diagnose(error: Exception, cause: BaseException, client: Client) -> tuple[str, str]:
    if isinstance(cause, ssl.SSLCertVerificationError):
        fix = f"Check the address, or name your authority's file {client.trusting}."
        return f"its certificate isn't trusted ({cause.verify_message})", fix
    if isinstance(cause, ssl.SSLError):
        fix = "Check whether it wants http://, or a client certificate."
        return f"TLS failed ({cause.reason or cause.strerror})", fix
    if isinstance(cause, socket.gaierror):
        return "its name isn't known", "Check the address and the network."
    if isinstance(cause, ConnectionRefusedError):
        return "nothing listens there", f"Start the {client.peer}, or check the address."
    if isinstance(error, httpx.ProxyError):
        return f"the proxy answered {error}", "Check the proxy and its credentials."
    if isinstance(error, (httpx.RemoteProtocolError, httpx.ReadError, httpx.WriteError)):
        fix = f"If it lasts, check that the port {client.speaks}."
        return "the connection ended without an HTTP answer", fix
    return str(error) or type(error).__name__, "Check the address and the network."


class _Line:
    """A connection with a deadline for a whole exchange.

    A socket's timeout covers one read: it bounds neither a name's lookup, nor an answer that drips.
    So the exchange runs in a thread, which the caller can leave behind.
    """

    def __init__(self, transport: httpx.HTTPTransport, most_bytes: int) -> None:
        self._transport, self._most_bytes = transport, most_bytes
        self._socket: socket.socket | None = None
        self._is_cut = False
        self._in_use = threading.Lock()

    def exchange(self, request: httpx.Request, seconds: float) -> Answer:
        request.extensions = {"timeout": httpx.Timeout(seconds).as_dict(), "trace": self._watch}
        answer: Future[Answer] = Future()
        threading.Thread(target=self._run, args=(request, answer), daemon=True).start()
        return answer.result(seconds)

    def cut(self) -> None:
        self._is_cut = True
        if self._socket:
            with suppress(OSError):
                socket.socket.shutdown(self._socket, socket.SHUT_RDWR)  # Wakes a waiting thread.
        self._close_if_idle()

    def _close_if_idle(self) -> None:
        if self._is_cut and self._in_use.acquire(blocking=False):
            self._transport.close()

    def _watch(self, event: str, details: dict[str, Any]) -> None:
        if event.endswith(("connect_tcp.complete", "start_tls.complete")):
            self._socket = details["return_value"].get_extra_info("socket")
        if self._is_cut and event.endswith("send_request_headers.started"):
            raise TimeoutError  # Nobody would learn that this request had arrived.

    def _run(self, request: httpx.Request, answer: Future[Answer]) -> None:
        try:
            with self._in_use, closing(self._transport.handle_request(request)) as response:
                body = _start_of(response, self._most_bytes)
            answer.set_result(Answer(response.status_code, response.headers, body))
        except Exception as error:
            answer.set_exception(error)
        self._close_if_idle()


def _start_of(response: httpx.Response, most_bytes: int) -> bytes:
    body = bytearray()
    with suppress(httpx.ReadError, httpx.RemoteProtocolError):  # The status has been given.
        for chunk in response.iter_raw():
            body += chunk
            if len(body) >= most_bytes:
                break
    return bytes(body[:most_bytes])
