"""Whether a text holds what is sought, and which part of it to show."""

import re
from collections.abc import Iterable
from typing import NamedTuple, Protocol

from provevi.errors import WrongCall
from provevi.model.search import Query

SNIPPET_BEFORE, SNIPPET_AFTER = 60, 140
PATTERN_BYTES = 64 << 20  # With too little room for its automaton, RE2 is a hundred times slower.

Span = tuple[int, int]

_TERM = re.compile(r'"(\s*[^"\s][^"]*+)"(?!\S)|(\S+)')
_EDGES = re.compile(r"\s"), re.compile(r"\W")


class Found(NamedTuple):
    snippet: str
    marks: list[Span]
    is_exact: bool = True  # It has the words side by side.


class Matcher(Protocol):
    def find(self, text: str) -> Found | None: ...


def matcher_of(query: Query) -> Matcher:
    return Pattern(query.text) if query.regex else Terms(terms_of(query.text))


def terms_of(query: str) -> list[str]:
    """Return the words and phrases. A quote that doesn't enclose whole words is a character."""
    return [" ".join((phrase or word).split()) for phrase, word in _TERM.findall(query)]


class Terms:
    """Every term as it is written, in any letter case. With none, every text matches."""

    def __init__(self, terms: list[str]) -> None:
        forms = list(map(_form, terms))
        self._each = [re.compile(form, re.IGNORECASE) for form in forms]
        self._in_a_row = re.compile(r"\s+".join(forms), re.IGNORECASE)
        self._any = re.compile("|".join(sorted(forms, key=len, reverse=True)), re.IGNORECASE)
        self._ascii = [word.lower() for term in terms for word in term.split() if word.isascii()]
        self._phrases = [re.compile(_form(t.lower())) for t in terms if t.isascii() and " " in t]

    def find(self, text: str) -> Found | None:
        if text.isascii():  # Most texts are refused here, several times faster than by a pattern.
            lowered = text.lower()
            if not all(word in lowered for word in self._ascii):
                return None
            if not all(phrase.search(lowered) for phrase in self._phrases):
                return None
        if not all(pattern.search(text) for pattern in self._each):
            return None
        exact = self._in_a_row.search(text)
        first = exact or self._any.search(text)
        start, end = _window(text, first.start() if first else 0)
        spans = (found.span() for found in self._any.finditer(text, start, end))
        return Found(*_snippet(text, start, end, spans), bool(exact))


class Pattern:
    """RE2 takes time in proportion to the text. As in grep, `^` and `$` go by lines."""

    def __init__(self, pattern: str) -> None:
        import re2

        options = re2.Options()
        options.log_errors, options.never_capture, options.max_mem = False, True, PATTERN_BYTES
        try:
            re2.compile(pattern, options)  # So that an error quotes only what the user wrote.
            self._regex = re2.compile(f"(?m){pattern}".encode(), options)
        except re2.error as error:
            why = error.args[0].decode(errors="replace")
            raise WrongCall(
                f"The pattern can't be used: {why}. It is read by RE2, which has no "
                "look-around or back-references."
            ) from None

    def find(self, text: str) -> Found | None:
        data = text.encode()
        if not (first := self._regex.search(data)):
            return None
        at = len(data[: first.start()].decode(errors="ignore"))
        reach = first.start() + 4 * SNIPPET_AFTER

        def place(offset: int) -> int:
            return at + len(data[first.start() : min(offset, reach)].decode(errors="ignore"))

        matches = [first, *self._regex.finditer(data, first.end(), reach)]
        spans = ((place(found.start()), place(found.end())) for found in matches)
        return Found(*_snippet(text, *_window(text, at), spans))


def _form(term: str) -> str:
    return r"\s+".join(map(re.escape, term.split()))


def _window(text: str, at: int) -> Span:
    """It starts after a space if it can, or else between words, and only then inside one."""
    start = max(0, at - SNIPPET_BEFORE)
    edges = (edge.search(text, start - 1, at) for edge in _EDGES if start)
    return next((edge.end() for edge in edges if edge), start), at + SNIPPET_AFTER


def _snippet(text: str, start: int, end: int, spans: Iterable[Span]) -> tuple[str, list[Span]]:
    """Return a part of a text on one line, and where the spans are in that."""

    def up_to(stop: int) -> str:
        return "…" * bool(start) + " ".join(text[start : min(stop, end)].split())

    marks = []
    for first, last in spans:
        if marked := " ".join(text[first : min(last, end)].split()):
            stop = len(up_to(last))
            marks.append((stop - len(marked), stop))
    return up_to(end) + "…" * (end < len(text)), marks
