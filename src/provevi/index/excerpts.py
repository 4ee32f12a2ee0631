"""Cut from a session what is to become spans."""

from collections.abc import Collection, Iterable, Mapping
from itertools import islice

from provevi.agents import registry
from provevi.database import Connection
from provevi.index import nodes, sessions, totals, tree
from provevi.index.index import Index
from provevi.index.nodes import Node
from provevi.index.selection import SessionRow
from provevi.ledger import blocks
from provevi.limits import MIB
from provevi.model.delivery import Excerpt, SpanId
from provevi.model.facts import Field
from provevi.model.runs import RUN
from provevi.model.views import Activity
from provevi.pricing.prices import Prices

READ_AHEAD = 4 * MIB


class Window:
    """A session's activities from some time on, and those in `also`."""

    def __init__(
        self, index: Index, row: SessionRow, since_ms: int = 0, also: Iterable[int] = ()
    ) -> None:
        self._index, self._row = index, row
        self._state = sessions.state_of(index.db, row.id)
        self.has_stand_ins = self._state.has_stand_ins
        self.nodes = nodes.load(index.db, row, since_ms, self._state.runs.union(also))
        # A fork's copies are the original's to send, and a stray text may yet find its activity.
        self.own = [n for n in self.nodes if n.owner == row.name and not n.fact.supporting]

    def excerpt(
        self,
        due: Collection[Node],
        prices: Prices,
        sent: Mapping[int, SpanId] = {},
        live_since_ms: int | None = None,
    ) -> Excerpt:
        views = tree.views(self.nodes, self._row, prices, live_since_ms)
        view_of = dict(zip(self.nodes, views, strict=True))
        adapter = registry.get(self._row.agent) or registry.GENAI
        named = self._state.provider[1] if self._state.provider else ""
        return Excerpt(
            totals.session_view(self._row, self._state, totals.Sum()),
            adapter.providers.get(named, adapter.provider),
            self._state.servers.get(named, (0, None))[1],
            views,
            {view_of[node].id: tree.measures(node) for node in due},
            {view_of[node].id: sent[node.id] for node in self.nodes if node.id in sent},
            _Texts(self._index, view_of, due).of,
        )


class _Texts:
    """Reads ahead in the ledger, so that a long session is never in memory whole."""

    def __init__(self, index: Index, views: dict[Node, Activity], due: Collection[Node]) -> None:
        self._index = index
        self._all = {view.id: (node, view) for node, view in views.items()}
        # In the order of their spans.
        self._due = [(node, views[node]) for node in sorted(due, key=lambda n: not n.is_run)]
        self._places = {view.id: place for place, (_, view) in enumerate(self._due)}
        self._read: list[tuple[Node, Activity]] = []
        self._end = 0  # Of those that have been read ahead.

    def of(self, activity: Activity) -> dict[Field, str]:
        """One that is asked for out of order is read alone."""
        node, view = self._all[activity.id]
        if self._places.get(view.id) == self._end:
            self._next()
        if view.content is not None:
            return view.content
        tree.add_content(self._index, [(node, view)])
        texts, view.content = view.content, None
        return texts or {}

    def _next(self) -> None:
        for _, view in self._read:
            view.content = None
        self._read = next(blocks.fill(islice(self._due, self._end, None), _size, READ_AHEAD))
        self._end += len(self._read)
        tree.add_content(self._index, self._read)


def names(node: Node) -> list[int]:
    """The last is the present one. The sessions of a run share its span, which goes by its id."""
    if node.is_run:
        return [int(str(node.details[RUN]), 16) >> 1]
    return [*node.former_ids, node.id]


def without_seen_runs(found: list[Node], seen: set[int]) -> list[Node]:
    """Leave out the runs that another session has brought, and add the others to `seen`."""
    new = [node for node in found if not node.is_run or names(node)[-1] not in seen]
    seen.update(names(node)[-1] for node in new if node.is_run)
    return new


def changes(db: Connection, first_entry: int) -> list[tuple[int, int, int]]:
    """Return each session that has changed, from which time on, and with which entry at last."""
    query = (
        "SELECT session, min(since_ms), max(entry) FROM changes WHERE entry >= ? GROUP BY session"
    )
    return list(db.execute(query, (first_entry,)))


def _size(pair: tuple[Node, Activity]) -> int:
    return sum(piece.length for claim in pair[0].claims for piece in claim.pieces)
