"""Group the same usage in several ways, as a page does."""

from provevi.api.store import Store, query
from provevi.index import usage
from provevi.index.selection import Selection
from provevi.index.totals import Tally
from provevi.model.views import Filters, Grouping, Split, UsageReport


class Reports:
    """For one page. It sums the roll-ups once, when it is first asked."""

    def __init__(self, store: Store) -> None:
        self._store, self._prices = store, store.prices()
        self._days: dict[Filters, tuple[Selection, list[Tally]]] = {}

    def usage(self, filters: Filters, by: Grouping, *, split: Split | None = None) -> UsageReport:
        if by in ("subagent", "tool"):
            return self._store.usage(filters, by, split=split)
        if filters not in self._days:
            self._days[filters] = _days(self._store, filters)
        return usage.from_days(*self._days[filters], self._prices, by, split)


@query
def _days(store: Store, filters: Filters) -> tuple[Selection, list[Tally]]:
    chosen = store.select(filters, erased_too=True)
    return chosen, usage.daily_tallies(store.index.db, chosen, store.prices())
