"""Tell what a model saw at one call."""

from provevi.api.context.changes import compare
from provevi.api.context.window import Window, measure, shares
from provevi.api.store import Store, query
from provevi.index.context import calls, choice
from provevi.index.context.calls import Threads
from provevi.index.context.trail import Shelf
from provevi.index.nodes import Node
from provevi.index.selection import to_time
from provevi.index.totals import Sum
from provevi.model.context import Changes, Context
from provevi.model.views import Tokens

SUMMED = "The agent reports no single calls, so this stands for the last of several."
NOT_COMPARED = "It isn't compared with the previous call, as only one of the two is recorded whole."


@query
def context(store: Store, activity: str) -> Context:
    """`activity` is the id of an activity or a session, the start of one, or "last"."""
    threads, call, why = choice.choose(store.index.db, activity)
    shelf = Shelf(store.index, threads.session.agent)
    now = _window(store, shelf, threads, call)
    request, is_call = now.request, call.label[0] == "model_call"
    changes = _changes(store, shelf, threads, call, now) if is_call else None
    stated = call.details.get("purpose", "aside")
    if now.usage and now.usage.summed:
        request.notes.append(SUMMED)
    estimated = sum(part.estimated_tokens for part in now.parts)
    return Context(
        activity=f"{call.id:016x}",
        session=threads.session.name,
        agent=threads.session.agent,
        model=call.fact.name if is_call else None,
        at=to_time(call.at_ms),
        status=call.status,
        purpose=None if threads.purpose(call) == "conversation" else str(stated),
        chosen=why,
        source=request.source,
        lacks=request.lacks,
        notes=request.notes,
        tokens=_tokens(now),
        input_tokens=now.input_tokens,
        is_scaled=now.is_scaled,
        unexplained_tokens=max(0, (now.input_tokens or 0) - estimated),
        shares=shares(now.parts),
        parts=now.parts,
        changes=changes,
        request=request.body,
    )


def _window(store: Store, shelf: Shelf, threads: Threads, call: Node) -> Window:
    if not (request := shelf.request(call)):
        from provevi.index.context import fallback

        request = fallback.request(store.index, threads, call)
    keys = {block.call for block in request.blocks if block.call}
    activities = calls.shown_ids(shelf.db, shelf.agent, keys)
    return measure(request, call.fact.usage, activities)


def _changes(
    store: Store, shelf: Shelf, threads: Threads, call: Node, now: Window
) -> Changes | None:
    if threads.purpose(call) == "aside" or not now.parts:
        return None
    previous, compacted = threads.previous(call)
    if not previous:
        return None
    before = _window(store, shelf, threads, previous)
    if (before.request.source == "partial") != (now.request.source == "partial"):
        now.request.notes.append(NOT_COMPARED)
        return None
    compacted &= threads.is_step(call)
    idle_ms = call.at_ms - previous.at_ms if previous.at_ms else 0
    return compare(f"{previous.id:016x}", before, now, compacted, idle_ms)


def _tokens(window: Window) -> Tokens | None:
    if not window.usage:
        return None
    total = Sum()
    total.add_call(window.usage, None)
    return total.to_tokens()
