"""Colour code. A lexer is regular expressions, so it gets only short input, and little time."""

import time
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from html import escape
from itertools import pairwise
from typing import TYPE_CHECKING

from markupsafe import Markup

from provevi import limits

if TYPE_CHECKING:
    from pygments.lexer import Lexer

MOST_SECONDS = 0.04

# For each lexer, the other names that fences and files give it.
_LEXERS = {
    "bash": "sh shell zsh console",
    "csharp": "cs c h c++ cpp cc cxx hpp",  # Those for C and C++ stall on a run of blanks.
    "css": "scss",
    "diff": "patch",
    "docker": "dockerfile",
    "elixir": "ex exs",
    "go": "golang",
    "java": "",
    "javascript": "js mjs cjs jsx",
    "json": "jsonl jsonc",
    "kotlin": "kt",
    "lua": "",
    "php": "",
    "powershell": "ps1",
    "python": "py pyi python3",
    "ruby": "rb",
    "rust": "rs",
    "sql": "",
    "swift": "",
    "toml": "",
    "typescript": "ts tsx",
    "xml": "html svg vue",
    "yaml": "yml",
}
_LANGUAGES = {name: lexer for lexer, names in _LEXERS.items() for name in (lexer, *names.split())}
# The first match counts.
_CLASSES = {
    "Comment": "hl-comment",
    "Keyword": "hl-keyword",
    "Operator.Word": "hl-keyword",
    "Literal.String": "hl-string",
    "Literal.Number": "hl-number",
    "Name.Function": "hl-name",
    "Name.Class": "hl-name",
    "Name.Decorator": "hl-name",
    "Name.Builtin": "hl-name",
    "Name.Tag": "hl-name",
    "Generic.Inserted": "hl-string",
    "Generic.Deleted": "hl-gone",
}

Token = tuple[str, str]  # A class, which may be empty, and text.


def language_of(path: str) -> str:
    return path.replace("\\", "/").rpartition("/")[2].rpartition(".")[2]


def block(text: str, language: str) -> Markup:
    return markup(_tokens(text, language))


def by_line(text: str, language: str) -> list[list[Token]]:
    lines: list[list[Token]] = [[]]
    for style, piece in _tokens(text, language):
        first, *others = piece.split("\n")
        lines[-1].append((style, first))
        lines += ([(style, other)] for other in others)
    return lines


def markup(tokens: Iterable[Token], marks: Sequence[tuple[int, int]] = ()) -> Markup:
    """`marks` are stretches of the text to set off as changed."""
    if not marks:
        return Markup("".join(_span(*token) for token in tokens))
    pieces, at = [], 0
    for style, text in tokens:
        edges = {edge - at for mark in marks for edge in mark if at < edge < at + len(text)}
        cuts = [0, *sorted(edges), len(text)]
        for start, end in pairwise(cuts):
            is_marked = any(first <= at + start < last for first, last in marks)
            classes = f"{style} changed".strip() if is_marked else style
            pieces.append(_span(classes, text[start:end]))
        at += len(text)
    return Markup("".join(pieces))


def _span(classes: str, text: str) -> str:
    text = escape(text, quote=False)
    return f'<span class="{classes}">{text}</span>' if classes and text else text


def _tokens(text: str, language: str) -> Iterator[Token]:
    """Each is a slice of the text, and together they are all of it, whatever the lexer says."""
    done, style = 0, ""
    for at, next_style in _changes(text[: limits.CODE_CHARACTERS], language):
        if at > done:
            yield style, text[done:at]
        done, style = at, next_style
    yield "", text[done:]


def _changes(text: str, language: str) -> Iterator[tuple[int, str]]:
    """Yield each place where the class changes, and last the place where colouring ends."""
    name = _LANGUAGES.get(language.lower())
    if not name or max(map(len, text.split("\n"))) > limits.CODE_LINE_CHARACTERS:
        return
    found, at, style = _lexer(name).get_tokens_unprocessed(text + "\n"), 0, ""
    # The thread's own clock costs a system call, and can't be ahead of the wall's.
    soonest, deadline = time.monotonic() + MOST_SECONDS, time.thread_time() + MOST_SECONDS
    for _, kind, piece in found:
        if at >= len(text) or (time.monotonic() > soonest and time.thread_time() > deadline):
            break
        if _style(kind) != style:
            yield at, (style := _style(kind))
        at += len(piece)
    yield min(at, len(text)), ""


@cache
def _lexer(name: str) -> "Lexer":
    from pygments.lexers import get_lexer_by_name

    return get_lexer_by_name(name, startinline=True)


@cache
def _style(kind: tuple[str, ...]) -> str:
    name = ".".join(kind)
    return next((style for start, style in _CLASSES.items() if name.startswith(start)), "")
