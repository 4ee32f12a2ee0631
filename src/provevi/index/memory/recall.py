"""Answer from one snapshot of an index, and from what is remembered of it."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from itertools import chain

from provevi.index import objective_traces, selection, totals, usage
from provevi.index.index import Index
from provevi.index.memory.memo import Memo, Terms
from provevi.index.memory.running import Share
from provevi.index.objectives import Period
from provevi.index.schema import SLOT_MS
from provevi.index.selection import Selection, SessionRow
from provevi.index.totals import Tally
from provevi.model.views import Filters, Session

FEW_SLOTS = 1000  # Among so many, the days are found sooner than by asking which slots are in use.

Keep = Callable[[Memo, Memo | None], None]  # Gets a new memo, and the one that it was made from.


class Recall:
    def __init__(self, index: Index, terms: Terms, keep: Keep, earlier: Memo | None) -> None:
        self._index, self.db, self._terms = index, index.db, terms
        self._prices, self._zone = terms.prices, terms.zone
        self._keep, self._earlier = keep, earlier
        self._memo: Memo | None = None
        self._last: tuple[Selection, dict[int, list[Tally]]] | None = None

    @property
    def memo(self) -> Memo:
        """Before Python 3.12, a `cached_property` would make all requests wait for one."""
        self._memo = self._memo or self._remember()
        return self._memo

    def _remember(self) -> Memo:
        if (earlier := self._earlier) and earlier.holds_for(self._index.seen, self._terms):
            return earlier
        self._keep(memo := Memo(self._index, self._terms, earlier), earlier)
        return memo

    def select(self, filters: Filters, *, erased_too: bool = False) -> Selection:
        rows = self.memo.outlines.rows if erased_too else self.memo.outlines.visible
        return selection.select_among(self.db, rows, filters, self._zone)

    def by_day(self, chosen: Selection) -> dict[int, list[Tally]]:
        """Return each session's tallies, of any model."""
        if not self._last or self._last[0] is not chosen:  # A page groups the same in several ways.
            self._last = chosen, self.memo.sums("day", chosen, self._read_days)
        return self._last[1]

    def share(self, chosen: Selection, by: str) -> Share:
        """Return what a report with this grouping needs."""
        if by == "subagent":
            read = partial(totals.tallies, self.db, prices=self._prices, key="thread")
            return Share(chosen, self.memo.sums("thread", chosen, read))
        if by != "tool":
            return Share(chosen, self.by_day(chosen))
        usage.check_tool_filters(chosen.model)
        used = self.memo.sums("tool", chosen, partial(usage.tool_tallies, self.db))
        return Share(chosen, self.by_day(chosen), list(chain.from_iterable(used.values())))

    def tallies(self, chosen: Selection) -> list[Tally]:
        found, model = chain.from_iterable(self.by_day(chosen).values()), chosen.model
        return [tally for tally in found if tally.model == model] if model else list(found)

    def views(self, rows: Mapping[int, SessionRow]) -> list[Session]:
        return totals.views(self.db, rows, self.tallies(Selection(rows, zone=self._zone)))

    def during(self, periods: Sequence[Period]) -> Iterator[Tally]:
        for period in periods:
            near = self.memo.outlines.during(period.since_ms, period.until_ms)
            for chosen in objective_traces.selections(period, near):
                yield from self.tallies(chosen._replace(zone=self._zone))

    def matching(self, chosen: Selection) -> list[SessionRow]:
        """As `totals.matching`."""
        if not chosen.since_ms and not chosen.model:
            return list(chosen.sessions.values())
        active = {tally.session for tally in self.tallies(chosen)}
        return [row for row in chosen.sessions.values() if row.id in active]

    def _read_days(self, chosen: Selection) -> list[Tally]:
        outlines = [self.memo.outlines.of[session] for session in chosen.sessions]
        since_ms = max(min(each.since_ms for each in outlines), chosen.since_ms)
        until_ms = min(max(each.until_ms for each in outlines), chosen.until_ms)
        slots = range(since_ms // SLOT_MS, (until_ms - 1) // SLOT_MS + 1)
        known = slots if len(slots) <= FEW_SLOTS else None
        return usage.daily_tallies(self.db, chosen, self._prices, known)
