"""Change an input a little. `shake` changes plain bytes; under atheris it is libFuzzer's own."""

import json
import re

RAW = "\0raw"  # Marks a text that stands for JSON which Python's encoder can't write.
NUMBERS = [0, -1, 1, 2**31, 2**53 + 1, 2**63 - 1, 2**63, 2**64, -(2**63) - 1, 10**12, 10**30]
TEXTS = [
    *(
        "",
        " ",
        "\0",
        "\ud800",
        "\n\x1b[2J",
        "<b>'\"%s{0}\\",
        "mcp__",
        "tool:",
        ":",
        "/",
        "x" * 3000,
    ),
    *("0001-01-01T00:00:00+23:59", "9999-12-31T23:59:59Z", "1971-01-01T00:00:00Z", "²", "NaN"),
    *("-1", "1e999", "9" * 5000, "null", "[]", "[" * 1200, "http://[", "$(" * 600),
]
ODD = [
    *(None, True, False, 0.5, -1e308, 1e308, [], {}, [None], [[]], [{}], [""], [1], {"": None}),
    *(RAW + text for text in ("1e999", "NaN", "9" * 5000)),
    *(RAW + "[" * depth + "]" * depth for depth in (90, 300, 490, 975, 5000)),
    *(RAW + '{"a":' * depth + "1" + "}" * depth for depth in (490, 975)),
    *NUMBERS,
    *TEXTS,
]
WORDS = [
    *"\n\r\t \ufeff\u2028\x85\0\\,.#\"'[]{}=;|<>`",
    *("\r\n", "\n\n", "\\u", "//", "/*", "*/", '"""', "'''", "[[", "]]", "{}", "[]", "<<", "²"),
    *("nan", "inf", "true", "1e+9", "1979-05-27 07:32:00", "a." * 600, "[" * 600, "— ", "+"),
    *map(str, NUMBERS),
]
TOKEN = re.compile(rb'"[^"\n]*"|\w+|.', re.DOTALL)


def shake(data, chance):
    at = chance.randrange(len(data) + 1)
    return data[:at] + chance.randbytes(chance.randrange(3)) + data[at + chance.randrange(3) :]


def binary(data, chance, shake=shake):
    return shake(data, chance)


def text(data, chance, shake=shake):
    tokens = TOKEN.findall(data)
    if not tokens or chance.random() < 0.2:
        return shake(data, chance)
    new = chance.choice([chance.choice(WORDS).encode(), chance.choice(tokens), b""])
    at = chance.randrange(len(tokens))
    tokens[at : at + chance.randrange(2)] = [new]
    return b"".join(tokens)


def lines(data, chance, shake=shake):
    """What precedes a line's last tab stays. What follows is changed as JSON, if it is that."""
    rows = data.split(b"\n")
    for _ in range(chance.randint(1, 2 + len(rows) // 4)):
        at, other, how = chance.randrange(len(rows)), chance.randrange(len(rows)), chance.random()
        head, tab, rest = rows[at].rpartition(b"\t")
        if how < 0.05:
            rows[at], rows[other] = rows[other], rows[at]
        elif how < 0.1:
            rows[at] = rows[other]
        elif how < 0.15:
            rows[at] = head + tab + text(rest, chance, shake).replace(b"\n", b" ")
        else:
            rows[at] = head + tab + document(rest, chance, shake, rows[other].rpartition(b"\t")[2])
    return b"\n".join(rows)


def document(data, chance, shake=shake, donor=b""):
    """Values from elsewhere are what makes ids collide, and parents form cycles."""
    if not (places := _places(root := [_parsed(data)])):
        return data
    holder, key = chance.choice(places)
    others, how = [*places, *_places([_parsed(donor)])], chance.random()
    if how < 0.1 and holder is not root:
        del holder[key]
    elif how < 0.4:
        alike = [(h, k) for h, k in others if _ending(k) == _ending(key)]
        source, name = chance.choice(alike if how < 0.3 else others)
        target = name if how > 0.35 and isinstance(holder, dict) and type(name) is str else key
        holder[target] = json.loads(json.dumps(source[name]))
    elif how < 0.55 and isinstance(old := holder[key], str):
        change = document if old[:1] in ("{", "[") else text
        holder[key] = change(old.encode(errors="replace"), chance, shake).decode(errors="replace")
    else:
        same = {int: NUMBERS, str: TEXTS}.get(type(holder[key]), ODD)
        holder[key] = chance.choice(same if how < 0.75 else ODD)
    written = json.dumps(root[0])
    return re.sub(r'"\\u0000raw((?:[^"\\]|\\")*)"', _unquoted, written).encode()


def wording(data, chance, shake=shake):
    """Change a word in the longest text of a document."""
    root = [_parsed(data)]
    if not (places := [(h, k) for h, k in _places(root) if isinstance(h[k], str)]):
        return data
    holder, key = max(places, key=lambda place: len(place[0][place[1]]))
    holder[key] = text(holder[key].encode(errors="replace"), chance, shake).decode(errors="replace")
    return json.dumps(root[0]).encode()


def _unquoted(match):
    return match[1].replace("\\", "")


def _ending(key):
    return str(key)[-2:].lower()


def _parsed(data):
    """None for what is too deep to be written again."""
    try:
        return None if b"[" * 200 in data or b'{"a":' * 200 in data else json.loads(data)
    except (ValueError, RecursionError):
        return None


def _places(root):
    found = [(root, 0)] if root[0] is not None else []
    for holder, key in found:
        if isinstance(value := holder[key], dict | list):
            found += [(value, k) for k in (value if isinstance(value, dict) else range(len(value)))]
    return found
