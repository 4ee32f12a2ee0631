"""The spool: deliveries that are clean and on disk, and wait for their place in the ledger."""

import os
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec import Struct

from provevi.home import Home, write_private
from provevi.model.records import Record


class Pledge(Struct):
    """Something that has only one value. Both are keyed digests, and `value` covers `subject`."""

    subject: bytes
    value: bytes
    conflict: str  # What to report of a second value.


class Delivery(Struct):
    id: bytes  # A delivery is recorded once, however often and by whichever way it arrives.
    records: list[Record]
    pledges: list[Pledge] = []


def put(home: Home, delivery: Delivery) -> None:
    at_ms = next((r.origin.received_ms for r in delivery.records), None) or time.time() * 1000
    home.spool.mkdir(mode=0o700, exist_ok=True)
    name = f"{at_ms:015.0f}-{delivery.id.hex()}"
    write_private(home.spool / name, msgspec.msgpack.encode(delivery))


def waiting(home: Home) -> list[Path]:
    """Return the spooled files, oldest first."""
    try:
        return [home.spool / name for name in sorted(os.listdir(home.spool)) if name[0] != "."]
    except (FileNotFoundError, NotADirectoryError):
        return []


def discard_leftovers(home: Home, is_doomed: Callable[[bytes], object]) -> None:
    """For an erasure: files that are damaged or half written never reach the ledger."""
    for path in home.spool.glob(".*"):
        with suppress(FileNotFoundError, IsADirectoryError):
            if is_doomed(path.read_bytes()):
                path.unlink()


def load(data: bytes) -> Delivery:
    return msgspec.msgpack.decode(data, type=Delivery)
