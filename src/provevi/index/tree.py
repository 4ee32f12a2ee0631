"""A session's linked activities as the API shows them."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence

from provevi.database import AMONG, among
from provevi.index import claims, gaps, nodes, texts, totals
from provevi.index.index import Index
from provevi.index.nodes import Node
from provevi.index.selection import SessionRow, to_time
from provevi.index.totals import Sum
from provevi.ledger import header
from provevi.model.delivery import Measure
from provevi.model.facts import PROMPT, Field
from provevi.model.views import Activity
from provevi.pricing.prices import Prices

SEPARATOR = "\n\n"  # Between the pieces of one text.

# Whose texts to fetch: everyone's, no one's, or those of the activities that a function picks.
Content = bool | Callable[[list[Activity]], Iterable[Activity]]


def activities(
    index: Index, session: SessionRow, prices: Prices, live_since_ms: int | None, content: Content
) -> list[Activity]:
    """What began after `live_since_ms` and hasn't ended is running, and not unfinished."""
    ordered = nodes.load(index.db, session)
    found = views(ordered, session, prices, live_since_ms)
    mark_replaced(index, found)
    if content:
        by_id = dict(zip((view.id for view in found), ordered, strict=True))
        picked = found if content is True else content(found)
        add_content(index, [(by_id[view.id], view) for view in picked])
    return found


def views(
    ordered: list[Node], session: SessionRow, prices: Prices, live_since_ms: int | None = None
) -> list[Activity]:
    sums: dict[int, Sum] = defaultdict(Sum)
    metered: set[Node] = set()
    for node in ordered:
        if node.label[0] == "model_call":
            used, day = node.fact.usage, node.at_ms // totals.DAY_MS
            cost = (
                totals.price(prices, node.label[1], used, used.context_band, day) if used else None
            )
            for each in (node, *(node.ancestors() if node.status == "ok" else ())):
                sums[each.id].add_call(used, cost)
            metered.update(node.ancestors())
    for node in ordered:
        is_asked = node.label == ("turn", PROMPT) or node.label[0] == "subagent"
        if is_asked and node not in metered and not _is_unanswered(node):
            sums[node.id].add_call(None, None)
    return [_view(node, sums, session.name, live_since_ms) for node in ordered]


def add_content(index: Index, pairs: Sequence[tuple[Node, Activity]]) -> None:
    chosen = [claims.best_pieces(node.claims) for node, _ in pairs]
    wanted = {piece.entry for fields in chosen for pieces in fields.values() for piece in pieces}
    found = dict(texts.fetch(index.ledger, wanted))
    for (_, view), fields in zip(pairs, chosen, strict=True):
        view.content = {
            field: SEPARATOR.join(
                text
                for piece in pieces
                for _, text in found.get(piece.entry, [])[piece.number :][:1]
            )
            for field, pieces in fields.items()
        }


def measures(node: Node) -> dict[Field, Measure]:
    return {
        field: Measure(
            sum(piece.length for piece in pieces) + len(SEPARATOR) * (len(pieces) - 1),
            b"".join(piece.digest for piece in pieces),
        )
        for field, pieces in claims.best_pieces(node.claims).items()
    }


def mark_replaced(index: Index, found: list[Activity]) -> None:
    rows = index.ledger.db.execute(
        "SELECT old.id, CAST(new.header AS BLOB) "
        f"FROM entries old JOIN entries new ON new.id = old.replaced_by WHERE old.id {AMONG}",
        among(entry for view in found for entry in view.entries),
    )
    times = {entry: header.recorded_ms(encoded) for entry, encoded in rows}
    for view in found if times else ():
        view.replaced_at = to_time(
            max((times[e] for e in view.entries if e in times), default=None)
        )


def _is_unanswered(node: Node) -> bool:
    """Only a session's file can show that."""
    is_in_file = any(claim.route == "file" for claim in node.claims)
    return is_in_file and all(child.label[0] == "event" for child in node.children)


def _view(node: Node, sums: dict[int, Sum], session: str, live_since_ms: int | None) -> Activity:
    fact, status, (kind, name) = node.fact, node.status, node.label
    running = status == "unfinished" and live_since_ms is not None and node.at_ms >= live_since_ms
    if status == "ok":
        node.details.pop("error", None)  # It is that of an earlier attempt.
    error = str(node.details.get("error", "")) if kind == "model_call" else None
    if used := fact.usage:  # Besides tokens, these decide its price.
        extras = {name: getattr(used, name) for name in ("cache_write_1h", "web_searches", "fast")}
        node.details.update((name, value) for name, value in extras.items() if value)
    view = Activity(
        id=f"{node.id:016x}",
        parent=f"{node.parent.id:016x}" if node.parent else None,
        depth=node.depth,
        kind=kind,
        name=name,
        summary=fact.summary or error or None,
        started_at=to_time(node.at_ms),
        ended_at=None if status == "unfinished" else to_time(node.ended_ms),
        status="running" if running else status,
        routes=sorted({claim.route for claim in node.claims}),
        entries=sorted({entry for claim in node.claims for entry in claim.entries}),
        details=node.details,
        gaps={} if fact.supporting else gaps.of(fact, node.claims),
        inherited_from=node.owner if node.owner != session else None,
    )
    if kind in ("turn", "subagent") or (kind == "model_call" and fact.usage):
        view.tokens, view.cost_usd = sums[node.id].to_tokens(), sums[node.id].to_cost()
        view.at_least = sums[node.id].is_at_least()
    return view
