"""Group the same usage in several ways, as a page does."""

from provevi.api.store import Store, query
from provevi.index import usage
from provevi.index.selection import Selection
from provevi.index.totals import Tally
from provevi.model.views import Filters, Grouping, Split, UsageReport


class Reports:
    """For one page, which then sums the roll-ups only once."""

    def __init__(self, store: Store, dearest: int | None = None) -> None:
        """With `dearest`, a report by session or subagent may stop after so many rows."""
        self._store, self._prices, self._dearest = store, store.prices(), dearest
        self._days: dict[Filters, tuple[Selection, list[Tally]]] = {}

    def usage(self, filters: Filters, by: Grouping, *, split: Split | None = None) -> UsageReport:
        return query(self._usage)(self._store, filters, by, split)

    def _usage(
        self, store: Store, filters: Filters, by: Grouping, split: Split | None
    ) -> UsageReport:
        db, prices = store.index.db, self._prices
        chosen, days = self._days.get(filters) or (store.select(filters, erased_too=True), None)
        if days is None and by in usage.PERIODS:
            days = usage.daily_tallies(db, chosen, prices)
            self._days[filters] = chosen, days
        dearest = self._dearest if by in ("session", "subagent") else None
        return usage.report(db, chosen, prices, by, split, days, dearest)
