"""Find where the lines that an edit wrote are in a file now, by their text and their neighbours."""

import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Container, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import accumulate
from typing import NamedTuple

import msgspec

from provevi.model.blame import CERTAIN, LIKELY, POSSIBLE
from provevi.model.edits import Edit

# Weights are characters other than spaces: the more of them agree, the less it can be chance.
SLIGHT, TELLING, CONVINCING = 6, 12, 80
MOST_PLACES = 50  # A line that is in more places than this can't show where an edit is.
MOST_PAIRS = 40_000  # Of old and new lines, for the quadratic way to tell which were kept.

REDACTED = "[REDACTED:"
_PLACEHOLDER = r"\[REDACTED:[a-z-]+:[0-9a-f]{12}\]"


class Fit(NamedTuple):
    line: int  # From 0.
    text: str  # As the edit has it.
    confidence: int
    why: str
    heft: int  # The weight of the stretch that agrees.
    partial: bool = False  # The edit has only a part of the line.
    stretch: range = range(0)  # The lines of the file that agree with it, around this one.


class Text:
    """A file's lines, as they are compared: without the spaces and line ends around them."""

    def __init__(self, lines: Sequence[str]) -> None:
        self.keys = [line.strip() for line in lines]
        self.places: dict[str, list[int]] = {}
        for at, key in enumerate(self.keys):
            self.places.setdefault(key, []).append(at)

    def holding(self, part: str) -> list[int]:
        text, starts, places = self._distinct
        found: list[int] = []
        at = text.find(part)
        while at >= 0 and len(found) < MOST_PLACES:
            after = bisect_right(starts, at)
            found += places[after - 1]
            at = text.find(part, starts[after])
        return found[:MOST_PLACES]

    def has(self, keys: list[str]) -> bool:
        """Whether these lines are in it, one after the other."""
        rarest = min(range(len(keys)), key=lambda at: len(self.places.get(keys[at], ())))
        starts = (at - rarest for at in self.places.get(keys[rarest], ())[:MOST_PLACES])
        return any(self.keys[start : start + len(keys)] == keys for start in starts if start >= 0)

    @cached_property
    def _distinct(self) -> tuple[str, list[int], list[list[int]]]:
        """Each line once, in one text, as that is much quicker to search."""
        starts = accumulate((len(key) + 1 for key in self.places), initial=0)
        return "\n".join(self.places), list(starts), list(self.places.values())


def lines_of(text: str | None) -> list[str]:
    return text.replace("\r\n", "\n").removesuffix("\n").split("\n") if text else []


def lines_in(path: str, data: bytes) -> list[str]:
    """A binary file has none. A notebook keeps each line of a cell as a string of JSON."""
    lines = [] if b"\0" in data else lines_of(data.decode("utf-8-sig", "replace"))
    for at, line in enumerate(lines if path.endswith(".ipynb") else ()):
        with suppress(msgspec.DecodeError):
            lines[at] = msgspec.json.decode(line.rstrip(","), type=str)
    return lines


def weight(line: str) -> int:
    return len(line) - line.count(" ")


def kept(old: Sequence[str], new: Sequence[str]) -> dict[int, int]:
    """For each new line that is among the old ones, if only moved or indented, return which."""
    old, new = [line.strip() for line in old], [line.strip() for line in new]
    start, end, shorter = 0, 0, min(len(old), len(new))
    while start < shorter and old[start] == new[start]:
        start += 1
    while start + end < shorter and old[-1 - end] == new[-1 - end]:
        end += 1
    pairs = {at: at for at in range(start)}
    pairs |= {len(new) - back: len(old) - back for back in range(1, end + 1)}
    before, after = old[start : len(old) - end], new[start : len(new) - end]
    if (
        len(before) * len(after) <= MOST_PAIRS
        and (Counter(after) - Counter(before)).keys() & before
    ):
        from difflib import SequenceMatcher

        for a, b, size in SequenceMatcher(None, before, after, False).get_matching_blocks():
            pairs |= {start + b + step: start + a + step for step in range(size)}
    spare: dict[str, list[int]] = {}
    for at in sorted(set(range(len(old))) - set(pairs.values()), reverse=True):
        spare.setdefault(old[at], []).append(at)
    for at, key in enumerate(new):
        if at not in pairs and spare.get(key):
            pairs[at] = spare[key].pop()
    return pairs


def removed(old: Sequence[str], new: Sequence[str]) -> Counter[str]:
    return Counter(filter(None, map(str.strip, old))) - Counter(map(str.strip, new))


def may_fit(edit: Edit, keys: Iterable[str]) -> bool:
    """A quick test of whether an edit could have written any of these lines."""
    new = edit.new or ""
    edges = (new.partition("\n")[0].strip(), new.rpartition("\n")[2].strip())
    parts = list(filter(None, edges)) if edit.fragment else []
    return REDACTED in new or any(key in new or any(part in key for part in parts) for key in keys)


