"""Tell who or what allowed or denied each tool call."""

from provevi.api.store import EVERYTHING, Store, query
from provevi.errors import WrongCall
from provevi.index.approvals import Wanted, report
from provevi.model.approvals import DECIDERS, DECISIONS, Approvals, Decider, Decision
from provevi.model.views import Filters


@query
def approvals(
    store: Store,
    filters: Filters = EVERYTHING,
    *,
    tool: str | None = None,
    decision: Decision | None = None,
    decided_by: Decider | None = None,
    limit: int | None = None,
) -> Approvals:
    """`tool` is a whole name, in any case. A filter by model chooses the sessions that used it."""
    for value, what, choices in (
        (decision, "decision", DECISIONS),
        (decided_by, "decider", DECIDERS),
    ):
        if value is not None and value not in choices:
            raise WrongCall(f"{value!r} isn't a {what}. Choose from {', '.join(choices)}.")
    if tool and not tool.isprintable():
        raise WrongCall(f"{tool[:80]!r} isn't the name of a tool.")
    if limit is not None and limit < 0:
        raise WrongCall(f"A limit can't be negative, as {limit} is.")
    return report(store.index.db, store.select(filters), Wanted(tool, decision, decided_by), limit)
