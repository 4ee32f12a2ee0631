"""Account ids and e-mail addresses, found by the names of the fields that hold them."""

from collections.abc import Iterator
from functools import cache

import re2

from provevi.privacy.matching import PLACEHOLDER, Finding, Regex, compiled

_Q = r'\\*"'
_SPACE = r"(?:\s|\\+[nrt])*"
_COLON = f"{_SPACE}:{_SPACE}"
_ATTRIBUTE = rf"{_Q}{_SPACE},{_SPACE}{_Q}value{_Q}{_COLON}\{{{_SPACE}{_Q}string_?[vV]alue"
_PACKED_IDS = r"user_([0-9a-f]{32,})_account_([0-9a-f-]*)_session_"


def find_identity(data: bytes, fields: tuple[str, ...]) -> Iterator[Finding]:
    for match in _fields(fields).finditer(data) if fields else ():
        # Quotes that are escaped differently belong to different layers, and pair nothing.
        if match[1] == match[2] and not PLACEHOLDER.fullmatch(match[3]):
            yield Finding(match.start(3), match.end(3), "account")
    for match in compiled(_PACKED_IDS).finditer(data) if b"_account_" in data else ():
        for group in (1, 2):
            if match[group]:
                yield Finding(match.start(group), match.end(group), "account")


@cache
def _fields(fields: tuple[str, ...]) -> Regex:
    names = "|".join(re2.escape(field) for field in fields)
    return compiled(rf'"(?:{names})(?:{_ATTRIBUTE})?({_Q}){_COLON}({_Q})((?:\\*[^"\\])+)')