def of_edit(edit: Edit, file: Text, asked: Container[int]) -> Iterator[Fit]:
    """Lines that the edit only repeats help to place it, but aren't its own."""
    old, new = lines_of(edit.old), lines_of(edit.new)
    layout = _Layout(edit, old, new, file)
    runs = sorted(layout.runs(), reverse=True)
    context = kept(old, new) if runs else {}
    rivals = Counter((heft, span) for heft, span, _ in runs)
    placed: dict[int, int] = {}
    taken: set[int] = set()
    for heft, (start, end), shift in runs:
        judged = _judge(heft // 2, end - start == len(new), rivals[heft, (start, end)])
        if not judged:
            continue
        stretch = range(start + shift, end + shift)
        for at in range(start, end):
            if placed.setdefault(at, heft) > heft or at + shift in taken:
                continue
            taken.add(at + shift)
            if at + shift not in asked:
                continue
            confidence, why = judged
            if at in context:
                if old[context[at]].rstrip() == new[at].rstrip() or not new[at].strip():
                    continue
                confidence, why = POSSIBLE, "It changed only the indentation"
            partial = layout.keys[at] != file.keys[at + shift]
            if partial and REDACTED in new[at]:
                confidence, why = min(confidence, LIKELY), f"{why}, but for a redacted secret"
            elif partial and end - start == 1:
                why = f"{why}, as a part of the line"
            yield Fit(at + shift, new[at], confidence, why, heft // 2, partial, stretch)


def of_command(command: str, file: Text, lines: Iterable[int]) -> Iterator[Fit]:
    """A line that a script has twice is on both sides of a replacement, so it is only context."""
    for line in lines:
        key = file.keys[line]
        if weight(key) >= SLIGHT and command.count(key) == 1:
            before, _, after = command.partition(key)
            edges = before[-200:].rstrip(" \t")[-1:] + after[:200].lstrip(" \t")[:1]
            if not edges.strip("\n'\"`"):
                why = "Its command has this text, and writes to the file"
                yield Fit(line, key, POSSIBLE, why, weight(key))


def _judge(heft: int, is_whole: bool, places: int) -> tuple[int, str] | None:
    if places > 1:
        enough = heft >= TELLING or (is_whole and (heft >= SLIGHT or places <= 3))
        return (POSSIBLE, f"What it wrote fits {places} places in the file") if enough else None
    if is_whole:
        sure = CERTAIN if heft >= TELLING else LIKELY if heft > 2 else POSSIBLE
        return sure, "All that it wrote is there, in one place"
    if heft < SLIGHT:
        return None
    sure = CERTAIN if heft >= CONVINCING else LIKELY if heft >= TELLING else POSSIBLE
    return sure, "It wrote this text, and what is around it has changed since"


class _Layout:
    """The ways to lay an edit's new lines over a file."""

    def __init__(self, edit: Edit, old: list[str], new: list[str], file: Text) -> None:
        self.keys, self._file = [line.strip() for line in new], file
        # The line that may start in the middle of one of the file's, and the one that may end so.
        self._head = 0 if edit.fragment else -1
        self._tail = len(new) - 1 if edit.fragment and (edit.new or "")[-1:] != "\n" else -1
        # To look inside every line is slow, and needless for context around lines that are whole.
        self._sought = {
            at
            for at, was in ((self._head, old[:1]), (self._tail, old[-1:]))
            if at >= 0
            and new
            and (len(new) <= 2 or (weight(new[at]) >= TELLING and [new[at]] != was))
        }

    def runs(self) -> Iterator[tuple[int, tuple[int, int], int]]:
        """Yield each stretch that agrees: twice its weight, its span, and how far it is shifted."""
        keys, lines, reached = self.keys, self._file.keys, dict[int, int]()
        for at in range(len(keys)):
            for line in self._places(at):
                shift = line - at
                if reached.get(shift, 0) > at or not self._agrees(at, shift):
                    continue
                start, end, last = at, at + 1, min(len(keys), len(lines) - shift)
                while self._agrees(start - 1, shift):
                    start -= 1
                while end < last and (keys[end] == lines[end + shift] or self._agrees(end, shift)):
                    end += 1
                reached[shift] = end
                exact = keys[start:end] == lines[start + shift : end + shift]
                yield 2 * weight("".join(keys[start:end])) + exact, (start, end), shift

    def _places(self, at: int) -> list[int]:
        key = self.keys[at]
        if REDACTED in key:
            key = max(re.split(_PLACEHOLDER, key), key=len)
        elif at not in self._sought:
            places = self._file.places.get(key, []) if key else []
            return places if len(places) <= MOST_PLACES else []
        return self._file.holding(key) if key else []

    def _agrees(self, at: int, shift: int) -> bool:
        if not (0 <= at < len(self.keys) and 0 <= at + shift < len(self._file.keys)):
            return False
        key, line = self.keys[at], self._file.keys[at + shift]
        if key == line:
            return True
        if at not in (self._head, self._tail) and REDACTED not in key:
            return False
        pieces = re.split(_PLACEHOLDER, key) if REDACTED in key else [key]
        return _spells(pieces, line, at == self._head, at == self._tail)


def _spells(pieces: list[str], line: str, open_start: bool, open_end: bool) -> bool:
    """Whether a line is these pieces with anything between. An open edge can't split a word."""
    first, last = pieces[0], pieces[-1]
    start = line.find(first)
    while start == 0 or (start > 0 and open_start):
        end = start + len(first)
        for piece in pieces[1:]:
            found = line.rfind(piece, end) if piece is last else line.find(piece, end)
            if found < 0:
                return False
            end = found + len(piece)
        if (open_end or end == len(line)) and _is_edge(line, start) and _is_edge(line, end):
            return True
        start = line.find(first, start + 1) if len(pieces) == 1 else -1
    return False


def _is_edge(line: str, at: int) -> bool:
    return not (0 < at < len(line) and line[at - 1 : at + 1].replace("_", "a").isalnum())
