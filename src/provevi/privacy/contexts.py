"""Secrets of any shape that their place in an address or a header gives away."""

from provevi.privacy.matching import Rule
from provevi.privacy.syntax import ASSIGN, GAP, IN_STRING, NAME_END, QUOTE, member
from provevi.privacy.values import is_literal, is_long_literal, is_opaque, is_random

AUTHORIZATION = "(?i:authorization)"
SCHEME = "(?i:bearer|basic|token|bot|apikey|api-key|key|negotiate|ntlm|oauth|ssws|dpop)(?: +|%20)"
COOKIE = "(?i:cookie)"
COOKIE_VALUE = r"""[^\s"'`\\;\x1b]"""
CREDENTIAL = r"((?:[\w.~+/=:|-]|\\/){5,}[\w=+/-])"
USER_INFO = r"[\w.~%+=-]{16,}"
PARAMETER = "[?&;](?i:key|sig|(?:x-amz-|x-goog-)?signature|auth|hmac)="
POSTGRES_PORT = r"(?:\d?[56]43\d|6543|2506[01]|\*)"  # Its own, and those of its poolers.

CONTEXTS = (
    # Addresses
    Rule(
        "password",
        r"""://[^\s/:@"]*:[^\s@"]+@""",
        r"""://[^\s/:"\\]*:([^\s/"\\]+|[^\s/@"\\0-9][^\s@"\\]*)@[\w\[$%{/-]""",
        is_literal,
    ),
    Rule("password", r"@(?:tcp|unix)\(", r"""\w:([^\s:"'\\]+)@(?:tcp|unix)\(""", is_literal),
    Rule("secret", f"://{USER_INFO}[:@]", rf"""://({USER_INFO})(?::[^\s/@"]*)?@""", is_random),
    Rule("secret", PARAMETER, rf"{PARAMETER}([\w%+/=~-]{{16,}})", is_opaque),
    Rule("secret", "[?&]code=", r"[?&]code=([\w%+/=~-]{16,})", is_random),
    # A line of .pgpass
    Rule(
        "password",
        rf":{POSTGRES_PORT}:[\w*-]+:",
        rf"""[\w*]:{POSTGRES_PORT}:(?:\*|[A-Za-z_][\w-]*):[\w*.@-]+:([^\s"'\\\x1b]+)""",
        is_literal,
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
    member("authorization", AUTHORIZATION, SCHEME + CREDENTIAL, is_literal),
    member("authorization", AUTHORIZATION, CREDENTIAL + '"', is_opaque),
    Rule("authorization", r"Bearer [\w.~+/-]{8}", f"Bearer {CREDENTIAL}", is_opaque),
    Rule(
        "cookie",
        rf"{COOKIE}{NAME_END}:{GAP}(?:{QUOTE})?[\w.-]+=|--cookie | -b (?:{QUOTE})?[\w.-]+=",
        rf"(?:(?:^|[^\w-]){COOKIE}{NAME_END}:|--cookie |\bcurl\b[^|;]*? -b ){GAP}(?:{QUOTE})?"
        rf"[\w.-]+=({COOKIE_VALUE}+(?:; ?[\w.-]+={COOKIE_VALUE}*)*)",
        is_long_literal,
    ),
    Rule(
        "cookie",
        rf"(?i:set-cookie){NAME_END}:{GAP}(?:\[?{QUOTE})?[\w.-]+=",
        rf"(?i:set-cookie){NAME_END}:{GAP}(?:\[?{QUOTE})?[\w.-]+=({COOKIE_VALUE}+)",
        is_long_literal,
    ),
    member("cookie", COOKIE, rf"[\w.-]+=({IN_STRING}+)", is_long_literal, '[".]'),
    member("cookie", "(?i:set-cookie)", r'[\w.-]+=([^\s"\\;]+)', is_long_literal),
)
