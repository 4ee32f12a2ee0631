"""RFC 3161: ask for a timestamp of a checkpoint's text, and check one."""

from collections.abc import Sequence
from hashlib import sha256
from typing import NamedTuple

from cryptography import x509
from rfc3161_client import (
    HashAlgorithm,
    TimeStampRequest,
    TimestampRequestBuilder,
    VerificationError,
    VerifierBuilder,
    decode_timestamp_response,
)

from provevi.ledger.note import InvalidNote, signed_text
from provevi.model.wording import mark_invisible

GRANTED = 0


class Stamp(NamedTuple):
    authority: str  # The name of the root that it leads to.
    at_ms: int


def read_roots(pem: bytes) -> list[x509.Certificate]:
    try:
        return x509.load_pem_x509_certificates(pem)
    except (ValueError, x509.InvalidVersion):
        raise InvalidNote("it holds no certificate in PEM") from None


def request(note: str) -> TimeStampRequest:
    return TimestampRequestBuilder(signed_text(note), HashAlgorithm.SHA256).build()


def check(
    token: bytes, note: str, roots: Sequence[x509.Certificate], nonce: int | None = None
) -> Stamp | None:
    """Return None if its signer leads to none of the roots, and raise if it is false."""
    digest = sha256(signed_text(note)).digest()
    try:
        answer = decode_timestamp_response(token)
        if answer.status != GRANTED:
            raise InvalidNote(f"it is a refusal ({' '.join(answer.status_string) or 'no reason'})")
        if answer.tst_info.message_imprint.message != digest:
            raise InvalidNote("it is of other bytes")
        for root in roots:
            try:
                VerifierBuilder(roots=[root], nonce=nonce).build().verify(answer, digest)
            except VerificationError as error:
                if "certificate verify error" not in str(error):  # OpenSSL's words for a chain.
                    raise InvalidNote("its signature or nonce is wrong") from None
            else:
                name = mark_invisible(root.subject.rfc4514_string())
                return Stamp(name, int(answer.tst_info.gen_time.timestamp() * 1000))
    except (ValueError, OverflowError, x509.InvalidVersion):
        raise InvalidNote("it isn't an RFC 3161 timestamp") from None
    return None
