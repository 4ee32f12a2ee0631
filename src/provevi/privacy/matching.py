"""What every search shares: RE2 on bytes, the shape of a rule, and the placeholder."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache
from typing import Any, NamedTuple

import re2

Span = tuple[int, int]
Regex = Any  # google-re2 has no types.

# RE2 makes a state for each new turn that a text takes, and starts over when they fill this.
_SET_BYTES = 24 << 20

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
        for _, start, end in search(compiled(self.pattern), text, gaps, self.check):
            yield Finding(start, end, self.kind)


def search(
    regex: Regex, text: bytes, gaps: Sequence[Span], check: Check | None = None
) -> Iterator[tuple[int, int, int]]:
    """Yield where each match starts, and the span of its group 1, or else of all of it."""
    group, reread_to = min(regex.groups, 1), 0
    for position, stop in gaps:
        while position < stop and (match := regex.search(text, position, stop)):
            start, end = match.span(group)
            if start < 0:
                start, end = match.span()
            # RE2 can't look ahead, so what ends one value may begin the next match.
            resume = end
            if start < end and (check is None or check(text, match.start(), start, end)):
                yield match.start(), start, end
            elif start >= reread_to:
                # A harmless value may hold a secret. Rereading it only once keeps the work linear.
                resume, reread_to = start, end
            position = max(resume, position + 1)


def any_placeholder(fingerprints: Iterable[bytes]) -> re.Pattern[bytes]:
    return re.compile(rb"\[REDACTED:[a-z-]+:(?:%b)\]" % b"|".join(fingerprints))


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


def any_of(patterns: Sequence[str], shared_start: str) -> Callable[[bytes], list[int]]:
    """Return a function that tells the indexes of the patterns that match.

    RE2's states grow with each copy of `shared_start`. So the first pass has one copy for all the
    patterns that begin with it, and a second pass, which is rarely needed, tells them apart.
    """
    indexes: dict[str, list[int]] = {}
    for index, pattern in enumerate(patterns):
        indexes.setdefault(pattern, []).append(index)
    alike = [pattern for pattern in indexes if pattern.startswith(shared_start)]
    others = [pattern for pattern in indexes if pattern not in alike]
    ends = "|".join(pattern.removeprefix(shared_start) for pattern in alike)
    first, second = _together([*others, f"{shared_start}(?:{ends})"]), _together(alike)

    def match(text: bytes) -> list[int]:
        if not (hits := first(text)):
            return []
        matched = [others[hit] for hit in hits if hit < len(others)]
        if len(others) in hits:
            matched += [alike[hit] for hit in second(text) or ()]
        return [index for pattern in matched for index in indexes[pattern]]

    return match


def _together(patterns: Sequence[str]) -> Callable[[bytes], list[int] | None]:
    options = _bytewise()
    options.max_mem = _SET_BYTES
    together = re2.Set.SearchSet(options)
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
