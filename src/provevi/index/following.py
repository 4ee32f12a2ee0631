"""What has happened in one session since it was last looked at."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from msgspec.structs import replace

from provevi.index import excerpts, live, nodes, sessions, stand_ins, tree
from provevi.index.index import Index
from provevi.index.selection import FOREVER_MS, SessionRow
from provevi.model.facts import SOME_CALL, TASK
from provevi.model.following import REPLACES
from provevi.model.records import Record
from provevi.model.views import Activity
from provevi.pricing.prices import Prices

_Moment = tuple[int, int]  # A time, and a place within its millisecond.


class _Told(NamedTuple):
    status: str
    name: str
    summary: str | None
    tokens: int | None
    parent: str | None
    depth: int


class Tail:
    def __init__(self, index: Index, prices: Prices) -> None:
        self._index, self._prices = index, prices
        self._told: dict[int, _Told] = {}
        self._running: dict[int, int] = {}  # Each with its start.
        self._next_entry: int | None = None
        self._live_since_ms: int | None = None

    def news(self, row: SessionRow, live_since_ms: int | None) -> list[Activity]:
        """Return the activities that are new or have changed. At most their turns are loaded."""
        is_first = self._next_entry is None
        changes = excerpts.changes(self._index.db, self._next_entry or 0) if not is_first else []
        starts = [0] if is_first else [since for each, since, _ in changes if each == row.id]
        if live_since_ms != self._live_since_ms:
            starts += [*self._running.values(), *filter(None, [live_since_ms])]
        self._next_entry, self._live_since_ms = self._index.watermark, live_since_ms
        if not starts:
            return []
        found = list(self._changed(row, min(starts)))
        if not is_first:
            found.sort(key=lambda pair: pair[0])
        return [view for _, view in found]

    def _changed(self, row: SessionRow, since_ms: int) -> Iterator[tuple[_Moment, Activity]]:
        loaded, start_ms = self._load(row, since_ms)
        views = tree.views(loaded, row, self._prices, self._live_since_ms)
        stood_in = defaultdict[int, list[int]](list)
        for old, heir in sorted(self._heirs(row, loaded, start_ms).items()):
            stood_in[heir].append(old)
        for node, view in zip(loaded, views, strict=True):
            if node.at_ms < start_ms:
                continue  # An earlier ancestor, of which only a part is loaded.
            is_running = view.status == "running"
            tokens = view.tokens.total if view.tokens and not is_running else None
            now = _Told(view.status, view.name, view.summary, tokens, view.parent, view.depth)
            formers = node.former_ids + stood_in.get(node.id, [])
            gone = [each for each in formers if self._forget(each)]
            if (before := self._told.get(node.id)) == now and not gone:
                continue
            self._told[node.id] = now
            self._running.pop(node.id, None)
            self._running |= {node.id: node.at_ms} if is_running else {}
            moment = node.at_ms, 1
            if (before or gone) and not is_running:  # What has children ends after them.
                moment = node.ended_ms or FOREVER_MS, 2 * bool(node.children)
            for each in gone:
                yield moment, replace(view, details=view.details | {REPLACES: f"{each:016x}"})
            if not gone:
                yield moment, view

    def _heirs(self, row: SessionRow, loaded: list[nodes.Node], since_ms: int) -> dict[int, int]:
        """For each stand-in that was told and is gone, return what has taken its place."""
        db = self._index.db
        if not (old := self._told.keys() & stand_ins.displaced(db, row, since_ms)):
            return {}
        # A subagent's file shows its task as part of the subagent, and not as a turn inside it.
        tasks = ((each, self._told[each].parent) for each in old if self._told[each].name == TASK)
        heirs = {each: int(subagent, 16) for each, subagent in tasks if subagent}
        new = (node for node in loaded if node.id not in self._told)
        return heirs | dict(stand_ins.successors(db, row, old, new))

    def _forget(self, activity: int) -> bool:
        """Return whether it had been told."""
        self._running.pop(activity, None)
        return self._told.pop(activity, None) is not None

    def _load(self, row: SessionRow, since_ms: int) -> tuple[list[nodes.Node], int]:
        """Also return from when on they are complete. A running turn's sums aren't needed yet."""
        db = self._index.db
        loaded = nodes.load(db, row, since_ms, whole_turn=False)
        holders = (n for n in loaded if n.at_ms < since_ms and n.fact.kind in ("turn", "subagent"))
        are_running = all(n.id in self._running and n.status == "unfinished" for n in holders)
        if not since_ms or (are_running and all(n.fact.parent != SOME_CALL for n in loaded)):
            return loaded, since_ms
        loaded = nodes.load(db, row, since_ms)
        turns = [n.at_ms for n in loaded if n.fact.kind == "turn" and n.at_ms <= since_ms]
        return loaded, max(turns, default=since_ms)


def live_since_ms(index: Index, row: SessionRow, is_known_active: bool) -> int | None:
    """Silence doesn't end a session that was active: a tool may run long, or a person think."""
    since_ms = live.live_since_ms(index.db, row, live.SILENCE_MS)
    if since_ms is not None or not is_known_active:
        return since_ms
    state = sessions.state_of(index.db, row.id)
    return None if state.pid or state.process == "ended" else state.process_started_ms


def recorded_files(index: Index, row: SessionRow) -> set[str]:
    query = """
        SELECT source FROM session_sources JOIN sources ON id = source
        WHERE session = ? AND route = 'file'
    """
    sources = [source for (source,) in index.db.execute(query, (row.id,))]
    lasts = (entry for each in sources for entry in index.ledger.entries_of([each], last=1))
    return set(filter(None, (Record.from_body(e.body).origin.name for e in lasts if e.body)))
