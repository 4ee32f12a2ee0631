"""Several members' stores, open for one question. No member's fault stops the others' answer."""

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from typing import NamedTuple, TypeVar

from msgspec.structs import replace

from provevi import database
from provevi.api.store import Store
from provevi.database import DAMAGE
from provevi.errors import NotFound, TooLarge, Unavailable, WrongCall
from provevi.hub.hub import Hub
from provevi.hub.stores import CATCH_UP_ENTRIES, Indexing, MemberStore
from provevi.hub.team.part import Part
from provevi.index.index import Position
from provevi.index.memory.memo import Terms
from provevi.index.selection import Selection, SessionRow
from provevi.model.hub import Member
from provevi.model.team import LeftOut
from provevi.model.views import Filters

T = TypeVar("T")

INDEXING = "Their record is being indexed."
UNREADABLE = "Their record can't be read. The hub's log says why."
MOST_CANDIDATES = 8

log = logging.getLogger("provevi.hub")


class _Lent(NamedTuple):
    member: Member
    store: MemberStore
    own: ExitStack  # Gives the store back.
    view: ExitStack  # Ends its snapshot.


class Team:
    def __init__(self, hub: Hub, members: Sequence[Member], held: ExitStack) -> None:
        self.hub, self.members = hub, members
        settings, self.prices = hub.settings.current()
        self.zone = settings.usage.zone()
        self.parts: list[Part] = []
        self._left_out: dict[str, str] = {}
        self._selected: dict[tuple[Filters, bool], dict[Part, Selection]] = {}
        self._allowance = CATCH_UP_ENTRIES
        self._damaged: set[Store] = set()
        self._terms, self._memos = Terms.now(self.prices, self.zone), hub.memory.memos()
        stored = hub.with_stores(members)
        self._snapshot = held.enter_context(hub.registry.reading())
        held.enter_context(database.reading(self._snapshot))
        lent: list[_Lent] = []
        for member in stored:
            with self._containing(member):
                lent.append(self._lend(member, held))
        positions = self._snapshot.side_by_side([partial(_position, each.store) for each in lent])
        for each, position in zip(lent, positions, strict=True):
            with self._containing(each.member), each.own:
                self._open(each, position)
                held.push(each.own.pop_all())

    @property
    def left_out(self) -> list[LeftOut]:
        return [LeftOut(*each) for each in sorted(self._left_out.items())]

    def each(self, ask: Callable[[Part], T], *, in_turn: bool = False) -> list[tuple[Part, T]]:
        """A member whose store fails is left out from then on.

        Unless they are asked `in_turn`, see `side_by_side` for what `ask` may do.
        """

        def attempt(part: Part) -> tuple[Part, T] | None:
            with self._containing(part.member, part.store):
                answer = ask(part)
                part.store.release_memory()  # Or each would keep all that it has read.
                return part, answer
            return None

        calls = [partial(attempt, part) for part in self.parts]
        answers = [call() for call in calls] if in_turn else self._snapshot.side_by_side(calls)
        self.parts = [part for part in self.parts if part.name not in self._left_out]
        return list(filter(None, answers))

    def select(self, filters: Filters, *, erased_too: bool = False) -> dict[Part, Selection]:
        """Every member gets the same period, though a duration counts back from now."""
        owner, row = self.locate(filters, erased_too) if filters.session else (None, None)
        others = replace(filters, session=None)
        if (key := (others, erased_too)) not in self._selected:
            found = self.each(lambda part: part.select(others, erased_too=erased_too))
            self._selected[key] = {
                part: found[0][1]._replace(sessions=chosen.sessions) for part, chosen in found
            }
        return {
            part: chosen._replace(sessions={row.id: row}) if row else chosen
            for part, chosen in self._selected[key].items()
            if owner in (None, part) and part.name not in self._left_out
        }

    def locate(self, filters: Filters, erased_too: bool = False) -> tuple[Part, SessionRow]:
        """Return the one session that the filters name, by an id, the start of one, or "last"."""
        name = filters.session or ""

        def candidates(part: Part) -> list[SessionRow]:
            if name != "last":
                chosen = part.select(replace(filters, session=None), erased_too=erased_too)
                return [row for row in chosen.sessions.values() if row.name.startswith(name)]
            with suppress(NotFound):
                return list(part.select(filters, erased_too=erased_too).sessions.values())
            return []

        found = [(part, row) for part, rows in self.each(candidates) for row in rows if name]
        if name == "last":
            found = sorted(found, key=lambda each: -each[1].last_ms)[:1]
        found = [each for each in found if each[1].name == name] or found
        if len(found) > 1:
            names = ", ".join(f"{row.name} of {part.name}" for part, row in found[:MOST_CANDIDATES])
            more = ", …" if found[MOST_CANDIDATES:] else ""
            raise WrongCall(
                f"{len(found)} sessions start with {name!r}: {names}{more}. "
                "Give more of the id, or `member`."
            )
        if not found:
            unasked = "".join(
                f" {each.member} is left out: {each.reason}" for each in self.left_out
            )
            raise NotFound(f"No session that you may read starts with {name!r}.{unasked}")
        return found[0]

    def _lend(self, member: Member, held: ExitStack) -> _Lent:
        with ExitStack() as own:
            store = own.enter_context(self.hub.store(member))
            own.callback(self._mend, store)
            view = own.enter_context(ExitStack())
            view.enter_context(store.index.db.sharing(self._snapshot))
            view.enter_context(database.reading(store.index.db))
            return _Lent(member, store, held.enter_context(own.pop_all()), view)

    def _open(self, lent: _Lent, position: Position | None) -> None:
        member, store, own, view = lent
        if not (position and store.is_fresh(position)):
            view.close()
            self._catch_up(member, store, own)
        earlier = self._memos.get(member.id)
        self.parts.append(Part(member, store, self._terms, self.hub.memory, earlier))

    def _catch_up(self, member: Member, store: MemberStore, held: ExitStack) -> None:
        if (backlog := store.backlog()) > self._allowance:
            self.hub.behind.add(member.id)
            raise Indexing
        self._allowance -= backlog
        if store.index.watermark >= 0:  # A rebuild would wait for the snapshot to end.
            held.enter_context(store.index.db.sharing(self._snapshot))
        held.enter_context(store.snapshot())
        if not store.index.position():  # An erasure has just come.
            raise Indexing

    def _mend(self, store: Store) -> None:
        if store in self._damaged:
            with suppress(database.DatabaseError):
                store.index.clear()

    @contextmanager
    def _containing(self, member: Member, store: Store | None = None) -> Iterator[None]:
        try:
            yield
        except (WrongCall, TooLarge, Unavailable):  # An outage is no one member's fault.
            raise
        except Indexing:
            self._left_out[member.name] = INDEXING
        except Exception as error:
            log.exception("The store of %s is left out of an answer", member.name)
            self._left_out[member.name] = UNREADABLE
            if store and isinstance(error, DAMAGE):
                self._damaged.add(store)


def _position(store: MemberStore) -> Position | None:
    with suppress(Exception):  # It comes again in catching up, and is contained there.
        return store.index.position()
    return None


@contextmanager
def opened(hub: Hub, members: Sequence[Member]) -> Iterator[Team]:
    """This neither checks a permission nor records a read."""
    with ExitStack() as held:
        yield Team(hub, members, held)
