"""Blocks: the salted bodies of one source, end to end in a zstd frame."""

import io
import os
import struct
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache
from typing import TYPE_CHECKING, NamedTuple, TypeVar

import zstandard

from provevi.errors import ProveviError
from provevi.ledger.header import SALT_BYTES, commit
from provevi.limits import MIB

if TYPE_CHECKING:
    from concurrent.futures import Executor

T = TypeVar("T")

# Reading one body unpacks its whole block, so blocks are small, unless each body repeats the last.
PLAIN_BYTES = MIB // 2
REPETITIVE_PLAIN_BYTES = 32 * MIB
WINDOW_LOG = 25

_PREFIX = struct.Struct(f">{SALT_BYTES}sI")

Slot = tuple[bytes, bytes | memoryview]  # A salt and a body.


class DamagedBlock(ProveviError):
    pass


class _Codecs(threading.local):
    """Making one costs more than a small block does, and threads can't share one."""

    def __init__(self) -> None:
        self.compressor = zstandard.ZstdCompressor(level=3)
        self.decompressor = zstandard.ZstdDecompressor()


_codecs = _Codecs()


class Block(NamedTuple):
    data: bytes
    plain_bytes: int


class Sealed(NamedTuple):
    block: Block
    commitments: list[bytes]
    sizes: list[int]


def seal(bodies: Sequence[bytes], *, one_core: bool = False) -> list[Sealed]:
    """Salt, hash and compress bodies. This is the costly half of appending, and needs no lock."""
    groups = [_salted(group) for group in fill(bodies, len, PLAIN_BYTES)]
    packed = map(pack, groups) if one_core or len(groups) < 2 else _compressors().map(pack, groups)
    commitments = [[commit(*slot) for slot in slots] for slots in groups]
    sizes = ([len(body) for _, body in slots] for slots in groups)
    return list(map(Sealed, packed, commitments, sizes))


def seal_salted(slots: Iterable[tuple[Slot, bytes]]) -> list[Sealed]:
    """Compress bodies that another log has salted. Each comes with its checked commitment."""
    return [
        Sealed(
            pack(slot for slot, _ in group),
            [commitment for _, commitment in group],
            [len(body) for (_, body), _ in group],
        )
        for group in fill(slots, lambda each: len(each[0][1]), PLAIN_BYTES)
    ]


def _salted(bodies: list[bytes]) -> list[Slot]:
    salts = io.BytesIO(os.urandom(SALT_BYTES * len(bodies)))
    return [(salts.read(SALT_BYTES), body) for body in bodies]


@cache
def _compressors() -> "Executor":
    """zstd works without the interpreter's lock, so the hashing goes on meanwhile."""
    from concurrent.futures import ThreadPoolExecutor

    return ThreadPoolExecutor(2)


def fill(items: Iterable[T], size: Callable[[T], int], target: int) -> Iterator[list[T]]:
    """Split items into runs that each reach `target`, and a last one that may not."""
    group: list[T] = []
    total = 0
    for item in items:
        group.append(item)
        total += size(item)
        if total >= target:
            yield group
            group, total = [], 0
    if group:
        yield group


def pack(slots: Iterable[Slot], *, repetitive: bool = False) -> Block:
    parts: list[bytes | memoryview] = []
    for salt, body in slots:
        parts += _PREFIX.pack(salt, len(body)), body
    plain = b"".join(parts)
    if repetitive:
        parameters = zstandard.ZstdCompressionParameters.from_level(
            3, source_size=len(plain), window_log=WINDOW_LOG, enable_ldm=True
        )
        compressor = zstandard.ZstdCompressor(compression_params=parameters)
    else:
        compressor = _codecs.compressor
    return Block(compressor.compress(plain), len(plain))


def unpack(data: bytes) -> list[Slot]:
    slots: list[Slot] = []
    try:
        plain, at = memoryview(_codecs.decompressor.decompress(data)), 0
        while at < len(plain):
            salt, length = _PREFIX.unpack_from(plain, at)
            at += _PREFIX.size + length
            slots.append((salt, plain[at - length : at]))
    except (zstandard.ZstdError, struct.error, TypeError, MemoryError) as error:
        raise DamagedBlock(f"its block is damaged ({error})") from error
    return slots
