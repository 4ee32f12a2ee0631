"""What a backend's answer means for the request that it was sent."""

import re
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from email.utils import mktime_tz, parsedate_tz
from typing import NamedTuple
from urllib.parse import quote, urljoin

import msgspec
from google.protobuf.message import DecodeError
from msgspec import Struct
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import (
    ExportTracePartialSuccess,
    ExportTraceServiceResponse,
)

from provevi.errors import ProveviError
from provevi.export import urls
from provevi.export.endpoints import Endpoint
from provevi.model.wording import without_colours

QUOTE_CHARACTERS = 200
MOST_RETRY_AFTER_SECONDS = 3600.0
_ECHO_CHARACTERS = 6  # A backend may echo only the start or the end of a key.

_CREDENTIALS = "Check the credentials, and what they may write to."
_ADDRESS = "Check the address."
_FIXES = {
    401: _CREDENTIALS,
    403: _CREDENTIALS,
    404: _ADDRESS,
    405: _ADDRESS,
    407: "Check the proxy's credentials.",
    415: "Try the other protocol, or without gzip.",
}
# How nginx, Go and Apache answer plain HTTP on a TLS port: with 400, whatever the content.
_WANTS_TLS = re.compile(rb"sent to HTTPS port|to an HTTPS server|to an SSL-enabled server")


class Accepted(Struct, frozen=True):
    rejected: int = 0  # How many records the backend dropped. It won't take them later.
    message: str = ""


class NotSent(ProveviError):
    """The backend doesn't have the request."""


class TooBig(NotSent):
    """The backend may take the same content in smaller requests."""


class Refused(NotSent):
    """The backend will never take this content."""


class Unavailable(NotSent):
    """The same request may work later, or once a setting is mended."""

    def __init__(
        self, message: str, retry_after_seconds: float | None = None, status: int | None = None
    ) -> None:
        super().__init__(message)
        self.retry_after_seconds, self.status = retry_after_seconds, status


class Answer(NamedTuple):
    status: int
    headers: Mapping[str, str]
    body: bytes  # Its start, if it is long.

    @property
    def is_protobuf(self) -> bool:
        return "protobuf" in self.headers.get("content-type", "")

    @property
    def is_compressed(self) -> bool:
        """No backend is asked for that, but a web server may do it anyway."""
        return self.headers.get("content-encoding", "identity") != "identity"

    @property
    def is_page(self) -> bool:
        if self.is_protobuf:
            return False
        return self.body.lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"<") or (
            "html" in self.headers.get("content-type", "")
            and (self.is_compressed or b"</" in self.body)
        )


class _Partial(Struct, rename="camel"):
    rejected_spans: int = 0
    rejected_log_records: int = 0
    error_message: str | None = None


class _Success(Struct, rename="camel"):
    partial_success: _Partial = msgspec.field(default_factory=_Partial)


def judge(answer: Answer, endpoint: Endpoint, secrets: Sequence[str]) -> Accepted:
    """Return what was accepted, or raise a `NotSent`."""
    status, said = answer.status, f"{endpoint.shown} answered {answer.status}"
    if 200 <= status < 300:
        if answer.is_page:
            raise Unavailable(f"{said} with a web page, which isn't OTLP. {_ADDRESS}")
        rejected, message = _partial_success(answer)
        return Accepted(max(rejected, 0), quoted(message, secrets))
    if 300 <= status < 400:
        place = urls.HIDDEN
        with suppress(ValueError):
            place = urls.shown(urljoin(endpoint.shown, answer.headers.get("location", "")))
        raise Unavailable(
            f"{said}, a redirect to {quoted(place, secrets)}, which isn't followed. {_ADDRESS}"
        )
    if status == 400 and _WANTS_TLS.search(answer.body):
        raise Unavailable(f"{said}: that port wants TLS. Start the address with https://.")
    reason = quoted(_reason(answer), secrets).rstrip(".")
    said += f": {reason}." if reason else "."
    if status == 413:
        raise TooBig(f"{said} The request is over the backend's limit.")
    if status in (400, 422):
        raise Refused(said)
    busy = "The backend is busy or down." if status in (408, 429) or status >= 500 else _ADDRESS
    wait = retry_after(answer.headers.get("retry-after", ""))
    raise Unavailable(f"{said} {_FIXES.get(status, busy)}", wait, status)


def quoted(text: str, secrets: Sequence[str]) -> str:
    """Return another program's words as one short line, without any piece of a secret."""
    words = " ".join(without_colours(text[: 20 * QUOTE_CHARACTERS]).split())
    line = "".join(filter(str.isprintable, words))
    hidden = bytearray(len(line))
    for secret in {*secrets, *(quote(each, safe="", errors="replace") for each in secrets)}:
        for start, end in _echoes(line, secret):
            hidden[start:end] = b"\1" * (end - start)
    marked = "".join("\0" if hide else each for each, hide in zip(line, hidden, strict=True))
    line = re.sub("\0+", urls.HIDDEN, marked)
    return line if len(line) <= QUOTE_CHARACTERS else line[: QUOTE_CHARACTERS - 1] + "…"


def _echoes(line: str, secret: str) -> list[tuple[int, int]]:
    size = _ECHO_CHARACTERS
    if len(secret) < size:  # Hiding it inside other words would only give it away.
        return [found.span() for found in re.finditer(rf"(?<!\w){re.escape(secret)}(?!\w)", line)]
    pieces = {secret[at : at + size] for at in range(len(secret) - size + 1)}
    return [(at, at + size) for at in range(len(line)) if line[at : at + size] in pieces]


def _partial_success(answer: Answer) -> tuple[int, str]:
    """Some backends answer with JSON of their own or a plain "OK", which is success in full."""
    with suppress(DecodeError, ValueError, RecursionError):
        if answer.is_protobuf:
            # On the wire, the answers for spans and for logs are alike.
            found = ExportTraceServiceResponse.FromString(answer.body).partial_success
            return found.rejected_spans, found.error_message
        partial = msgspec.json.decode(answer.body, type=_Success, strict=False).partial_success
        return partial.rejected_spans or partial.rejected_log_records, partial.error_message or ""
    return 0, ""


def _reason(answer: Answer) -> str:
    if answer.is_page or answer.is_compressed:
        return ""
    with suppress(DecodeError, ValueError, RecursionError):
        if answer.is_protobuf:
            # A `google.rpc.Status` has the same two fields: a number, then a message.
            return ExportTracePartialSuccess.FromString(answer.body).error_message
        fields = msgspec.json.decode(answer.body, type=dict)
        for name in ("message", "error", "detail"):
            if isinstance(fields.get(name), str):
                return str(fields[name])
    return answer.body.decode(errors="replace")


def retry_after(value: str) -> float | None:
    with suppress(ValueError, OverflowError):
        if re.fullmatch(r"\d+(\.\d+)?", value):
            return min(float(value), MOST_RETRY_AFTER_SECONDS)
        if date := parsedate_tz(value):
            return min(max(mktime_tz(date) - time.time(), 0), MOST_RETRY_AFTER_SECONDS)
    return None
