"""What the list of sessions asks beyond their totals."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from provevi.database import AMONG, Connection, among

_CALLED = "FROM rollups WHERE model IS NOT NULL AND model_calls > 0"


class Called(NamedTuple):
    session: int
    model: str


def models(db: Connection) -> list[str]:
    return sorted(model for (model,) in db.execute(f"SELECT DISTINCT model {_CALLED}"))


def called(db: Connection, sessions: Iterable[int]) -> Iterator[Called]:
    query = f"SELECT DISTINCT session, model {_CALLED} AND session {AMONG}"
    return map(Called._make, db.execute(query, among(sessions)))


def changed_since(db: Connection, entry: int, limit: int) -> list[str]:
    query = """
        SELECT name FROM sessions
        WHERE id IN (SELECT session FROM changes WHERE entry >= ?) ORDER BY name LIMIT ?
    """
    return [name for (name,) in db.execute(query, (entry, limit))]
