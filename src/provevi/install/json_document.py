"""JSON with comments, edited by splicing byte ranges. `remove` is the exact inverse of `add`."""

import json
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, NoReturn

import tree_sitter_json
from tree_sitter import Language, Node, Parser

from provevi.install.document import decode, spell
from provevi.install.files import LeftAlone
from provevi.model.commented_json import TOKEN, without_comments
from provevi.model.plans import Key

GRAMMAR = Language(tree_sitter_json.language())
COLON = re.compile(r"\s*:")
SPACE = b" \t\r\n"


class JsonDocument:
    """A file whose top is an object, or which has no value at all yet."""

    def __init__(self, path: Path, content: bytes) -> None:
        self.path = path
        self._newline = b"\r\n" if b"\r\n" in content else b"\n"
        self._parse(content)
        self.value()

    def value(self) -> dict[str, Any]:
        """Parse strictly, which the grammar doesn't."""
        text = without_comments(self._text())
        if not text.strip(SPACE.decode()):
            return {}
        try:
            value = json.loads(text)
        except json.JSONDecodeError as error:
            cause = f"it is not valid JSON ({error.msg.removesuffix(' at')})"
            raise LeftAlone(self.path, cause, error.lineno) from None
        except (ValueError, RecursionError):
            raise LeftAlone(self.path, "a value is too long or too deeply nested") from None
        if self._tree.has_error:
            node = self._tree
            while inner := next((child for child in node.children if child.has_error), None):
                node = inner
            self._refuse(node, "it is not valid JSON")
        if not isinstance(value, dict):
            self._refuse(self._node(()), "it must hold a JSON object")
        return value

    @property
    def is_blank(self) -> bool:
        return not _items(self._tree)

    def has_comments(self, key: Key) -> bool:
        return any(match["comment"] for match in TOKEN.finditer(self.spelling(key) or ""))

    def spelling(self, key: Key) -> str | None:
        node = self._find(key)
        return node and self.content[node.start_byte : node.end_byte].decode()

    def get(self, key: Key) -> Any:
        spelling = self.spelling(key)
        return spelling and json.loads(without_comments(spelling))

    def padding(self, key: Key) -> str | None:
        """Return the space before the closing bracket of an empty object or array, else None."""
        node = self._find(key)
        if node is None or node.type not in ("object", "array") or _items(node):
            return None
        return self.content[self._space_before(node.end_byte - 1) : node.end_byte - 1].decode()

    def masked(self, shown: Callable[[Any], Any]) -> str:
        text = self._text()
        plain = without_comments(text)

        def mask(match: re.Match[str]) -> str:
            if match["comment"]:
                return "/* … */" + "\n" * match[0].count("\n")
            if COLON.match(plain, match.end()):
                return match[0]
            return _dump(shown(json.loads(match[0]))).decode()

        return TOKEN.sub(mask, text)

    def add(self, key: Key, value: Any) -> None:
        if self.is_blank:  # The object goes in front, so that no comment can swallow it.
            start = self._first_byte()
            self._splice((start, start, b"{}" + self._newline))
        parent, step = key[:-1], key[-1]
        node = self._find(parent)
        if node is None:
            self.add(parent, [value] if isinstance(step, int) else {step: value})
        elif following := self._item(node, key):
            text = self._render(value, None) + b"," + self._gap()
            self._splice((following.start_byte, following.start_byte, text))
        else:
            self._append(node, step if isinstance(step, str) else None, value)

    def replace(self, key: Key, value: Any) -> None:
        node = self._node(key)
        spread = b"\n" in self.content[node.start_byte : node.end_byte]
        text = self._render(value, self._line_indent(node) if spread else None)
        self._splice((node.start_byte, node.end_byte, text))

    def respell(self, key: Key, spelling: str) -> None:
        node = self._node(key)
        self._splice((node.start_byte, node.end_byte, spelling.encode()))

    def remove(self, key: Key) -> None:
        container = self._node(key[:-1])
        item = self._item(container, key)
        assert item is not None
        start, end = item.start_byte, item.end_byte
        commas = [child.start_byte for child in container.children if child.type == ","]
        if comma := next((comma for comma in commas if comma >= end), None):
            self._splice((start, end, b""), (comma, self._space_after(comma + 1), b""))
            return
        if not self._is_line_comment(item.prev_sibling) or self._line_ends_at(end):
            start = self._space_before(start)
        self._splice(*[(comma, comma + 1, b"") for comma in commas[-1:]], (start, end, b""))

    def prune(self, key: Key) -> None:
        if key:
            self.remove(key)
            return
        root = self._node(())
        end = root.end_byte
        if self.content.startswith(self._newline, end):
            end += len(self._newline)
        self._splice((root.start_byte, end, b""))

    def pad(self, key: Key, padding: str) -> None:
        node = self._node(key)
        if "\n" in padding or not self._is_line_comment(node.children[-2]):
            close = node.end_byte - 1
            self._splice((self._space_before(close), close, padding.encode()))

    def _append(self, node: Node, name: str | None, value: Any) -> None:
        items, close = _items(node), node.end_byte - 1
        end = self._space_before(close)
        indent = self._item_indent(node)
        text = self._render(value, indent)
        if name is not None:
            text = _dump(name) + b":" + self._gap() + text
        if indent is not None:
            text = self._newline + indent + text
        elif items:
            text = self._gap() + text
        if items:
            comma = items[-1].end_byte
            self._splice((comma, comma, b","), (end, end, text))
        elif indent is None or b"\n" in self.content[end:close]:
            self._splice((end, end, text))
        else:
            self._splice((end, close, text + self._newline + self._line_indent(node)))

    def _splice(self, *edits: tuple[int, int, bytes]) -> None:
        content = self.content
        for start, end, text in reversed(edits):
            content = content[:start] + text + content[end:]
        self._parse(content)

    def _parse(self, content: bytes) -> None:
        self.content = content
        # The grammar lacks the plus of `1e+9`. Only positions are taken from the tree.
        readable = content.replace(b"e+", b"e0").replace(b"E+", b"E0")
        self._tree = Parser(GRAMMAR).parse(readable).root_node

    def _text(self) -> str:
        return decode(self.path, self.content)

    def _find(self, key: Key) -> Node | None:
        node = next(iter(_items(self._tree)), None)
        for depth in range(len(key)):
            item = node and self._item(node, key[: depth + 1])
            node = item and (item.child_by_field_name("value") or item)
        return node

    def _node(self, key: Key) -> Node:
        node = self._find(key)
        assert node is not None
        return node

    def _item(self, container: Node, key: Key) -> Node | None:
        step, items = key[-1], _items(container)
        self._expect(container, key[:-1], "array" if isinstance(step, int) else "object")
        if isinstance(step, int):
            return items[step] if step < len(items) else None
        named = [item for item in items if self._name(item) == step]
        if len(named) > 1:
            self._refuse(named[1], f"{spell(key)} is set twice")
        return named[0] if named else None

    def _name(self, pair: Node) -> Any:
        name = pair.children[0]
        return json.loads(self.content[name.start_byte : name.end_byte].decode())

    def _expect(self, node: Node, key: Key, kind: str) -> None:
        if node.type != kind:
            self._refuse(node, f"{spell(key)} must be an {kind}")

    def _refuse(self, node: Node, cause: str) -> NoReturn:
        raise LeftAlone(self.path, cause, self._line(node.start_byte))

    def _render(self, value: Any, indent: bytes | None) -> bytes:
        if indent is None:
            gap = self._gap().decode()
            return _dump(value, separators=(f",{gap}", f":{gap}"))
        text = _dump(value, indent=self._indent_unit().decode())
        return text.replace(b"\n", self._newline + indent)

    def _item_indent(self, container: Node) -> bytes | None:
        """Return the indentation of a new item, or None if it belongs on the same line."""
        items, root = _items(container), self._node(())
        for item in reversed(items):
            if b"\n" in self.content[self._space_before(item.start_byte) : item.start_byte]:
                return self._line_indent(item)
        spread = container == root or b"\n" in self.content[root.start_byte : root.end_byte]
        if (spread and not items) or self._is_line_comment(container.children[-2]):
            return self._line_indent(container) + self._indent_unit()
        return None

    def _indent_unit(self) -> bytes:
        found = re.search(rb'\n([ \t]+)"', self.content)
        return found[1] if found else b"  "

    def _gap(self) -> bytes:
        return b"" if b'":' in self.content and b'": ' not in self.content else b" "

    def _line_indent(self, node: Node) -> bytes:
        line = self.content[self.content.rfind(b"\n", 0, node.start_byte) + 1 : node.start_byte]
        return line[: len(line) - len(line.lstrip(b" \t"))]

    def _is_line_comment(self, node: Node | None) -> bool:
        return node is not None and self.content.startswith(b"//", node.start_byte)

    def _line_ends_at(self, position: int) -> bool:
        return b"\n" in self.content[position : self._space_after(position)]

    def _space_before(self, position: int) -> int:
        return len(self.content[:position].rstrip(SPACE))

    def _space_after(self, position: int) -> int:
        return len(self.content) - len(self.content[position:].lstrip(SPACE))

    def _first_byte(self) -> int:
        return len(self.content) - len(self.content.removeprefix("\ufeff".encode()))

    def _line(self, position: int) -> int:
        return self.content.count(b"\n", 0, position) + 1


def _items(container: Node) -> list[Node]:
    return [child for child in container.named_children if child.type != "comment"]


def _dump(value: Any, **layout: Any) -> bytes:
    return json.dumps(value, ensure_ascii=False, **layout).encode(errors="backslashreplace")
