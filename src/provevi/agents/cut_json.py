"""Read JSON whose end was cut off."""

import re
from contextlib import suppress
from typing import Any

from provevi.errors import Unreadable
from provevi.model.records import OBJECT, parse

# A string, which may lack its end, or the punctuation around values.
_TOKEN = re.compile(r'"(?:[^"\\\n]++|\\u[0-9a-fA-F]{4}|\\[^u\n])*+("?)|[][{},]')


def salvage(text: str) -> dict[str, Any]:
    """Return an object with all that is whole, and the start of a string that isn't."""
    closers: list[str] = []
    whole = last = 0  # Where the last whole value ends, and where any string after it does.
    quote = ""
    for token in _TOKEN.finditer(text):
        mark = token[0][0]
        if mark == '"':
            last = token.end()
            if token[1]:
                continue
            quote = '"'
            break
        if mark in "{[":
            closers.append("}" if mark == "{" else "]")
        elif mark != ",":
            del closers[-1:]
        whole = last = token.start() if mark == "," else token.end()
    ending = "".join(reversed(closers))
    with suppress(Unreadable):  # It fails if that string is a member's name.
        return parse(OBJECT, (text[:last] + quote + ending).encode(errors="replace"))
    return parse(OBJECT, (text[:whole] + ending).encode(errors="replace"))
