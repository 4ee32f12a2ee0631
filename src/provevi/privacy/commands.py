"""Secrets of any shape that are passed to a command."""

from provevi.privacy.matching import Rule
from provevi.privacy.names import NAME
from provevi.privacy.syntax import BARE, BARE_BYTE, BARE_END, IN_STRING, MARGIN, QUOTE, quoted
from provevi.privacy.values import (
    is_argument_secret,
    is_bare_secret,
    is_literal,
    is_quoted_secret,
    is_random,
)

REST_OF_COMMAND = r"\b(?:[^\n|;]|\\\n)*? "
ARGUMENT = rf"""([^\s"'`<\\=-]{BARE_BYTE}*?){BARE_END}"""
FLAG = rf"(?:--[\w-]*{NAME}|-(?:store|key)pass)"
FLAG_HINT = f"{FLAG}(?: |{QUOTE},)"  # Rules that share a hint pay for it once.
# Commands that take a name, a space and a value.
SETTER = (
    r"(?:ENV|(?i:setenv|setx)|set +-[a-zA-Z]+|(?:config|configure|secrets?|env|npm)[ :]set"
    r"|(?:git|composer) config)(?: +[-/][\w-]+)* +"
)
SETTING = rf"""{SETTER}(?:{QUOTE})?[\w./:@-]*{NAME}(?:{QUOTE})? +(?:(?:--body|-b) )?"""
NAMED_VALUE = rf"{NAME}(?:{QUOTE})? +--(?:value|secret-string)[ =]"
SQL = r"""(?:(?i:identified (?:with \w+ )?by|(?:with|login|encrypted) password)| PASSWORD) """
CURL_USER = "(?:-[a-zA-Z]*u ?|--(?:proxy-)?user[ =])"
OPENSSL = f"-pass(?:in|out|word)? (?:{QUOTE})?pass:"
PRINTS = r"""\b(?:echo(?: -n)?|printf(?: ["']?%s(?:\\n)?["']?)?) """
READS_PASSWORD = "(?:sudo -S|--password-stdin|--with-token)"


def _option(command: str, option: str, user: str = "") -> list[Rule]:
    """Rules for a short option that takes a password, but only in this command."""
    lead = rf"\b(?:{command}){REST_OF_COMMAND}{option}"
    hint = rf" {option}(?:{QUOTE})?{user}\S" if user else rf"(?:{command})[ \\]"
    values = [user + BARE, *(rf"{q}{user}([^{q}\\\n]+)" for q in "\"'")]
    return [Rule("password", hint, lead + value, is_literal) for value in values]


COMMANDS = (
    *quoted("secret", "", f"{FLAG} +", is_quoted_secret, FLAG_HINT),
    Rule("secret", FLAG_HINT, f"{FLAG} +{ARGUMENT}", is_bare_secret),
    Rule(
        "secret",
        FLAG_HINT,
        rf'"{FLAG}",\s*"([^"\\\s-]{IN_STRING}*)"',
        is_quoted_secret,
        member=True,
    ),
    *quoted("secret", r"\b", SETTING, is_quoted_secret, SETTING),
    Rule("secret", SETTING, rf"\b{SETTING}{ARGUMENT}", is_argument_secret),
    *quoted("secret", r"[\w.-]*", NAMED_VALUE, is_quoted_secret, NAMED_VALUE),
    Rule("secret", NAMED_VALUE, rf"[\w.-]*{NAMED_VALUE}{ARGUMENT}", is_quoted_secret),
    *_option("curl", CURL_USER, r"""[^\s:"'\\]*:"""),
    Rule(
        "secret",
        rf" {CURL_USER}(?:{QUOTE})?[\w-]+\w\w:",
        rf"""\bcurl{REST_OF_COMMAND}{CURL_USER}["']?([\w-]{{16,}}):""",
        is_random,
    ),
    *_option("mysql|mysqldump|mysqladmin|mariadb|mariadb-dump", "-p"),
    *_option("mongosh|mongodump|mongorestore|(?:docker|podman|az|oc|registry) login", "-p[ =]?"),
    # Only its first option: a later -p is the port of the command that it runs.
    *quoted("password", "", "sshpass +-p ?", is_literal, "sshpass "),
    Rule("password", "sshpass ", f"sshpass +-p ?{BARE}", is_literal),
    *_option("redis-cli", "-a "),
    *_option("sqlcmd|unzip", "-P ?"),
    *_option("ldap(?:search|add|modify|delete|whoami)", "-w "),
    Rule("password", OPENSSL, OPENSSL + BARE, is_literal),
    *(
        Rule(
            "password", READS_PASSWORD, rf"{PRINTS}{value} *\|[^\n|;]*?{READS_PASSWORD}", is_literal
        )
        for value in (r"""([^\s"'\\|]+)""", r"'([^'\\\n]+)'", r'"([^"\\\n]+)"')
    ),
    Rule(
        "password",
        "chpasswd",
        r"""\becho ["']?\w+:([^\s"'\\|]+)["']? *\| *(?:sudo )?chpasswd""",
        is_literal,
    ),
    *quoted("password", "", "ConvertTo-SecureString (?:-String )?", is_literal),
    *quoted("password", "", SQL, is_literal),
    # Redis and .netrc, whose files are lists of commands.
    Rule(
        "password",
        "(?:requirepass|masterauth) ",
        r"""(?:requirepass|masterauth) ["']?([^\s"'`\\]+)["']?(?:[\r\n]| --|$)""",
        is_literal,
    ),
    Rule(
        "password",
        rf"(?:login|machine) [^\s\\]+{MARGIN}password ",
        rf"\b(?:(?:machine \S+|default){MARGIN}\blogin \S+|machine \S+\.\w+)"
        rf"{MARGIN}\bpassword +{BARE}",
        is_literal,
    ),
)
