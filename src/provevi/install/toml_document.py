"""TOML, edited by splicing its text. tomlkit only reads it, since its edits move other lines."""

import json
import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import tomlkit
from tomlkit.exceptions import ParseError, TOMLKitError

from provevi.install.document import decode, spell
from provevi.install.files import LeftAlone
from provevi.install.toml_layout import Entry, scalar, scan, skip_gap
from provevi.model.plans import Key

BOM = "\ufeff".encode()
COMMA = ", "
DIRECTIVES = re.compile(r"(?:#:[^\n]*\n)*")  # Such as `#:schema`, which must stay on top.


class TomlDocument:
    def __init__(self, path: Path, content: bytes) -> None:
        self.path = path
        text = decode(path, content)
        self._bom = BOM if content.startswith(BOM) else b""
        self._newline = "\r\n" if "\r\n" in text else "\n"
        # Edits work on whole lines, so a last line without an end is lent one.
        self._unfinished = bool(text) and not text.endswith("\n")
        self._text = text + self._newline * self._unfinished
        self._value: dict[str, Any] | None = None
        self.value()
        self._entries = scan(self._text)

    @property
    def content(self) -> bytes:
        text = re.sub(r"\r?\n\Z", "", self._text) if self._unfinished else self._text
        return self._bom + text.encode()

    @property
    def is_blank(self) -> bool:
        return not self._entries

    def value(self) -> dict[str, Any]:
        if self._value is None:
            try:
                self._value = tomlkit.parse(self._text).unwrap()
            except ParseError as error:
                cause = str(error).rpartition(" at line")[0]
                raise LeftAlone(self.path, f"it is not valid TOML ({cause})", error.line) from None
            except (TOMLKitError, ValueError, RecursionError) as error:
                raise LeftAlone(self.path, f"it is not valid TOML ({error})") from None
        return self._value

    def get(self, key: Key) -> Any:
        if self.spelling(key) is None:
            return None
        value: Any = self.value()
        for step in key:
            value = value[step]
        return value

    def spelling(self, key: Key) -> str | None:
        self._check_types(key)
        if entry := self._inline(key):
            return self._text[entry.value]
        return "".join(self._text[e.start : e.end] for e in self._under(key)) or None

    def padding(self, key: Key) -> str | None:
        entry = self._inline(key)
        written = self._text[entry.value.start] in "[{" if entry else self._header(key)
        return "" if written and not self._held_by(key) else None

    def has_comments(self, key: Key) -> bool:
        entry = self._inline(key) or self._header(key)
        return entry is not None and "#" in self._text[entry.value.stop : entry.end] + (
            "" if entry.kind == "header" else self._text[entry.value]
        )

    def masked(self, shown: Callable[[Any], Any]) -> str:
        # Every `#` that is not in a string starts a comment, and only names are left as strings.
        names_and_comments = re.compile(r"""("(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')|#[^\r\n]*""")
        parts, at = [], 0
        for entry in self._entries:
            if self._text[entry.value.start] not in "[{":
                parts.append(self._text[at : entry.value.start])
                parts.append(_dump(shown(scalar(self._text[entry.value]))))
                at = entry.value.stop
        text = "".join(parts) + self._text[at:]
        return names_and_comments.sub(lambda match: match[1] or "# …", text)

    def add(self, key: Key, value: Any) -> None:
        self._check_types(key)
        containers = (self._inline(key[:depth]) for depth in range(len(key) - 1, 0, -1))
        if container := next(filter(None, containers), None):
            self._add_member(container, key, value)
        elif isinstance(key[-1], str):
            self._add_pair(key, value)
        elif isinstance(value, Mapping):
            lines = [f"{_dotted((name,))} = {_dump(inner)}" for name, inner in value.items()]
            self._add_section(f"[[{_dotted(key)}]]", *lines)
        else:
            self._add_pair(key[:-1], [value])

    def replace(self, key: Key, value: Any) -> None:
        if self._inline(key):
            self.respell(key, _dump(value))
        elif isinstance(key[-1], int):  # Its header stays, to keep its place in the array.
            for name in list(self.get(key)):
                self.remove((*key, name))
            for name, inner in value.items():
                self.add((*key, name), inner)
        else:
            self.remove(key)
            self.add(key, value)

    def respell(self, key: Key, spelling: str) -> None:
        entry = self._inline(key)
        assert entry is not None
        self._splice((entry.value.start, entry.value.stop, spelling))

    def remove(self, key: Key) -> None:
        # The last entry is the outermost. Once an item is gone, the next one has its position.
        depth = min(len(entry.holder) for entry in self._under(key))
        found = [e for e in self._under(key) if e.kind != "member" or len(e.holder) == depth]
        if lines := [entry for entry in found if entry.kind != "member"]:
            self._remove_lines(*lines)
        for _ in () if lines else found:
            self._remove_member(self._under(key)[-1])

    def prune(self, key: Key) -> None:
        if header := self._header(key):
            self._remove_lines(header)
        else:
            self.remove(key)

    def pad(self, key: Key, padding: str) -> None:
        """No edit changes the space inside brackets."""

    def _add_member(self, container: Entry, key: Key, value: Any) -> None:
        rest, members = key[len(container.key) :], self._held_by(container.key)
        if isinstance(rest[0], int):
            text = _dump(value)
        elif isinstance(rest[-1], int):
            text = f"{_dotted(rest)} = {_dump([value])}"
        else:
            text = f"{_dotted(rest)} = {_dump(value)}"
        if isinstance(rest[0], int) and rest[0] < len(members):
            self._insert(members[rest[0]].start, text + COMMA)
        elif members:
            self._insert(members[-1].end, COMMA + text)
        else:
            self._insert(container.value.start + 1, text)

    def _add_pair(self, key: Key, value: Any) -> None:
        table = key[:-1]
        # A table that dotted keys define can't be given a header, so its new key is dotted too.
        dotted = (e.holder for e in self._under(table) if len(e.holder) < len(table))
        section = next(dotted, table)
        header = self._header(section)
        line = f"{_dotted(key[len(section) :])} = {_dump(value)}"
        if section and not header:
            self._add_section(f"[{_dotted(section)}]", line)
        elif last := next(reversed(self._held_by(section)), header):
            self._insert(last.end, line + self._newline)
        else:
            directives = DIRECTIVES.match(self._text)
            self._insert(directives.end() if directives else 0, line + self._newline)

    def _add_section(self, *lines: str) -> None:
        gap = self._newline if self._text else ""
        self._insert(len(self._text), gap + "".join(line + self._newline for line in lines))

    def _remove_lines(self, *entries: Entry) -> None:
        """A header takes along the empty line above it."""
        cuts = []
        for entry in entries:
            above = self._text.rfind("\n", 0, max(entry.start - 1, 0)) + 1
            spaced = entry.kind == "header" and self._text[above : entry.start] == self._newline
            cuts.append((above if spaced else entry.start, entry.end, ""))
        self._splice(*cuts)

    def _remove_member(self, member: Entry) -> None:
        text, start, end = self._text, member.start, member.end
        earlier = [other for other in self._held_by(member.holder) if other.end <= start]
        after = skip_gap(text, end)
        if earlier and text[earlier[-1].end : start] == COMMA:
            self._splice((earlier[-1].end, end, ""))
        elif text[after] == ",":
            width = len(COMMA) if text.startswith(COMMA, after) else 1
            self._splice((start, end, ""), (after, after + width, ""))
        else:
            commas = [skip_gap(text, other.end) for other in earlier[-1:]]
            self._splice(*[(comma, comma + 1, "") for comma in commas], (start, end, ""))

    def _insert(self, at: int, text: str) -> None:
        self._splice((at, at, text))

    def _splice(self, *edits: tuple[int, int, str]) -> None:
        for start, end, text in reversed(edits):
            self._text = self._text[:start] + text + self._text[end:]
        self._entries, self._value = scan(self._text), None

    def _check_types(self, key: Key) -> None:
        for depth, step in enumerate(key):
            for entry in self._under(key[:depth])[:1] if depth else ():
                if len(entry.key) > depth:
                    opener = "[" if isinstance(entry.key[depth], int) else "{"
                else:
                    opener = "{" if entry.kind == "header" else self._text[entry.value.start]
                if opener != ("[" if isinstance(step, int) else "{"):
                    kind = "an array" if isinstance(step, int) else "a table"
                    line = self._text.count("\n", 0, entry.start) + 1
                    raise LeftAlone(self.path, f"{spell(key[:depth])} must be {kind}", line)

    def _under(self, key: Key) -> list[Entry]:
        return [entry for entry in self._entries if entry.key[: len(key)] == key]

    def _held_by(self, key: Key) -> list[Entry]:
        return [e for e in self._entries if e.holder == key and e.kind != "header"]

    def _header(self, key: Key) -> Entry | None:
        return next((e for e in self._entries if e.key == key and e.kind == "header"), None)

    def _inline(self, key: Key) -> Entry | None:
        return next((e for e in self._entries if e.key == key and e.kind != "header"), None)


def _dotted(key: Key) -> str:
    names = (name for name in key if isinstance(name, str))
    return ".".join(
        name if re.fullmatch(r"[A-Za-z0-9_-]+", name) else _dump(name) for name in names
    )


def _dump(value: Any) -> str:
    if isinstance(value, Mapping):
        pairs = COMMA.join(f"{_dotted((name,))} = {_dump(value[name])}" for name in value)
        return f"{{ {pairs} }}" if pairs else "{}"
    if isinstance(value, list):
        return f"[{COMMA.join(map(_dump, value))}]"
    # JSON's strings, numbers and booleans are TOML's too, but for this one character.
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")
