"""Queries for the word index, which proposes the texts that may match. `ALL` is every text."""

import re
from collections.abc import Callable, Iterable

from provevi.database import Connection
from provevi.database.interface import TAG, Clause, Wanted, Word
from provevi.database.sqlite_words import words_in
from provevi.index import texts

MOST_EXPANSIONS = 2000
SHORTEST_LITERAL = 3

ALL: Wanted = []

Holding = Callable[[set[str]], Iterable[str]]  # Gives the index's words that hold any of these.

_PATTERN_PARTS = re.compile(
    r"""
    (?P<literal>[A-Za-z0-9]+)
    | \\Q.*?(?:\\E|\Z) | \\[pPx]\{[^}]*\} | \\[pP]. | \\x.. | \\[0-7]+ | \\.
    | \[\^?+\]?+(?:\[:\^?[a-z]+:\]|\\.|[^\]])*+\]
    | \{[0-9]+,?[0-9]*\}
    | .
    """,
    re.VERBOSE | re.DOTALL,
)


def by_starts(terms: list[str]) -> Wanted:
    """For the texts in which each term starts a word."""
    clauses = [part for tokens in tokens_of(terms) for part in _parts(tokens)]
    return [clauses] if clauses else ALL


def anywhere(branches: list[list[str]], holding: Holding) -> Wanted | None:
    """For the texts that hold all terms of some branch, even inside words. None is no text."""
    tokenised = [tokens_of(terms) for terms in branches]
    if not all(tokenised):
        return ALL
    wider = _words_around(holding, {tokens[0] for branch in tokenised for tokens in branch})
    queries = []
    for branch in tokenised:
        if all(wider[tokens[0]] for tokens in branch):
            parts = [part for tokens in branch for part in _parts(tokens)[1:]]
            firsts = (wider[tokens[0]] for tokens in branch)
            queries.append(parts + [words for words in firsts if len(words) <= MOST_EXPANSIONS])
    if not queries:
        return None
    return queries if all(queries) else ALL


def in_prompts(wanted: Wanted) -> Wanted:
    return [
        [[Word(TAG + text, is_start) for text, is_start in clause] for clause in branch]
        for branch in wanted
    ]


def literals(pattern: str) -> list[list[str]]:
    """For each alternative of a valid pattern, return some texts that all its matches hold."""
    branches: list[list[str]] = [[]]
    depth = 0
    for part in _PATTERN_PARTS.finditer(pattern):
        depth += (part[0] == "(") - (part[0] == ")")
        if not depth and part[0] == "|":
            branches.append([])
        elif not depth and (run := part["literal"]):
            # A repeat may make the last letter optional, even from behind flags or an empty quote.
            if pattern.startswith(("*", "?", "{", "(?", r"\Q"), part.end()):
                run = run[:-1]
            branches[-1] += [run] if len(run) >= SHORTEST_LITERAL else []
    return branches


def tokens_of(terms: list[str]) -> list[list[str]]:
    return [tokens for term in terms if (tokens := words_in(texts.spaced(term)))]


def _parts(tokens: list[str]) -> list[Clause]:
    return [*([Word(token)] for token in tokens[:-1]), [Word(tokens[-1], is_start=True)]]


def scan(db: Connection, tokens: set[str]) -> Iterable[str]:
    """Read the vocabulary once, since that walks through the whole word index."""
    return db.words.around(tuple(tokens))


def _words_around(holding: Holding, tokens: set[str]) -> dict[str, Clause]:
    wider: dict[str, Clause] = {token: [] for token in tokens}
    for word in holding(tokens):
        for token, words in wider.items():
            if token in word and len(words) <= MOST_EXPANSIONS:
                words.append(Word(word))
    return wider
