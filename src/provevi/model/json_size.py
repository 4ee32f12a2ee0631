"""Measure JSON without parsing it. Three bytes, `{},`, take seventy once they are parsed."""

from collections.abc import Iterator
from itertools import accumulate

from provevi.limits import MIB

_NOT_OPENING = bytes(set(range(256)) - set(b"[{"))
_NOT_BRACKETS = bytes(set(range(256)) - set(b"[{}]"))
_STEPS = bytes.maketrans(b"[{}]", b"\1\1\xff\xff")  # As signed bytes.


def marks(data: bytes) -> int:
    """Return a number that the values can't exceed."""
    return data.count(b",") + data.count(b"{") + data.count(b"[")


def holds_over(data: bytes, most: int) -> bool:
    if len(data) <= most or marks(data) <= most:
        return False
    return any(count > most for count in accumulate(map(marks, _outside_texts(data))))


def nests_over(data: bytes, most: int) -> bool:
    if len(data) <= most or len(data.translate(None, _NOT_OPENING)) <= most:
        return False
    depth = 0
    for part in _outside_texts(data):
        steps = memoryview(part.translate(_STEPS, _NOT_BRACKETS)).cast("b")
        if max(accumulate(steps, initial=depth)) > most:
            return True
        depth += sum(steps)
    return False


def _outside_texts(data: bytes) -> Iterator[bytes]:
    """Texts hold commas and brackets too. Yield all else, a part at a time."""
    in_text, rest = 0, b""
    for at in range(0, len(data), MIB):
        part = (rest + data[at : at + MIB]).replace(b"\\\\", b"").replace(b'\\"', b"")
        rest = b"\\" * part.endswith(b"\\")
        pieces = part.split(b'"')
        yield b"".join(pieces[in_text::2])
        in_text = (in_text + len(pieces) - 1) % 2
