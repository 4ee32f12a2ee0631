"""Compare the two sides of an edit by lines, and changed lines by words."""

import re
from collections import Counter
from collections.abc import Sequence
from difflib import SequenceMatcher
from typing import Literal, NamedTuple

from provevi.documents.labels import visible
from provevi.model.edits import Edit

# Matching can take cubic time. Beyond these, what lies between the first and the last change
# counts as replaced.
LINE_EFFORT = 1_000_000
WORD_EFFORT = 100_000

Stretch = tuple[int, int]
Change = tuple[int, int, int, int]  # From and to in the old, and then in the new.

_WORD = re.compile(r"\w+|\s+|.")


class Line(NamedTuple):
    sign: Literal[" ", "-", "+"]
    text: str


def lines(edit: Edit) -> list[Line]:
    old, new = _split(edit.old), _split(edit.new)
    found, done = list[Line](), 0
    for start, end, first, last in _changes(old, new, LINE_EFFORT):
        found += (Line(" ", text) for text in old[done:start])
        found += (Line("-", text) for text in old[start:end])
        found += (Line("+", text) for text in new[first:last])
        done = end
    return found + [Line(" ", text) for text in old[done:]]


def changed_words(found: Sequence[Line]) -> dict[int, list[Stretch]]:
    """Return, by their places, where lines differ from the similar ones that replace them."""
    marks: dict[int, list[Stretch]] = {}
    for run in re.finditer(r"(?<!-)(-++)(\++)", "".join(line.sign for line in found)):
        for old, new in zip(range(*run.span(1)), range(*run.span(2)), strict=False):
            if pair := _differences(found[old].text, found[new].text):
                marks[old], marks[new] = pair
    return marks


def _differences(old: str, new: str) -> tuple[list[Stretch], list[Stretch]] | None:
    before, after = _WORD.findall(old), _WORD.findall(new)
    changes = _changes(before, after, WORD_EFFORT)
    gone = [_stretch(before, start, end) for start, end, _, _ in changes if end > start]
    come = [_stretch(after, start, end) for _, _, start, end in changes if end > start]
    changed = sum(end - start for start, end in gone + come)
    return (gone, come) if changed <= 0.6 * (len(old.strip()) + len(new.strip())) else None


def _stretch(words: list[str], start: int, end: int) -> Stretch:
    return sum(map(len, words[:start])), sum(map(len, words[:end]))


def _changes(old: list[str], new: list[str], effort: int) -> list[Change]:
    head = _in_common(old, new)
    tail = _in_common(old[head:][::-1], new[head:][::-1])
    old, new = old[head : len(old) - tail], new[head : len(new) - tail]
    counts = Counter(new)
    if (len(old) + sum(counts[item] for item in old)) * min(len(old), len(new)) > effort:
        return [(head, head + len(old), head, head + len(new))]
    steps = SequenceMatcher(None, old, new, autojunk=False).get_opcodes()
    return [(head + a, head + b, head + c, head + d) for tag, a, b, c, d in steps if tag != "equal"]


def _in_common(old: list[str], new: list[str]) -> int:
    different = (at for at, (a, b) in enumerate(zip(old, new, strict=False)) if a != b)
    return next(different, min(len(old), len(new)))


def _split(text: str | None) -> list[str]:
    return visible(text).removesuffix("\n").split("\n") if text else []
