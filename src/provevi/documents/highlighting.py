"""Colour code. A lexer is regular expressions, so it gets only short input, and little time."""

import time
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import groupby, pairwise
from operator import itemgetter
from typing import TYPE_CHECKING

from markupsafe import Markup, escape

if TYPE_CHECKING:
    from pygments.lexer import Lexer

MOST_CHARACTERS = 8000
LONGEST_LINE = 400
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
    return markup(list(_tokens(text, language)))


def by_line(text: str, language: str) -> list[list[Token]]:
    lines: list[list[Token]] = [[]]
    for style, piece in _tokens(text, language):
        first, *others = piece.split("\n")
        lines[-1].append((style, first))
        lines += ([(style, other)] for other in others)
    return lines


def markup(tokens: Sequence[Token], marks: Sequence[tuple[int, int]] = ()) -> Markup:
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
    return f'<span class="{classes}">{escape(text)}</span>' if classes and text else escape(text)


def _tokens(text: str, language: str) -> Iterator[Token]:
    """Neighbours of one class come as one."""
    for style, run in groupby(_lexed(text, language), itemgetter(0)):
        yield style, "".join(map(itemgetter(1), run))


def _lexed(text: str, language: str) -> Iterator[Token]:
    """Together they are the text, whatever the lexer makes of it."""
    done, start = 0, text[:MOST_CHARACTERS]
    name = _LANGUAGES.get(language.lower())
    if name and max(map(len, start.split("\n"))) <= LONGEST_LINE:
        found = _lexer(name).get_tokens_unprocessed(start + "\n")
        # The thread's own clock costs a system call, and can't be ahead of the wall's.
        soonest, deadline = time.monotonic() + MOST_SECONDS, time.thread_time() + MOST_SECONDS
        for _, kind, piece in found:
            piece = piece[: len(start) - done]
            is_late = time.monotonic() > soonest and time.thread_time() > deadline
            if is_late or not text.startswith(piece, done):
                break
            yield _style(kind), piece
            done += len(piece)
    yield "", text[done:]


@cache
def _lexer(name: str) -> "Lexer":
    from pygments.lexers import get_lexer_by_name

    return get_lexer_by_name(name, startinline=True)


@cache
def _style(kind: tuple[str, ...]) -> str:
    name = ".".join(kind)
    return next((style for start, style in _CLASSES.items() if name.startswith(start)), "")
