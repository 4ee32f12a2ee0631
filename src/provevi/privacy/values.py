"""Tells a secret from the code, references and prose that follow the same names."""

import re

from provevi.privacy.names import Holds, what_it_holds

# A judgement needs only this much, and the bound keeps `re` from backtracking for long.
_LEAD_BYTES = 96
_VALUE_BYTES = 200

# References, templates, masks and examples.
_STAND_IN = (
    r"\$[{(]|\$[A-Z_][A-Z0-9_]*\b|\$[a-z_]+\b|\$\d$|\$env:|%\w+%$|%[(sv]|#\{|\{[\w{\"' }]"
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
    r"|[!&*]*(?:\w*_\w*|[a-z]{3,}\d*)[(\[]|[\[({]|[&*!@:+-]+[A-Za-z_]+$|/[\^\[(\\]"
    r"|[\d.]+[*/+](?:[\d.]*|[a-z_.]+|[A-Z_]+)(?:$|\W)|\w+\.[\w.]+[(\[]|[\w.]*[a-z](?:Key|Types?)$"
)
_VARIABLE = r"(?:[A-Za-z]+|(?:[A-Za-z]+\d{0,3})?_[A-Za-z_]+\d{0,2})[!?]?$"
_SPEAKABLE = r"(?i)(?=.*[aeiouy])(?!.*(?:[^aeiouy]{5}|q[^u]))[a-z]{3,14}"
_SECRET_WORD = r"(?i:pass|pw|token|key|secret|cred|auth)"


def is_literal(text: bytes, lead: int, start: int, end: int) -> bool:
    """For a place that can only hold a secret: is this one, or does it merely stand for one?"""
    return not _stands_in(_parts(text, lead, start, end)[1])


def is_long_literal(text: bytes, lead: int, start: int, end: int) -> bool:
    return end - start >= 6 and is_literal(text, lead, start, end)


def is_opaque(text: bytes, lead: int, start: int, end: int) -> bool:
    """For a place that often holds something else: does this look made by a machine?"""
    value = _parts(text, lead, start, end)[1]
    return _is_opaque(value) and not re.match(f"{_STAND_IN}|{_PATH_OR_URL}|{_EXPRESSION}", value)


def is_random(text: bytes, lead: int, start: int, end: int) -> bool:
    """For a place that mostly holds something else: is this long, and not made of words?"""
    return _is_random(_parts(text, lead, start, end)[1]) and is_opaque(text, lead, start, end)


def is_named_random(text: bytes, lead: int, start: int, end: int) -> bool:
    name, value = _parts(text, lead, start, end)
    is_verdict = re.match(r"(?i:pass)\b", name)
    return not is_verdict and is_random(text, lead, start, end) and _suits(name, value)


def is_word_secret(text: bytes, lead: int, start: int, end: int) -> bool:
    """For a word that could be a variable, on a line that is more likely a setting."""
    name, value = _parts(text, lead, start, end)
    name = re.split(r"[:\t\n\x92]", name)[-1]
    is_code = re.match(r"[+-]?(?:self|this)\.", name) or re.search(_SECRET_WORD, value)
    return not is_code and _suits(name, value)


def is_gibberish_secret(text: bytes, lead: int, start: int, end: int) -> bool:
    """For letters that could be a variable, if they were words."""
    name, value = _parts(text, lead, start, end)
    return _is_gibberish(value) and _suits(name, value)


def is_argument_secret(text: bytes, lead: int, start: int, end: int) -> bool:
    """For a word after a command and a name, which prose about the command has too."""
    name, value = _parts(text, lead, start, end)
    is_prose = value.isalpha() and re.match(rb" +\w|[.,]", text[end : end + 8])
    return _suits(name, value) and (not is_prose or _is_random(value))


