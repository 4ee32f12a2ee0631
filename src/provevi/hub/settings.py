"""The hub's `config.toml`, which holds for every member. Replicas read theirs from the database."""

import os
import time
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path
from typing import cast

from provevi import config
from provevi.errors import WrongCall
from provevi.home import Home, Note, write_private
from provevi.pricing.prices import Prices

FRESH_SECONDS = 1  # How long a replica trusts its prices and its zone. It asks for each redaction.
ZONE = config.VARIABLES["usage.timezone"]


class _Text:
    """As much of a file as `config` reads."""

    def __init__(self, title: str, read: Callable[[], bytes]) -> None:
        self._title, self.read_bytes = title, read

    def __str__(self) -> str:
        return self._title

    def exists(self) -> bool:
        return True

    is_file = exists

    def read_text(self, encoding: str) -> str:
        return self.read_bytes().decode(encoding)


class _Stored(_Text):
    def __init__(self, note: Note) -> None:
        super().__init__(f"the database's {note.name}", note.read_bytes)
        self.name, self.write = note.name, note.write


def _checked(file: Path) -> bytes:
    """Return the settings in it. It is read only once, as a pipe is empty the second time."""
    text = _content(file)
    _load(file, text)
    return text


def chosen(file: Path) -> bytes:
    """Return the settings that an admin gives, unless they would rely on one that does nothing."""
    text = _content(file)
    if unused := _unused(_load(file, text)):
        raise WrongCall(
            f"`{unused[0]}` in {file} would have no effect on a hub. Take it out: a member's "
            "machine chooses what it shares and sends, and `provevi hub retention` prunes."
        )
    return text


class Settings:
    def __init__(self, home: Home) -> None:
        self.home, self._file = home, home.path / "config.toml"
        self._last: tuple[bytes, config.Config, Prices] | None = None
        self._fresh_until = 0.0
        if not home.is_local:
            if not (note := cast(Note, home.note(self._file.name))).exists():
                # A new hub starts with the file of whoever makes it.
                note.write(_checked(self._file), replace=False)
            home.config = cast(Path, _Stored(note))

    def text(self) -> bytes:
        return _content(self.home.config)

    def set(self, text: bytes) -> None:
        write_private(self.home.config, text)
        self._fresh_until = 0

    def current(self) -> tuple[config.Config, Prices]:
        if (last := self._last) and time.monotonic() < self._fresh_until:
            return last[1:]
        text = self.text()
        if not last or last[0] != text:
            loaded = _load(self.home.config, text)
            last = self._last = text, loaded, Prices(loaded.prices, self.home.prices)
        if not self.home.is_local:
            self._fresh_until = time.monotonic() + FRESH_SECONDS
        return last[1:]

    def check(self) -> None:
        """Refuse to serve with settings that are broken, or that other replicas wouldn't have."""
        self.current()
        if self.home.is_local:
            return
        if self._file.exists() and self._file.read_bytes() != self.text():
            raise WrongCall(
                f"{self._file} differs from the settings in the database, which hold for every "
                f"replica. Remove it, or store it with `provevi hub config {self._file}`."
            )
        if os.environ.get(ZONE):
            raise WrongCall(
                f"{ZONE} would hold for this replica alone. Unset it, and store "
                "`usage.timezone` with `provevi hub config`."
            )

    def warnings(self) -> list[str]:
        """For a hub that starts to serve."""
        unused = _unused(self.current()[0])
        said = [f"`{name}` in {self.home.config} has no effect on a hub." for name in unused]
        return said if self.home.is_local else said + self._note_versions()

    def _note_versions(self) -> list[str]:
        """The built-in rules for redaction and the list prices come with these."""
        own = " and ".join(f"{name} {version(name)}" for name in ("provevi", "genai-prices"))
        note = self.home.note("versions")
        last = note.read_bytes().decode() if note.exists() else own
        write_private(note, own.encode())
        if last == own:
            return []
        return [
            f"This replica has {own}, and the one that started before it had {last}. "
            "Until all have the same, their redaction and their prices may differ."
        ]


def _unused(found: config.Config) -> list[str]:
    of_recorders = {
        "privacy.exclude": found.privacy.exclude,
        "retention.days": found.retention.days,
        "destinations": found.destinations,
        "anchors": found.anchors,
    }
    return [name for name, value in of_recorders.items() if value]


def _load(file: Path, text: bytes) -> config.Config:
    return config.load(cast(Path, _Text(str(file), lambda: text)))


def _content(path: Path) -> bytes:
    return path.read_bytes() if path.exists() else b""
