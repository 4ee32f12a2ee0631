"""Remember what each session sums to, so that a question reads only those that have changed."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from typing import Any, Protocol, TypeVar

from provevi.index import selection
from provevi.index.index import Index, Position
from provevi.index.search_vocabulary import Vocabulary
from provevi.index.selection import Outline, Selection


class OfSession(Protocol):
    @property
    def session(self) -> int: ...


T = TypeVar("T", bound=OfSession)


class Memo:
    """It holds for one state of one index, so threads that see that state can share it."""

    def __init__(
        self, index: Index, position: Position, terms: Hashable, earlier: "Memo | None" = None
    ) -> None:
        """`terms` stands for all else that the sums depend on, such as the prices."""
        self._terms, self._position = terms, position
        self._known: dict[str, dict[int, list[Any]]] = {}
        self.vocabulary: Vocabulary = Vocabulary()
        if earlier and earlier._leads_to(self, index):
            self.vocabulary = earlier.vocabulary
            changed = selection.outlines(index.db, earlier._position.watermark)
            self._outlines: dict[int, Outline] = earlier._outlines | changed
            for name, known in earlier._known.copy().items():
                self._known[name] = kept = known.copy()
                for session in changed:
                    kept.pop(session, None)
        else:
            self._outlines = selection.outlines(index.db)
        self.outlines = selection.in_order(self._outlines.values())
        self._outlines = {each.row.id: each for each in self.outlines}  # Quick to sort next time.

    def holds_for(self, position: Position, terms: Hashable) -> bool:
        return terms == self._terms and self._position[:3] == position[:3]

    def sums(
        self, name: str, chosen: Selection, read: Callable[[Selection], Iterable[T]]
    ) -> list[T]:
        """Return what `read(chosen)` would, for any model. `name` tells one `read` from another."""
        known, (sessions, _, since_ms, until_ms, zone) = self._known.setdefault(name, {}), chosen
        inside, cut = [], {}
        for row, _, _, start_ms, end_ms in map(self._outlines.__getitem__, sessions):
            if since_ms <= start_ms and end_ms <= until_ms:
                inside.append(row.id)
            elif since_ms < end_ms and start_ms < until_ms:
                cut[row.id] = row
        if new := {each: sessions[each] for each in inside if each not in known}:
            by_session = defaultdict(list)
            for each in read(Selection(new, zone=zone)):
                by_session[each.session].append(each)
            known |= {session: by_session[session] for session in new}
        found = [each for session in inside for each in known[session]]
        return [*found, *read(chosen._replace(sessions=cut, model=None))] if cut else found

    def _leads_to(self, later: "Memo", index: Index) -> bool:
        version, watermark, last_header = self._position[:3]
        return (
            (self._terms, version) == (later._terms, later._position.version)
            and watermark <= later._position.watermark
            and last_header == index.ledger.header(watermark - 1)
        )
