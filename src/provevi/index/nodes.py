"""Load one session's activities, and link them into a tree."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import get_args

from provevi.database import AMONG, Connection, among
from provevi.index import approvals, claims
from provevi.index.aliases import load_aliases, resolve
from provevi.index.claims import Claim
from provevi.index.selection import FOREVER_MS, SessionRow
from provevi.limits import TREE_DEPTH
from provevi.model.facts import (
    DECIDED_MS,
    PERMISSION_REQUEST,
    RETRIED_MS,
    SOME_CALL,
    UNCLAIMED,
    Detail,
    Kind,
    Status,
)
from provevi.model.runs import RUN_STARTED_MS

KINDS = get_args(Kind)
ORPHAN = "unlinked_text"  # The name of a text whose activity is in no record.

_ROWS = """
    SELECT activities.id, sessions.name, claims
    FROM activities JOIN sessions ON sessions.id = session WHERE kind IS NOT NULL
"""


class Node:
    def __init__(self, activity: int, owner: str, saved: bytes) -> None:
        self.id = activity
        self.owner = owner
        self.claims: list[Claim] = claims.in_order(claims.decode(saved), owner)
        self.fact = fact = claims.derive(self.claims, owner)
        told = fact.details or {}
        self.is_run = RUN_STARTED_MS in told
        self.at_ms = int(told.get(RETRIED_MS, 0)) or fact.started_ms or fact.ended_ms or 0
        self.ended_ms = fact.ended_ms
        self.status: Status = fact.status or "unfinished"
        name = fact.name or ("subagent" if fact.kind == "subagent" else "unknown")
        stray = UNCLAIMED if told.get(UNCLAIMED) else ORPHAN
        self.label: tuple[Kind, str] = ("event", stray) if fact.supporting else (fact.kind, name)
        self.parent: Node | None = None
        self.children: list[Node] = []
        self.depth = 0
        self.is_adrift = False  # It names a parent that is in no record yet.

    def order(self) -> tuple[int, ...]:
        """Within a millisecond, and in formats without times, a source's own order decides."""
        first = self.claims[0]
        return self.at_ms, first.source, first.entries[0], KINDS.index(self.fact.kind), self.id

    def ancestors(self) -> Iterator["Node"]:
        node = self.parent
        while node:
            yield node
            node = node.parent

    @cached_property
    def details(self) -> dict[str, Detail]:
        found = dict(self.fact.details or {})
        if self.label[0] == "tool_call":
            found |= approvals.details(self.fact, self.claims)
        found.pop(RETRIED_MS, None)
        found.pop(UNCLAIMED, None)
        return found

    @property
    def root(self) -> "Node":
        return [self, *self.ancestors()][-1]

    @property
    def former_ids(self) -> list[int]:
        return [former for claim in self.claims for former in claim.former]

    @property
    def last_entry(self) -> int:
        return max(claim.entries[-1] for claim in self.claims)

    @property
    def parent_keys(self) -> list[str]:
        return [key for key in (self.fact.parent, self.fact.thread, self.fact.turn) if key]


def load(
    db: Connection,
    session: SessionRow,
    since_ms: int = 0,
    also: Iterable[int] = (),
    last_ms: int = FOREVER_MS,
    whole_turn: bool = True,
) -> list[Node]:
    """Return those from the turn around `since_ms` to `last_ms`, and ancestors, depth first."""
    start_ms, wanted = since_ms, set(also)
    latest_turn = """
        SELECT id, at_ms FROM activities WHERE session = ? AND at_ms <= ? AND kind = 'turn'
        ORDER BY at_ms DESC, id LIMIT 1
    """
    if since_ms and (turn := db.execute(latest_turn, (session.id, since_ms)).get):
        if whole_turn:
            start_ms = turn[1] or since_ms
        else:
            wanted.add(turn[0])  # It is the parent of whatever names none.
    held = "SELECT activity FROM holders WHERE session = ?1"
    rows = db.execute(
        f"""
        {_ROWS} AND session = ?1 AND at_ms BETWEEN ?2 AND ?3
        UNION ALL {_ROWS} AND session != ?1 AND at_ms BETWEEN ?2 AND ?3
            AND activities.id IN ({held})
        """,
        (session.id, start_ms, last_ms),
    )
    nodes = {row[0]: Node(*row) for row in rows}
    named: dict[str, int] = {}
    new = list(nodes.values())
    is_partial = start_ms or last_ms < FOREVER_MS
    while new or wanted:
        keys = {key for node in new for key in node.parent_keys} - named.keys()
        ids = {key: claims.identify(session.agent, key) for key in keys}
        aliases = load_aliases(db, ids.values())
        named |= {key: resolve(aliases, found) for key, found in ids.items()}
        missing = (wanted | {named[key] for key in keys}) - nodes.keys() if is_partial else set()
        query = f"{_ROWS} AND activities.id {AMONG} AND (session = ? OR shared)"
        new, wanted = (
            [Node(*row) for row in db.execute(query, (*among(missing), session.id))],
            set(),
        )
        nodes |= {node.id: node for node in new}
    return list(_depth_first(_link(nodes, named)))


def _link(nodes: dict[int, Node], ids: dict[str, int]) -> list[Node]:
    """Hang each node under the closest parent that exists, and return the roots."""
    by_time = sorted(nodes.values(), key=Node.order)
    turns = [node for node in by_time if node.label[0] == "turn"]
    starts = [turn.at_ms for turn in turns]
    roots: list[Node] = []
    last_calls: dict[str | None, Node] = {}  # For each thread, of those that the model issued.
    for node in by_time:
        named = [nodes.get(ids[key]) for key in node.parent_keys]
        if node.fact.parent == SOME_CALL:
            named[0] = last_calls.get(node.fact.thread)
        elif node.label[0] == "tool_call" and not node.fact.parent:
            last_calls[node.fact.thread] = node
        if not any(named):
            node.is_adrift = bool(named) and node.fact.parent != SOME_CALL
        if node.fact.kind not in ("turn", "event") and node.at_ms:
            # With no parent named, work belongs to the turn in which it began.
            before = bisect_right(starts, node.at_ms)
            named += turns[before - 1 : before]
        for up in named:
            if up and up is not node and not (node.children and node in up.ancestors()):
                node.parent = up
                break
        (node.parent.children if node.parent else roots).append(node)
        if node.label[1] == PERMISSION_REQUEST and node.parent:
            _end_wait(node, node.parent)
    return roots


def _end_wait(wait: Node, call: Node) -> None:
    if call.fact.kind != "tool_call":
        return
    if isinstance(decided := call.details.get(DECIDED_MS), int):
        wait.status, wait.ended_ms = "ok", max(decided, wait.at_ms)
    elif call.status != "unfinished":
        wait.status = "ok"


def _depth_first(roots: list[Node]) -> Iterator[Node]:
    stack = roots[::-1]
    while stack:
        node = stack.pop()
        node.depth = node.parent.depth + 1 if node.parent else 0
        stack += node.children[::-1]
        if node.parent and node.depth == TREE_DEPTH:  # Or walks up a chain would take its square.
            for child in node.children:
                child.parent = node.parent
            node.parent.children += node.children
            node.children = []
        yield node
