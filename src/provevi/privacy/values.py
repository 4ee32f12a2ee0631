"""Tells a secret from the code, references and prose that follow the same names."""

import re

# A judgement needs only this much, and the bound keeps `re` from backtracking for long.
_LEAD_BYTES = 96
_VALUE_BYTES = 200

_STAND_IN = (
    r"\$[{(]|\$[A-Z_][A-Z0-9_]*(?![a-z])|\$[a-z_]+\b|\$\d$|\$env:|%\w+%$|%[(sv]|#\{|\{[\w{\"' }]"
    r"|<.*>$|\W*$|.*(?:\*\*\*|\.\.\.$|\xe2\x80[\xa2\xa6])|op://|arn:|ENC\["
    r"|(?i:x{3,}$|\W?(?:redacted|hidden|masked|filtered)\b|your[ _-])"
    r"|[A-Z_]+_(?:KEY|TOKEN|SECRET|PASSWORD)$"
)
_PATH_OR_URL = r"(?:~|\.\.?)/|/[A-Z]?[a-z0-9._-]+(?:/|$)|[A-Z]:\\|https?://"
_KEYWORD = (
    r"(?i:none|null|nil|true|false|yes|no|on|off|undefined|unset|empty|missing|required|optional"
    r"|enabled|disabled|default|inherit|include|omit|same-origin|read|write|string|str|bytes|text"
    r"|number|integer|boolean|object|unknown|await|bearer|basic|invalid|incorrect|expired)$"
)
_CALL = (
    r"[!&*@]*[A-Za-z_$][\w$.:>?!-]*(?:\((?:$|[\w\W]*[(,=]|[\w.$*&]+$)|\[(?:$|[\w.:+-]+(?:\]|$)))"
)
_VARIABLE = (
    r"[!&*@:+-]*[A-Za-z_$][\w$]*(?:(?:[?!]?\.|->|::)[A-Za-z_$][\w$]*)+(?:$|[^\w-])"
    r"|[!&*@:+-]*(?:_*[A-Za-z]+\d{0,3}_[A-Za-z_]*\d{0,2}|_\w+|[a-z]+(?:[A-Z][a-z]+)+)[!?]?$"
    r"|[\[({/]|[&*!@:][A-Za-z]+$"
)
_PASSWORD_NAME = r"(?i:pass|pwd|secret(?![_.-]?(?:access|key)))"
_VAGUE_NAME = (
    r"\W*(?i:_?token|credentials?|auth)\W|.*(?<!API)(?<!ACCESS)(?<!SECRET)(?<!PRIVATE)_KEY\b"
)
_HARMLESS_NAME = (
    r"(?i:(?:page|next|prev|continuation|sync|cancel|cancellation|progress|idempotency|max|first"
    r"|last|start|end|stop|[be]os|pad|unk|sep|cls|mask|design|public|publishable|cache|primary"
    r"|foreign|partition|sort|gpg)[_-]?(?:token|key))\b"
)


def is_literal(text: bytes, lead: int, start: int, end: int) -> bool:
    """For a place that can only hold a secret: is this one, or does it merely stand for one?"""
    return not re.match(_STAND_IN, _parts(text, lead, start, end)[1])


def is_opaque(text: bytes, lead: int, start: int, end: int) -> bool:
    """For a place that often holds something else: does this look made by a machine?"""
    value = _parts(text, lead, start, end)[1]
    return _is_opaque(value) and not re.match(f"{_STAND_IN}|{_PATH_OR_URL}|{_VARIABLE}", value)


def is_quoted_secret(text: bytes, lead: int, start: int, end: int) -> bool:
    name, value = _parts(text, lead, start, end)
    if not _suits(name, value):
        return False
    # In `"password: " + name + "!"`, what stands between the quotes is code.
    if re.match(r"[\s,;)}\]]|\+\w+\+$|\\[nrt]|.*\s$", value):
        return False
    if " " in value:
        is_sentence = re.search(r"(?i:pass|secret)|^[A-Z][a-z]* |[.:?]$", value)
        return bool(re.search(_PASSWORD_NAME, name)) and not is_sentence
    return True


def is_bare_secret(text: bytes, lead: int, start: int, end: int) -> bool:
    """Without quotes a value may be code, so the way it is assigned counts too."""
    name, value = _parts(text, lead, start, end)
    if not _suits(name, value) or re.match(_CALL, value):
        return False
    after = text[end : end + 8].decode("latin-1")
    in_call = bool(re.match(r"\)|,(?!\w+=)", after))
    if re.fullmatch(r"(?:[A-Z0-9_]+|--[\w-]+|[?&;][\w.-]+)=", name) and not in_call:
        return not re.match(r"(?:process\.env|os\.environ|self|this|settings|config)\.", value)
    if re.match(_VARIABLE, value):
        return False
    if not re.fullmatch(r"[A-Za-z]+(?:-[a-z]+)*", value) or _is_opaque(value):
        return True
    # Plain words are left. They are a variable or prose, unless they stand alone in a setting.
    if "-" not in value and (in_call or re.search(r"(?i:pass|pw|token|key|secret)", value)):
        return False
    if re.search(r"\w=$", name):
        return True
    ends_line = re.match(r"[\r\n\"'\x1b]|\\[rn]|\s+#|$", after)
    return bool(ends_line) and (
        "-" in value or (value.islower() and len(value) > 5 and bool(re.search(r"(?i:pass)", name)))
    )


def _suits(name: str, value: str) -> bool:
    """Tell whether a secret of this name could have this value."""
    if re.match(f"{_STAND_IN}|{_PATH_OR_URL}|{_KEYWORD}", value) or re.search(_HARMLESS_NAME, name):
        return False
    if _letters(value) == _letters(name) and not re.search(r"\d", value):
        return False
    if re.search(_PASSWORD_NAME, name):
        return len(value) >= 4
    if re.match(_VAGUE_NAME, name):
        return _is_opaque(value)
    return len(value) >= 6 and not (value.isdigit() and len(value) < 12)


def _is_opaque(value: str) -> bool:
    if re.search(r"\d", value) and re.search("[A-Za-z]", value):
        return len(value) >= 8
    return len(value) >= 16 and bool(re.search("[A-Z]{3}", value)) and "_" not in value


def _letters(text: str) -> str:
    return re.sub("[^a-z]", "", text.lower())


def _parts(text: bytes, lead: int, start: int, end: int) -> tuple[str, str]:
    """Return what leads up to a value, without colour codes, and the value."""
    name = text[max(lead, start - _LEAD_BYTES) : start].decode("latin-1")
    value = text[start : min(end, start + _VALUE_BYTES)].decode("latin-1")
    return re.sub(r"\x1b\[[0-9;]*[mK]", "", name), value
