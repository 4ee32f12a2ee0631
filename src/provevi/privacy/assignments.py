"""Secrets of any shape that are given to a telling name, in settings, data or code."""

from provevi.privacy.matching import Rule
from provevi.privacy.names import NAME, PASSWORD_NAME
from provevi.privacy.syntax import (
    ASSIGN,
    BARE,
    BARE_BYTE,
    BARE_END,
    GAP,
    IN_STRING,
    LOG_LABEL,
    MARGIN,
    NAME_END,
    NAME_START,
    QUOTE,
    member,
    quoted,
)
from provevi.privacy.values import (
    is_bare_secret,
    is_gibberish_secret,
    is_named_random,
    is_opaque,
    is_quoted_secret,
    is_word_secret,
)

# After a space most values are code, so one must show early that it isn't.
NOT_A_LETTER = "[0-9!@#$%^*+/~-]"
LOOKS_RANDOM = r"\w+\.[A-Za-z]*[0-9][A-Za-z]|[A-Z]{16}|\w{24}"
NOT_CODE = rf"(?:[A-Za-z_\x80-\xff]*{NOT_A_LETTER}|{LOOKS_RANDOM})"
# The start of a line that has no indent of its own: plain, numbered, grepped, logged or diffed.
UNINDENTED = rf"(?:^|\n)(?: *\d+(?:\t|\xe2\x86\x92|:)|[\w./-]+:(?:\d+:)?|(?:{LOG_LABEL}) |[+-])?"

# Hints match less code for asking that a value has four characters, and isn't None.
PLAIN = r"""[^\s"'\\]"""
LONG_ENOUGH = (
    rf"""(?:[^\s"'\\N]{PLAIN}{{3}}|N(?:[^o]|o[^n]|on[^e]|one[^\s,)\\])|{PLAIN}*\\+[^n"])"""
)
NOT_CODE_HINT = (
    rf"(?:[A-Za-z_\x80-\xff]+{NOT_A_LETTER}|{NOT_A_LETTER}(?:{PLAIN}{{3}}|{PLAIN}*\\+[^n])"
    rf"|{LOOKS_RANDOM}|[A-Za-z]*\\+u)"
)
NOT_NONE_OR_PASS = r"(?:[^\WNp]|N[^o]|No[^n]|Non[^e]|p[^aw]|pa[^s]|pas[^s])"

LINE_END = rf"{GAP}(?:[\r\n#]|$)"
VALUE_FIELD = rf"(?:{QUOTE})?,?{MARGIN}(?:Parameter)?[vV]alue{GAP}[:=]{GAP}"
XML_VALUE = rf"</(?:key|name)>{MARGIN}<(?:string|value)>"
SETTER = r"(?i:define|env|environ\.get|setdefault|fetch|property|variable|header|\.set|\.put)\("
LAST_ARGUMENT = rf"""{NAME}{QUOTE}, ?[bru]?{QUOTE}[^"']+{QUOTE} ?\)"""

# In prose a name may be two words, or bold, and its value may be marked as code.
SPOKEN_NAME = "(?i:(?:api|access|secret|license) key)"
PROSE_GAP = r"(?:\*\*:?|:\*\*)?(?:[ |]|\t|\\+t)+(?:is:? )?"


def _in_prose(name: str, gap: str) -> Rule:
    return Rule(
        "secret",
        rf"{name}{gap}(?:{QUOTE})?(?:[\w+/-]*[A-Za-z]\d+[A-Za-z-]|[A-Za-z0-9]{{16}})",
        rf"""{NAME_START}{name}{gap}["'`]?([\w+/-]{{16}}{BARE_BYTE}*?){BARE_END}""",
        is_named_random,
    )


