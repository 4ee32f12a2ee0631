"""Replaces the secrets in a record with placeholders, and leaves every other byte as it is."""

import hmac
from collections.abc import Iterable, Sequence

from provevi.privacy.colours import uncoloured
from provevi.privacy.escapes import layers
from provevi.privacy.identity import find_identity
from provevi.privacy.matching import Finding
from provevi.privacy.own_patterns import OwnPattern
from provevi.privacy.scanner import scan

FINGERPRINT_BYTES = 6
MAX_PASSES = 4


class Redactor:
    """Holds no state that changes, so threads can share one."""

    def __init__(self, key: bytes, patterns: Sequence[str] = ()) -> None:
        """Raises `ProveviError` for a pattern that isn't RE2, or that matches the empty string."""
        self._key = key
        self._own = [OwnPattern(pattern) for pattern in patterns]

    def redact(self, data: bytes) -> bytes:
        """Return `data` without its secrets: the same object, if it has none."""
        # Taking one secret out can make the text beside it read as another.
        for _ in range(MAX_PASSES):
            if not (findings := scan(data, self._own)):
                break
            data = self.replace(data, findings)
        return data

    def strip_identity(self, data: bytes, fields: Sequence[str]) -> bytes:
        """Return `data` without the string values of the named members and OTLP attributes."""
        findings = list(find_identity(data, tuple(fields)))
        return self.replace(data, findings)

    def secrets(self, data: bytes) -> list[bytes]:
        """Return the texts that `redact` would take out."""
        return [found.secret or data[found.start : found.end] for found in scan(data, self._own)]

    def replace(self, data: bytes, findings: Sequence[Finding]) -> bytes:
        if not findings:
            return data
        result, position, view = bytearray(), 0, memoryview(data)
        fingerprints: dict[bytes, bytes] = {}
        for start, end, kind, secret in _merge(findings):
            secret = secret or data[start:end]
            if secret not in fingerprints:
                fingerprints[secret] = self.fingerprint(secret)
            result += view[position:start]
            result += b"[REDACTED:%b:%b]" % (kind.encode(), fingerprints[secret])
            position = end
        result += view[position:]
        return bytes(result)

    def fingerprint(self, secret: bytes) -> bytes:
        *_, decoded = layers(secret)
        return (
            hmac.digest(self._key, uncoloured(decoded), "sha256")[:FINGERPRINT_BYTES].hex().encode()
        )


def _merge(findings: Iterable[Finding]) -> list[Finding]:
    """Join findings that overlap. Of two that are alike, the one found first gives the kind."""
    merged: list[Finding] = []
    for found in sorted(findings, key=lambda found: (found.start, -found.end)):
        if not merged or found.start >= merged[-1].end:
            merged.append(found)
        elif found.end > merged[-1].end:
            merged[-1] = merged[-1]._replace(end=found.end)
    return merged
