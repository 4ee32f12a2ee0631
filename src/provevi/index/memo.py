"""Remember what each session sums to, so that a question reads only those that have changed."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from typing import Any, Protocol, TypeVar

from provevi.database import Connection
from provevi.index import schema
from provevi.index.index import Index
from provevi.index.schema import SLOT_MS
from provevi.index.search_vocabulary import Vocabulary
from provevi.index.selection import Selection


class OfSession(Protocol):
    @property
    def session(self) -> int: ...


T = TypeVar("T", bound=OfSession)


class Memo:
    """It holds for one state of one index, so threads that see that state can share it."""

    def __init__(self, index: Index, terms: Hashable, earlier: "Memo | None" = None) -> None:
        """`terms` stands for all else that the sums depend on, such as the prices."""
        db = index.db
        self._terms = terms
        self._version, self._watermark, self._last_header = _progress(db)
        query = f"SELECT session, min(slot), max(slot) + 1, {schema.SUMS} FROM rollups GROUP BY 1"
        self._outlines: dict[int, tuple[Any, ...]] = {row[0]: row[1:] for row in db.execute(query)}
        self._known: dict[str, dict[int, list[Any]]] = {}
        self.vocabulary: Vocabulary = Vocabulary()
        if earlier and earlier._leads_to(self, index):
            self.vocabulary = earlier.vocabulary
            # `changes` leaves out a session that has only lost an activity, as to a fork's parent.
            query = "SELECT DISTINCT session FROM changes WHERE entry >= ?"
            changed = {session for (session,) in db.execute(query, (earlier._watermark,))}
            same = [
                session
                for session, outline in self._outlines.items()
                if session not in changed and earlier._outlines.get(session) == outline
            ]
            for name, known in earlier._known.copy().items():
                self._known[name] = {each: known[each] for each in same if each in known}

    def holds_for(self, index: Index, terms: Hashable) -> bool:
        own = self._version, self._watermark, self._last_header
        return terms == self._terms and own == _progress(index.db)

    def sums(
        self, name: str, chosen: Selection, read: Callable[[Selection], Iterable[T]]
    ) -> list[T]:
        """Return what `read(chosen)` would, for any model. `name` tells one `read` from another."""
        known = self._known.setdefault(name, {})
        inside, cut = [], {}
        for session, row in chosen.sessions.items():
            if not (outline := self._outlines.get(session)):
                cut[session] = row
            elif (
                chosen.since_ms <= outline[0] * SLOT_MS and outline[1] * SLOT_MS <= chosen.until_ms
            ):
                inside.append(session)
            elif chosen.since_ms < outline[1] * SLOT_MS and outline[0] * SLOT_MS < chosen.until_ms:
                cut[session] = row
        if new := {each: chosen.sessions[each] for each in inside if each not in known}:
            by_session = defaultdict(list)
            for each in read(Selection(new, zone=chosen.zone)):
                by_session[each.session].append(each)
            known |= {session: by_session[session] for session in new}
        found = [each for session in inside for each in known[session]]
        return [*found, *read(chosen._replace(sessions=cut, model=None))] if cut else found

    def _leads_to(self, later: "Memo", index: Index) -> bool:
        return (
            (self._terms, self._version) == (later._terms, later._version)
            and self._watermark <= later._watermark
            and self._last_header == index.ledger.header(self._watermark - 1)
        )


def _progress(db: Connection) -> tuple[str, int, bytes | None]:
    found: tuple[str, int, bytes | None] = db.execute(
        "SELECT version, watermark, last_header FROM progress"
    ).get
    return found
