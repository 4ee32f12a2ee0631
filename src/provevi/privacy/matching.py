"""What every search shares: RE2 on bytes, the shape of a rule, and the placeholder."""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from typing import Any, NamedTuple

import re2

Span = tuple[int, int]
Regex = Any  # google-re2 has no types.

PLACEHOLDER = re.compile(rb"\[REDACTED:[a-z-]+:[0-9a-f]{12}\]")


class Finding(NamedTuple):
    start: int
    end: int
    kind: str
    secret: bytes | None = None  # What to fingerprint, if not the span's own text.


# Judges a match, given the text, where the match starts, and where its value starts and ends.
Check = Callable[[bytes, int, int, int], bool]


class Rule(NamedTuple):
    """One way in which a secret shows itself.

    `pattern` reads decoded text, and its group 1 is the secret. `hint` reads text that may still
    be escaped, and must match wherever the pattern would match after decoding. Only hints see
    every record, so the rarer they are, the faster recording is.
    """

    kind: str
    hint: str
    pattern: str
    check: Check | None = None
    member: bool = False  # Also run on JSON itself, so it must never match across a string's end.

    def find(self, text: bytes, gaps: Sequence[Span]) -> Iterator[Finding]:
        for lead, start, end in search(compiled(self.pattern), text, gaps):
            if self.check is None or self.check(text, lead, start, end):
                yield Finding(start, end, self.kind)


def search(regex: Regex, text: bytes, gaps: Sequence[Span]) -> Iterator[tuple[int, int, int]]:
    """Yield where each match starts, and the span of its group 1, or else of all of it."""
    group = min(regex.groups, 1)
    for position, stop in gaps:
        while position < stop and (match := regex.search(text, position, stop)):
            start, end = match.span(group)
            if start < 0:
                start, end = match.span()
            if start < end:
                yield match.start(), start, end
            # RE2 can't look ahead, so what ends one value may begin the next match.
            position = max(end, position + 1)


def between_placeholders(text: bytes) -> list[Span]:
    """Return the parts of `text` that are left to search, so that nothing is replaced twice."""
    gaps, position = [], 0
    for match in PLACEHOLDER.finditer(text):
        gaps.append((position, match.start()))
        position = match.end()
    return [*gaps, (position, len(text))]


@cache
def compiled(pattern: str) -> Regex:
    return re2.compile(pattern.encode(), _bytewise())


def any_of(patterns: Sequence[str]) -> Callable[[bytes], list[int] | None]:
    """Return a function that tells, in one pass, the indexes of the patterns that match."""
    together = re2.Set.SearchSet(_bytewise())
    for pattern in patterns:
        together.Add(pattern.encode())
    together.Compile()
    match: Callable[[bytes], list[int] | None] = together.Match
    return match


def _bytewise() -> Any:
    options = re2.Options()
    options.encoding = re2.Options.Encoding.LATIN1  # Any byte is a character, valid UTF-8 or not.
    options.log_errors = False
    return options
