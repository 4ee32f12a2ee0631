"""An entry's header: the part without content, which is chained and is a leaf of the tree."""

import struct
from enum import IntEnum
from hashlib import sha256
from typing import NamedTuple

VERSION = 1
SALT_BYTES = 32
SOURCE_BYTES = 16
NO_PREVIOUS = bytes(32)

LAYOUT = struct.Struct(f">BBQ{SOURCE_BYTES}sQ32s32s")


class EntryKind(IntEnum):
    RECORD = 0
    ERASURE = 1
    REPLACEMENT = 2  # Its header goes on with the leaf hash of the entry that it replaces.
    MARKER = 3


class Header(NamedTuple):
    version: int
    kind: int
    recorded_ms: int
    source: bytes
    position: int
    previous: bytes  # The leaf hash of the source's entry before this one.
    commitment: bytes

    @classmethod
    def from_bytes(cls, data: bytes) -> "Header":
        return cls(*LAYOUT.unpack(data))


def commit(salt: bytes, body: bytes | memoryview) -> bytes:
    """Return a hash that fixes `body`, and hides it from anyone without `salt`."""
    digest = sha256(b"provevi/body/v1\n" + salt)
    digest.update(body)
    return digest.digest()


def recorded_ms(encoded: bytes) -> int:
    """Return a header's time, and some time that a date can hold even if it is damaged."""
    return min(int.from_bytes(encoded[2:10]), 2**43)
