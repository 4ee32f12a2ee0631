"""Tells a secret from the code, references and prose that follow the same names."""

import re

# A judgement needs only this much, and the bound keeps `re` from backtracking for long.
_LEAD_BYTES = 96
_VALUE_BYTES = 200

# References, templates, masks and examples.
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
# Strict enough for an environment variable, whose value may well hold a bracket.
_CALL = (
    r"[!&*@]*[A-Za-z_$][\w$.:>?!-]*"
    r"(?:\((?:$|.*[(,=]|[A-Za-z_.$*&]+$)|\[(?:$|[\w.:+-]+\]|[A-Za-z_]+$|-?\d+$))"
)
_WORD = r"[A-Za-z_$]+(?:\d{1,3}(?:[A-Z_][A-Za-z_]+)?)?"
_EXPRESSION = (
    rf"[!&*@:+-]*{_WORD}(?:(?:[?!]?\.|->|::){_WORD})+(?:$|[^\w-])"
    r"|[!&*]*(?:\w*_\w*|[a-z]{3,}\d*)[(\[]|[\[({]|[&*!@:+-]+[A-Za-z_]+$|/[\^\[(\\]|[\d.]+[*/+]"
    r"|\w+\.[\w.]+[(\[]|[\w.]*[a-z](?:Key|Types?)$"
)
_VARIABLE = r"(?:[A-Za-z]+|(?:[A-Za-z]+\d{0,3})?_[A-Za-z_]+\d{0,2})[!?]?$"
_SECRET_WORD = r"(?i:pass|pw|token|key|secret|cred|auth)"
_PASSWORD_NAME = (
    r"(?i:passw|passphrase|pwd|secret(?![_.-]?(?:access|key)))|_PASS\b|(?:db|user)[_.]pass"
)
# Names that just as often hold a lexer's token, a storage key or a mode.
_VAGUE_NAME = (
    r"_?(?:[Tt]oken|[Cc]redentials?)\W|.*(?i:[_.]pass|_auth)\b"
    r"|.*(?<!API)(?<!ACCESS)(?<!SECRET)(?<!PRIVATE)_KEY\b"
)
# Cursors, ids and the words of other trades.
_HARMLESS_NAME = (
    r"(?i:(?:page|next|prev|continuation|sync|cancel|cancellation|progress|idempotency|max|first"
    r"|last|start|end|stop|[be]os|pad|unk|sep|cls|mask|design|public|publishable|cache|primary"
    r"|foreign|partition|sort|gpg)[_-]?(?:token|key))\b"
)


def is_literal(text: bytes, lead: int, start: int, end: int) -> bool:
    """For a place that can only hold a secret: is this one, or does it merely stand for one?"""
    return not re.match(_STAND_IN, _parts(text, lead, start, end)[1])


def is_long_literal(text: bytes, lead: int, start: int, end: int) -> bool:
    return end - start >= 6 and is_literal(text, lead, start, end)


def is_opaque(text: bytes, lead: int, start: int, end: int) -> bool:
    """For a place that often holds something else: does this look made by a machine?"""
    value = _parts(text, lead, start, end)[1]
    return _is_opaque(value) and not re.match(f"{_STAND_IN}|{_PATH_OR_URL}|{_EXPRESSION}", value)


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
    after = text[end : end + 32].decode("latin-1")
    in_call = re.match(r"\)|,(?!\w+=)", after)
    is_shell_or_url = re.fullmatch(r"(?:[A-Z0-9_]+|--[\w-]+|[?&;][\w.-]+)=", name)
    if is_shell_or_url and not in_call:
        return not re.match(r"(?:process\.env|os\.environ|self|this|settings|config)\.", value)
    if re.match(_EXPRESSION, value):
        return False
    if re.fullmatch(r"[A-Za-z]+(?:-[a-z]+)+", value):  # No variable, but perhaps prose.
        return name.endswith("=") or not re.match(r" +\w", after)
    if re.match(_VARIABLE, value) and not _is_shouted(value):
        is_option = name.startswith("--") and re.match(r" +-|[\r\n]|$", after) and value.islower()
        is_setting = is_option or re.search(r"\w(?:=|: +)$", name)
        return bool(is_setting) and not in_call and not re.search(_SECRET_WORD, value)
    return True


def _suits(name: str, value: str) -> bool:
    """Tell whether a secret of this name could have this value."""
    if re.match(f"{_STAND_IN}|{_PATH_OR_URL}|{_KEYWORD}", value) or re.search(_HARMLESS_NAME, name):
        return False
    if _letters(value) == _letters(name) and not re.search(r"\d", value):
        return False
    if re.search(_PASSWORD_NAME, name):
        return len(value) >= 4
    if re.match(_VAGUE_NAME, name):
        return _is_opaque(value) and value[0] not in "[(^\\"  # That would be a regex.
    return len(value) >= 6 and not (value.isdigit() and len(value) < 12)


def _is_opaque(value: str) -> bool:
    is_mixed = re.search(r"\d", value) and re.search("[A-Za-z]", value)
    return len(value) >= 8 if is_mixed else _is_shouted(value)


def _is_shouted(value: str) -> bool:
    """Tell whether letters alone are too long and too upper-case to be words."""
    return len(value) >= 16 and "_" not in value and 2 * sum(map(str.isupper, value)) > len(value)


def _letters(text: str) -> str:
    return re.sub("[^a-z]", "", text.lower())


def _parts(text: bytes, lead: int, start: int, end: int) -> tuple[str, str]:
    """Return what leads up to a value, without colour codes, and the value."""
    name = text[max(lead, start - _LEAD_BYTES) : start].decode("latin-1")
    value = text[start : min(end, start + _VALUE_BYTES)].decode("latin-1")
    return re.sub(r"\x1b\[[0-9;]*[mK]", "", name), value
