"""Take in an OTLP request."""

from provevi.api.store import Store
from provevi.capture import intake, otlp, otlp_codec
from provevi.capture.gate import Gate
from provevi.capture.otlp_codec import Signal, Unsupported, failure, success

__all__ = ["Signal", "Unsupported", "failure", "receive", "success"]

PATIENCE_MS = 200


def receive(
    store: Store, signal: Signal, body: bytes, content_type: str, content_encoding: str
) -> None:
    """Return only once the request is on disk."""
    request = otlp_codec.decode(signal, body, content_type, content_encoding)
    if delivery := otlp.admit(Gate(store.home), signal, request):
        intake.deliver(store.ledger, delivery, PATIENCE_MS)
