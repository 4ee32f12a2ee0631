"""The anchors in the store's `config.toml`. Nothing else can turn one on."""

import os
import re
from hashlib import sha256
from pathlib import Path
from typing import NamedTuple, TypeVar, cast

from provevi import config
from provevi.config import AnchorTable, FolderAnchor, TimestampAnchor, WitnessAnchor
from provevi.errors import ProveviError, WrongCall
from provevi.export import urls
from provevi.home import Home

NAME = re.compile(r"\w[\w.-]{0,63}", re.ASCII)

T = TypeVar("T", bound=AnchorTable)


class Anchor(NamedTuple):
    name: str
    table: AnchorTable

    @property
    def kind(self) -> str:
        return str(self.table.__struct_config__.tag)

    @property
    def where(self) -> str:
        if isinstance(self.table, FolderAnchor):
            return os.path.normpath(os.path.expanduser(self.table.path))
        return urls.shown(self.table.url)

    @property
    def id(self) -> str:
        """Progress belongs to the other side, whatever name it goes by here."""
        other = self.table.key.strip() if isinstance(self.table, WitnessAnchor) else self.where
        return sha256(os.fsencode(f"{self.kind}\n{other}")).hexdigest()[:16]


def build(home: Home, name: str, table: object) -> Anchor:
    anchor = Anchor(name, config.anchor(name, table, home.config))
    if not isinstance(anchor.table, FolderAnchor):
        urls.check(anchor.table.url, f"The address of the anchor {name}")
    elif not os.path.isabs(anchor.where):
        raise WrongCall(f"The folder of the anchor {name} must start with / or ~.")
    return anchor


def private_name(name: str) -> str:
    """Return its name among the credentials, which no destination can have."""
    return f"the anchor {name}"


def with_credentials(home: Home, name: str, table: T) -> T:
    """Only asking needs them. What an anchor has answered is checked without."""
    if isinstance(table, FolderAnchor) or not table.credentials:
        return table
    from provevi.export import credentials

    return cast(T, credentials.join_link(home, private_name(name), "checkpoints", table))


def root(home: Home, table: TimestampAnchor) -> Path:
    return home.path / os.path.expanduser(table.root)


def survey(home: Home) -> dict[str, Anchor | str]:
    """Return each anchor, or what is wrong with its settings."""
    found: dict[str, Anchor | str] = {}
    names: dict[str, str] = {}
    for name, table in config.load_anchors(home.config).items() if home.may_have_anchors() else ():
        try:
            anchor = build(home, name, table)
            first = names.setdefault(anchor.id, name)
            found[name] = anchor if first == name else f"It is the same as the anchor {first}."
        except ProveviError as error:
            found[name] = str(error)
    return found


def configured(home: Home) -> list[Anchor]:
    return [each for each in survey(home).values() if isinstance(each, Anchor)]
