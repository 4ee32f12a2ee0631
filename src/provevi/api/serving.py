"""What pages ask of one store, answered from what their process remembers of it."""

from collections.abc import Callable
from functools import partial
from typing import TypeVar

from provevi.api.store import EVERYTHING, Store, query
from provevi.index import live, usage
from provevi.index.memory.memo import Terms
from provevi.index.memory.memory import OWN
from provevi.index.memory.memory import Memory as Memory
from provevi.index.memory.recall import Recall
from provevi.model.audit import Audit
from provevi.model.roster import Choices, Roster
from provevi.model.search import Query, SearchResult
from provevi.model.views import Filters, Grouping, Split, UsageReport

T = TypeVar("T")

FURTHEST_REACH = 300


class Served:
    """For one request. On a hub, `member` is whose store it is."""

    def __init__(self, store: Store, memory: Memory, member: int = OWN) -> None:
        self._store, self._memory, self._member = store, memory, member
        self._terms = Terms.now(store.prices(), store.zone())

    def recent(
        self, filters: Filters, limit: int, start: int = 0, reach: str | None = None
    ) -> Roster:
        """The list goes on past `limit` to the session `reach`, unless that is far down."""

        def ask(recall: Recall) -> Roster:
            rows = recall.matching(recall.select(filters))
            states = {row.name: now.state for row, now in live.live_sessions(recall.db, rows)}
            rows.sort(key=lambda row: (row.name not in states, -row.last_ms))
            names = [row.name for row in rows[start : start + FURTHEST_REACH]]
            count = max(limit, names.index(reach) + 1) if reach in names else limit
            shown = {row.id: row for row in rows[start : start + count]}
            return Roster(recall.views(shown), len(rows), states)

        return self._answer(ask)

    def count(self, filters: Filters) -> int:
        return self._answer(lambda recall: len(recall.matching(recall.select(filters))))

    def choices(self) -> Choices:
        known = self._answer(lambda recall: recall.memo.outlines)
        return Choices(sorted(known.agents), sorted(known.projects), sorted(known.models))

    def usage(
        self,
        filters: Filters,
        by: Grouping,
        *,
        split: Split | None = None,
        dearest: int | None = None,
    ) -> UsageReport:
        """For `dearest`, see `Groups.rows`."""

        def ask(recall: Recall) -> UsageReport:
            groups, chosen = usage.Groups(by, split), recall.select(filters, erased_too=True)
            share = recall.share(chosen, by)
            with self._memory.running((by, split, filters), {self._member: recall.memo}) as running:
                running.fill(groups, {"": share})
                rows = list(groups.rows(dearest).values())
                report = groups.report(rows, self._terms.prices, self._terms.zone)
            usage.label(recall.db, by, rows)
            return report

        return self._answer(ask)

    def erased(self, filters: Filters) -> UsageReport:
        """Return, by session, the part of the usage whose sessions are in no list."""

        def ask(recall: Recall) -> UsageReport:
            chosen, outlines = recall.select(filters, erased_too=True), recall.memo.outlines
            gone = {key: row for key, row in chosen.sessions.items() if key not in outlines.visible}
            chosen = chosen._replace(sessions=gone)
            return usage.report(recall.db, chosen, self._terms.prices, "session", None)

        return self._answer(ask)

    def search(self, asked: Query, filters: Filters, limit: int) -> SearchResult:
        from provevi.api import searching
        from provevi.index.search.search import Searched, find_among

        def ask(recall: Recall) -> SearchResult:
            searched = Searched(self._store.index, recall.select(filters), recall.memo.vocabulary)
            return find_among([searched], asked, limit)[0]

        searching.check(asked, limit, is_filtered=filters != EVERYTHING)
        return self._answer(ask)

    def backlog(self) -> int:
        """Return how many entries the next question would have to index first."""
        return self._store.ledger.end() - self._store.index.watermark

    def audit(self) -> Audit:
        from provevi.api.audit import audit

        return audit(self._store, memory=self._answer(lambda recall: recall.memo.findings))

    def _answer(self, ask: Callable[[Recall], T]) -> T:
        earlier = self._memory.memos().get(self._member)
        keep = partial(self._memory.keep, self._member)

        @query
        def answer(store: Store) -> T:
            return ask(Recall(store.index, self._terms, keep, earlier))

        return answer(self._store)
