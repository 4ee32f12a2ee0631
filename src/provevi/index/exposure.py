"""Judge whether a secret reached a model."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache
from itertools import islice

from provevi.index import selection
from provevi.index.context.calls import Threads
from provevi.index.context.trail import Shelf
from provevi.index.index import Index
from provevi.index.nodes import Node
from provevi.index.sightings import WITH_THE_MODEL, Row, kinds_in
from provevi.model.facts import OUTPUT_CUT

# Rebuilding a request takes milliseconds, so only so many are looked into.
REQUESTS_FOR_ONE, REQUESTS_FOR_ALL = 4, 12

_CALLS = "kind = 'model_call' AND coalesce(thread, 0) = ?2"
_LAST_CALL = f"""
    SELECT max(at_ms) FROM activities WHERE {_CALLS} AND id IN (
        SELECT (
            SELECT id FROM activities WHERE session = ?1 AND {_CALLS} ORDER BY at_ms DESC LIMIT 1
        )
        UNION ALL SELECT activity FROM holders WHERE session = ?1
    )
"""


class Exposure:
    def __init__(self, index: Index, node: Callable[[int | None], Node | None]) -> None:
        self._index, self._db, self._node = index, index.db, node
        self._last_call_ms = cache(lambda *where: self._db.execute(_LAST_CALL, where).get or 0)
        self._shelf = cache(lambda agent: Shelf(index, agent))
        self._looked_into: set[int] = set()
        self._sent: set[str] = set()  # The fingerprints in the requests of those calls.

    def seen_by_model(self, rows: Sequence[Row]) -> bool | None:
        """`rows` are all of one secret's, in any session."""
        if any(row.place in WITH_THE_MODEL for row in rows) or any(map(self._was_passed_on, rows)):
            return True
        if not (doubts := [row for row in rows if not self._was_blocked(row)]):
            return False
        calls = (call for row in doubts[:REQUESTS_FOR_ONE] for call in self._next_calls(row))
        for call in islice(calls, REQUESTS_FOR_ONE if self._may_look(rows[0]) else 0):
            if call.id not in self._looked_into and self._may_look(rows[0]):
                self._look_into(call)
        return rows[0].fingerprint in self._sent or None

    def _may_look(self, row: Row) -> bool:
        return row.fingerprint not in self._sent and len(self._looked_into) < REQUESTS_FOR_ALL

    def _was_blocked(self, row: Row) -> bool:
        node = self._node(row.activity)
        return bool(node and node.label == ("turn", "blocked"))

    def _was_passed_on(self, row: Row) -> bool:
        if row.place == "record" or not (node := self._node(row.activity)):
            return False
        # The model gets only a part of a long output, and none of a call made from inside another.
        is_filtered = OUTPUT_CUT in node.fact.gaps or node.fact.parent is not None
        if self._was_blocked(row) or (row.place == "output" and is_filtered):
            return False
        thread = self._db.execute("SELECT thread FROM activities WHERE id = ?", (node.id,)).get
        return bool(self._last_call_ms(row.session, thread or 0) >= max(row.at_ms, 1))

    def _next_calls(self, row: Row) -> Iterator[Node]:
        """A call's time may be that of a line before the secret's, so the second counts too."""
        for session in selection.rows_where(self._db, "id = ?", row.session):
            threads, node = Threads(self._db, session), self._node(row.activity)
            later = threads.since(row.at_ms, "model_call")
            if node:
                later = threads.within(threads.thread(node), later)
            steps = (each for each in later if row.at_ms or each.last_entry >= row.entry)
            yield from islice(filter(threads.is_step, steps), 2)

    def _look_into(self, call: Node) -> None:
        self._looked_into.add(call.id)
        if not (request := self._shelf(call.claims[0].agent).request(call)):
            return
        for block in request.blocks:
            # Of a partial request, a result may be as it was before the agent shortened it.
            if request.source != "partial" or block.kind != "tool_result":
                self._sent.update(kinds_in(block.text.encode(errors="replace")))
