"""The activities and texts that a search may find, whatever its words."""

from collections.abc import Iterator
from typing import NamedTuple

from provevi.database import NO_LIMIT, Connection, among
from provevi.database.interface import Value, Wanted
from provevi.index import texts
from provevi.index.aliases import load_aliases, resolve
from provevi.index.nodes import Node
from provevi.index.search.proposals import in_prompts
from provevi.index.selection import CHOSEN, Selection
from provevi.model.search import Query

BEST_FIRST, NEWEST_FIRST = "weight DESC, at_ms DESC", "at_ms DESC, weight DESC"
FEW_TEXTS = 200
LATELY_MS = (600_000, 86_400_000)  # Before the last activity. These stretches are asked for first.

Values = dict[str, Value]

_PROMPT = f"weight = {texts.WEIGHTS['prompt']}"  # As the index of prompts has it.


class Candidate(NamedTuple):
    id: int
    activity: int
    session: int
    entry: int
    number: int
    weight: int
    at_ms: int
    shelf: int  # Which of the stores in the search it is from.


class Scope:
    def __init__(self, db: Connection, chosen: Selection, query: Query, shelf: int) -> None:
        self._db, self._chosen, self._query = db, chosen, query
        self._found_texts: tuple[str, Values] | None = None
        self._values: Values = {
            "sessions": among(chosen.sessions)[0],
            "since": chosen.since_ms,
            "until": chosen.until_ms,
            "shelf": shelf,
            "kind": query.kind,
            "tool": query.tool,
            "weight": texts.WEIGHTS[query.field] if query.field else None,
        }
        if query.file:
            from provevi.index import files

            self._values["touching"] = among(files.touching(db, query.file))[0]
        conditions = {
            "kind = :kind": query.kind,
            "lower(tool) = lower(:tool)": query.tool,
            "status = 'error'": query.error,
            "activities.id IN (SELECT value FROM json_each(:touching))": query.file,
        }
        self._filter = " AND ".join(sql for sql, given in conditions.items() if given)
        self._allowed = f"kind IS NOT NULL AND {self._filter or 'TRUE'}"

    def candidates(self, match: Wanted, order: str, limit: int = NO_LIMIT) -> Iterator[Candidate]:
        """`match` is a query for the word index. `node` has the last word on each."""
        return self._candidates(match, order, limit, *self._texts)

    def prompts(self, match: Wanted, limit: int, after_ms: int | None) -> Iterator[Candidate]:
        """Return the best `candidates` that are prompts, and later than a time."""
        condition, values = self._texts
        condition, later = f"{condition} AND {_PROMPT}", ""
        if after_ms is not None:  # So the rows of the earlier ones aren't read.
            later = f"SELECT id FROM texts WHERE {_PROMPT} AND at_ms > :after"
            condition += "" if match else " AND at_ms > :after"
        match, values = in_prompts(match), values | {"after": after_ms}
        return self._candidates(match, BEST_FIRST, limit, condition, values, later)

    def _candidates(
        self, match: Wanted, order: str, limit: int, condition: str, values: Values, among: str = ""
    ) -> Iterator[Candidate]:
        tables = "texts"
        if match:
            proposals, words = self._db.words.proposals(match, among)
            tables, values = f"({proposals}) AS found CROSS JOIN texts", values | words
            condition = f"id = proposed AND {condition}"
        fetch = self._db.stream if limit == NO_LIMIT else self._db.execute
        rows = fetch(
            f"""
            SELECT id, activity, session, entry, number, weight, at_ms, :shelf FROM {tables}
            WHERE {condition} ORDER BY {order}, activity, number, id LIMIT :limit
            """,
            values | {"limit": limit},
        )
        return map(Candidate._make, rows)

    def is_small(self) -> bool:
        """Whether reading all its texts takes less time than a scan of the vocabulary."""
        condition, values = self._texts
        query = f"SELECT 1 FROM texts WHERE {condition} LIMIT 1 OFFSET {FEW_TEXTS}"
        return self._db.execute(query, values).get is None

    @property
    def _texts(self) -> tuple[str, Values]:
        """Before Python 3.12, a `cached_property` would hold a lock over the question."""
        self._found_texts = self._found_texts or self._find_texts()
        return self._found_texts

    def _find_texts(self) -> tuple[str, Values]:
        condition = f"session {CHOSEN} AND (at_ms = 0 OR at_ms >= :since)"
        condition += " AND weight = :weight" if self._query.field else ""
        if not self._filter:
            return condition, self._values
        # A text may name its activity by an alias. A chain of aliases is rare, and passes.
        names = self._db.execute(
            f"""
            WITH allowed AS MATERIALIZED (SELECT id FROM activities WHERE {self._allowed})
            SELECT id FROM allowed UNION ALL
            SELECT id FROM aliases WHERE activity IN (SELECT id FROM allowed)
                OR activity IN (SELECT id FROM aliases)
            """,
            self._values,
        )
        named = "activity IN (SELECT value FROM json_each(:names))"
        (listed,) = among(name for (name,) in names)
        return f"{named} AND {condition}", self._values | {"names": listed}

    def activities(self) -> Iterator[tuple[int, int, int]]:
        """Yield each with a session that holds it and its time, newest first. `node` decides."""
        sessions, _, since_ms, until_ms, _ = self._chosen
        last_ms = min(max((row.last_ms for row in sessions.values()), default=0), until_ms)
        has_own_index = self._query.error or self._query.file
        for lately_ms in () if has_own_index else LATELY_MS:
            if (start_ms := last_ms - lately_ms) > since_ms:
                yield from self._db.execute(*self._activities("session", start_ms, until_ms))
                until_ms = start_ms
        # For the rest, a scan is quicker than the index by session.
        yield from self._db.stream(*self._activities("session + 0", since_ms, until_ms))

    def _activities(self, owner: str, since_ms: int, until_ms: int) -> tuple[str, Values]:
        allowed = f"{self._allowed} AND at_ms >= :since AND at_ms < :until"
        query = f"""
            SELECT id, session, at_ms FROM activities WHERE {owner} {CHOSEN} AND {allowed}
            UNION ALL
            SELECT id, min(holders.session), at_ms FROM holders JOIN activities ON id = activity
            WHERE holders.session {CHOSEN} AND activities.session NOT {CHOSEN} AND {allowed}
            GROUP BY id, at_ms
            ORDER BY 3 DESC, 1
        """
        return query, self._values | {"since": since_ms, "until": until_ms}

    def node(self, activity: int, holder: int) -> tuple[Node, int] | None:
        """Return an activity that is in scope, and the session to show it in."""
        query = (
            "SELECT session, name, claims FROM activities JOIN sessions ON sessions.id = session "
            f"WHERE activities.id = :activity AND {self._allowed}"
        )
        if not (row := self._db.execute(query, self._values | {"activity": activity}).get):
            named = resolve(load_aliases(self._db, [activity]), activity)  # An alias has no row.
            return None if named == activity else self.node(named, holder)
        node, chosen = Node(activity, *row[1:]), self._chosen
        in_period = chosen.since_ms <= node.at_ms < chosen.until_ms
        if not in_period or self._query.kind not in (None, node.label[0]):
            return None
        return node, row[0] if row[0] in chosen.sessions else holder
