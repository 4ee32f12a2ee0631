"""Literal full-text search. The word index proposes texts, and the ledger confirms each."""

import re
from collections.abc import Iterator
from itertools import islice

import apsw

from provevi import limits
from provevi.errors import WrongCall
from provevi.index import schema, texts, totals
from provevi.index.aliases import load_aliases, resolve
from provevi.index.index import Index
from provevi.index.nodes import Node
from provevi.index.selection import Selection, to_time
from provevi.model.facts import Field
from provevi.model.search import Hit, SearchResult

SNIPPET_BEFORE, SNIPPET_AFTER = 60, 140
MOST_EXPANSIONS = 2000
PHRASE_POOL = 5  # With several words, this many times the limit are checked for the exact phrase.

Candidate = tuple[int, int, int, int]  # An activity, a session, an entry and a text's number.


def search(index: Index, chosen: Selection, query: str, limit: int) -> SearchResult:
    """Find texts that hold every word of the query, each as it is written, in any letter case."""
    words = query.encode(errors="replace").decode().split()
    if not words or len(query) > limits.QUERY_CHARACTERS:
        raise WrongCall(f"A query holds from 1 to {limits.QUERY_CHARACTERS} characters.")
    if chosen.model:
        chosen = chosen._replace(sessions={r.id: r for r in totals.matching(index.db, chosen)})
    wanted = limit * (PHRASE_POOL if len(words) > 1 else 1) + 1
    found: list[tuple[bool, Hit]] = []
    for match in _matches(index.db, words):
        found = list(islice(_confirm(index, chosen, words, match, wanted), wanted))
        # Capitals suggest a part of a longer name, which is worth the scan of the vocabulary.
        if len(found) == wanted or (found and query == query.lower()):
            break
    found.sort(key=lambda pair: not pair[0])
    return SearchResult(" ".join(words), [hit for _, hit in found[:limit]], len(found) > limit)


def _matches(db: apsw.Connection, words: list[str]) -> Iterator[str]:
    """Yield queries for the word index: by the start of words, and then anywhere inside them."""
    tokenize = db.fts5_tokenizer(schema.TOKENIZER[0], list(schema.TOKENIZER[1:]))
    tokens: list[list[str]] = [
        tokenize(  # type: ignore[misc]
            texts.spaced(word).encode(),
            apsw.FTS5_TOKENIZE_QUERY,
            None,
            include_offsets=False,
            include_colocated=False,
        )
        for word in words
    ]
    tokens = [parts for parts in tokens if parts]
    terms = [[*(f'"{part}"' for part in parts[:-1]), f'"{parts[-1]}"*'] for parts in tokens]
    yield " AND ".join(term for parts in terms for term in parts)
    for parts, own in zip(tokens, terms, strict=True):
        wider = db.execute(
            "SELECT term FROM vocabulary WHERE instr(term, ?) LIMIT ?", (parts[0], MOST_EXPANSIONS)
        ).fetchall()
        if not wider:
            return
        either = " OR ".join(f'"{term}"' for (term,) in wider)
        own[:1] = [f"({either})"] if len(wider) < MOST_EXPANSIONS else []
    if tokens:
        yield " AND ".join(term for parts in terms for term in parts)


def _confirm(
    index: Index, chosen: Selection, words: list[str], match: str, batch: int
) -> Iterator[tuple[bool, Hit]]:
    """Yield one hit for each activity, best first, and whether it holds the exact phrase."""
    patterns = [re.compile(re.escape(word), re.IGNORECASE) for word in words]
    phrase = re.compile(r"\s+".join(map(re.escape, words)), re.IGNORECASE)
    any_word = re.compile("|".join(map(re.escape, sorted(words, key=len)[::-1])), re.IGNORECASE)
    seen: set[int] = set()
    answers: dict[tuple[int, str], str] = {}  # With the kind of activity that had it first.
    for candidates in _candidates(index.db, chosen, match, batch):
        bodies = dict(texts.fetch(index.ledger, {entry for _, _, entry, _ in candidates}))
        for activity, session, entry, number in candidates:
            for field, written in bodies.get(entry, [])[number:][:1]:
                text = texts.plain(field, written)
                if not all(pattern.search(text) for pattern in patterns):
                    continue
                node, owner, visible = _node(index.db, activity)
                in_period = chosen.since_ms <= node.at_ms < chosen.until_ms
                # A turn repeats the answer of its last call.
                earlier = answers.get((session, text))
                repeated = earlier and "turn" in (earlier, node.fact.kind)
                if node.id in seen or not (visible and in_period):
                    continue
                if field == "answer" and repeated:
                    continue
                seen.add(node.id)
                if field == "answer":
                    answers[session, text] = node.fact.kind
                exact = phrase.search(text)
                first = exact or any_word.search(text)
                snippet = _snippet(text, first.start() if first else 0)
                shown_in = owner if owner in chosen.sessions else session
                yield bool(exact), _hit(chosen, shown_in, node, field, snippet, any_word)


def _candidates(
    db: apsw.Connection, chosen: Selection, match: str, batch: int
) -> Iterator[list[Candidate]]:
    rows = db.execute(
        f"""
        SELECT activity, session, entry, number FROM texts
        WHERE session IN (SELECT value FROM json_each(:sessions))
            {"AND id IN (SELECT rowid FROM words(:match))" if match else ""}
            AND (at_ms = 0 OR at_ms >= :since)
        ORDER BY weight DESC, at_ms DESC, activity, number
        """,
        {"sessions": str(list(chosen.sessions)), "match": match, "since": chosen.since_ms},
    )
    while found := list(islice(rows, batch)):
        yield found
        batch = min(batch * 4, 2000)  # Most have been refused, so read more of each block at once.


def _node(db: apsw.Connection, activity: int) -> tuple[Node, int, bool]:
    activity = resolve(load_aliases(db, [activity]), activity)
    owner, name, kind, saved = db.execute(
        "SELECT session, name, kind, claims FROM activities "
        "JOIN sessions ON sessions.id = session WHERE activities.id = ?",
        (activity,),
    ).get
    return Node(activity, name, saved), owner, kind is not None


def _snippet(text: str, at: int) -> str:
    start, end = max(0, at - SNIPPET_BEFORE), at + SNIPPET_AFTER
    return "…" * bool(start) + " ".join(text[start:end].split()) + "…" * (end < len(text))


def _hit(
    chosen: Selection, session: int, node: Node, field: Field, snippet: str, words: re.Pattern[str]
) -> Hit:
    row, marks = chosen.sessions[session], [found.span() for found in words.finditer(snippet)]
    at = to_time(node.at_ms)
    return Hit(
        row.name, f"{node.id:016x}", snippet, marks, field, *node.label, at, row.project, row.title
    )
