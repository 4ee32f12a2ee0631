"""Take in an OTLP request."""

from provevi.api.store import Store
from provevi.capture import intake, otlp, otlp_codec
from provevi.capture.gate import Gate
from provevi.capture.otlp_codec import Signal, Unsupported, failure, is_large, success
from provevi.capture.otlp_size import SMALL_BYTES

__all__ = ["SMALL_BYTES", "Signal", "Unsupported", "failure", "is_large", "receive", "success"]

PATIENCE_MS = 200


def receive(
    store: Store, signal: Signal, body: bytes, content_type: str, content_encoding: str
) -> None:
    """Return only once the request is on disk."""
    request = otlp_codec.decode(signal, body, content_type, content_encoding)
    if delivery := otlp.admit(Gate(store.home), signal, request):
        intake.deliver(store.ledger, delivery, PATIENCE_MS)
