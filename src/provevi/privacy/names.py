"""The names that secrets go by, and how much each one says about its value."""

import re
from enum import Enum, auto

_KEY_OF = (
    "api|access|secret|private|signing|encryption|master|auth|license|account|subscription"
    "|admin|app|role|client|consumer|shared|hmac|jwt|aes|openai|stripe"
)
_TELLING = rf"(?i:secret_key_base|(?:{_KEY_OF})[_.-]?key|client-key-data|token|credentials?)"
_PASSWORD = "(?i:passw(?:or)?d|passphrase|passcode|pwd|secret)"
_SHORT = "(?i:pass|pw|_auth|creds|psk)|_KEY|_PAT"
# In snake, kebab, dotted or camel case, or a number.
_SUFFIX = r"(?:[0-9A-Z_-]|\.[a-z0-9])[\w.-]*"
# A short word turns up inside other words and in base64, so it takes fewer suffixes.
_SHORT_SUFFIX = r"_[A-Z0-9_]+|\d"

# The end of a name, from its telling word on.
NAME = f"(?:(?:{_TELLING}|{_PASSWORD})(?:{_SUFFIX})?|(?:{_SHORT})(?:{_SHORT_SUFFIX})?|KEY|AUTH)"
PASSWORD_NAME = f"(?:(?i:passw(?:or)?d|passphrase|secret)(?:{_SUFFIX})?|(?i:[_.](?:pass|pwd?)))"

# Suffixes that only say which of several secrets this is.
_QUALIFIER = (
    r"(?:v|prod|production|prd|stag|stage|staging|stg|dev|development|test|testing|qa|uat|live"
    r"|local|sandbox|ci|old|new|backup|primary|secondary|replica|admin|root|ro|rw|readonly|eu|us"
    r"|b|base|plain|plaintext|raw)"
)
# Last words that make the value a fact about a secret, or the name a source file.
_ATTRIBUTE = (
    r"(?:(?:file|filename|path|dir|name|url|uri|endpoint|id|uuid|arn|ref|count|type|kind|version"
    r"|digest|checksum|fingerprint|thumbprint|etag|prefix|pattern|regex|re|format|char|charset"
    r"|alphabet|env|var|field|label|source|algorithm|at|public|pub|address|addr|mint|contract)s?"
    r"|encryption|encoder|scheme|method|mode|policy|class|error|message|date|time|timeout|expiry"
    r"|py|[jt]sx?|go|rs|rb|java"
    r"|hash(?:es|ed|ers?)?|sha|md)"
)
# Cursors, ids and the words of other trades.
_HARMLESS = (
    r"(?i:(?:page|next|prev|continuation|sync|cancel|cancellation|progress|idempotency|max|first"
    r"|last|start|end|stop|[be]os|pad|unk|sep|cls|mask|design|public|publishable|cache|primary"
    r"|foreign|partition|sort|gpg|pub)[_-]?(?:token|key))$"
)
_SHORT_PASSWORD = (
    r"_(?:PASS|PW)$|(?i:(?:db|user|pg|ssh|smtp|admin|root|bind|store|key)[_.-]?(?:pass|pw))$"
)
# Names that just as often hold a lexer's token, a storage key or a mode.
_VAGUE = r"_?(?:[Tt]oken|[Cc]redentials?)|.*(?i:[_.]pass|_auth)|.*_KEY"
_CLEAR_KEY = r"(?:API|ACCESS|SECRET|PRIVATE)_KEY$"


class Holds(Enum):
    PASSWORD = auto()  # Which may be a short word.
    KEY = auto()
    OFTEN_A_SECRET = auto()
    SELDOM_A_SECRET = auto()
    NO_SECRET = auto()


def what_it_holds(lead: str) -> Holds:
    """Judge the first secret-looking name in `lead`, the text that leads up to a value."""
    base, suffix = _split(lead)
    words = [word.lower() for word in re.findall("[A-Z]?[a-z]+|[A-Z]+(?![a-z])", suffix)]
    if re.search(_HARMLESS, base) or (words and re.fullmatch(_ATTRIBUTE, words[-1])):
        return Holds.NO_SECRET
    if not all(re.fullmatch(_QUALIFIER, word) for word in words):
        is_password = re.search("(?i:passw|passphrase)", base)
        return Holds.OFTEN_A_SECRET if is_password else Holds.SELDOM_A_SECRET
    if re.search(f"{_PASSWORD}$|{_SHORT_PASSWORD}", base) or re.match("PASS=|PW=", lead):
        return Holds.PASSWORD
    if re.fullmatch(_VAGUE, base) and not re.search(_CLEAR_KEY, base):
        return Holds.OFTEN_A_SECRET
    if re.search(f"{_TELLING}$", base):
        return Holds.KEY
    return Holds.SELDOM_A_SECRET


def _split(lead: str) -> tuple[str, str]:
    """Return the name up to the end of its last telling word, and the rest of it."""
    for name in re.findall(r"[\w.-]+", lead):
        stems = re.finditer(f"(?:{_TELLING}|{_PASSWORD}|{_SHORT}|KEY|AUTH)(?={_SUFFIX}|$)", name)
        if ends := [stem.end() for stem in stems]:
            return name[: ends[-1]], name[ends[-1] :]
    return "", ""
