"""Private keys in PEM armour.

A key's lines may be numbered, quoted, or spread over the strings of a JSON array. So these
patterns read the record as it is, at any depth of escaping, and only base64 is ever replaced.
"""

import re
from collections.abc import Iterator

from provevi.privacy.escapes import layers
from provevi.privacy.matching import Finding, Span, compiled
from provevi.privacy.syntax import LOG_LABEL

HINT = "PRIVATE KEY(?: BLOCK)?-----"

_BEGIN = f"-----BEGIN [A-Z0-9 ]*{HINT}"
_END = f"-----END [A-Z0-9 ]*{HINT}"
_BASE64 = r"(?:[A-Za-z0-9+/=]|\\+/|\\+u00(?:2[bBfF]|3[dD]))"
_PLUS = r"(?:\+|\\+u002[bB])"
_BREAK = r"(?:\s|\\+[nrt])"
_LABEL = (
    r"(?:Proc-Type|DEK-Info|Version|Comment): (?:-?[\w ,./:@()])*"
    r"|(?:\w|\\*/)*(?:-(?:\w|\\*/)+){0,3}\.[a-z]+[:-]"  # A file's name, as grep prints it.
    r"|(?:\x1b|\\+u001[bB])\[[0-9;]*[mK]"  # Colour.
    r"|\xe2\x86\x92|\\+u2192"  # The arrow after a line number.
    f"|{LOG_LABEL}"
)
_BETWEEN = rf"""(?:{_BREAK}|{_LABEL}|{_PLUS}|[0-9:|>#*,-]|\\*["'])"""
_LAST_LINES = rf"(?:{_BETWEEN}*{_BASE64}+){{0,2}}{_BETWEEN}*{_END}"
_CUT_LINE = rf"""{_BETWEEN}+{_BASE64}+(?:$|\\*"|\\+n|\n|\.\.\.)"""
_LINE = rf"{_BETWEEN}*{_BASE64}{{16,}}"
_BLOCK = (
    rf"{_BEGIN}(?:(?:{_LINE})*{_LAST_LINES}|(?:{_LINE})+(?:{_CUT_LINE})?)"
    rf"|(?:^|{_BREAK}|{_LABEL}|[^\\A-Za-z0-9+/=]){_BASE64}{{40,}}(?:{_LINE})*{_LAST_LINES}"
)
_PIECE = rf"{_BEGIN}|{_END}|{_LABEL}|{_BREAK}|{_PLUS}|({_BASE64}+)"
_NOT_KEY = rb"\d+(?:[eE]\+?\d*)?|true|false|null|NaN|Infinity"  # Line numbers, and JSON's own.


def find_private_keys(data: bytes) -> Iterator[Finding]:
    for block in compiled(_BLOCK).finditer(data):
        lines = list(_lines(data, *block.span()))
        *_, body = layers(b"".join(data[start:end] for start, end in lines))
        secret = body.replace(b"+", b"")  # A diff's plus signs must not change the fingerprint.
        for start, end in _paragraphs(data, lines):
            yield Finding(start, end, "private-key", secret)


def _lines(data: bytes, start: int, end: int) -> Iterator[Span]:
    is_member_name = re.compile(rb'\\*"\s*:').match
    for piece in compiled(_PIECE).finditer(data, start, end):
        if piece[1] and not re.fullmatch(_NOT_KEY, piece[1]):
            if is_member_name(data, piece.end()):
                return
            yield piece.span()


def _paragraphs(data: bytes, lines: list[Span]) -> list[Span]:
    """Join the lines that have only line ends between them."""
    joined: list[Span] = []
    for start, end in lines:
        if joined and compiled(rf"{_BREAK}+{_PLUS}*").fullmatch(data, joined[-1][1], start):
            start = joined.pop()[0]
        joined.append((start, end))
    return joined
