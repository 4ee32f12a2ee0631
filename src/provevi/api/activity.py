"""Look into one activity, and into the entries that back it."""

from provevi.api import evidence
from provevi.api.store import Store, query
from provevi.errors import NotFound, ProveviError
from provevi.index import live, lookup, nodes, tree
from provevi.model.activity import Inspection, ProvedEntry
from provevi.model.facts import SOME_CALL

MOST_ENTRIES = 40


@query
def activity(store: Store, name: str, *, summed: bool = True) -> Inspection:
    """`name` is an id, or a unique start of one.

    A turn's or a subagent's tokens are `summed` from the rest of its session, which takes longer.
    """
    db = store.index.db
    found = lookup.activity(db, name)
    row = found.session
    holds_calls = found.kind in ("turn", "subagent")
    # What came after it can be left unread, unless it is placed by its time and not by name.
    for since_ms in (found.at_ms if holds_calls and summed else row.last_ms, found.at_ms):
        loaded = nodes.load(db, row, since_ms, [found.id])
        node = next(each for each in loaded if each.id == found.id)
        if node.root.label[0] == "turn" and node.fact.parent != SOME_CALL:
            break
    above = [*node.ancestors()][::-1]
    below = [each for each in loaded if node in each.ancestors() and each.label[0] == "model_call"]
    running_since_ms = next(
        (now.since_ms for _, now in live.live_sessions(db, [row]) if now.state != "idle"), None
    )
    view = tree.views([node, *below], row, store.prices(), running_since_ms)[0]
    if holds_calls and not summed:
        view.tokens = view.cost_usd = None
    tree.add_content(store.index, [(node, view)])
    return Inspection(
        activity=view,
        ancestors=tree.views(above, row, store.prices(), running_since_ms),
        session=row.name,
        title=row.title,
        agent=row.agent,
        entries=[entry for entry, _ in evidence.entries(store, view.entries[:MOST_ENTRIES])],
    )


def entry(store: Store, seq: int) -> ProvedEntry:
    if seq not in range(end := store.ledger.end()):
        raise NotFound(f"There is no entry {seq}: the ledger holds {end:,}, from 0.")
    for found, data in evidence.entries(store, [seq]):
        try:
            return ProvedEntry(found, data, evidence.prove(store, seq), None)
        except ProveviError as error:
            return ProvedEntry(found, data, None, str(error))
    raise NotFound(f"Entry {seq} is missing. Run `provevi verify`.")
