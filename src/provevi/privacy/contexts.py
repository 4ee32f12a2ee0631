"""Secrets of any shape that their surroundings give away: a name, a header, a URL, a command."""

from provevi.privacy.matching import Check, Rule
from provevi.privacy.values import (
    is_bare_secret,
    is_literal,
    is_long_literal,
    is_opaque,
    is_quoted_secret,
)

# These pieces match at any depth of escaping, so hints can use them too.
COLOUR = r"(?:\x1b|\\+u001[bB])\[[0-9;]*[mK]"
GAP = rf"(?:[ \t]|\\+t|{COLOUR})*"
SPACE = r"(?:\s|\\+[nrt])*"
QUOTE = r"""\\*["'`]"""

NAME = (
    r"(?:(?i:passw(?:or)?d|passphrase|pwd|[_.]pass|secret|token|credentials?|_auth|secret_key_base"
    r"|(?:api|access|secret|private|signing|encryption|master|auth|license|account|subscription"
    r"|admin|app|role)[_.-]?key|client-key-data)|_KEY)"
)
NAME_START = rf"(?:{COLOUR}|[?&;])?[\w.-]*"
NAME_END = rf"(?:{QUOTE}\]?)?{GAP}"
ASSIGN = rf"{NAME_END}(?:[:=]|:=|=>|\?=|: ?&?[A-Za-z]+ ?=){GAP}"
AUTHORIZATION = "(?i:authorization)"
SCHEME = "(?i:bearer|basic|token|bot|apikey|api-key|key|negotiate|ntlm|oauth|ssws|dpop) +"
COOKIE = "(?i:cookie)"

# A value without quotes stops at the first of: the next pair, or punctuation before a break.
BARE_BYTE = r"""[^\s"'`<\x00\x1b]"""
BARE_END = r"""(?:[;&,][\w.-]+(?: \w+)?[=:]|[;:,.)\]}&|]*(?:[\s"'`<\x00\x1b]|\\[nrt"'u\\]|$))"""
BARE = rf"""([^\s"'`<\x00\x1b=>\\&;,]{BARE_BYTE}*?){BARE_END}"""
# After a space most values are code, so one must show early that it isn't.
NOT_CODE = r"(?:[A-Za-z_\x80-\xff]*[0-9!@#$%^*+/~-]|\w+\.[A-Za-z]*[0-9][A-Za-z]|[A-Z]{16})"
PASSWORD = "(?i:passw(?:or)?d|passphrase)"
COOKIE_VALUE = r"""[^\s"'`\\;\x1b]"""
CREDENTIAL = r"((?:[\w.~+/=:|-]|\\/){5,}[\w=+/-])"
IN_STRING = r'(?:[^"\\\n]|\\.)'
REST_OF_COMMAND = r"\b(?:[^\n|;]|\\\n)*? "


def _quoted(kind: str, before: str, lead: str, check: Check) -> list[Rule]:
    """Rules for a string after `lead`, in each kind of quotes."""
    hint = rf"""{lead}[bru]?(?:{QUOTE}){{1,2}}(?:[^\s"'\\,;)]|\\+[^n"])"""
    return [
        Rule(kind, hint, rf"{before}{lead}[bru]?{q}((?:[^{q}\\\n]|\\.)+)(?:{q}|$)", check)
        for q in "\"'"
    ]


def _member(kind: str, name: str, value: str, check: Check, before: str = "") -> Rule:
    """A rule for JSON's ways to pair a name with a string: a member, a list, or an attribute."""
    q = r'\\*"'
    colon = f"{q}{SPACE}:{SPACE}"
    array = rf"{q}arrayValue{colon}\{{{SPACE}{q}values{colon}\[{SPACE}\{{{SPACE}"
    otlp = rf"\{{{SPACE}(?:{array})?{q}string_?[vV]alue{colon}"
    attribute = rf"{q},{SPACE}{q}value{colon}(?:{otlp})?"
    lead = rf"{name}(?:{colon}(?:\[{SPACE})?|{attribute})"
    # The quotes here are bare, and the first follows a letter: so it closes a string.
    exact = lead.replace(q, '"')
    return Rule(kind, lead + q, f'{before}{exact}"{value}', check, member=True)


def _option(command: str, option: str, user: str = "") -> Rule:
    """A rule for a short option that takes a password, but only in this command."""
    pattern = rf"""\b(?:{command}){REST_OF_COMMAND}(?:{option})["']?{user}{BARE}"""
    hint = rf" (?:{option})(?:{QUOTE})?{user}" if user else rf"(?:{command})[ \\]"
    return Rule("password", hint, pattern, is_literal)


