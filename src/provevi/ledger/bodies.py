"""Check each body against its header. In a large ledger, another process takes most of them."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import groupby
from operator import itemgetter
from pathlib import Path

from provevi.database import reading
from provevi.home import Home
from provevi.ledger import helpers
from provevi.ledger.blocks import DamagedBlock
from provevi.ledger.header import COMMITMENT, commit
from provevi.ledger.ledger import Ledger

SHARED_FROM = 20_000  # With fewer entries, the check is over before a process has started.
OWN_SHARE = 0.15  # Of the blocks. The caller has all the headers to check besides.

Fault = tuple[str, int]  # What is wrong, and with which entry.


def faults(ledger: Ledger, among: str = "TRUE") -> Iterator[Fault]:
    """`among` is a condition on `block`."""
    rows = ledger.db.stream(
        f"""
        SELECT block, id, slot, header, size FROM entries
        WHERE (erased_by IS NULL OR block IS NOT NULL) AND ({among}) ORDER BY block NULLS FIRST, id
        """
    )
    for block, entries in groupby(rows, itemgetter(0)):
        try:
            slots = dict(enumerate(ledger.slots(block)))
        except DamagedBlock as error:
            yield from ((str(error), row[1]) for row in entries)
            continue
        for _, seq, place, encoded, size in entries:
            if not (slot := slots.get(place)):
                yield "its body is missing", seq
            elif commit(*slot) != encoded[COMMITMENT]:
                yield "its body doesn't match its header", seq
            elif len(slot[1]) != size:
                yield "its body is filed with the wrong size", seq


@contextmanager
def shared(ledger: Ledger, entries: int) -> Iterator[tuple[Iterator[Fault], Iterator[Fault]]]:
    """Yield the faults to look for now, and those to ask for last. `entries` are committed ones.

    The helper's snapshot is later than the caller's, and a body only ever moves to a later block.
    """
    helper = None
    if entries >= SHARED_FROM and helpers.spare_cores(ledger.home):
        blocks = [block for (block,) in ledger.db.execute("SELECT id FROM blocks ORDER BY id")]
        with suppress(OSError, IndexError):
            first = blocks[int(len(blocks) * OWN_SHARE)]
            helper = helpers.start(__name__, ledger.home, str(first))
    if not helper:
        yield faults(ledger), iter(())
        return

    def rest() -> Iterator[Fault]:
        """Its word counts only if all is well, so a helper that fails can only cost time."""
        assert helper.stdout
        if helper.stdout.readline().strip() != b"intact" or ledger.is_deleted():
            yield from faults(ledger, f"block >= {first:d}")

    with helper:
        try:
            yield faults(ledger, f"block IS NULL OR block < {first:d}"), rest()
        finally:
            helper.kill()


def _help(ledger: Ledger, first: int) -> None:
    with reading(ledger.db):
        print("altered" if any(faults(ledger, f"block >= {first:d}")) else "intact", flush=True)


if __name__ == "__main__":
    _help(Ledger(Home(Path(sys.argv[1]))), int(sys.argv[2]))
