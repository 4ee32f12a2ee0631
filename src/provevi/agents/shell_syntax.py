"""Split a shell command into simple commands. Nothing is run or expanded."""

import re
from collections.abc import Iterator

from msgspec import Struct

_HEREDOC = r"""(?<!<)<<(-?)[ \t]*\\?(['"]?)([A-Za-z_][\w.-]*)\2"""
_TOKENS = r"""(?sx) \\\n | \#[^\n]* | \d?[<>]&[\d-]
    | (&>>?|\d?>[>|]?|<<<|<<|<) | (&&|\|\||[;&|\n()])
    | ((?:[^\s;&|<>()'"\\]++ | '[^']*+'? | "(?:[^"\\]|\\.)*+"? | \\.)++)"""
_QUOTED = r"""(?s)\$'([^']*)'|'([^']*)'|"((?:[^"\\]|\\.)*+)"|\\(.)"""
_ESCAPES = {"n": "\n", "t": "\t", "r": "\r", "\n": ""}


class Simple(Struct):
    words: list[str]
    outputs: list[tuple[str, bool]]  # Each file that it is redirected to, and whether it appends.
    given: str | None = None  # Its here-document or here-string.
    piped: bool = False  # It reads what the command before it prints.


def split(command: str) -> Iterator[Simple]:
    documents: dict[str, str] = {}
    if "<<" in command:
        command = _lift_documents(command, documents)
    simple, awaited = Simple([], []), ""
    for redirect, separator, word in re.findall(_TOKENS, command):
        if separator and (simple.words or simple.outputs):
            yield simple
            simple, awaited = Simple([], [], piped=separator == "|"), ""
        elif redirect:
            awaited = redirect
        elif word:
            word = _unquoted(word)
            if awaited.startswith("<<"):
                simple.given = documents.get(word, f"{word}\n")
            elif awaited in ("", "<"):
                simple.words.append(word)
            elif awaited[0] != "2":
                simple.outputs.append((word, awaited.endswith(">>")))
            awaited = ""
    if simple.words or simple.outputs:
        yield simple


def unescaped(text: str) -> str:
    """Undo the backslashes of `printf`, and of a string in most languages."""

    def meant(found: re.Match[str]) -> str:
        return chr(int(found[1], 16)) if found[1] else _ESCAPES.get(found[2], found[2])

    return re.sub(r"(?s)\\(?:u(?![dD][89a-fA-F])([0-9a-fA-F]{4})|(.))", meant, text)


def _lift_documents(command: str, documents: dict[str, str]) -> str:
    """Put a name in place of each here-document, as its lines are no commands."""
    kept, at = [], 0
    while start := re.compile(_HEREDOC).search(command, at):
        body = command.find("\n", start.end())
        tabs = "\t" * bool(start[1])
        end = body
        while end >= 0:  # A pattern for each delimiter would have to be compiled.
            line, after = command.find("\n", end + 1), end + 1
            if command[after : line if line >= 0 else None].lstrip(tabs).rstrip() == start[3]:
                break
            end = line
        if end < 0:
            break
        name, text = f"\0{len(documents)}", command[body + 1 : end + 1]
        text = re.sub(r"(?m)^\t+", "", text) if tabs else text
        documents[name] = text if start[2] else re.sub(r"\\([$`\\])", r"\1", text)
        kept += [command[at : start.start()], f"<<{name}", command[start.end() : body]]
        at = line if line >= 0 else len(command)
    return "".join([*kept, command[at:]])


def _unquoted(word: str) -> str:
    return re.sub(_QUOTED, _inside, word) if "'" in word or '"' in word or "\\" in word else word


def _inside(quoted: re.Match[str]) -> str:
    if quoted[1]:
        return unescaped(quoted[1])
    return quoted[2] or quoted[4] or re.sub(r'\\(["$`\\])', r"\1", quoted[3] or "")
