"""When an activity is final enough to send. A backend can't correct a span, so it goes once."""

import time
from collections.abc import Collection
from typing import NamedTuple

from provevi.clock import is_ahead
from provevi.index import live
from provevi.index.index import Index
from provevi.index.nodes import Node
from provevi.index.selection import SessionRow
from provevi.ledger.header import recorded_ms
from provevi.model.facts import PROMPT
from provevi.model.runs import RUN_ENDED_MS

GRACE_MS = 1500  # For the other routes to report an end. Telemetry comes once a second.
STRAGGLER_MS = 60_000  # For a call that has outlived its turn.
PARENT_MS = 300_000  # For a parent that is recorded after its children.
REST_MS = 300_000  # For the rest of an old file that ends in mid-turn, as it may be being copied.
ABANDONED_MS = 1_800_000  # Without a process to ask, a turn is given up after this long a silence.
RUN_MS = 6 * 3_600_000  # A run can last far longer than one of its sessions.

ENDING_ROUTES = frozenset(("file", "hook", "otlp"))
NEVER = 2**62


class Clock(NamedTuple):
    """What is known of a session besides its activities."""

    live_since_ms: int | None  # When its process began, if that still runs.
    recorded_ms: int  # When its last entry was.
    routes: frozenset[str]

    @property
    def is_imported(self) -> bool:
        """It has files, and no hook has told of its process."""
        return "file" in self.routes and "hook" not in self.routes


def clock_of(index: Index, session: SessionRow) -> Clock:
    routes = dict(
        index.db.execute(
            "SELECT route, max(recorded_ms) FROM sources "
            "WHERE id IN (SELECT source FROM session_sources WHERE session = ?) GROUP BY route",
            (session.id,),
        )
    )
    since_ms = live.live_since_ms(index.db, session, ABANDONED_MS)
    # Where hooks fire, the first batch of telemetry and the first line may yet be to come.
    expected = ENDING_ROUTES if "hook" in routes else ENDING_ROUTES.intersection(routes)
    return Clock(since_ms, max(map(_past, routes.values()), default=0), expected)


def has_source(index: Index, session: SessionRow, sources: Collection[int]) -> bool:
    query = "SELECT source FROM session_sources WHERE session = ?"
    return any(source in sources for (source,) in index.db.execute(query, (session.id,)))


def is_mid_turn(index: Index, session: SessionRow, clock: Clock, since_ms: int) -> bool:
    """Tell, with no tree, whether all from this time on is in one turn that is still running."""
    query = """
        SELECT at_ms, open FROM activities
        WHERE session = ? AND at_ms >= ? AND kind = 'turn' LIMIT 2
    """
    if clock.live_since_ms is None or since_ms < clock.live_since_ms:
        return False
    return list(index.db.execute(query, (session.id, since_ms))) == [(since_ms, 1)]


class Settling:
    """`nodes` come parents first. With no `grace_ms`, all that will come is taken to be here."""

    def __init__(self, index: Index, clock: Clock, nodes: list[Node], grace_ms: int = GRACE_MS):
        self._ledger, self._clock, self._grace_ms = index.ledger, clock, grace_ms
        self.now_ms = time.time_ns() // 1_000_000
        prompts = (node for node in nodes if node.label == ("turn", PROMPT) and not node.parent)
        self.last_prompt = max(prompts, key=Node.order, default=None)
        self._due_ms: dict[int, int] = {}
        self._is_quiet = clock.live_since_ms is None and clock.recorded_ms + grace_ms <= self.now_ms
        for node in nodes:
            above = self._due_ms[node.parent.id] if node.parent else 0
            self._due_ms[node.id] = max(above, self._own_ms(node))

    def due_ms(self, node: Node) -> int:
        """Return when it can be sent if nothing more is recorded, or else `NEVER`."""
        return self._due_ms[node.id]

    def _own_ms(self, node: Node) -> int:
        clock, kind = self._clock, node.label[0]
        if node.is_run:
            return 0 if RUN_ENDED_MS in node.details else clock.recorded_ms + RUN_MS
        if node.is_adrift and kind != "turn" and self._grace_ms and clock.routes == {"otlp"}:
            return clock.recorded_ms + PARENT_MS
        if kind == "subagent" and not node.parent and self._grace_ms:
            awaited_ms = self._recorded_ms(node.last_entry) + PARENT_MS
            if awaited_ms > self.now_ms:
                return awaited_ms
        if node.status == "unfinished":
            return self._abandoned_ms(node)
        if self._is_quiet:
            return 0
        turn = _enclosing(node)
        if kind != "subagent" and turn and node.at_ms <= (turn.fact.ended_ms or 0):
            return 0  # It goes with its turn.
        ends = [claim for claim in node.claims if claim.fact.status not in (None, "unfinished")]
        if clock.routes <= {claim.route for claim in ends}:
            return 0
        return self._recorded_ms(min(claim.entries[-1] for claim in ends or node.claims))

    def _abandoned_ms(self, node: Node) -> int:
        clock, last = self._clock, self.last_prompt
        if clock.live_since_ms is None:
            is_left = last and last.at_ms > node.at_ms and node.fact.kind != "subagent"
            may_go_on = self._grace_ms and clock.is_imported and not is_left
            return clock.recorded_ms + (REST_MS if may_go_on else self._grace_ms)
        if node.at_ms < clock.live_since_ms:
            return self._recorded_ms(node.last_entry)  # It died with an earlier process.
        if node.fact.kind == "turn" and last and last.at_ms > node.at_ms:
            return self._recorded_ms(last.claims[0].entries[0])
        if node.fact.kind in ("turn", "subagent"):
            return NEVER
        turn = _enclosing(node) or node
        ended_ms = turn.fact.ended_ms or 0
        # What a failed turn leaves is dead. What began after it may be the next turn's.
        waits = turn.status == "ok" or turn is node or 0 < ended_ms < node.at_ms
        return _past(max(ended_ms, node.at_ms)) + STRAGGLER_MS if waits else 0

    def _recorded_ms(self, entry: int) -> int:
        """Return when the grace after an entry ends."""
        header = self._ledger.header(entry)
        return _past(recorded_ms(header)) + self._grace_ms if header else 0


def _past(at_ms: int) -> int:
    """What was recorded before the clock was set back doesn't wait for it to get there again."""
    return 0 if is_ahead(at_ms) else at_ms


def _enclosing(node: Node) -> Node | None:
    return next((up for up in node.ancestors() if up.fact.kind in ("turn", "subagent")), None)
