"""Change one table of the store's `config.toml`, and leave the rest as it is written."""

import tomllib
from contextlib import AbstractContextManager, suppress
from typing import Any

from provevi.home import Home
from provevi.install import files
from provevi.install.document import decode, spell


def locked(home: Home) -> AbstractContextManager[None]:
    home.create()
    return files.locked(home.config)


def set_table(home: Home, section: str, name: str, table: dict[str, Any]) -> None:
    """An empty table is removed."""
    from provevi.install.toml_document import TomlDocument

    path, key = files.target(home.config), (section, name)
    with files.explained(path):
        files.check_writable(path)
        before = files.read(path)
        document = TomlDocument(path, before or b"")
        old = document.get(key)
        if old is not None and not (table and isinstance(old, dict)):
            document.remove(key)
        old = document.get(key) or {}
        for field, value in table.items():
            if field not in old:
                document.add((*key, field), value)
            elif old[field] != value:
                document.replace((*key, field), value)
        for field in old.keys() - table.keys():
            document.remove((*key, field))
        if not _is_toml(decode(path, document.content)):
            raise files.LeftAlone(path, f"give {name} a table, [{spell(key)}]")
        if not files.swap(path, before, document.content):
            raise files.LeftAlone(path, "another program is changing it")


def _is_toml(text: str) -> bool:
    with suppress(ValueError):
        tomllib.loads(text)
        return True
    return False
