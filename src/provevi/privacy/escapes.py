"""JSON strings and their escapes, read without parsing, so that every other byte stays put."""

import re
from collections.abc import Iterator, Sequence

from provevi.privacy.matching import Finding, Span, compiled

MAX_DEPTH = 6  # Layers of escapes. A bound keeps the work linear.

_SHORT = {
    rb"\"": b'"',
    rb"\/": b"/",
    rb"\b": b"\b",
    rb"\f": b"\f",
    rb"\n": b"\n",
    rb"\r": b"\r",
    rb"\t": b"\t",
}
_UNICODE = rb"\\u[dD][89abAB][0-9a-fA-F]{2}\\u[dD][c-fC-F][0-9a-fA-F]{2}|\\u[0-9a-fA-F]{4}"
_ESCAPE = rb'\\[\\"/bfnrt]|' + _UNICODE
_ESCAPED_AS_IN_PYTHON = rb'[^\\]*+(?:\\[\\"bfnrt][^\\]*+)*+'

_OPEN_STRING = r'"(?:[^"\\\n]|\\.)*'
_NO_STRING = r"(?:[\s\x00{}\[\]:,0-9.eE+-]|true|false|null|NaN|Infinity)*"
_JSON = (
    rf'(?:\xef\xbb\xbf)?{_NO_STRING}(?:{_OPEN_STRING}"\s*[:,\]}}]{_NO_STRING})*'
    rf'{_OPEN_STRING}(?:"{_NO_STRING}|\\?)'
)


def is_json(text: bytes) -> bool:
    """Tell whether `text` is strings with only JSON's punctuation and literals between them.

    That is true of all valid JSON that has a string, and also of JSON that was cut short.
    """
    return compiled(_JSON).fullmatch(text) is not None


def strings(text: bytes) -> Iterator[Span]:
    """Yield the inside of each string of a text that `is_json`."""
    for match in re.finditer(rb'"([^"\\]*+(?:\\.[^"\\]*+)*+)"?', text):
        yield match.span(1)


def has_escapes(text: bytes) -> bool:
    return re.search(_ESCAPE, text) is not None


def unescape(text: bytes) -> bytes:
    """Decode one layer of escapes. Whatever isn't a JSON escape stays as it is."""
    if b"\\" not in text:
        return text
    if re.fullmatch(_ESCAPED_AS_IN_PYTHON, text):
        return text.decode("unicode_escape").encode("latin-1")  # Several times faster.
    # Decoded backslashes hide behind a marker until the end, or they would start new escapes.
    text = text.replace(b"\xff", b"\xff0").replace(b"\\\\", b"\xff1")
    for escape, byte in _SHORT.items():
        text = text.replace(escape, byte)
    text = re.sub(_UNICODE, lambda match: _utf8(match[0]), text)
    return text.replace(b"\xff1", b"\\").replace(b"\xff0", b"\xff")


def layers(text: bytes) -> Iterator[bytes]:
    """Yield `text`, and then what each further decoding makes of it."""
    yield text
    for _ in range(MAX_DEPTH):
        decoded = unescape(text)
        if len(decoded) == len(text):
            return
        yield (text := decoded)


def relocate(findings: Sequence[Finding], escaped: bytes) -> Iterator[Finding]:
    """Move findings in `unescape(escaped)` to their places in `escaped`, between whole escapes."""
    edges = sorted({edge for found in findings for edge in (found.start, found.end)}, reverse=True)
    moved, shift = {}, 0
    for match in re.finditer(_ESCAPE, escaped):
        start, end = match.span()
        width = 1 if end - start == 2 else len(_utf8(match[0]))
        while edges and edges[-1] + shift < start + width:
            edge = edges.pop()
            moved[edge] = min(edge + shift, start)
        if not edges:
            break
        shift += end - start - width
    moved.update((edge, edge + shift) for edge in edges)
    for start, end, kind, secret in findings:
        yield Finding(moved[start], moved[end], kind, secret)


def _utf8(escape: bytes) -> bytes:
    units = bytes.fromhex(escape.decode().replace("\\u", ""))
    return units.decode("utf-16-be", "surrogatepass").encode("utf-8", "surrogatepass")
