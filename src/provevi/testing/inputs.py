"""What an agent has produced, on each route."""

from pathlib import Path
from typing import Literal

from msgspec import Struct


class Files(Struct, frozen=True):
    """A session file, or a folder of them."""

    path: Path


class Hook(Struct, frozen=True):
    event: str
    payload: bytes
    at_ms: int | None = None  # When it was received. Without it, just after the hook before.


class Telemetry(Struct, frozen=True):
    """One request, in OTLP's JSON."""

    request: bytes
    signal: Literal["logs", "traces", "metrics"] = "logs"


class Stream(Struct, frozen=True):
    """All that one process printed."""

    data: bytes


Input = Files | Hook | Telemetry | Stream
