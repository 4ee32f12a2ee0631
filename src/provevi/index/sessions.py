"""What is known of each session, and which of several sessions owns what they share."""

from collections.abc import Iterable, Iterator
from typing import Literal

import msgspec
from msgspec import Struct

from provevi.database import AMONG, Connection, among, upsert
from provevi.index import claims
from provevi.model.facts import PROMPT, TASK, Fact, SessionFact

Rank = tuple[int, int, int]
Dated = tuple[int, str]  # A value with its priority. The greatest pair wins, in any order.

UNDATED = 2**62


class SessionState(Struct, omit_defaults=True):
    agent: str
    name: str
    visible: bool = False
    erased: bool = False
    first_ms: int = 0
    last_ms: int = 0
    project: Dated | None = None
    version: Dated | None = None
    branch: Dated | None = None
    title: Dated | None = None
    provider: Dated | None = None
    servers: dict[str, Dated] = {}
    copied_from: set[str] = set()
    # The agent's process, as hooks last told of it.
    process: Literal["started", "running", "ended"] | None = None
    process_ms: int = 0
    process_started_ms: int = 0
    pid: int | None = None
    rank: Rank = (0, 0, 0)  # Of the sessions that hold an activity, the lowest owns it.
    told: set[str] = set()  # The topics that some route reports in full.
    has_stand_ins: bool = False
    runs: set[int] = set()  # The events that say that it is part of a run.
    first_text: int = 0  # None of its rows in `texts` has a lower id.
    # Set if the name has turned out to be that of a thread in another session.
    part_of: str | None = None
    thread: str | None = None
    # A guest may yet move to another host, so what is known of it is kept apart.
    visits: set[tuple[str, int]] = set()  # Its meeting places, each with a time.
    guests: set[str] = set()
    # Of a meeting place.
    invitations: set[tuple[str, int]] = set()
    visitors: set[str] = set()

    def saw(self, at_ms: int | None) -> None:
        if at_ms:
            if at_ms > self.last_ms:  # Each fact comes here twice, and `max` is slow.
                self.last_ms = at_ms
            if not self.first_ms or at_ms < self.first_ms:
                self.first_ms = at_ms

    def add(self, fact: SessionFact) -> None:
        at = fact.at_ms or 0
        self.project = _best(self.project, -(at or UNDATED), fact.project)
        self.version = _best(self.version, at, fact.version)
        self.branch = _best(self.branch, at, fact.branch)
        self.provider = _best(self.provider, at, fact.provider)
        for name, server in (fact.servers or {}).items():
            self.servers[name] = max(self.servers.get(name, (at, server)), (at, server))
        if fact.title and (not self.title or fact.titled_by_user >= self.title[0]):
            self.title = int(fact.titled_by_user), fact.title  # One file has them all, in order.
        self.told.update(fact.tells)
        if fact.erased:
            self.erased = True
            self.saw(at)
        if fact.copied_from:
            self.copied_from.add(fact.copied_from)
        if fact.process:
            self.visible = True
            self.saw(at)
            if fact.process == "started":
                self.process_started_ms = max(self.process_started_ms, at)
            if at >= self.process_ms:
                self.process, self.process_ms, self.pid = fact.process, at, fact.pid

    def absorb(self, part: "SessionState") -> None:
        self.visible, part.visible = self.visible or part.visible, False
        self.saw(part.first_ms)
        self.saw(part.last_ms)
        for name in ("project", "version", "branch", "title", "provider"):
            offers = filter(None, (getattr(self, name), getattr(part, name)))
            setattr(self, name, max(offers, default=None))
        for name, server in part.servers.items():
            self.servers[name] = max(self.servers.get(name, server), server)
        self.told |= part.told
        self.runs |= part.runs
        self.guests |= part.guests
        self.take_activities_of(part)

    def take_activities_of(self, part: "SessionState") -> None:
        self.has_stand_ins |= part.has_stand_ins
        self.first_text = min(filter(None, (self.first_text, part.first_text)), default=0)


decode = msgspec.msgpack.Decoder(SessionState).decode

_COLUMNS = "agent name visible erased project title started_ms last_ms revised state"
_SAVE = upsert("sessions", ["id"], _COLUMNS.split())
_STATE = "SELECT state FROM sessions WHERE id = ?"
_IS_HOLDER = "SELECT 1 FROM holders WHERE session = ? LIMIT 1"
_FIRST_MS = """
    SELECT at_ms FROM activities WHERE session = ? AND at_ms > 0 AND kind IS NOT NULL {}
    ORDER BY at_ms LIMIT 1
"""
_FIRST_CLAIMS = "SELECT claims FROM activities WHERE session = ?1 AND {} ORDER BY at_ms, id LIMIT 1"
# Its first prompt or, without one, its first command or task. And the time of its first activity.
_BEGINNING = """
    SELECT CASE WHEN ?2 = 1 THEN coalesce(({}), ({}), ({})) END, ({})
""".format(
    *map(_FIRST_CLAIMS.format, ("prompts > 0", "kind = 'turn'", "kind = 'subagent'")),
    _FIRST_MS.replace("?", "?1").format(""),
)


def state_of(db: Connection, session: int) -> SessionState:
    return decode(db.execute(_STATE, (session,)).get)


