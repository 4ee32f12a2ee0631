"""Where each header and value of a valid TOML text lies."""

import re
from collections import Counter
from functools import lru_cache
from typing import Any, Literal, NamedTuple

import tomlkit

from provevi.model.plans import Key

_STRING = r""""(?:[^"\\\n]|\\.)*+"|'[^'\n]*+\'"""
_LONG_STRING = r'''"""(?:[^"\\]|\\[\s\S]|"(?!""))*+"{3,5}|\'\'\'(?:[^']|'(?!''))*+'{3,5}'''
_NAME = re.compile(rf"[ \t]*({_STRING}|[^\s.=\]]+)[ \t]*(\.?)")
_SCALAR = re.compile(rf"{_LONG_STRING}|{_STRING}|\d{{4}}-\d\d-\d\d \d[^\s,\]}}#]*|[^\s,\]}}#]+")
_GAP = re.compile(r"(?:\s|#[^\n]*)*+")
_REST_OF_LINE = re.compile(r"[^\n]*\n?")


class Entry(NamedTuple):
    """A header or a pair, each with its whole lines, or a member of an inline table or array."""

    kind: Literal["header", "pair", "member"]
    key: Key
    holder: Key  # The header's or inline container's key that it is written under.
    start: int
    end: int
    value: slice  # For a header, its brackets.


def scan(text: str) -> list[Entry]:
    """Return the entries in the order in which they end."""
    entries: list[Entry] = []
    lengths: Counter[Key] = Counter()  # Of the arrays of tables so far.
    section: Key = ()
    at = skip_gap(text, 0)
    while at < len(text):
        start = text.rfind("\n", 0, at) + 1
        if text[at] == "[":
            brackets = 2 if text.startswith("[[", at) else 1
            names, close = _names(text, at + brackets)
            section = _resolve(names, lengths, appends=brackets == 2)
            key, value = section, slice(at, close + brackets)
        else:
            key, value = _pair(text, at, section, entries)
        end = _end(_REST_OF_LINE, text, value.stop)
        kind: Literal["header", "pair"] = "header" if text[at] == "[" else "pair"
        entries.append(Entry(kind, key, section, start, end, value))
        at = skip_gap(text, end)
    return entries


def skip_gap(text: str, at: int) -> int:
    """Return the position after any space and comments."""
    return _end(_GAP, text, at)


@lru_cache(maxsize=4096)
def scalar(spelling: str) -> Any:
    return tomlkit.parse(f"value = {spelling}").unwrap()["value"]


def _resolve(names: Key, lengths: Counter[Key], appends: bool) -> Key:
    """In a header, the name of an array of tables stands for its last table."""
    key: Key = ()
    for depth, name in enumerate(names, 1):
        key = (*key, name)
        if appends and depth == len(names):
            lengths[key] += 1
        if key in lengths:
            key = (*key, lengths[key] - 1)
    return key


def _names(text: str, at: int) -> tuple[Key, int]:
    names = []
    while match := _NAME.match(text, at):
        names.append(scalar(match[1]) if match[1][0] in "\"'" else match[1])
        at = match.end()
        if not match[2]:
            break
    return tuple(names), at


def _pair(text: str, at: int, holder: Key, entries: list[Entry]) -> tuple[Key, slice]:
    names, equals = _names(text, at)
    key = (*holder, *names)
    return key, _value(text, skip_gap(text, equals + 1), key, entries)


def _value(text: str, start: int, key: Key, entries: list[Entry]) -> slice:
    if text[start] not in "[{":
        return slice(start, _end(_SCALAR, text, start))
    at, position = skip_gap(text, start + 1), 0
    while text[at] not in "]}":
        if text[start] == "{":
            member, value = _pair(text, at, key, entries)
        else:
            member = (*key, position)
            value = _value(text, at, member, entries)
        entries.append(Entry("member", member, key, at, value.stop, value))
        at, position = skip_gap(text, value.stop), position + 1
        if text[at] == ",":
            at = skip_gap(text, at + 1)
    return slice(start, at + 1)


def _end(pattern: re.Pattern[str], text: str, at: int) -> int:
    match = pattern.match(text, at)
    if match is None:
        raise ValueError(f"no value at character {at}")
    return match.end()