CONTEXTS = (
    # Addresses
    Rule(
        "password",
        r"""://[^\s/:@"]*:[^\s@"]+@""",
        r"""://[^\s/:"\\]*:([^\s/"\\]+|[^\s/@"\\0-9][^\s@"\\]*)@[\w\[$%{/-]""",
        is_literal,
    ),
    Rule("password", r"@(?:tcp|unix)\(", r"""\w:([^\s:"'\\]+)@(?:tcp|unix)\(""", is_literal),
    Rule(
        "secret",
        r"[?&](?i:key|sig|(?:x-amz-|x-goog-)?signature|auth)=",
        r"[?&](?i:key|sig|(?:x-amz-|x-goog-)?signature|auth)=([\w%+/=~-]{16,})",
        is_opaque,
    ),
    # Headers
    Rule(
        "authorization",
        rf"{AUTHORIZATION}{NAME_END}(?:[:=,]|=>){GAP}(?:{QUOTE})?{SCHEME}",
        rf"{AUTHORIZATION}{NAME_END}(?:[:=,]|=>){GAP}(?:{QUOTE})?{SCHEME}{CREDENTIAL}",
        is_literal,
    ),
    Rule(
        "authorization",
        AUTHORIZATION + ASSIGN,
        rf"{AUTHORIZATION}{ASSIGN}(?:{QUOTE})?{CREDENTIAL}",
        is_opaque,
    ),
    _member("authorization", AUTHORIZATION, SCHEME + CREDENTIAL, is_literal),
    _member("authorization", AUTHORIZATION, CREDENTIAL + '"', is_opaque),
    Rule("authorization", r"Bearer [\w.~+/-]{8}", f"Bearer {CREDENTIAL}", is_opaque),
    Rule(
        "cookie",
        rf"{COOKIE}{NAME_END}:{GAP}(?:{QUOTE})?[\w.-]+=|--cookie ",
        rf"(?:(?:^|[^\w-]){COOKIE}{NAME_END}:|--cookie ){GAP}(?:{QUOTE})?"
        rf"[\w.-]+=({COOKIE_VALUE}+(?:; ?[\w.-]+={COOKIE_VALUE}*)*)",
        is_long_literal,
    ),
    Rule(
        "cookie",
        "(?i:set-cookie)",
        rf"(?i:set-cookie){NAME_END}:{GAP}(?:\[?{QUOTE})?[\w.-]+=({COOKIE_VALUE}+)",
        is_long_literal,
    ),
    _member("cookie", COOKIE, rf"[\w.-]+=({IN_STRING}+)", is_long_literal, '[".]'),
    _member("cookie", "(?i:set-cookie)", r'[\w.-]+=([^\s"\\;]+)', is_long_literal),
    # Names
    _member("secret", NAME, rf'({IN_STRING}+)(?:"|$)', is_quoted_secret, NAME_START),
    _member("secret", "auth", r'([A-Za-z0-9+/]{14,}=*)"', is_opaque, '"'),
    *_quoted("secret", NAME_START, NAME + ASSIGN, is_quoted_secret),
    Rule(
        "secret",
        rf"""{NAME}(?:{COLOUR})*=(?:[^\s"'\\]{{4}}|[^\s"'\\]*\\+[^n"])""",
        rf"{NAME_START}{NAME}(?:{COLOUR})*=(?:{COLOUR})*{BARE}",
        is_bare_secret,
    ),
    Rule(
        "secret",
        rf"{NAME}{NAME_END}[:=]{GAP}(?:{NOT_CODE}|[A-Za-z]*\\+u)",
        rf"{NAME_START}{NAME}{NAME_END}[:=]{GAP}({NOT_CODE}{BARE_BYTE}*?){BARE_END}",
        is_bare_secret,
    ),
    Rule(
        "secret",
        rf"{PASSWORD}{NAME_END}:{GAP}\w{{6}}",
        rf"{NAME_START}{PASSWORD}{NAME_END}:{GAP}([a-z]{{6,}}){GAP}(?:[\r\n#]|$)",
        is_bare_secret,
    ),
    Rule(
        "secret",
        rf"{NAME}(?:{QUOTE})?{SPACE}[\s\d+-]*{SPACE}value:",
        rf"""{NAME_START}{NAME}["']?\r?\n[\s\d+-]*value: *["']?{BARE}""",
        is_quoted_secret,
    ),
    Rule("secret", rf"{NAME}>[^\s<]+<", rf"<[\w.:-]*{NAME}>([^\s<]+)</", is_quoted_secret),
    # Commands
    *_quoted("secret", "", rf"--[\w-]*{NAME} +", is_quoted_secret),
    Rule(
        "secret",
        rf"--[\w-]*{NAME} ",
        rf"--[\w-]*{NAME} +([^\s\"'`<\\-]{BARE_BYTE}*?){BARE_END}",
        is_bare_secret,
    ),
    Rule(
        "secret",
        rf"--[\w-]*{NAME}{QUOTE},",
        rf'"--[\w-]*{NAME}",\s*"([^"\\\s-]{IN_STRING}*)"',
        is_quoted_secret,
        member=True,
    ),
    _option("curl", "-[a-zA-Z]*u ?|--(?:proxy-)?user[ =]", r"""[^\s:"'\\]*:"""),
    _option("mysql|mysqldump|mysqladmin|mariadb", "-p"),
    _option("sshpass|(?:docker|podman|az) login", "-p ?"),
    _option("redis-cli", "-a "),
    *_quoted("password", "", "(?:(?i:identified by|with password)| PASSWORD) ", is_literal),
    Rule(
        "password",
        rf"login [^\s\\]+{SPACE}password ",
        rf"\b(?:machine \S+|default)\s+login \S+\s+password {BARE}",
        is_literal,
    ),
)
