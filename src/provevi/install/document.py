"""A settings file that is edited in place, so that all but the edit stays byte for byte."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, Protocol

from provevi.install.files import LeftAlone
from provevi.model.plans import Key


class Document(Protocol):
    """Each method raises `LeftAlone` if the file is invalid, or a key leads through a wrong type.

    `remove` undoes `add`, and `prune` the tables and lists that `add` made on the way.
    """

    @property
    def content(self) -> bytes: ...

    @property
    def is_blank(self) -> bool: ...

    def value(self) -> dict[str, Any]: ...

    def get(self, key: Key) -> Any: ...

    def spelling(self, key: Key) -> str | None:
        """Return a value as it is written, or None if there is none."""

    def padding(self, key: Key) -> str | None:
        """Return the space inside a table or list that is written but empty, else None."""

    def has_comments(self, key: Key) -> bool: ...

    def masked(self, shown: Callable[[Any], Any]) -> str:
        """Return the text without its comments, and with `shown(value)` for each value."""

    def add(self, key: Key, value: Any) -> None:
        """Add a value under a new name, or at a position of a list."""

    def replace(self, key: Key, value: Any) -> None: ...

    def respell(self, key: Key, spelling: str) -> None: ...

    def remove(self, key: Key) -> None: ...

    def prune(self, key: Key) -> None:
        """Remove what `padding` found empty."""

    def pad(self, key: Key, padding: str) -> None:
        """Put back what `padding` returned."""


def decode(path: Path, content: bytes) -> str:
    try:
        return content.decode().removeprefix("\ufeff")
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise LeftAlone(path, "it is not UTF-8", line) from None


def spell(key: Key) -> str:
    return ".".join(map(str, key))
