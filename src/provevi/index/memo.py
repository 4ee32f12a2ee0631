"""Remember what each session sums to, so that a question reads only those that have changed."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from typing import Any, Protocol, TypeVar

from provevi.index.index import Index, Position
from provevi.index.outlines import Outline, Outlines
from provevi.index.search.vocabulary import Vocabulary
from provevi.index.selection import Selection

MOST_PERIODS = 200  # For which parts of sessions are kept. A duration is a new one each time.


class OfSession(Protocol):
    @property
    def session(self) -> int: ...


T = TypeVar("T", bound=OfSession)

Known = dict[int, tuple[Outline, list[Any]]]  # Each holds while its session has that very outline.


class Memo:
    """It holds for one state of one index, so threads that see that state can share it."""

    def __init__(
        self, index: Index, position: Position, terms: Hashable, earlier: "Memo | None" = None
    ) -> None:
        """`terms` stands for all else that the sums depend on, such as the prices."""
        self._terms, self.position = terms, position
        self._whole: dict[str, Known] = {}
        self._parts: dict[tuple[str, int, int], Known] = {}
        self.vocabulary: Vocabulary = Vocabulary()
        self.outlines: Outlines
        if earlier and earlier._leads_to(position, index):
            self.outlines = earlier.outlines.updated(index.db, earlier.position.watermark)
            self.vocabulary = earlier.vocabulary
            if terms == earlier._terms:
                self._whole, self._parts = earlier._whole, earlier._parts
        else:
            self.outlines = Outlines.read(index.db)

    def holds_for(self, position: Position, terms: Hashable) -> bool:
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
        version, watermark, last_header = self.position[:3]
        return (
            version == later.version
            and watermark <= later.watermark
            and last_header == index.ledger.header(watermark - 1)
        )
