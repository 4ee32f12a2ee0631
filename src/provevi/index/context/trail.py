"""Give an adapter the records around a model call, reading no more than it asks for."""

from collections.abc import Iterable, Iterator
from copy import copy
from functools import lru_cache
from itertools import islice

from provevi.agents import registry
from provevi.agents.requests import Kept, Request
from provevi.database import Connection
from provevi.index import claims
from provevi.index.context import calls
from provevi.index.index import Index
from provevi.index.nodes import Node
from provevi.model.records import Record

FIRST_PAGE, LARGEST_PAGE = 8, 512  # In entries.
OPEN_BLOCKS = 4

_BEFORE = "SELECT id FROM entries WHERE source = ? AND id < ? ORDER BY id DESC LIMIT ?"
_AFTER = "SELECT id FROM entries WHERE source = ? AND id > ? ORDER BY id LIMIT ?"
_FILES = """
    SELECT source FROM session_sources JOIN sources ON sources.id = source
    WHERE session = ? AND route = 'file'
"""


class Shelf:
    """Reads records for one question. Neighbouring calls share most of theirs."""

    def __init__(self, index: Index, agent: str) -> None:
        self.db: Connection = index.db
        self.agent = agent
        # A chain of calls is followed one at a time, mostly within one large block.
        self._ledger = copy(index.ledger)
        vars(self._ledger)["slots"] = lru_cache(OPEN_BLOCKS)(index.ledger.slots)
        self._read: dict[int, Kept | None] = {}

    def request(self, call: Node) -> Request | None:
        """Return what a model call sent, if its agent's records tell."""
        adapter = registry.get(self.agent)
        is_call = call.label[0] == "model_call"
        return adapter.request(CallTrail(self, call)) if adapter and is_call else None

    def at(self, ids: Iterable[int]) -> list[Kept]:
        """Leave out what is erased or damaged, and what provevi itself has said."""
        ids = list(ids)
        for entry in self._ledger.entries_at(set(ids).difference(self._read)):
            record = Record.from_body(entry.body) if entry.body else None
            is_agents = record and not record.origin.marker
            self._read[entry.id] = (
                Kept(entry.id, entry.source, record) if record and is_agents else None
            )
        return list(filter(None, map(self._read.get, ids)))

    def walk(self, query: str, source: int, start: int) -> Iterator[Kept]:
        size = FIRST_PAGE
        while ids := [row[0] for row in self._ledger.db.execute(query, (source, start, size))]:
            yield from self.at(ids)
            start, size = ids[-1], min(4 * size, LARGEST_PAGE)


class CallTrail:
    def __init__(self, shelf: Shelf, node: Node) -> None:
        self._shelf, self._node = shelf, node
        self.fact = node.fact

    def records(self, format: str) -> list[Kept]:
        found: list[Kept] = []
        for claim in self._node.claims:
            first = self._shelf.at(claim.entries[:1])  # A source has one format.
            if not first or first[0].record.origin.format == format:
                found += self._shelf.at(sorted(set(claim.entries)))
        return [kept for kept in found if kept.record.origin.format == format]

    def before(self, kept: Kept) -> Iterator[Kept]:
        return self._shelf.walk(_BEFORE, kept.source, kept.entry)

    def after(self, kept: Kept) -> Iterator[Kept]:
        return self._shelf.walk(_AFTER, kept.source, kept.entry)

    def first(self, kept: Kept) -> Kept:
        return next(self._shelf.walk(_AFTER, kept.source, -1))

    def files(self, session: str) -> list[Kept]:
        sources = self._shelf.db.execute(_FILES, (claims.identify(self._shelf.agent, session),))
        walks = [self._shelf.walk(_AFTER, source, -1) for (source,) in sources]
        return [kept for walk in walks for kept in islice(walk, 1)]

    def call(self, key: str) -> "CallTrail | None":
        node = calls.node(self._shelf.db, claims.identify(self._shelf.agent, key))
        return CallTrail(self._shelf, node) if node else None
