"""Put recorded text into Markdown so that no renderer finds HTML, an image or an open fence.

Nothing here depends on reading the text as a renderer would: what stays markup is matched whole
within one line, and every other character that could begin some is escaped.
"""

import re
from collections.abc import Iterator

from provevi.documents.labels import visible

_FENCE = re.compile(r"([ \t]*+)(`{3,}+(?!.*`)|~{3,}+)[ \t]*([\w+#.-]{0,30})")
_HEADING = re.compile(r"^ {0,3}#{1,3}(?=[ \t]|$)")
_INLINE = re.compile(
    r"""
    # A table splits its cells at a bar even inside code.
    (?P<kept>
        (?<!`)(?P<ticks>``?+)[^`|]++(?P=ticks)(?!`)
        | (?<!!)\[[\w ,.'/-]{1,200}+\]\(https?://[\w./?=&%\#:+~@-]{1,2000}+\)
        | \[[ x]\](?=[ ])
        | \\[^<`\[~\w\s]
    )
    # A renderer may make a link of this, and swallow a backslash or a backtick with it.
    | (?P<address>(?:://|www\.)\S*+)
    | `++ | ~{3,}+ | [<\[\\]
    """,
    re.VERBOSE | re.IGNORECASE,
)
_MARKUP = re.compile(r"[<`\[\\*|~]|&(?=#?\w+;)|(?<!\w)_")
_ENTITIES = {ord(mark): f"&#{ord(mark)};" for mark in "`[\\"} | {ord("<"): "&lt;"}


def prose(text: str) -> str:
    """Keep a text's own Markdown, with its headings below those of the document."""
    return "\n".join(_prose(iter(visible(text).strip("\n").split("\n"))))


def plain(text: str) -> str:
    """Return one line that is only text."""
    return _MARKUP.sub(lambda found: f"&#{ord(found[0])};", _line(text))


def code(text: str) -> str:
    """Return inline code. It must follow a space, on a line of its own paragraph."""
    line = _line(text)
    ticks = "`" * (_longest_run(line) + 1)
    return f"{ticks} {line} {ticks}" if "`" in line else f"`{line}`" if line else ""


def fenced(text: str, language: str = "") -> str:
    text = visible(text).strip("\n")
    fence = "`" * max(3, _longest_run(text) + 1)
    return f"{fence}{language}\n{text}\n{fence}"


def quoted(text: str, depth: int = 1) -> str:
    start = "> " * depth
    return start + text.replace("\n", "\n" + start)


def _prose(lines: Iterator[str]) -> Iterator[str]:
    for line in lines:
        if not (opening := _FENCE.match(line)):
            yield _INLINE.sub(_escape, _HEADING.sub("####", line))
            continue
        indent, fence, language = opening.groups()
        inside = []
        for line in lines:
            if (bare := line.strip()).startswith(fence) and not bare.strip(fence[0]):
                break
            inside.append(line.removeprefix(indent))
        yield fenced("\n".join(inside), language)


def _escape(found: re.Match[str]) -> str:
    if found["kept"]:
        return found[0]
    if found["address"] or found[0] == "<":
        return found[0].translate(_ENTITIES)
    return "".join(f"\\{mark}" for mark in found[0])


def _line(text: str) -> str:
    return " ".join(visible(text).split())


def _longest_run(text: str) -> int:
    return max(map(len, re.findall("`+", text)), default=0)
