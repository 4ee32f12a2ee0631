"""Find which activity has taken the place of a stand-in, though they have no id in common."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator
from math import inf

from provevi.database import AMONG, Connection, among
from provevi.index.nodes import Node
from provevi.index.selection import SessionRow

SKEW_MS = 2000  # Between two routes' times for one thing.


def displaced(db: Connection, session: SessionRow, since_ms: int) -> list[int]:
    query = "SELECT id FROM activities WHERE session = ? AND at_ms >= ? AND kind IS NULL"
    return [activity for (activity,) in db.execute(query, (session.id, since_ms - SKEW_MS))]


def successors(
    db: Connection, session: SessionRow, stand_ins: Iterable[int], candidates: Iterable[Node]
) -> Iterator[tuple[int, int]]:
    """Pair each with the nearest activity of its sort and thread, if that was at the same time."""
    sorts: dict[object, list[Node]] = {}
    for node in sorted(candidates, key=Node.order):
        sorts.setdefault(_sort(node), []).append(node)
    query = f"SELECT id, claims FROM activities WHERE id {AMONG} ORDER BY at_ms, id"
    for activity, saved in list(db.execute(query, among(stand_ins))):
        old = Node(activity, session.name, saved)
        alike = sorts.get(_sort(old), [])
        after = bisect_right(alike, old.at_ms, key=lambda node: node.at_ms)
        near = [(_gap_ms(old, alike[at]), at) for at in (after - 1, after) if 0 <= at < len(alike)]
        if near and min(near)[0] <= SKEW_MS:
            yield activity, alike.pop(min(near)[1]).id


def _sort(node: Node) -> object:
    """A failed call must never be taken for one that has used tokens."""
    fact = node.fact
    return fact.kind, fact.thread, fact.kind == "model_call" and node.status == "ok"


def _gap_ms(old: Node, new: Node) -> float:
    end_ms = new.ended_ms or (inf if new.fact.kind == "turn" else new.at_ms)
    return max(new.at_ms - (old.ended_ms or old.at_ms), old.at_ms - end_ms, 0)