ASSIGNMENTS = (
    member("secret", NAME, rf'({IN_STRING}+)(?:"|$)', is_quoted_secret, NAME_START),
    member("secret", "auth", r'([A-Za-z0-9+/]{14,}=*)"', is_opaque, '"'),
    *quoted("secret", NAME_START, NAME + ASSIGN, is_quoted_secret),
    Rule(
        "secret",
        f"{NAME} :?= `",
        rf"{NAME_START}{NAME} :?= `((?:[^`$\n]|\$[^`{{\n])+\$?)`",
        is_quoted_secret,
    ),
    Rule(
        "secret",
        rf"{NAME}={LONG_ENOUGH}",
        rf"{NAME_START}{NAME}={BARE}",
        is_bare_secret,
    ),
    Rule(
        "secret",
        rf"{NAME}{NAME_END}[:=]{GAP}{NOT_CODE_HINT}",
        rf"{NAME_START}{NAME}{NAME_END}[:=]{GAP}({NOT_CODE}{BARE_BYTE}*?){BARE_END}",
        is_bare_secret,
    ),
    # Plain words, which only count as passwords, and only where code is unlikely.
    Rule(
        "secret",
        rf"{PASSWORD_NAME}{NAME_END}:{GAP}\w{{6}}",
        rf"{NAME_START}{PASSWORD_NAME}{NAME_END}:{GAP}([a-z]{{6,}}|[A-Z][a-z]{{7,}}){LINE_END}",
        is_bare_secret,
    ),
    Rule(
        "secret",
        rf"{PASSWORD_NAME}{NAME_END}:{GAP}\w{{6}}",
        rf"{NAME_START}{PASSWORD_NAME}{NAME_END}:{GAP}([A-Za-z]{{12,}}){LINE_END}",
        is_gibberish_secret,
    ),
    Rule(
        "secret",
        rf"{PASSWORD_NAME} +={GAP}{NOT_NONE_OR_PASS}\w*{GAP}(?:[\r\n#\\\x22]|$)",
        rf"{UNINDENTED}[\w.-]*{PASSWORD_NAME} +={GAP}(\w{{4,}}){LINE_END}",
        is_word_secret,
    ),
    # Prose, tables, and settings with only a space after the name.
    _in_prose(NAME, f"(?:{PROSE_GAP}|: `)"),
    _in_prose(SPOKEN_NAME, f":?{PROSE_GAP}"),
    # A name and a value that stand apart.
    Rule(
        "secret",
        NAME + VALUE_FIELD,
        rf"""{NAME_START}{NAME}["']?{MARGIN}\bvalue: *{BARE}""",
        is_quoted_secret,
    ),
    Rule("secret", NAME + VALUE_FIELD, NAME_START + NAME + VALUE_FIELD + BARE, is_bare_secret),
    *quoted("secret", NAME_START, NAME + VALUE_FIELD, is_quoted_secret, NAME + VALUE_FIELD),
    Rule(
        "secret",
        rf"{NAME}: [|>]",
        rf"{NAME_START}{NAME}: [|>]-?\r?\n(?: *\d+(?:\t|\xe2\x86\x92))? +([\w+/=.-]+){LINE_END}",
        is_quoted_secret,
    ),
    # XML
    Rule(
        "secret",
        rf"{NAME}>[^\s<]*<",
        rf"<[\w.:-]*{NAME}>(?:<!\[CDATA\[)?([^\s<]+?)(?:\]\]>)?</",
        is_quoted_secret,
    ),
    Rule(
        "secret", NAME + XML_VALUE, rf"{NAME_START}{NAME}{XML_VALUE}([^\s<]+)</", is_quoted_secret
    ),
    # Arguments and defaults
    *quoted(
        "secret", rf"{SETTER}{QUOTE}[\w.-]*", f"{NAME}{QUOTE}, ?", is_quoted_secret, LAST_ARGUMENT
    ),
    *quoted("secret", r"env\.\w*", rf"{NAME} (?:\|\||\?\?) ", is_quoted_secret),
    Rule(
        "secret", f"{NAME}:[-=]", rf"""\$\{{\w*{NAME}:[-=]([^\s"'\\{{}}]+)\}}""", is_quoted_secret
    ),
)
