"""Take in an OTLP request, or a hook's payload."""

import os
from collections.abc import Mapping
from typing import Any, get_args

import msgspec

from provevi import clock
from provevi.agents import registry
from provevi.api.store import Store
from provevi.capture import hooks, intake
from provevi.capture.gate import Gate
from provevi.capture.otlp import codec, splitting
from provevi.capture.otlp.codec import Signal, Unsupported, failure, is_large, success
from provevi.capture.otlp.sizing import SMALL_BYTES
from provevi.errors import WrongCall

__all__ = ["SMALL_BYTES", "Signal", "Unsupported", "failure", "is_large", "receive", "success"]

PATIENCE_MS = 200


def receive(
    store: Store,
    signal: Signal,
    body: bytes,
    content_type: str,
    content_encoding: str,
    off: bool = False,
) -> None:
    """Return only once the request is on disk, or if it is `off` the record, kept out."""
    if signal not in get_args(Signal):
        raise WrongCall(f"The signal is one of {', '.join(get_args(Signal))}, not {signal!r}.")
    request = codec.decode(signal, body, content_type, content_encoding)
    if off:
        splitting.keep_out(store.home, signal, request)
        return
    with intake.passing(store.home):
        if delivery := splitting.admit(Gate(store.home), signal, request):
            intake.deliver(store.ledger, delivery, PATIENCE_MS)


def receive_hook(
    store: Store,
    agent: str,
    payload: bytes | str | Mapping[str, Any],
    event: str,
    off: bool = False,
) -> bool:
    """Return whether it is on disk. If not, its session is kept out."""
    if isinstance(payload, str):
        payload = payload.encode(errors="replace")
    data = payload if isinstance(payload, bytes) else msgspec.json.encode(payload)
    if not data.strip():
        raise WrongCall("The payload is empty.")
    named, size = registry.find(agent).id, len(data)
    firing = hooks.Firing(os.urandom(16), clock.now_ms(), None, size, size, named, "", data)
    if off and hooks.keep_out(store.home, firing._replace(role="off")):
        return False
    with intake.passing(store.home):
        if delivery := hooks.admit(Gate(store.home), firing._replace(event=event))[0]:
            intake.deliver(store.ledger, delivery, PATIENCE_MS)
    return delivery is not None
