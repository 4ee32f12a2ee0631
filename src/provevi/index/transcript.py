"""Load a session for reading, with its texts left in the ledger."""

from collections.abc import Sequence

from msgspec.structs import replace

from provevi.index import claims, live, nodes, totals, tree
from provevi.index.index import Index
from provevi.index.selection import FOREVER_MS, Selection, SessionRow
from provevi.model.facts import Field
from provevi.model.transcripts import Texts, Transcript
from provevi.model.views import Activity
from provevi.pricing.prices import Prices


def load(index: Index, row: SessionRow, prices: Prices, only: int | None = None) -> Transcript:
    """With `only`, it holds that activity and the last turn, however long the session is."""
    db = index.db
    (session,) = totals.list_sessions(db, Selection({row.id: row}), prices).sessions
    now = next((now for _, now in live.live_sessions(db, [row])), None)
    ordered = nodes.load(db, row) if only is None else nodes.load(db, row, FOREVER_MS, [only])
    views = tree.views(ordered, row, prices, now.since_ms if now and now.state != "idle" else None)
    tree._mark_replaced(index, views)
    by_id = {view.id: node for view, node in zip(views, ordered, strict=True)}

    def read(wanted: Sequence[Activity]) -> list[Texts]:
        pairs = [(by_id[view.id], replace(view)) for view in wanted]
        tree.add_content(index, pairs)
        return [view.content or {} for _, view in pairs]

    lengths = {name: _lengths(node) for name, node in by_id.items()}
    return Transcript(session, now.state if now else None, views, lengths, read)


def _lengths(node: nodes.Node) -> dict[Field, int]:
    return {
        field: length
        for field, pieces in claims.best_pieces(node.claims).items()
        if (length := sum(piece.length for piece in pieces))
    }