def is_quoted_secret(text: bytes, lead: int, start: int, end: int) -> bool:
    name, value = _parts(text, lead, start, end)
    if not _suits(name, value):
        return False
    # In `"password: " + name + "!"`, what stands between the quotes is code.
    if re.match(r"[\s,;)}\]]|\+\w+\+$|\\[nrt]|.*\s$", value) and not _is_scrambled(value):
        return False
    if " " in value:
        is_sentence = re.search(r"(?i:pass|secret)|^[A-Z][a-z]* |[.:?]$", value)
        is_chosen = what_it_holds(name) is Holds.PASSWORD or re.search("(?i:secret.?key)", name)
        return bool(is_chosen) and not is_sentence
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
        return _is_scrambled(value) and not re.search(r"[(\[]", value)
    if re.fullmatch(r"[A-Za-z]+(?:-[a-z]+)+", value):  # No variable, but perhaps prose.
        return name.endswith("=") or not re.match(r" +\w", after)
    if re.match(_VARIABLE, value) and not _is_shouted(value) and not _is_random(value):
        if what_it_holds(name) is Holds.PASSWORD and _is_gibberish(value):
            return True
        is_option = name.startswith("--") and re.match(r" +-|[\r\n]|$", after) and value.islower()
        is_setting = is_option or re.search(r"\w(?:=|: +)$", name)
        return bool(is_setting) and not in_call and not re.search(_SECRET_WORD, value)
    return True


def _suits(name: str, value: str) -> bool:
    """Tell whether a secret of this name could have this value."""
    if _stands_in(value) or re.match(f"{_PATH_OR_URL}|{_KEYWORD}", value):
        return False
    if _letters(value) == _letters(name) and not re.search(r"\d", value):
        return False
    match what_it_holds(name):
        case Holds.PASSWORD:
            return len(value) >= 4
        case Holds.KEY:
            return len(value) >= 6 and not (value.isdigit() and len(value) < 12)
        case Holds.OFTEN_A_SECRET:
            return _is_opaque(value) and value[0] not in "[(^\\"  # That would be a regex.
        case Holds.SELDOM_A_SECRET:
            return _is_random(value)
        case Holds.NO_SECRET:
            return False


def _is_opaque(value: str) -> bool:
    is_mixed = re.search(r"\d", value) and re.search("[A-Za-z]", value)
    return len(value) >= 8 if is_mixed else _is_shouted(value) or _is_random(value)


def _is_random(value: str) -> bool:
    """Tell whether a value is long, and too little of it could be words."""
    if not re.fullmatch(r"[\w+/=.~!@#$%^&*-]{16,}", value) or not re.search("[A-Za-z]", value):
        return False
    capitals, small = sum(map(str.isupper, value)), sum(map(str.islower, value))
    if len(value) >= 24 and 4 * min(capitals, small) > len(value):
        return True  # More capitals than camel case has.
    if re.fullmatch("[a-z0-9]{24,}|[A-Z0-9]{24,}", value):
        return True  # Too long for a word.
    is_chopped = not re.search(r"[^_.-]{12}", value)
    return not is_chopped and _is_unspeakable(value)


def _stands_in(value: str) -> bool:
    return bool(re.match(_STAND_IN, value)) and not _is_scrambled(value)


def _is_scrambled(value: str) -> bool:
    """Tell whether this is a generated password, which may start as code or a template does."""
    if re.search(r"""[\s"'\\]|\$[{(]|\{\{|\*\*\*|\.\.\.""", value):
        return False
    is_mixed = len(value) >= 16 and len(set(re.findall(r"\W", value))) >= 3
    return is_mixed and bool(re.search(r"\d", value)) and _is_unspeakable(value)


def _is_gibberish(value: str) -> bool:
    is_mixed = re.fullmatch("[A-Za-z]{12,}", value) and sum(map(str.isupper, value)) >= 3
    return bool(is_mixed) and not re.search(_SECRET_WORD, value) and _is_unspeakable(value)


def _is_unspeakable(value: str) -> bool:
    pieces = re.findall("[A-Z]?[a-z]+|[A-Z]+(?![a-z])", value)
    in_words = sum(len(piece) for piece in pieces if re.fullmatch(_SPEAKABLE, piece))
    return in_words < 0.6 * sum(map(str.isalnum, value))


def _is_shouted(value: str) -> bool:
    """Tell whether letters alone are too long and too upper-case to be words."""
    return len(value) >= 16 and "_" not in value and 2 * sum(map(str.isupper, value)) > len(value)


def _letters(text: str) -> str:
    return re.sub("[^a-z]", "", text.lower())


def _parts(text: bytes, lead: int, start: int, end: int) -> tuple[str, str]:
    """Return what leads up to a value, and the value."""
    name = text[max(lead, start - _LEAD_BYTES) : start].decode("latin-1")
    value = text[start : min(end, start + _VALUE_BYTES)].decode("latin-1")
    return name, value
