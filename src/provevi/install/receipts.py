"""What `uninstall` needs to know and the edited file can't tell. A receipt holds no secret."""

import hashlib
import os
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal

from msgspec import Struct

from provevi import saved
from provevi.home import Home
from provevi.model.plans import Key, Scope


class RegisteredFile(Struct, frozen=True):
    agent: str
    scope: Scope
    path: str
    others: tuple[str, ...] = ()  # The registration's other files, in the order of its plans.
    chosen: bool = False  # The user has named it.


class Override(Struct, frozen=True):
    key: Key
    written: Any
    displaced: str | None  # As it was spelled, or None if the key was absent.


class Receipt(Struct, kw_only=True):
    file: RegisteredFile | None  # Set for the first file of a registration.
    origin: Literal["absent", "blank", "document"] = "document"
    folders: list[str] = []  # Those that `setup` made.
    # The white space in each table or list that was there, but empty, by its key joined with "/".
    paddings: dict[str, str] = {}
    overrides: list[Override] = []
    stale_daemon: str | None = None  # One that was running when its settings were changed.


def registered_files(home: Home) -> list[RegisteredFile]:
    """The files that `setup` has edited, `uninstall` hasn't restored, and that still exist."""
    receipts = filter(None, (saved.recall(path, Receipt) for path in _folder(home).glob("*.json")))
    found = [r.file for r in receipts if r.file]
    found = [file for file in found if any(map(os.path.exists, (file.path, *file.others)))]
    return sorted(found, key=lambda file: file.path)


def load(home: Home, target: Path, owner: Path | None = None) -> Receipt | None:
    return saved.recall(_place(home, target, owner), Receipt)  # Removal works without one.


def save(home: Home, target: Path, receipt: Receipt | None, owner: Path | None = None) -> None:
    if receipt is None:
        with suppress(OSError):  # One that is left over does no harm.
            _place(home, target, owner).unlink()
        return
    if receipt == load(home, target, owner):
        return  # So strict mode can be lifted while the store can't be written.
    home.create()
    _folder(home).mkdir(mode=0o700, exist_ok=True)
    saved.keep(_place(home, target, owner), receipt)


def _folder(home: Home) -> Path:
    return home.path / "receipts"


def _place(home: Home, target: Path, owner: Path | None) -> Path:
    name = b"\0".join(os.fsencode(path) for path in (target, owner) if path)
    return _folder(home) / f"{hashlib.sha256(name).hexdigest()[:32]}.json"
