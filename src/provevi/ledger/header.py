"""An entry's header: the part without content, which is chained and is a leaf of the tree."""

import struct
from collections.abc import Iterable
from enum import IntEnum
from hashlib import sha256
from typing import NamedTuple

from provevi.errors import ProveviError

VERSION = 1
SALT_BYTES = 32
SOURCE_BYTES = 16
BODY_TAG = b"provevi/body/v1\n"
NO_PREVIOUS = bytes(32)
MOST_RANGES = 4000  # C2SP tiles hold no leaf over 65,535 bytes.

LAYOUT = struct.Struct(f">BBQ{SOURCE_BYTES}sQ32s32s")
COMMITMENT = slice(LAYOUT.size - 32, LAYOUT.size)
RANGE = struct.Struct(">QQ")
TREE = struct.Struct(">Q32s")


class EntryKind(IntEnum):
    RECORD = 0
    ERASURE = 1  # Its tail is ranges of earlier positions in its source: a start and a count each.
    REPLACEMENT = 2  # Its tail is the leaf hash of the erased entry that it stands in for.
    MARKER = 3
    SUCCESSION = 4  # It starts a log. Its tail is the size and the root of the log before.


AMENDMENTS = (EntryKind.ERASURE, EntryKind.REPLACEMENT)
READABLE = (EntryKind.RECORD, EntryKind.MARKER)  # Their bodies are what readers read.

_TAIL_BYTES = {
    EntryKind.RECORD: (0,),
    EntryKind.ERASURE: range(RANGE.size, RANGE.size * MOST_RANGES + 1, RANGE.size),
    EntryKind.REPLACEMENT: (32,),
    EntryKind.MARKER: (0,),
    EntryKind.SUCCESSION: (TREE.size,),
}


class InvalidHeader(ProveviError):
    pass


class UnknownHeader(InvalidHeader):
    """A later provevi may have written it."""


class Header(NamedTuple):
    version: int
    kind: EntryKind
    recorded_ms: int
    source: bytes
    position: int
    previous: bytes  # The leaf hash of the source's entry before this one.
    commitment: bytes
    tail: bytes

    @classmethod
    def from_bytes(cls, data: bytes) -> "Header":
        if len(data) < LAYOUT.size:
            raise InvalidHeader("its header has the wrong length")
        found = cls._make((*LAYOUT.unpack_from(data), data[LAYOUT.size :]))
        if found.version != VERSION or found.kind not in _TAIL_BYTES:
            raise UnknownHeader(f"its header has version {found.version} and kind {found.kind}")
        if len(found.tail) not in _TAIL_BYTES[found.kind]:
            raise InvalidHeader("its header has the wrong length")
        return found


def commit(salt: bytes, body: bytes | memoryview) -> bytes:
    """Return a hash that fixes `body`, and hides it from anyone without `salt`."""
    digest = sha256(BODY_TAG + salt)
    digest.update(body)
    return digest.digest()


def erasure_tails(positions: Iterable[int]) -> list[bytes]:
    """Return the tails of as many erasures as it takes to name these positions."""
    ranges: list[list[int]] = []
    for position in sorted(positions):
        if ranges and sum(ranges[-1]) == position:
            ranges[-1][1] += 1
        else:
            ranges.append([position, 1])
    return [
        b"".join(RANGE.pack(*each) for each in ranges[at : at + MOST_RANGES])
        for at in range(0, len(ranges), MOST_RANGES)
    ]


def kind(encoded: bytes) -> int:
    """Return a header's kind, and some number even if it is damaged."""
    return int.from_bytes(encoded[1:2])


def source(encoded: bytes) -> bytes:
    return encoded[10 : 10 + SOURCE_BYTES]


def recorded_ms(encoded: bytes) -> int:
    """Return a header's time, and some time that a date can hold even if it is damaged."""
    return min(int.from_bytes(encoded[2:10]), 2**43)