class Sessions:
    """The sessions that one batch touches."""

    def __init__(self, db: Connection) -> None:
        self._db = db
        self._found: dict[tuple[str, str], tuple[int, SessionState]] = {}
        self._saved: dict[int, bytes | None] = {}

    def expect(self, names: Iterable[tuple[str, str]]) -> None:
        """Fetch these in one go, each by its agent and name. Only `get` touches one."""
        self._saved = dict.fromkeys(claims.identify(*each) for each in names)
        query = f"SELECT id, state FROM sessions WHERE id {AMONG}"
        self._saved.update(self._db.execute(query, among(self._saved)))

    def get(self, agent: str, name: str) -> tuple[int, SessionState]:
        if not (found := self._found.get((agent, name))):
            session = claims.identify(agent, name)
            is_expected = session in self._saved
            saved = (
                self._saved[session] if is_expected else self._db.execute(_STATE, (session,)).get
            )
            found = session, decode(saved) if saved else SessionState(agent, name)
            self._found[agent, name] = found
        return found

    def whole(self, agent: str, name: str) -> tuple[int, SessionState]:
        """Return the session that a name stands for, or is a part of."""
        found = self.get(agent, name)
        while found[1].part_of:
            found = self.get(agent, found[1].part_of)
        return found

    def link(self, agent: str, fact: SessionFact) -> bool:
        """Make a thread part of a session, unless it has its place. Return whether that is news."""
        part = self.get(agent, fact.session)[1]
        whole = self.whole(agent, fact.part_of)[1] if fact.part_of else part
        if part.part_of or whole is part:
            return False
        part.part_of, part.thread = fact.part_of, fact.thread
        part.visits.clear()
        whole.absorb(part)
        return True

    def meet(self, agent: str, fact: SessionFact) -> Iterator[tuple[str, str | None]]:
        """Give each guest its nearest host. Yield those that move, each with its former host."""
        visitors, at_ms = set[str](), fact.at_ms or 0
        for name in fact.invites:
            place = self.get(agent, name)[1]
            place.invitations.add((fact.session, at_ms))
            visitors |= place.visitors
        guest = self.get(agent, fact.session)[1]
        if fact.visits and (guest.visits or not guest.part_of):
            guest.visits.add((fact.visits, at_ms))
            self.get(agent, fact.visits)[1].visitors.add(guest.name)
            visitors.add(guest.name)
        for name in sorted(visitors):
            guest = self.get(agent, name)[1]
            former, host = guest.part_of, self._nearest_host(guest)
            if host and host != former:
                self.whole(agent, name)[1].guests.discard(name)
                guest.part_of = host
                self.whole(agent, name)[1].guests.add(name)
                yield name, former

    def keeper(self, agent: str, name: str) -> SessionState:
        """Return the state that takes what is learnt under a name: a guest's, or the whole's."""
        state = self.get(agent, name)[1]
        while state.part_of and not state.visits:
            state = self.get(agent, state.part_of)[1]
        return state

    def place(self, agent: str, fact: Fact) -> tuple[int, SessionState]:
        """Move a fact about a thread into its session, and return that."""
        found = self.get(agent, fact.session)
        while part_of := found[1].part_of:
            if found[1].visits:
                fact.guest = found[1].name
            if fact.key != found[1].thread:
                fact.thread = fact.thread or found[1].thread
            if fact.kind == "turn" and fact.name == PROMPT:
                fact.name = TASK
            fact.session, found = part_of, self.get(agent, part_of)
        return found

    def owner(self, agent: str, names: Iterable[str]) -> str:
        return min(names, key=lambda name: (self.get(agent, name)[1].rank, name))

    def update_ranks(self) -> list[int]:
        """Return the sessions whose rank has changed.

        An original names no session that it copied, and a copy does. Failing that, the original
        is the one whose unshared activity began first, or that had ended before any began.
        """
        changed = []
        holds = self._db.together((_IS_HOLDER, (each,)) for each, _ in self._found.values())
        for (session, state), is_holder in zip(self._found.values(), holds, strict=True):
            if is_holder:
                own_ms = self._db.execute(_FIRST_MS.format("AND NOT shared"), (session,)).get or 0
                copies = -1 if state.erased else len(state.copied_from)  # It keeps what it had.
                rank = copies, own_ms or state.last_ms, int(own_ms > 0)
                if rank != state.rank:
                    state.rank = rank
                    changed.append(session)
        return changed

    def save(self, last_entry: int) -> None:
        found = list(self._found.values())
        parties = [
            [state, *(self.get(state.agent, name)[1] for name in state.guests)]
            for _, state in found
        ]
        beginnings = self._db.together(
            (_BEGINNING, (session, int(not any(each.title for each in party))))
            for (session, _), party in zip(found, parties, strict=True)
        )
        for (session, state), party, [(first, first_ms)] in zip(
            found, parties, beginnings, strict=True
        ):
            title = max(filter(None, (each.title for each in party)), default=None)
            self._db.execute(
                _SAVE,
                (
                    session,
                    state.agent,
                    state.name,
                    not state.part_of and any(each.visible for each in party),
                    state.erased,
                    state.project and state.project[1],
                    title[1]
                    if title
                    else first and claims.derive(claims.decode(first), state.name).summary,
                    first_ms or state.first_ms,
                    max(each.last_ms for each in party),
                    last_entry,
                    claims.encode(state),
                ),
            )

    def _nearest_host(self, guest: SessionState) -> str | None:
        offers = (
            (abs(invited_ms - at_ms), host)
            for place, at_ms in guest.visits
            for host, invited_ms in self.get(guest.agent, place)[1].invitations
            if not self.keeper(guest.agent, host).visits  # Or two might be each other's guests.
        )
        return min(offers, default=(0, None))[1]


def _best(current: Dated | None, priority: int, value: str | None) -> Dated | None:
    return max(current or (priority, value), (priority, value)) if value else current
