"""Check that the index, and so every page and report, says what the ledger does."""

from contextlib import closing
from copy import copy
from functools import partial

from provevi import database
from provevi.api.store import Store
from provevi.api.telemetry import catalog
from provevi.database.sqlite import UNAVAILABLE
from provevi.index import comparing
from provevi.index.index import Index
from provevi.ledger.verdict import Verdict
from provevi.model.evidence import Problem


def check(store: Store, verdict: Verdict) -> None:
    ledger, erasure = store.ledger, store.ledger.last_erasure()
    if fault := ledger.db.first_fault():
        return verdict.altered(f"the ledger's database is damaged: {fault}")
    try:
        problems = _differences(store)
    except (*UNAVAILABLE, database.Busy) as error:
        return verdict.cannot_check(f"the index can't be read: {error}")
    except (database.DatabaseError, TypeError, ValueError) as error:
        problems = [Problem(None, f"the index is damaged: {error}")]
    if ledger.last_erasure() != erasure:
        return verdict.cannot_check("entries were erased while the index was being checked")
    for problem in problems:
        verdict.altered(f"{problem.what}. `provevi reindex` mends that", problem.seq)
    verdict.established.append("The index, and so every page and report, agrees with the ledger.")
    return None


def _differences(store: Store) -> list[Problem]:
    index, twin = store.index, copy(store)
    with (
        index.snapshot(partial(store.progress, "Indexing")),
        closing(Index(None, store.ledger)) as twin.index,
    ):
        comparing.replay(index, twin.index, partial(store.progress, "Checking the index"))
        if (listed := catalog.watermark(store)) >= 0:
            catalog.catch_up(twin, min(listed, index.watermark))
        return list(comparing.differences(index.db, twin.index.db))
