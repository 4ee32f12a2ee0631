"""Search. The word index proposes texts, and the ledger confirms each."""

from collections.abc import Iterable, Iterator
from heapq import nlargest
from itertools import chain, islice
from typing import NamedTuple

from msgspec.structs import replace

from provevi import limits
from provevi.errors import WrongCall
from provevi.index import search_words, texts, totals
from provevi.index.index import Index
from provevi.index.nodes import Node
from provevi.index.search_matching import Found, matcher_of, terms_of
from provevi.index.search_scope import BEST_FIRST, NEWEST_FIRST, Candidate, Scope
from provevi.index.selection import Selection, SessionRow, to_time
from provevi.ledger.ledger import Ledger
from provevi.model.facts import Field, summarise
from provevi.model.search import Hit, Order, Query, SearchResult

PHRASE_POOL = 5  # With several terms, this many times the limit are checked for them side by side.
ROUNDS = 4  # How often to try the next best few, before all the rest are swept.
SWEEP_TEXTS = 4000
TIME_BITS = 44  # With the bits above them, a score is still exact in JavaScript.


def find(index: Index, chosen: Selection, query: Query, limit: int) -> SearchResult:
    if len(query.text) > limits.QUERY_CHARACTERS:
        raise WrongCall(f"A query holds from 1 to {limits.QUERY_CHARACTERS} characters.")
    text, tool, file = (  # An argument that isn't UTF-8 arrives with halves of characters.
        (each or "").encode(errors="replace").decode()
        for each in (query.text, query.tool, query.file)
    )
    query = replace(
        query, text=text if query.regex else " ".join(text.split()), tool=tool, file=file
    )
    if chosen.model:
        chosen = chosen._replace(sessions={r.id: r for r in totals.matching(index.db, chosen)})
    scope = Scope(index.db, chosen, query)
    if query.text or query.field:
        hits = _by_text(index, chosen, scope, query, limit)
    else:
        hits = list(islice(_by_filters(chosen, scope), limit + 1))
    hits.sort(key=lambda hit: (-hit.score, hit.activity))
    return SearchResult(query.text, hits[:limit], len(hits) > limit)


def _by_filters(chosen: Selection, scope: Scope) -> Iterator[Hit]:
    for node, session in filter(None, (scope.node(*each) for each in scope.activities())):
        error = node.details.get("error", "") if node.status == "error" else ""
        found = Found(" → ".join(filter(None, (node.fact.summary, summarise(str(error))))), [])
        yield _hit(chosen.sessions[session], node, None, found, _rank("recency", 0, node.at_ms))


def _by_text(index: Index, chosen: Selection, scope: Scope, query: Query, limit: int) -> list[Hit]:
    text = query.text
    if query.regex:
        best = _Best(index.ledger, chosen, scope, query, limit + 1)
        best.look(_anywhere(index, scope, search_words.literals(text)))
        return best.hits()
    terms = terms_of(text)
    pool = PHRASE_POOL if len(terms) > 1 and query.order == "relevance" else 1
    best = _Best(index.ledger, chosen, scope, query, limit * pool + 1)
    best.look(starts := search_words.by_starts(index.db, terms))
    # Capitals suggest a part of a longer name, which is worth the scan of the vocabulary.
    if starts and not best.is_full() and not (best.hits() and text == text.lower()):
        best.look(_anywhere(index, scope, [terms]))
    return best.hits()


def _anywhere(index: Index, scope: Scope, branches: list[list[str]]) -> str | None:
    return "" if scope.is_small() else search_words.anywhere(index.db, branches)


class _Match(NamedTuple):
    field: Field
    found: Found
    digest: int  # Of the whole text.


