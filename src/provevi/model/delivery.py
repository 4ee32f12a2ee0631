"""What is handed to a backend, and how far that has got."""

from collections.abc import Callable
from datetime import datetime
from hashlib import sha256
from typing import NamedTuple

from msgspec import Struct

from provevi.model.facts import Field
from provevi.model.views import Activity, Session


def text_digest(text: str) -> bytes:
    return sha256(text.encode()).digest()[:8]


class Measure(NamedTuple):
    """What can be said of a text without reading it again."""

    length: int
    digest: bytes

    @classmethod
    def of(cls, text: str) -> "Measure":
        return cls(len(text), text_digest(text))


class SpanId(NamedTuple):
    trace: bytes
    span: bytes


class Excerpt(Struct):
    """A part of one session: the activities that are due, among those that place them."""

    session: Session
    provider: str  # As OpenTelemetry's `gen_ai.provider.name`.
    server: str | None  # The model's host, perhaps with a port.
    activities: list[Activity]  # Parents first.
    due: dict[str, dict[Field, Measure]]
    sent: dict[str, SpanId] = {}  # These keep the ids that they were sent with.
    texts: Callable[[Activity], dict[Field, str]] = lambda activity: activity.content or {}


class Progress(Struct, kw_only=True):
    """Of one signal to one destination."""

    signal: str
    sent: int = 0
    last_sent_at: datetime | None = None
    waiting_sessions: int = 0  # With something unsent, such as a turn that is still running.
    lag_seconds: float = 0  # How long something has been due, or unexamined.
    error: str | None = None  # The last one, until something is sent again.
    error_at: datetime | None = None
    set_aside: int = 0
    set_aside_because: str | None = None


class Delivered(Struct, kw_only=True):
    """The outcome of sending a slice of history."""

    destination: str
    sessions: int = 0
    spans: int = 0
    logs: int = 0
    known: int = 0  # Spans that it had already.
    held_back: int = 0  # Sessions with a turn that is still running.
    set_aside: int = 0
    set_aside_because: str | None = None
    error: str | None = None
