"""Texts: how they become words for the search index, and how they are fetched from the ledger."""

import re
from collections.abc import Iterable, Iterator
from functools import cache
from typing import Any

import msgspec

from provevi.agents import registry
from provevi.agents.adapter import Reader
from provevi.database.interface import TAG
from provevi.ledger.ledger import Ledger
from provevi.model.facts import Fact, Field, strings_in
from provevi.model.records import Record
from provevi.model.wording import without_colours

# A match in what a person wrote usually matters more than one in a tool's output.
WEIGHTS: dict[Field, int] = {"prompt": 4, "answer": 3, "input": 2, "thinking": 1, "output": 0}

_any_json = msgspec.json.Decoder(Any).decode


def plain(field: Field, text: str) -> str:
    """Return a text as a person would search it: no JSON escapes, and no colour codes."""
    if field == "input":
        text = "\n".join(strings_in(_any_json(text)))
    return without_colours(text)


def spaced(text: str) -> str:
    """Make a word of each character of the scripts that are written without spaces."""
    if text.isascii():
        return text
    return _unspaced_scripts().sub(lambda run: f" {' '.join(run[0])} ", text)


def to_index(field: Field, text: str) -> str:
    """A prompt is tagged, so that the word index can pick prompts out."""
    words = spaced(plain(field, text))
    return f"{words} {TAG}" if field == "prompt" else words


def fetch(ledger: Ledger, entries: Iterable[int]) -> Iterator[tuple[int, list[tuple[Field, str]]]]:
    """Yield each entry's texts, in the order that gave them their numbers."""
    readers: dict[tuple[str, str], type[Reader] | None] = {}
    for entry in ledger.entries_at(entries):
        try:
            record = Record.from_body(entry.body or b"")
            agent, format = kind = record.origin.agent, record.origin.format
            if kind not in readers:
                adapter = registry.get(agent)
                readers[kind] = adapter.reader(format) if adapter else None
            facts = reader().read(record) if (reader := readers[kind]) else []
        except Exception:  # The body was damaged after it was indexed; `verify` names it.
            continue
        yield entry.id, [text for fact in facts if isinstance(fact, Fact) for text in fact.texts]


@cache
def _unspaced_scripts() -> re.Pattern[str]:
    thai_lao, myanmar, khmer = "\u0e00-\u0eff", "\u1000-\u109f", "\u1780-\u17ff"
    cjk = "\u2e80-\u9fff\uac00-\ud7af\uf900-\ufaff\uff66-\uff9f\U00020000-\U0003ffff"
    return re.compile(f"[{thai_lao}{myanmar}{khmer}{cjk}]+")
