"""One member's store, in one snapshot, and what is remembered of it."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import date, tzinfo
from functools import partial
from itertools import chain

from provevi.api.store import Store
from provevi.hub.team.memory import Memory
from provevi.index import objective_traces, selection, totals, usage
from provevi.index.index import Position
from provevi.index.memo import Memo
from provevi.index.objectives import Period
from provevi.index.schema import SLOT_MS
from provevi.index.selection import Selection, SessionRow
from provevi.index.totals import Tally
from provevi.model.hub import Member
from provevi.model.views import Filters
from provevi.pricing.prices import Prices

FEW_SLOTS = 1000  # Among so many, the days are found sooner than by asking which slots are in use.


class Part:
    def __init__(
        self,
        member: Member,
        store: Store,
        position: Position,
        prices: Prices,
        zone: tzinfo | None,
        memory: Memory,
        earlier: Memo | None,
    ) -> None:
        self.member, self.name, self.store, self.db = member, member.name, store, store.index.db
        self._position, self._prices, self._zone = position, prices, zone
        self._memory, self._earlier = memory, earlier
        self._memo: Memo | None = None
        self._last: tuple[Selection, dict[int, list[Tally]]] | None = None

    @property
    def memo(self) -> Memo:
        """Before Python 3.12, a `cached_property` would make all requests wait for one."""
        self._memo = self._memo or self._remember()
        return self._memo

    def _remember(self) -> Memo:
        # What has no date has today's price.
        terms, earlier = (self._prices, self._zone, date.today()), self._earlier
        if earlier and earlier.holds_for(self._position, terms):
            return earlier
        memo = Memo(self.store.index, self._position, terms, earlier)
        self._memory.keep(self.member.id, memo, earlier)
        return memo

    def select(self, filters: Filters, *, erased_too: bool = False) -> Selection:
        rows = self.memo.outlines.rows if erased_too else self.memo.outlines.visible
        return selection.select_among(self.db, rows, filters, self._zone)

    def by_day(self, chosen: Selection) -> dict[int, list[Tally]]:
        """Return each session's tallies, of any model."""
        if not self._last or self._last[0] is not chosen:  # A page groups the same in several ways.
            self._last = chosen, self.memo.sums("day", chosen, self._read_days)
        return self._last[1]

    def by_thread(self, chosen: Selection) -> dict[int, list[Tally]]:
        read = partial(totals.tallies, self.db, prices=self._prices, key="thread")
        return self.memo.sums("thread", chosen, read)

    def tallies(self, chosen: Selection) -> list[Tally]:
        return list(of_model(chain.from_iterable(self.by_day(chosen).values()), chosen.model))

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


def of_model(found: Iterable[Tally], model: str | None) -> Iterable[Tally]:
    return [tally for tally in found if tally.model == model] if model else found
