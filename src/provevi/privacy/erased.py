"""Secrets that the user has erased. They are found again with no copy of them at hand.

Each is kept as its length, a keyed hash, and one bit of each of its first bytes. The bits find
the few places that are worth hashing.
"""

import hashlib
import hmac
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Self

from msgspec import Struct

from provevi import saved
from provevi.home import Home
from provevi.privacy.escapes import layers, relocate, strings
from provevi.privacy.matching import Finding, between_placeholders

KIND = "erased"
SHORTEST_BYTES = 6
SHAPE_BYTES = 24


class Print(Struct, frozen=True):
    length: int
    shape: bytes
    digest: bytes
    escapable: bool  # Some encoder might write it differently.


class ErasedSecrets:
    def __init__(self, home: Home, prints: Iterable[Print] = ()) -> None:
        self._home, self._key = home, home.key("erased")
        self._bits = bytes(byte & 1 for byte in hashlib.shake_128(self._key).digest(256))
        self.prints = list(prints)

    def __bool__(self) -> bool:
        return bool(self.prints)

    @classmethod
    def load(cls, home: Home) -> Self:
        return cls(home, saved.load(home.erased, list[Print]) or ())

    def add(self, secret: bytes) -> None:
        secret = secret.rstrip(b"\\")  # That might be the start of the next character's escape.
        shape = secret[:SHAPE_BYTES].translate(self._bits)
        escapable = not re.fullmatch(rb"[\w.-]+", secret)
        self.prints.append(Print(len(secret), shape, self._digest(secret), escapable))

    def keep(self) -> None:
        """Have the store refuse these from now on."""
        prints = dict.fromkeys([*self.load(self._home).prints, *self.prints])
        saved.keep(self._home.erased, list(prints))

    def find(self, data: bytes) -> list[Finding]:
        escapable = [each for each in self.prints if each.escapable]
        found = list(self._find(data, self.prints))
        texts = list(layers(data)) if escapable else []
        for depth in range(1, len(texts)):
            deeper = list(self._find(texts[depth], escapable))
            for escaped in reversed(texts[:depth]) if deeper else ():
                deeper = list(relocate(deeper, escaped))
            found += deeper
        # A match that starts inside an escape, as "nope" does in "\nope", takes all of that.
        return [each._replace(start=_before_backslashes(data, each.start)) for each in found]

    def _find(self, text: bytes, prints: Sequence[Print]) -> Iterator[Finding]:
        bits, gaps = text.translate(self._bits), None
        for each in prints:
            start = -1
            while (start := bits.find(each.shape, start + 1)) >= 0:
                end = start + each.length
                if self._digest(secret := text[start:end]) != each.digest:
                    continue
                gaps = gaps or between_placeholders(text)
                in_number = secret.isdigit() and _touches_digits(text, start, end)
                if not in_number and any(low <= start and end <= high for low, high in gaps):
                    yield Finding(start, end, KIND, secret)

    def _digest(self, secret: bytes) -> bytes:
        return hmac.digest(self._key, secret, "sha256")[:16]


def in_prose(data: bytes, found: Sequence[Finding]) -> list[Finding]:
    """Return those that are inside a JSON string of several words."""
    starts, kept = sorted(found, reverse=True), []
    for start, end in strings(data):
        is_prose = data.find(b" ", start, end) >= 0
        while starts and starts[-1].start < end:
            each = starts.pop()
            kept += [each] if is_prose and start <= each.start and each.end <= end else []
    return kept


def _touches_digits(text: bytes, start: int, end: int) -> bool:
    return text[start - 1 : start].isdigit() or text[end : end + 1].isdigit()


def _before_backslashes(data: bytes, at: int) -> int:
    while data[at - 1 : at] == b"\\":
        at -= 1
    return at
