"""Cut from a session what is to become spans."""

from collections.abc import Collection, Mapping

from provevi.agents import registry
from provevi.index import nodes, sessions, totals, tree
from provevi.index.index import Index
from provevi.index.nodes import ORPHAN, Node
from provevi.index.selection import SessionRow
from provevi.model.delivery import Excerpt, SpanId
from provevi.pricing.prices import Prices


class Window:
    """A session's activities from some time on."""

    def __init__(self, index: Index, row: SessionRow, since_ms: int = 0) -> None:
        self._index, self._row = index, row
        self._state = sessions.state_of(index.db, row.id)
        self.nodes = nodes.load(index.db, row, since_ms, self._state.runs)
        # A fork's copies are the original's to send, and a stray text may yet find its activity.
        self.own = [n for n in self.nodes if n.owner == row.name and n.label != ("event", ORPHAN)]

    def excerpt(
        self,
        due: Collection[Node],
        prices: Prices,
        with_texts: bool,
        sent: Mapping[int, SpanId] = {},
        live_since_ms: int | None = None,
    ) -> Excerpt:
        views = tree.views(self.nodes, self._row, prices, live_since_ms)
        view_of = dict(zip(self.nodes, views, strict=True))
        if with_texts:
            tree.add_content(self._index, [(node, view_of[node]) for node in due])
        adapter = registry.get(self._row.agent) or registry.GENAI
        named = self._state.provider[1] if self._state.provider else ""
        return Excerpt(
            totals.session_view(self._row, self._state, totals.Sum()),
            adapter.providers.get(named, adapter.provider),
            self._state.servers.get(named, (0, None))[1],
            views,
            {view_of[node].id: tree.measures(node) for node in due},
            {view_of[node].id: sent[node.id] for node in self.nodes if node.id in sent},
        )
