"""What a shell command does to files, as far as its text tells."""

import re
from collections.abc import Iterator

from msgspec import structs

from provevi.agents import patches
from provevi.agents.shell_syntax import Simple, split, unescaped
from provevi.model import paths
from provevi.model.edits import Action, Commit, Edit, Read, Rewrite

MOST_DEPTH = 3  # Of shells that start shells.

_SHELLS = {"sh", "bash", "zsh", "dash", "pwsh", "powershell", "powershell.exe"}
_PREFIXES = {"sudo", "env", "command", "time", "nohup", "then", "else", "do", "if", "!", "{"}
_READERS = {"cat", "head", "tail", "nl", "less", "bat", "wc", "diff", "Get-Content"}
_FILTERS = {"sed", "gsed", "perl", "awk", "grep", "rg", "jq"}  # A program comes before the files.
_COMMITS = {"commit", "merge", "cherry-pick", "revert", "am"}
_INTERPRETER = r"python[\d.]*|node|ruby|perl|php|deno|bun|uv"
_SUBSTITUTION = r"[\d,]*s([/|#@])\^?((?:\\.|(?!\1).)*+)\1((?:\\\D|(?!\1)[^&$\\])*+)\1g?"
_WRITES = r"""(?i)write|append_?file|['"][wa]b?\+?['"]"""
_QUOTED_FILE = r"""['"]([\w./~-]*\w\.[A-Za-z]\w{0,9}|[\w./~-]*[A-Z][a-z]+file)['"]"""


def actions(command: object, folder: str = "", depth: int = 0) -> Iterator[Action]:
    """`command` is a line for a shell, or a list of a program and its arguments."""
    if isinstance(command, list):
        words = [word for word in command if isinstance(word, str)]
        command, simples = " ".join(words), iter([Simple(words, [])])
    elif isinstance(command, str) and depth < MOST_DEPTH:
        simples = split(command)
    else:
        return
    printed = None
    for simple in simples:
        program, words = _program(simple.words)
        given = printed if simple.piped and simple.given is None else simple.given
        printed = _printed(program, words, given)
        if program == "cd" and words:
            folder = paths.joined(folder, words[-1])[: paths.LONGEST]
        elif program in _SHELLS:
            inline = len(words) > 1 and words[-2].startswith("-")
            yield from actions(words[-1] if inline else given, folder, depth + 1)
        else:
            yield from _effects(program, words, given, folder, command)
        outputs = simple.outputs
        if program == "tee":
            outputs += [(word, "-a" in words or "--append" in words) for word in _operands(words)]
        for word, appends in outputs:
            for path in _files([word], folder):
                if printed is None:
                    yield Rewrite(path, command)
                else:
                    yield Edit(path, "" if appends else None, printed, via="shell")


def _program(words: list[str]) -> tuple[str, list[str]]:
    for at, word in enumerate(words):
        if word not in _PREFIXES and "=" not in word:
            return word.replace("\\", "/").rpartition("/")[2], words[at + 1 :]
    return "", []


def _printed(program: str, words: list[str], given: str | None) -> str | None:
    if program == "tee" or (program == "cat" and not _operands(words)):
        return given
    if program == "echo":
        flags = words[0] if words and re.fullmatch("-[neE]+", words[0]) else ""
        text = " ".join(words[bool(flags) :]) + "\n"
        return unescaped(text) if "e" in flags else text
    if program == "printf" and words:
        if words[0] in ("%s\\n", "%s"):
            return "".join(word + unescaped(words[0][2:]) for word in words[1:])
        return None if words[1:] else unescaped(words[0]).replace("%%", "%")
    return None


def _effects(
    program: str, words: list[str], given: str | None, folder: str, command: str
) -> Iterator[Action]:
    if program == "git":
        at = 0
        while at + 1 < len(words) and words[at].startswith("-"):
            if words[at] == "-C":
                folder = paths.joined(folder, words[at + 1])[: paths.LONGEST]
            at += 2 if words[at] in ("-C", "-c") else 1
        verb, words = "".join(words[at : at + 1]), words[at + 1 :]
        if verb in _COMMITS and "--dry-run" not in words:
            yield Commit(command, folder)
        program = {"mv": "mv", "rm": "rm", "apply": "patch"}.get(verb, "")
    if program in ("apply_patch", "applypatch"):
        yield from patches.edits(given or "".join(words[:1]), folder)
    elif program == "patch" and not {"--check", "--dry-run", "-R", "--reverse"} & set(words):
        for edit in patches.unified(given or "", folder):
            yield structs.replace(edit, via="shell")
    elif program in ("mv", "cp") and len(files := _files(_operands(words), folder)) > 1:
        into_folder = len(files) > 2 or words[-1].endswith("/")
        for path in files[:-1]:
            to = f"{files[-1]}/{path.rpartition('/')[2]}" if into_folder else files[-1]
            yield Edit(path, "", "", to, "shell") if program == "mv" else Rewrite(to, command)
    elif program == "rm" and "--cached" not in words:
        for path in _files(_operands(words), folder):
            yield Edit(path, None, None, via="shell")
    elif program in _READERS:
        yield from map(Read, _files(_operands(words), folder))
    elif program in _FILTERS:
        in_place = program in ("sed", "gsed", "perl") and any(
            re.match(r"-[a-zE0]*i|--in-place", word) for word in words
        )
        for path in _files(_operands(words)[1:], folder):
            yield from _substitutions(path, words, command) if in_place else [Read(path)]
    elif re.fullmatch(_INTERPRETER, program):
        script = " ".join([*words, given or ""])
        if re.search(_WRITES, script):
            for path in _files(re.findall(_QUOTED_FILE, script), folder):
                yield Rewrite(path, command)


def _substitutions(path: str, words: list[str], command: str) -> Iterator[Action]:
    plain = [found for word in words if (found := re.fullmatch(_SUBSTITUTION, word))]
    for found in plain:
        yield Edit(path, unescaped(found[2]), unescaped(found[3]), via="shell", fragment=True)
    if not plain:
        yield Rewrite(path, command)


def _operands(words: list[str]) -> list[str]:
    return [word for word in words if word and word[0] != "-" and not word.isdigit()]


def _files(words: list[str], folder: str) -> list[str]:
    """Leave out devices, and what only the shell could work out."""
    unknown = re.compile(r"[$*?`|;\n\0]|^/dev/|^$").search
    return [paths.joined(folder, word) for word in dict.fromkeys(words) if not unknown(word)]
