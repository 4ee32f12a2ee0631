"""Assemble one session's activities into a tree."""

from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator
from typing import get_args

from provevi.index import claims, gaps, texts, totals
from provevi.index.aliases import load_aliases, resolve
from provevi.index.claims import Claim
from provevi.index.index import Index
from provevi.index.selection import SessionRow, to_time
from provevi.index.totals import Sum
from provevi.model.facts import DECIDED_MS, PERMISSION_REQUEST, RETRIED_MS, SOME_CALL, Kind
from provevi.model.views import Activity
from provevi.pricing.prices import Prices

KINDS = get_args(Kind)
ORPHAN = "unlinked_text"  # The name of a text whose activity is in no record.

# Whose texts to fetch: everyone's, no one's, or those of the activities that a function picks.
Content = bool | Callable[[list[Activity]], Iterable[Activity]]


class Node:
    def __init__(self, activity: int, owner: str, saved: bytes) -> None:
        self.id = activity
        self.owner = owner
        self.claims: list[Claim] = claims.in_order(claims.decode(saved), owner)
        self.fact = claims.derive(self.claims, owner)
        self.details = dict(self.fact.details or {})
        retried_ms = int(self.details.pop(RETRIED_MS, 0))
        self.at_ms = retried_ms or self.fact.started_ms or self.fact.ended_ms or 0
        self.parent: Node | None = None
        self.children: list[Node] = []
        self.depth = 0
        self.sum = Sum()

    def order(self) -> tuple[int, ...]:
        """Within a millisecond, and in formats without times, a source's own order decides."""
        first = self.claims[0]
        return self.at_ms, first.source, first.entries[0], KINDS.index(self.fact.kind), self.id

    def ancestors(self) -> Iterator["Node"]:
        node = self.parent
        while node:
            yield node
            node = node.parent

    @property
    def label(self) -> tuple[Kind, str]:
        fact = self.fact
        return (
            ("event", ORPHAN) if fact.supporting else (fact.kind, fact.name or _unnamed(fact.kind))
        )


def activities(
    index: Index, session: SessionRow, prices: Prices, live_since_ms: int | None, content: Content
) -> list[Activity]:
    """What began after `live_since_ms` and hasn't ended is running, and not unfinished."""
    nodes = {
        row[0]: Node(*row)
        for row in index.db.execute(
            """
            SELECT activities.id, sessions.name, claims
            FROM activities JOIN sessions ON sessions.id = session
            WHERE kind IS NOT NULL AND activities.id IN (
                SELECT id FROM activities WHERE session = ?1
                UNION SELECT activity FROM holders WHERE session = ?1
            )
            """,
            (session.id,),
        )
    }
    ordered = list(_depth_first(_link(index, session.agent, nodes)))
    for node in ordered:
        _add_usage(node, prices)
    views = [_view(node, session.name, live_since_ms) for node in ordered]
    if content:
        picked = views if content is True else list(content(views))
        _add_content(index, [nodes[int(view.id, 16)] for view in picked], picked)
    return views


def _link(index: Index, agent: str, nodes: dict[int, Node]) -> list[Node]:
    """Hang each node under the closest parent that exists, and return the roots."""
    keys = {key for node in nodes.values() for key in _parent_keys(node)}
    ids = {key: claims.identify(agent, key) for key in keys}
    aliases = load_aliases(index.db, ids.values())
    by_time = sorted(nodes.values(), key=Node.order)
    turns = [node for node in by_time if node.label[0] == "turn"]
    roots: list[Node] = []
    last_calls: dict[str | None, Node] = {}  # For each thread, of those that the model issued.
    for node in by_time:
        named = [nodes.get(resolve(aliases, ids[key])) for key in _parent_keys(node)]
        if node.fact.parent == SOME_CALL:
            named[0] = last_calls.get(node.fact.thread)
        elif node.label[0] == "tool_call" and not node.fact.parent:
            last_calls[node.fact.thread] = node
        if node.fact.kind not in ("turn", "event") and node.at_ms:
            # With no parent named, work belongs to the turn in which it began.
            before = bisect_right(turns, node.at_ms, key=lambda turn: turn.at_ms)
            named += turns[before - 1 : before]
        node.parent = next(
            (up for up in named if up and up is not node and node not in up.ancestors()), None
        )
        (node.parent.children if node.parent else roots).append(node)
    return roots


def _parent_keys(node: Node) -> Iterator[str]:
    return filter(None, (node.fact.parent, node.fact.thread, node.fact.turn))


def _depth_first(roots: list[Node]) -> Iterator[Node]:
    stack = roots[::-1]
    while stack:
        node = stack.pop()
        node.depth = node.parent.depth + 1 if node.parent else 0
        yield node
        stack += node.children[::-1]


def _add_usage(node: Node, prices: Prices) -> None:
    fact, cost = node.fact, None
    if node.label[0] != "model_call":
        return
    if used := fact.usage:
        day = node.at_ms // totals.DAY_MS
        cost = totals.price(prices, node.label[1], used, used.context_band, day)
    node.sum.add_call(used, cost)
    if fact.status == "ok":
        for above in node.ancestors():
            above.sum.add_call(used, cost)


def _view(node: Node, session: str, live_since_ms: int | None) -> Activity:
    fact, (kind, name) = node.fact, node.label
    status, ended_ms = fact.status or "unfinished", fact.ended_ms
    if name == PERMISSION_REQUEST and node.parent and node.parent.fact.kind == "tool_call":
        call = node.parent.fact
        if isinstance(decided := (call.details or {}).get(DECIDED_MS), int):
            status, ended_ms = "ok", max(decided, node.at_ms)
        elif call.status not in (None, "unfinished"):
            status = "ok"
    running = status == "unfinished" and live_since_ms is not None and node.at_ms >= live_since_ms
    if status == "ok":
        node.details.pop("error", None)  # It is that of an earlier attempt.
    error = str(node.details.get("error", "")) if kind == "model_call" else None
    view = Activity(
        id=f"{node.id:016x}",
        parent=f"{node.parent.id:016x}" if node.parent else None,
        depth=node.depth,
        kind=kind,
        name=name,
        summary=fact.summary or error or None,
        started_at=to_time(node.at_ms),
        ended_at=None if status == "unfinished" else to_time(ended_ms),
        status="running" if running else status,
        routes=sorted({claim.route for claim in node.claims}),
        entries=sorted({entry for claim in node.claims for entry in claim.entries}),
        details=node.details,
        gaps={} if fact.supporting else gaps.of(fact, node.claims),
        inherited_from=node.owner if node.owner != session else None,
    )
    if kind in ("turn", "subagent") or (kind == "model_call" and fact.usage):
        view.tokens, view.cost_usd = node.sum.to_tokens(), node.sum.to_cost()
    return view


def _add_content(index: Index, nodes: list[Node], views: list[Activity]) -> None:
    chosen = [claims.best_pieces(node.claims) for node in nodes]
    wanted = {piece.entry for fields in chosen for pieces in fields.values() for piece in pieces}
    found = dict(texts.fetch(index.ledger, wanted))
    for view, fields in zip(views, chosen, strict=True):
        view.content = {
            field: "\n\n".join(
                dict.fromkeys(
                    text
                    for piece in pieces
                    for _, text in found.get(piece.entry, [])[piece.number :][:1]
                )
            )
            for field, pieces in fields.items()
        }


def _unnamed(kind: Kind) -> str:
    return "subagent" if kind == "subagent" else "unknown"
