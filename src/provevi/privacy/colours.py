"""A terminal's colour codes, which can stand anywhere: `grep` puts them inside a name."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence

from provevi.privacy.matching import Finding

HINT = r"(?:\x1b|\\u001[bB])\["

_CODE = rb"\x1b\[[0-9;]*[mK]"
# It starts with a plain byte, which `re` finds fast, and only at the first of a run of them.
_ESCAPED_CODE = rb"\\(?<!\\\\)\\*+u001[bB]\[[0-9;]*[mK]"


def uncoloured(text: bytes) -> bytes:
    return re.sub(_CODE, b"", text) if b"\x1b" in text else text


def for_hints(escaped: bytes) -> bytes:
    return re.sub(_ESCAPED_CODE, b"", uncoloured(escaped))


def relocate(findings: Sequence[Finding], coloured: bytes) -> Iterator[Finding]:
    """Move findings in `uncoloured(coloured)` to `coloured`. The codes at their edges stay out."""
    places, shifts = [], [0]
    for code in re.finditer(_CODE, coloured):
        places.append(code.start() - shifts[-1])
        shifts.append(shifts[-1] + len(code[0]))
    for start, end, kind, secret in findings:
        before, within = shifts[bisect_right(places, start)], shifts[bisect_left(places, end)]
        yield Finding(start + before, end + within, kind, secret)
