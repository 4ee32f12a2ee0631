"""Finds the secrets in a record.

One pass with every rule's hint clears almost all records. The rest are taken apart: each JSON
string is decoded and searched as a text of its own, which may be JSON again. So a rule sees what
a person would see, and nothing it finds can reach past the end of a string.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import cache

from provevi.privacy import colours, private_keys
from provevi.privacy.assignments import ASSIGNMENTS
from provevi.privacy.commands import COMMANDS
from provevi.privacy.contexts import CONTEXTS
from provevi.privacy.escapes import MAX_DEPTH, has_escapes, is_json, relocate, strings, unescape
from provevi.privacy.matching import Finding, any_of, between_placeholders
from provevi.privacy.names import NAME
from provevi.privacy.own_patterns import KIND, OwnPattern
from provevi.privacy.providers import PROVIDERS

RULES = PROVIDERS + CONTEXTS + ASSIGNMENTS + COMMANDS

# Some encoders escape plain ASCII, such as = and /, which would hide it from the other hints.
_NEEDLESS_ESCAPE = r"\\u00[2-7]|\\/"
_SHORTEST_BYTES = len("PW=1234")  # No built-in rule finds anything in less.
_PRIVATE_KEY, _DISGUISED, _COLOURED = range(len(RULES), len(RULES) + 3)


def scan(data: bytes, own: Sequence[OwnPattern]) -> list[Finding]:
    hits = _hints()(data)
    if not hits and not own:
        return []
    hits = _past_colours(data, hits)
    keys = private_keys.find_private_keys(data) if _PRIVATE_KEY in hits else ()
    return [*keys, *_search(data, hits, own, depth=0)]


def _search(
    text: bytes, hits: Sequence[int], own: Sequence[OwnPattern], depth: int
) -> Iterator[Finding]:
    own = [pattern for pattern in own if pattern.may_match(text)]
    if not hits and not own:
        return
    rules = [RULES[index] for index in sorted(hits) if index < len(RULES)]
    gaps = between_placeholders(text)
    if depth < MAX_DEPTH and (plain := colours.uncoloured(text)) != text:
        yield from colours.relocate([*_search(plain, hits, own, depth + 1)], text)
    if depth < MAX_DEPTH and is_json(text):
        named = {found for p in own if p.names_member for found in p.find(text, gaps)}
        for start, end in strings(text):
            if end - start < _SHORTEST_BYTES and not own:
                continue
            for found in _search_escaped(text[start:end], own, depth):
                yield Finding(start + found.start, start + found.end, found.kind)
            if named and (whole := Finding(start, end, KIND)) in named:
                yield whole
        for rule in rules:
            if rule.member:
                yield from rule.find(text, gaps)
    else:
        # Code, logs and broken JSON hold escapes too, though nothing says where strings begin.
        if depth < MAX_DEPTH and has_escapes(text):
            yield from _search_escaped(text, own, depth)
        for rule in rules:
            yield from rule.find(text, gaps)
        for pattern in own:
            yield from pattern.find(text, gaps)


def _search_escaped(escaped: bytes, own: Sequence[OwnPattern], depth: int) -> Sequence[Finding]:
    hits = _hints()(escaped)
    if not hits and not own:
        return ()
    text = unescape(escaped)
    hits = _past_colours(text, _hints()(text) if _DISGUISED in hits else hits)
    findings = list(_search(text, hits, own, depth + 1))
    return list(relocate(findings, escaped)) if findings and text is not escaped else findings


def _past_colours(text: bytes, hits: list[int]) -> list[int]:
    """Add the hints that match once the colours are gone."""
    if _COLOURED not in hits:
        return hits
    return [*{*hits, *_hints()(colours.for_hints(text))} - {_COLOURED}]


@cache
def _hints() -> Callable[[bytes], list[int]]:
    hints = [*(rule.hint for rule in RULES), private_keys.HINT, _NEEDLESS_ESCAPE, colours.HINT]
    return any_of(hints, shared_start=NAME)
