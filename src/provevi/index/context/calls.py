"""Walk along one thread of a session, decoding only the activities that are passed."""

from collections.abc import Iterable, Iterator
from functools import cache
from itertools import groupby

from provevi.agents import registry
from provevi.agents.requests import Purpose
from provevi.database import AMONG, Connection, among
from provevi.index import claims
from provevi.index.aliases import load_aliases, resolve
from provevi.index.nodes import Node
from provevi.index.selection import FOREVER_MS, SessionRow
from provevi.model.facts import Kind

COMPACTION = "compaction"  # The name of the event.

_NODE = """
    SELECT activities.id, sessions.name, claims
    FROM activities JOIN sessions ON sessions.id = session WHERE activities.id = ?
"""
_BETWEEN = """
    SELECT at_ms, id, kind FROM activities WHERE session = ?1 AND at_ms BETWEEN ?2 AND ?3
    UNION
    SELECT at_ms, id, kind FROM holders JOIN activities ON id = activity
    WHERE holders.session = ?1 AND at_ms BETWEEN ?2 AND ?3
"""


def node(db: Connection, activity: int) -> Node | None:
    row = db.execute(_NODE, (resolve(load_aliases(db, [activity]), activity),)).get
    return Node(*row) if row else None


def shown_ids(db: Connection, agent: str, keys: Iterable[str]) -> dict[str, str]:
    """Return the id of each activity that exists."""
    ids = {key: claims.identify(agent, key) for key in keys}
    aliases = load_aliases(db, ids.values())
    ids = {key: resolve(aliases, found) for key, found in ids.items()}
    query = f"SELECT id FROM activities WHERE kind IS NOT NULL AND id {AMONG}"
    shown = {found for (found,) in db.execute(query, among(ids.values()))}
    return {key: f"{found:016x}" for key, found in ids.items() if found in shown}


class Threads:
    """A thread is the id of a subagent, or None for the session's own."""

    def __init__(self, db: Connection, session: SessionRow) -> None:
        self._db, self.session = db, session
        adapter = registry.get(session.agent)
        self._purposes = adapter.purposes if adapter else {}
        self._resolved = cache(self._resolve)

    def thread(self, of: Node) -> int | None:
        return self._resolved(of.fact.thread) if of.fact.thread else None

    def purpose(self, call: Node) -> Purpose:
        if (stated := call.details.get("purpose")) is None:
            return "aside" if call.fact.guest else "conversation"
        fitting = (kind for start, kind in self._purposes.items() if str(stated).startswith(start))
        return next(fitting, "aside")

    def is_step(self, each: Node) -> bool:
        """Whether it is a model call that carries the conversation on."""
        return each.label[0] == "model_call" and self.purpose(each) == "conversation"

    def is_compaction(self, each: Node) -> bool:
        if each.label[0] == "model_call":
            return each.status == "ok" and self.purpose(each) == "compaction"
        return each.label == ("event", COMPACTION) and each.status == "ok"

    def before(self, end: Node | None, *kinds: Kind) -> Iterator[Node]:
        """Yield the activities of every thread, newest first."""
        found = self._between(0, end.at_ms if end else FOREVER_MS, kinds, newest_first=True)
        return (each for each in found if not end or each.order() < end.order())

    def after(self, start: Node, *kinds: Kind) -> Iterator[Node]:
        return (each for each in self.since(start.at_ms, *kinds) if each.order() > start.order())

    def since(self, at_ms: int, *kinds: Kind) -> Iterator[Node]:
        return self._between(at_ms, FOREVER_MS, kinds, newest_first=False)

    def within(self, thread: int | None, found: Iterable[Node]) -> Iterator[Node]:
        return (each for each in found if self.thread(each) == thread)

    def previous(self, call: Node) -> tuple[Node | None, bool]:
        """Return the last step that didn't fail, and whether a compaction has followed it."""
        compacted = False
        for each in self.within(self.thread(call), self.before(call, "model_call", "event")):
            if self.is_step(each) and each.status != "error":
                return each, compacted
            compacted |= self.is_compaction(each)
        return None, compacted

    def _between(
        self, since_ms: int, until_ms: int, kinds: tuple[Kind, ...], newest_first: bool
    ) -> Iterator[Node]:
        every = self._db.execute(_BETWEEN, (self.session.id, since_ms, until_ms))
        rows = sorted((row for row in every if row[2] in kinds), reverse=newest_first)
        for _, moment in groupby(rows, lambda row: row[0]):
            found = (Node(*self._db.execute(_NODE, (row[1],)).get) for row in moment)
            yield from sorted(found, key=Node.order, reverse=newest_first)

    def _resolve(self, key: str) -> int:
        found = claims.identify(self.session.agent, key)
        return resolve(load_aliases(self._db, [found]), found)
