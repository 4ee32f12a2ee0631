"""Load a session for reading, with its texts left in the ledger."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from itertools import pairwise

from msgspec.structs import replace

from provevi.index import claims, live, nodes, totals, tree
from provevi.index.context.calls import Threads
from provevi.index.index import Index
from provevi.index.selection import FOREVER_MS, Selection, SessionRow
from provevi.model.facts import Field
from provevi.model.transcripts import Excerpt, Texts, Transcript
from provevi.model.views import Activity
from provevi.pricing.prices import Prices

WHOLE_ACTIVITIES = 1000  # A session with no more than this is quick to load at once.
NEAR_ACTIVITIES = 150  # On each side of the place where reading starts: several screens.


def load(
    index: Index, row: SessionRow, prices: Prices, excerpt: Excerpt | None = None
) -> Transcript:
    if not excerpt:
        return _transcript(index, row, prices, nodes.load(index.db, row))
    last_ms, ordered = excerpt.last_ms or FOREVER_MS, list[nodes.Node]()
    for turn in _turns(nodes.load(index.db, row, excerpt.first_ms, last_ms=last_ms)):
        if (excerpt.onward and ordered) or any(f"{n.id:016x}" in excerpt.around for n in turn):
            ordered += turn
    return replace(_transcript(index, row, prices, ordered), is_whole=False)


def opening(index: Index, row: SessionRow, prices: Prices, at: int | None) -> Transcript:
    """Of a long session, return only the turns near `at`, or its start, or its end if it is live.

    They lack what a subagent went on to do in the background after the last of them.
    """
    db = index.db
    query = "SELECT at_ms FROM activities WHERE session = ? ORDER BY at_ms"
    times = [at_ms for (at_ms,) in db.execute(query, (row.id,))]
    if len(times) <= WHOLE_ACTIVITIES:
        return load(index, row, prices)
    if at is None:
        at_ms = FOREVER_MS if any(live.live_sessions(db, [row])) else 0
    else:
        at_ms = db.execute("SELECT at_ms FROM activities WHERE id = ?", (at,)).get or 0
    place = bisect_left(times, at_ms)
    near = times[max(0, place - NEAR_ACTIVITIES) : place + NEAR_ACTIVITIES]
    turns = "SELECT at_ms FROM activities WHERE session = ? AND kind = 'turn' AND at_ms"
    before = db.execute(f"{turns} <= ? ORDER BY at_ms DESC LIMIT 1", (row.id, near[0])).get
    after = db.execute(f"{turns} > ? ORDER BY at_ms LIMIT 1", (row.id, near[-1])).get
    first_ms = (before or 0) if place > NEAR_ACTIVITIES else 0
    loaded = nodes.load(db, row, first_ms, last_ms=after - 1 if after else FOREVER_MS)
    ordered = [n for turn in _turns(loaded) if turn and turn[0].at_ms >= first_ms for n in turn]
    if at is not None and all(node.id != at for node in ordered):
        return load(index, row, prices)
    return replace(_transcript(index, row, prices, ordered), is_whole=False)


def one(index: Index, row: SessionRow, prices: Prices, activity: int) -> Activity | None:
    """Return an activity with its texts, but without the sums of those below it."""
    near = nodes.load(index.db, row, FOREVER_MS, [activity], last_ms=-1)
    found = _transcript(index, row, prices, [node for node in near if node.id == activity])
    for view, texts in zip(found.activities, found.read(found.activities), strict=True):
        return replace(view, content=texts)
    return None


def _turns(ordered: list[nodes.Node]) -> Iterator[list[nodes.Node]]:
    """What is in no turn goes with the one before it."""
    starts = [at for at, node in enumerate(ordered) if not node.parent and node.label[0] == "turn"]
    return (ordered[start:end] for start, end in pairwise([0, *starts, len(ordered)]))


def _transcript(
    index: Index, row: SessionRow, prices: Prices, ordered: list[nodes.Node]
) -> Transcript:
    db = index.db
    (session,) = totals.list_sessions(db, Selection({row.id: row}), prices).sessions
    now = next((now for _, now in live.live_sessions(db, [row])), None)
    views = tree.views(ordered, row, prices, now.since_ms if now and now.state != "idle" else None)
    tree.mark_replaced(index, views)
    by_id = {view.id: node for view, node in zip(views, ordered, strict=True)}

    def read(wanted: Sequence[Activity]) -> list[Texts]:
        pairs = [(by_id[view.id], replace(view)) for view in wanted]
        tree.add_content(index, pairs)
        return [view.content or {} for _, view in pairs]

    lengths = {name: _lengths(node) for name, node in by_id.items()}
    threads = Threads(db, row)
    side_calls = {
        name
        for name, node in by_id.items()
        if node.label[0] == "model_call" and not threads.is_step(node)
    }
    return Transcript(session, now.state if now else None, views, lengths, read, side_calls)


def _lengths(node: nodes.Node) -> dict[Field, int]:
    return {
        field: length
        for field, pieces in claims.best_pieces(node.claims).items()
        if (length := sum(piece.length for piece in pieces))
    }
