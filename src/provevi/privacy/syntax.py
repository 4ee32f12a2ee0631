"""The pieces that rules about a secret's surroundings are made of."""

from provevi.privacy.matching import Check, Rule

# These pieces match at any depth of escaping, so hints can use them too.
GAP = r"(?:[ \t]|\\+t)*"
SPACE = r"(?:\s|\\+[nrt])*"
QUOTE = r"""\\*["'`]"""
# What a log puts at the start of a line: a time, a container's name, or the journal's stamp.
LOG_LABEL = (
    r"\d{4}-\d\d-\d\dT[\d:.+]+Z?|[a-z][a-z0-9_.-]* +\|"
    r"|[A-Z][a-z]{2} [ \d]\d [\d:]+ [\w.-]+ [\w.-]+\[\d+\]:"
)
# White space, and what numbered listings, diffs, grep and logs put at the start of a line.
_BLANK = r"(?:[\s\d:|+-]|\\+[nrt]|\xe2\x86\x92|\\+u2192)*"
MARGIN = rf"(?:(?:\r|\\+r)?(?:\n|\\+n)(?:{LOG_LABEL}|[\w/-]*\.[\w./-]+[:-]))?{_BLANK}"

NAME_START = r"[?&;]?[\w.-]*"
NAME_END = rf"(?:{QUOTE}\]?)?{GAP}"
ASSIGN = rf"{NAME_END}(?:[:=]|:=|=>|\?=|: ?&?[A-Za-z]+ ?=){GAP}"

# A value without quotes stops at the first of: the next pair, or punctuation before a break.
BARE_BYTE = r"""[^\s"'`<\x00\x1b]"""
BARE_END = r"""(?:[;&,][\w.-]+(?: \w+)?[=:]|[;:,.)\]}&|]*(?:[\s"'`<\x00\x1b]|\\[nrt"'u\\]|$))"""
BARE = rf"""([^\s"'`<\x00\x1b=>\\&;,]{BARE_BYTE}*?){BARE_END}"""
IN_STRING = r'(?:[^"\\\n]|\\.)'


def quoted(kind: str, before: str, lead: str, check: Check, hint: str = "") -> list[Rule]:
    """Rules for a string after `lead`, in each kind of quotes."""
    start = r"""(?:[^\s"'\\,;)]|\\+[^n"]|[,;)][^\s"']{12})"""
    hint = hint or rf"{lead}[bru]?(?:{QUOTE}){{1,2}}{start}"
    return [
        Rule(kind, hint, rf"{before}{lead}[bru]?{q}((?:[^{q}\\\n]|\\.)+)(?:{q}|$)", check)
        for q in "\"'"
    ]


def member(kind: str, name: str, value: str, check: Check, before: str = "") -> Rule:
    """A rule for JSON's ways to pair a name with a string: a member, a list, or an attribute."""
    q = r'\\*"'
    colon = f"{q}{SPACE}:{SPACE}"
    array = rf"{q}arrayValue{colon}\{{{SPACE}{q}values{colon}\[{SPACE}\{{{SPACE}"
    otlp = rf"\{{{SPACE}(?:{array})?{q}string_?[vV]alue{colon}"
    attribute = rf"{q},{SPACE}{q}(?:Parameter)?[vV]alue{colon}(?:{otlp})?"
    lead = rf"{name}(?:{colon}(?:\[{SPACE})?|{attribute})"
    # The quotes here are bare, and the first follows a name: so it closes a string.
    exact = lead.replace(q, '"')
    return Rule(kind, lead + q, f'{before}{exact}"{value}', check, member=True)