class _Best:
    """The best hits so far, one for each activity."""

    def __init__(
        self, ledger: Ledger, chosen: Selection, scope: Scope, query: Query, wanted: int
    ) -> None:
        self._ledger, self._chosen, self._scope, self._query = ledger, chosen, scope, query
        self._matcher, self._order, self._wanted = matcher_of(query), query.order, wanted
        self._kept: dict[int, tuple[int, Hit]] = {}  # Each with its candidate's rank.
        self._tried: set[int] = set()
        self._answers: dict[tuple[int, int], str] = {}  # The kind of activity that had each first.

    def hits(self) -> list[Hit]:
        return [hit for _, hit in self._kept.values()]

    def is_full(self) -> bool:
        return len(self._kept) >= self._wanted

    def look(self, match: str | None) -> None:
        """The best candidates usually do, but they lie all over the ledger.

        So the rest are read by time, which unpacks each block about once.
        """
        if match is None:
            return
        order = BEST_FIRST if self._order == "relevance" else NEWEST_FIRST
        first = list(self._scope.candidates(match, order, ROUNDS * self._wanted))
        rest = iter(first)
        while batch := list(islice(rest, max(self._wanted - len(self._kept), 4))):
            if self._rank(batch[0]) <= self._floor():
                return
            self._confirm(self._promising(batch))
        if len(first) == ROUNDS * self._wanted:
            self._sweep(self._batches(match, first[-1].weight))

    def _batches(self, match: str, heaviest: int) -> Iterator[list[Candidate]]:
        rest = self._scope.candidates(match, NEWEST_FIRST)
        while batch := list(islice(rest, SWEEP_TEXTS)):
            if _rank(self._order, heaviest, batch[0].at_ms) < self._floor():
                return
            if batch := self._promising(batch):
                yield batch

    def _sweep(self, batches: Iterator[list[Candidate]]) -> None:
        for batch in batches:
            self._confirm(batch)
            if len(batch) > SWEEP_TEXTS // 2 and (following := next(batches, None)):
                break
        else:
            return
        from provevi.index import search_sieves

        with search_sieves.started(self._ledger.home, self._query) as sieves:
            for own in chain([following], batches):
                shares = list(zip(sieves, batches, strict=False))
                for sieve, share in shares:
                    sieve.give([candidate.entry for candidate in share])
                self._confirm(own)
                for sieve, share in shares:
                    passed = sieve.passed()
                    self._confirm([each for each in share if each.entry in passed])

    def _rank(self, candidate: Candidate) -> int:
        return _rank(self._order, candidate.weight, candidate.at_ms)

    def _floor(self) -> int:
        """The rank that a candidate has to beat."""
        if not self.is_full():
            return -1
        return nlargest(self._wanted, (rank for rank, _ in self._kept.values()))[-1]

    def _promising(self, batch: list[Candidate]) -> list[Candidate]:
        """Return those that are new and could be kept. They count as tried from now on."""
        batch = [candidate for candidate in batch if candidate.id not in self._tried]
        self._tried.update(candidate.id for candidate in batch)
        floor = self._floor()
        return batch if floor < 0 else [each for each in batch if self._rank(each) > floor]

    def _confirm(self, batch: list[Candidate]) -> None:
        matches = dict(self._matches(batch))
        kept = 0
        for candidate in sorted(filter(matches.__contains__, batch), key=self._rank, reverse=True):
            kept += self._keep(candidate, matches[candidate])
            if kept == self._wanted:
                break

    def _matches(self, batch: Iterable[Candidate]) -> Iterator[tuple[Candidate, _Match]]:
        by_entry: dict[int, list[Candidate]] = {}
        for candidate in batch:
            by_entry.setdefault(candidate.entry, []).append(candidate)
        for entry, written in texts.fetch(self._ledger, by_entry):
            for candidate in by_entry[entry]:
                if candidate.number < len(written):
                    field, text = written[candidate.number]
                    if found := self._matcher.find(texts.plain(field, text)):
                        yield candidate, _Match(field, found, hash(text))

    def _keep(self, candidate: Candidate, match: _Match) -> bool:
        if not (in_scope := self._scope.node(candidate.activity, candidate.session)):
            return False
        (node, session), rank = in_scope, self._rank(candidate)
        if node.id in self._kept and self._kept[node.id][0] >= rank:
            return False
        if match.field == "answer":  # A turn repeats the answer of its last call.
            earlier = self._answers.get((candidate.session, match.digest))
            if earlier and "turn" in (earlier, node.fact.kind):
                return False
            self._answers[candidate.session, match.digest] = node.fact.kind
        score = _rank(self._order, candidate.weight, node.at_ms, match.found.is_exact)
        row = self._chosen.sessions[session]
        self._kept[node.id] = rank, _hit(row, node, match.field, match.found, score)
        return True


def _rank(order: Order, weight: int, at_ms: int, is_exact: bool = False) -> int:
    time = min(max(at_ms, 0), (1 << TIME_BITS) - 1)
    return time if order == "recency" else (is_exact << 3 | weight) << TIME_BITS | time


def _hit(row: SessionRow, node: Node, field: Field | None, found: Found, score: int) -> Hit:
    where = (to_time(node.at_ms), row.project, row.title)
    what = (found.snippet, found.marks, field, *node.label)
    return Hit(row.name, f"{node.id:016x}", *what, *where, node.status, score)
