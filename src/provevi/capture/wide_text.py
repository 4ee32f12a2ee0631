"""Text in UTF-16 or UTF-32 is never stored, as the rules for privacy can't read it."""

import re

REFUSAL = "it is UTF-16 or UTF-32, in which no secret would be found; save it as UTF-8"

_WIDE = re.compile(rb"\0[ -~](?:\0{1,3}[ -~]){3}")


def is_in(data: bytes) -> bool:
    return b"\0" in data and bool(_WIDE.search(data))
