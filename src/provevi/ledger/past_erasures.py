"""Count what each erasure has destroyed."""

from provevi.ledger.ledger import Ledger

_ERASED = "FROM entries WHERE erased_by IS NOT NULL"


def count(ledger: Ledger) -> int:
    found: int = ledger.db.execute(f"SELECT count(DISTINCT erased_by) {_ERASED}").get
    return found


def latest(ledger: Ledger, limit: int) -> dict[int, tuple[int, int]]:
    """For each erasure's entry: how many entries it erased, and how many of those it replaced."""
    rows = ledger.db.execute(
        f"SELECT erased_by, count(*), count(replaced_by) {_ERASED} "
        "GROUP BY erased_by ORDER BY erased_by DESC LIMIT ?",
        (limit,),
    )
    return {seq: (erased, replaced) for seq, erased, replaced in rows}
