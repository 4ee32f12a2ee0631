"""Queries for the word index, which proposes the texts that may match. "" stands for all texts."""

import re
from collections.abc import Callable, Iterable

import apsw

from provevi.index import schema, texts

MOST_EXPANSIONS = 2000
SHORTEST_LITERAL = 3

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


def by_starts(db: apsw.Connection, terms: list[str]) -> str:
    """For the texts in which each term starts a word."""
    return " AND ".join(part for tokens in tokens_of(db, terms) for part in _parts(tokens))


def anywhere(db: apsw.Connection, branches: list[list[str]], holding: Holding) -> str | None:
    """For the texts that hold all terms of some branch, even inside words. None is no text."""
    tokenised = [tokens_of(db, terms) for terms in branches]
    if not all(tokenised):
        return ""
    wider = _words_around(holding, {tokens[0] for branch in tokenised for tokens in branch})
    queries = []
    for branch in tokenised:
        if all(wider[tokens[0]] for tokens in branch):
            parts = [part for tokens in branch for part in _parts(tokens)[1:]]
            firsts = (wider[tokens[0]] for tokens in branch)
            parts += [_either(words) for words in firsts if len(words) <= MOST_EXPANSIONS]
            queries.append(" AND ".join(parts))
    if not queries:
        return None
    return " OR ".join(f"({query})" for query in queries) if all(queries) else ""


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


def tokens_of(db: apsw.Connection, terms: list[str]) -> list[list[str]]:
    tokenize = db.fts5_tokenizer(schema.TOKENIZER[0], list(schema.TOKENIZER[1:]))
    tokens: list[list[str]] = [
        tokenize(  # type: ignore[misc]
            texts.spaced(term).encode(),
            apsw.FTS5_TOKENIZE_QUERY,
            None,
            include_offsets=False,
            include_colocated=False,
        )
        for term in terms
    ]
    return [each for each in tokens if each]


def _parts(tokens: list[str]) -> list[str]:
    return [*(f'"{token}"' for token in tokens[:-1]), f'"{tokens[-1]}"*']


def _either(words: Iterable[str]) -> str:
    return "(" + " OR ".join(f'"{word}"' for word in words) + ")"


def scan(db: apsw.Connection, tokens: set[str]) -> Iterable[str]:
    """Read the vocabulary once, since that walks through the whole word index."""
    holds_any = " OR ".join(["instr(term, ?)"] * len(tokens))
    rows = db.execute(f"SELECT term FROM vocabulary WHERE {holds_any}", tuple(tokens))
    return (word for (word,) in rows)


def _words_around(holding: Holding, tokens: set[str]) -> dict[str, list[str]]:
    wider: dict[str, list[str]] = {token: [] for token in tokens}
    for word in holding(tokens):
        for token, words in wider.items():
            if token in word and len(words) <= MOST_EXPANSIONS:
                words.append(word)
    return wider
