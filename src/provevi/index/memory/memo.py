"""Remember what each session sums to, so that a question reads only those that have changed."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from datetime import date, datetime, timedelta, tzinfo
from typing import Any, NamedTuple, Protocol, TypeVar

from provevi.index.index import Index, Position
from provevi.index.memory.findings import Findings
from provevi.index.memory.outlines import Outline, Outlines
from provevi.index.search.vocabulary import Vocabulary
from provevi.index.selection import Selection
from provevi.pricing.prices import Prices

MOST_PERIODS = 200  # For which parts of sessions are kept. A duration is a new one each time.


class OfSession(Protocol):
    @property
    def session(self) -> int: ...


T = TypeVar("T", bound=OfSession)

Known = dict[int, tuple[Outline, list[Any]]]  # Each holds while its session has that very outline.


class Terms(NamedTuple):
    """All else that sums depend on."""

    prices: Prices
    zone: tzinfo | None
    offset: timedelta | None  # The machine's own zone changes as it travels.
    today: date  # What has no date has today's price.

    @classmethod
    def now(cls, prices: Prices, zone: tzinfo | None) -> "Terms":
        return cls(prices, zone, datetime.now().astimezone(zone).utcoffset(), date.today())


class Memo:
    """It holds for one state of one index, so threads that see that state can share it."""

    def __init__(self, index: Index, terms: Terms, earlier: "Memo | None" = None) -> None:
        self._terms, self.position = terms, index.seen
        self._whole: dict[str, Known] = {}
        self._parts: dict[tuple[str, int, int], Known] = {}
        self.vocabulary: Vocabulary = Vocabulary()
        self.findings: Findings = Findings()
        self.outlines: Outlines
        if earlier and earlier._leads_to(index.seen, index):
            self.outlines = earlier.outlines.updated(index.db, earlier.position.watermark)
            self.vocabulary, self.findings = earlier.vocabulary, earlier.findings
            if terms == earlier._terms:
                self._whole, self._parts = earlier._whole, earlier._parts
        else:
            self.outlines = Outlines.read(index.db)

    def holds_for(self, position: Position, terms: Terms) -> bool:
        return terms == self._terms and self.position[:3] == position[:3]

    def sums(
        self, name: str, chosen: Selection, read: Callable[[Selection], Iterable[T]]
    ) -> dict[int, list[T]]:
        """Return what `read(chosen)` would for any model, by session. `name` stands for `read`.

        A session has the very same list until it changes.
        """
        (sessions, _, since_ms, until_ms, _), outlines = chosen, self.outlines.of
        whole, period = self._whole.setdefault(name, {}), (name, since_ms, until_ms)
        parts = self._parts.get(period, {})
        found: dict[int, list[T]] = {}
        due: dict[int, Known] = {}
        for session in sessions:
            outline = outlines[session]
            start_ms, end_ms = outline.since_ms, outline.until_ms
            if since_ms < end_ms and start_ms < until_ms:
                known = whole if since_ms <= start_ms and end_ms <= until_ms else parts
                if (kept := known.get(session)) and kept[0] is outline:
                    found[session] = kept[1]
                else:
                    found[session], due[session] = [], known
        if due:
            by_session, rows = defaultdict(list), {each: sessions[each] for each in due}
            for each in read(chosen._replace(sessions=rows, model=None)):
                by_session[each.session].append(each)
            for session, known in due.items():
                found[session] = own = by_session[session]
                known[session] = outlines[session], own
            if parts:
                if len(self._parts) >= MOST_PERIODS:
                    self._parts.clear()
                self._parts[period] = parts
        return found

    def _leads_to(self, later: Position, index: Index) -> bool:
        build, watermark, last_header = self.position[:3]
        return (
            build == later.build
            and watermark <= later.watermark
            and last_header == index.ledger.header(watermark - 1)
        )
