"""What witnesses and timestamp authorities have answered, kept as a file each."""

from collections.abc import Callable
from hashlib import sha256
from pathlib import Path

import msgspec

from provevi import saved
from provevi.home import Home
from provevi.model.evidence import AnchorKind

HOUR_MS = 3_600_000
DAY_MS = 24 * HOUR_MS


class Receipt(msgspec.Struct, frozen=True):
    kind: AnchorKind
    note: str  # The signed checkpoint, with any cosignatures.
    token: bytes | None = None  # The whole RFC 3161 answer, over the checkpoint's text.


def kept(home: Home, damaged: Callable[[Path], None] = lambda path: None) -> list[Receipt]:
    """Oldest first. Nothing in them is checked yet."""
    found = []
    for path in sorted(_folder(home).glob("[0-9]*.json")):
        try:
            if receipt := saved.load(path, Receipt):  # Or it has just been thinned out.
                found.append(receipt)
        except saved.Damaged:
            damaged(path)
    return found


def keep(home: Home, receipt: Receipt, anchor: str, now_ms: int) -> None:
    """Add a receipt, and thin out the older ones that the same anchor gave for the same log."""
    origin = receipt.note.partition("\n")[0]
    series = sha256(f"{anchor}\n{origin}".encode()).hexdigest()[:16]
    folder = _folder(home)
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    saved.keep(folder / f"{now_ms:013}-{series}.json", receipt)
    periods = set()
    # The last of a period covers all its entries. The first of all dates the history before it.
    for path in sorted(folder.glob(f"{'[0-9]' * 13}-{series}.json"))[:0:-1]:
        at_ms = int(path.name[:13])
        age_ms = now_ms - at_ms
        length = 1 if age_ms < HOUR_MS else HOUR_MS if age_ms < 7 * DAY_MS else DAY_MS
        if (period := (length, at_ms // length)) in periods:
            path.unlink(missing_ok=True)
        periods.add(period)


def _folder(home: Home) -> Path:
    return home.anchors / "receipts"
