"""Search. The word index proposes texts, and the ledger confirms each."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from heapq import merge, nlargest
from itertools import chain, islice, repeat
from typing import NamedTuple, TypeVar

from msgspec.structs import replace

from provevi import limits
from provevi.database.interface import Wanted
from provevi.errors import WrongCall
from provevi.index import texts, totals
from provevi.index.index import Index
from provevi.index.nodes import Node
from provevi.index.search import proposals
from provevi.index.search.matching import Found, matcher_of, terms_of
from provevi.index.search.scope import BEST_FIRST, NEWEST_FIRST, Candidate, Scope
from provevi.index.search.vocabulary import Vocabulary
from provevi.index.selection import Selection, SessionRow, to_time
from provevi.model.facts import Field, summarise
from provevi.model.search import Hit, Order, Query, SearchResult

T = TypeVar("T")

PHRASE_POOL = 5  # With several terms, this many times the limit are checked for them side by side.
ROUNDS = 4  # How often to try the next best few, before all the rest are swept.
SWEEP_TEXTS = 4000
SWEEP_STEPS = 5  # It starts this many halvings smaller, as early hits rule out lighter texts.
TIME_BITS = 44  # With the bits above them, a score is still exact in JavaScript.


class Searched(NamedTuple):
    """One of the stores in a search."""

    store: Index
    chosen: Selection
    vocabulary: Vocabulary | None = None


class _Shelf(NamedTuple):
    store: Index
    chosen: Selection
    vocabulary: Vocabulary | None
    scope: Scope
    number: int


def find(index: Index, chosen: Selection, query: Query, limit: int) -> SearchResult:
    return find_among([Searched(index, chosen)], query, limit)[0]


def find_among(
    stores: Sequence[Searched], query: Query, limit: int
) -> tuple[SearchResult, list[int]]:
    """Search several stores as one. Also return the place in `stores` of each hit's.

    Their candidates are merged first, so the ledgers are read no more than one store's would be.
    """
    if len(query.text) > limits.QUERY_CHARACTERS:
        raise WrongCall(f"A query holds from 1 to {limits.QUERY_CHARACTERS} characters.")
    text, tool, file = (  # An argument that isn't UTF-8 arrives with halves of characters.
        (each or "").encode(errors="replace").decode()
        for each in (query.text, query.tool, query.file)
    )
    query = replace(
        query, text=text if query.regex else " ".join(text.split()), tool=tool, file=file
    )
    shelves = [_shelf(store, query, number) for number, store in enumerate(stores)]
    if query.text or query.field:
        found = _by_text(shelves, query, limit)
    else:
        found = list(islice(_by_filters(shelves), limit + 1))
    found.sort(key=lambda each: (-each[1].score, each[1].activity, each[0]))
    result = SearchResult(query.text, [hit for _, hit in found[:limit]], len(found) > limit)
    return result, [shelf for shelf, _ in found[:limit]]


def _shelf(searched: Searched, query: Query, number: int) -> _Shelf:
    index, chosen, vocabulary = searched
    if chosen.model:
        chosen = chosen._replace(sessions={r.id: r for r in totals.matching(index.db, chosen)})
    return _Shelf(index, chosen, vocabulary, Scope(index.db, chosen, query, number), number)


def _forgetting(shelves: Sequence[_Shelf]) -> Iterator[_Shelf]:
    """Of several stores, each would otherwise keep all that it has read."""
    for shelf in shelves:
        yield shelf
        if len(shelves) > 1:
            shelf.store.db.release_memory()


def _of_each(shelves: Sequence[_Shelf], ask: Callable[[_Shelf], T]) -> list[T]:
    def answer(shelf: _Shelf) -> T:
        found = ask(shelf)
        if len(shelves) > 1:
            shelf.store.db.release_memory()
        return found

    calls = [partial(answer, shelf) for shelf in shelves]
    return shelves[0].store.db.side_by_side(calls) if shelves else []


def _by_filters(shelves: list[_Shelf]) -> Iterator[tuple[int, Hit]]:
    lists = []
    for shelf in _forgetting(shelves):
        rest = zip(repeat(shelf.number), shelf.scope.activities())
        lists.append(chain(list(islice(rest, 1)), rest))
    for number, (activity, holder, _) in merge(*lists, key=lambda each: -each[1][2]):
        if in_scope := shelves[number].scope.node(activity, holder):
            node, row = in_scope[0], shelves[number].chosen.sessions[in_scope[1]]
            error = node.details.get("error", "") if node.status == "error" else ""
            text = " → ".join(filter(None, (node.fact.summary, summarise(str(error)))))
            yield number, _hit(row, node, None, Found(text, []), _rank("recency", 0, node.at_ms))


def _by_text(shelves: list[_Shelf], query: Query, limit: int) -> list[tuple[int, Hit]]:
    text = query.text
    if query.regex:
        best = _Best(shelves, query, limit + 1)
        best.look(_anywhere(shelves, proposals.literals(text), [False] * len(shelves)))
        return best.hits()
    terms = terms_of(text)
    pool = PHRASE_POOL if len(terms) > 1 and query.order == "relevance" else 1
    best = _Best(shelves, query, limit * pool + 1)
    starts = proposals.by_starts(terms)
    tokens = [token for each in proposals.tokens_of(terms) for token in each]
    barren = _of_each(
        shelves, lambda own: bool(own.vocabulary and own.vocabulary.lacks_any(own.store.db, tokens))
    )
    best.look(None if is_barren else starts for is_barren in barren)
    # Capitals suggest a part of a longer name, which is worth the scan of the vocabulary.
    if starts and not best.is_full() and not (best.hits() and text == text.lower()):
        best.look(_anywhere(shelves, [terms], barren))
    return best.hits()


def _anywhere(
    shelves: list[_Shelf], branches: list[list[str]], barren: list[bool]
) -> Iterator[Wanted | None]:
    small = _of_each(shelves, lambda shelf: shelf.scope.is_small())
    for shelf, is_small, is_barren in zip(_forgetting(shelves), small, barren, strict=True):
        if is_small or is_barren:
            yield proposals.ALL if is_small else None
        else:
            holding = shelf.vocabulary.holding if shelf.vocabulary else proposals.scan
            yield proposals.anywhere(branches, partial(holding, shelf.store.db))


class _Match(NamedTuple):
    field: Field
    found: Found
    digest: int  # Of the whole text.


class _Best:
    """The best hits so far, one for each activity."""

    def __init__(self, shelves: list[_Shelf], query: Query, wanted: int) -> None:
        self._shelves, self._query = shelves, query
        self._matcher, self._order, self._wanted = matcher_of(query), query.order, wanted
        self._kept: dict[tuple[int, int], tuple[int, Hit]] = {}  # Each with its candidate's rank.
        self._tried: set[Candidate] = set()
        self._answers: dict[tuple[int, ...], str] = {}  # The kind of activity that had each first.

    def hits(self) -> list[tuple[int, Hit]]:
        return [(shelf, hit) for (shelf, _), (_, hit) in self._kept.items()]

    def is_full(self) -> bool:
        return len(self._kept) >= self._wanted

    def look(self, matches: Iterable[Wanted | None]) -> None:
        """The best candidates usually do, but they lie all over the ledger.

        So the rest are read by time, which unpacks each block about once.
        """
        most = ROUNDS * self._wanted
        proposed = [
            (shelf, match)
            for shelf, match in zip(self._shelves, matches, strict=True)
            if match is not None
        ]
        first = self._first(proposed, most)
        rest = iter(first)
        while batch := list(islice(rest, max(self._wanted - len(self._kept), 4))):
            if self._rank(batch[0]) <= self._floor():
                return
            self._confirm(self._promising(batch))
        for shelf, match in proposed if len(first) == most else ():
            self._sweep(shelf, self._batches(shelf.scope, match, first[-1].weight))

    def _first(self, proposed: list[tuple[_Shelf, Wanted]], most: int) -> list[Candidate]:
        order = BEST_FIRST if self._order == "relevance" else NEWEST_FIRST
        matches = {shelf.scope: match for shelf, match in proposed}

        def best(ask: Callable[[Scope, int | None], Iterable[Candidate]]) -> list[Candidate]:
            """`ask` also gets the time of the candidate that one has to beat."""
            kept: list[Candidate] = []

            def of(shelf: _Shelf) -> list[Candidate]:
                return list(ask(shelf.scope, kept[-1].at_ms if len(kept) == most else None))

            shelves, size = (shelf for shelf, _ in proposed), 1
            while wave := list(islice(shelves, size)):  # Each raises the bar for the next.
                found = chain(kept, *_of_each(wave, of))
                kept, size = sorted(found, key=self._rank, reverse=True)[:most], size * 4
            return kept

        # Prompts outrank all else, and there are enough for a common word, the dearest kind.
        if order == BEST_FIRST and self._query.field in (None, "prompt"):
            prompts = best(lambda scope, after_ms: scope.prompts(matches[scope], most, after_ms))
            if len(prompts) == most:
                return prompts
        return best(lambda scope, _: scope.candidates(matches[scope], order, most))

    def _batches(self, scope: Scope, match: Wanted, heaviest: int) -> Iterator[list[Candidate]]:
        rest = scope.candidates(match, NEWEST_FIRST)
        halvings = chain(range(SWEEP_STEPS, 0, -1), repeat(0))
        while batch := list(islice(rest, SWEEP_TEXTS >> next(halvings) or 1)):
            if _rank(self._order, heaviest, batch[0].at_ms) < self._floor():
                return
            if batch := self._promising(batch):
                yield batch

    def _sweep(self, shelf: _Shelf, batches: Iterator[list[Candidate]]) -> None:
        for batch in batches:
            self._confirm(batch)
            if len(batch) > SWEEP_TEXTS // 4 and (following := next(batches, None)):
                break
        else:
            return
        from provevi.index.search import sieving

        with sieving.started(shelf.store.ledger.home, self._query) as sieves:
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
        batch = [candidate for candidate in batch if candidate not in self._tried]
        self._tried.update(batch)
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
        by_shelf: dict[int, dict[int, list[Candidate]]] = {}
        for candidate in batch:
            by_shelf.setdefault(candidate.shelf, {}).setdefault(candidate.entry, []).append(
                candidate
            )

        def of(shelf: _Shelf) -> list[tuple[Candidate, _Match]]:
            return list(self._matches_in(shelf, by_shelf[shelf.number]))

        return chain(*_of_each([self._shelves[number] for number in by_shelf], of))

    def _matches_in(
        self, shelf: _Shelf, by_entry: dict[int, list[Candidate]]
    ) -> Iterator[tuple[Candidate, _Match]]:
        for entry, written in texts.fetch(shelf.store.ledger, by_entry):
            for candidate in by_entry[entry]:
                if candidate.number < len(written):
                    field, text = written[candidate.number]
                    if found := self._matcher.find(texts.plain(field, text)):
                        yield candidate, _Match(field, found, hash(text))

    def _keep(self, candidate: Candidate, match: _Match) -> bool:
        _, chosen, _, scope, _ = self._shelves[candidate.shelf]
        if not (in_scope := scope.node(candidate.activity, candidate.session)):
            return False
        (node, session), rank = in_scope, self._rank(candidate)
        key = candidate.shelf, node.id
        if key in self._kept and self._kept[key][0] >= rank:
            return False
        if match.field == "answer":  # A turn repeats the answer of its last call.
            answer = candidate.shelf, candidate.session, match.digest
            earlier = self._answers.get(answer)
            if earlier and "turn" in (earlier, node.fact.kind):
                return False
            self._answers[answer] = node.fact.kind
        score = _rank(self._order, candidate.weight, node.at_ms, match.found.is_exact)
        self._kept[key] = (
            rank,
            _hit(chosen.sessions[session], node, match.field, match.found, score),
        )
        return True


def _rank(order: Order, weight: int, at_ms: int, is_exact: bool = False) -> int:
    time = min(max(at_ms, 0), (1 << TIME_BITS) - 1)
    return time if order == "recency" else (is_exact << 3 | weight) << TIME_BITS | time


def _hit(row: SessionRow, node: Node, field: Field | None, found: Found, score: int) -> Hit:
    where = (to_time(node.at_ms), row.project, row.title)
    what = (found.snippet, found.marks, field, *node.label)
    return Hit(row.name, f"{node.id:016x}", *what, *where, node.status, score)
