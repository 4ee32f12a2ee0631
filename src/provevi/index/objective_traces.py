"""What agents did in an objective's ranges. An activity counts where it began, as in `usage`."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from provevi.database import AMONG, Connection, among
from provevi.index import nodes, totals, tree
from provevi.index.nodes import Node
from provevi.index.objectives import Period
from provevi.index.schema import SLOT_MS
from provevi.index.selection import Selection, SessionRow, rows_where
from provevi.index.totals import Tally
from provevi.model.objectives import TracedTurn
from provevi.model.views import Activity
from provevi.pricing.prices import Prices

# The first and the last slot in which each session adds to the totals.
_SLOTS = f"""
    SELECT id,
        coalesce((SELECT min(slot) FROM rollups WHERE session = id), started_ms / {SLOT_MS}),
        coalesce((SELECT max(slot) FROM rollups WHERE session = id), started_ms / {SLOT_MS})
    FROM sessions WHERE visible OR erased
"""


class Meter:
    """It sums any number of ranges, and asks only about the sessions that may be in each."""

    def __init__(self, db: Connection, prices: Prices) -> None:
        self._db, self._prices = db, prices
        self._slots = db.execute(_SLOTS).fetchall()

    def tallies(self, periods: Sequence[Period]) -> Iterator[Tally]:
        for period in periods:
            start, end = period.since_ms // SLOT_MS, period.until_ms // SLOT_MS
            near = self.sessions(
                key for key, first, last in self._slots if start <= last and first <= end
            )
            for chosen in selections(period, near):
                yield from totals.tallies(self._db, chosen, self._prices, "NULL")

    def sessions(self, ids: Iterable[int]) -> list[SessionRow]:
        """Newest first."""
        return rows_where(self._db, f"id {AMONG}", *among(ids))


def selections(period: Period, near: Sequence[SessionRow]) -> list[Selection]:
    """Divide sessions into those that count whole, and those that count only within the period."""
    whole = {row.id: row for row in near if _holds(period, row)}
    rest = {row.id: row for row in near if row.id not in whole}
    parts = Selection(whole), Selection(rest, None, period.since_ms, period.until_ms)
    return [part for part in parts if part.sessions]


def work(
    db: Connection,
    row: SessionRow,
    periods: Sequence[Period],
    prices: Prices,
    live_since_ms: int | None,
) -> tuple[list[TracedTurn], list[Activity]]:
    """What a fork has copied is left to the session that did it."""

    is_whole = any(_holds(period, row) for period in periods)

    def is_inside(node: Node) -> bool:
        after = bisect_right(periods, node.at_ms, key=lambda period: period.since_ms)
        return is_whole or (bool(after) and node.at_ms < periods[after - 1].until_ms)

    since_ms = 0 if is_whole else periods[0].since_ms
    own = [node for node in nodes.load(db, row, since_ms) if node.owner == row.name]
    inside = [node for node in own if is_inside(node)]
    cut = {node.root.id for node in own if node.at_ms and not is_inside(node)}
    shown = list(dict.fromkeys(up for node in inside for up in _path(node)))
    views = tree.views(shown, row, prices, live_since_ms)
    by_node, counted = dict(zip(shown, views, strict=True)), defaultdict(list)
    for node in inside:
        counted[node.root].append(node)
    turns = [
        _turn(by_node[root], [(node, by_node[node]) for node in below], root.id in cut)
        for root, below in counted.items()
        if root.label[0] == "turn"
    ]
    return turns, views


def _holds(period: Period, row: SessionRow) -> bool:
    """If a period holds a whole session, it also holds what that did at an unknown time."""
    return period.since_ms <= row.started_ms and row.last_ms < period.until_ms


def _path(node: Node) -> list[Node]:
    return [node, *node.ancestors()][::-1]


def _turn(turn: Activity, below: list[tuple[Node, Activity]], is_partial: bool) -> TracedTurn:
    calls = [pair for pair in below if (pair[1].kind, pair[1].status) == ("model_call", "ok")]
    return TracedTurn(
        id=turn.id,
        name=turn.name,
        summary=turn.summary,
        started_at=turn.started_at,
        ended_at=turn.ended_at,
        status=turn.status,
        is_partial=is_partial,
        model_calls=sum(not (node.fact.usage and node.fact.usage.summed) for node, _ in calls),
        tool_calls=sum(view.kind == "tool_call" and not node.fact.parent for node, view in below),
        tokens=turn.tokens,
        cost_usd=turn.cost_usd,
        unpriced_calls=sum(view.cost_usd is None for _, view in calls),
        at_least=turn.at_least,
    )
