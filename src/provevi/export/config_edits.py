"""Change one destination in the text of `config.toml`, and leave the rest as it is written."""

import re
import tomllib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import reduce
from operator import getitem
from typing import Any

import tomlkit
from tomlkit.exceptions import TOMLKitError
from tomlkit.items import InlineTable

SECTION = "destinations"


def edited(text: str, name: str, table: dict[str, Any] | None) -> str | None:
    """Set a destination, or remove it. Return None if the layout defeats the editor."""
    wanted = tomllib.loads(text)
    tables = wanted.setdefault(SECTION, {})
    before = tables.pop(name, None)
    if table is not None:
        tables[name] = table
    with suppress(TOMLKitError, ValueError, LookupError):
        if table is None:
            after = _without(text, (SECTION, name))
        elif isinstance(before, dict):
            after = _updated(text, name, before, table)
        else:
            after = _added(text if before is None else _without(text, (SECTION, name)), name, table)
        if "\r\n" in text and "\n" not in text.replace("\r\n", ""):
            after = after.replace("\r\n", "\n").replace("\n", "\r\n")
        if {SECTION: {}} | tomllib.loads(after) == wanted:
            return after
    return None


def _added(text: str, name: str, table: dict[str, Any]) -> str:
    document: Any = tomlkit.parse(text)
    if isinstance(document.get(SECTION), InlineTable):
        document[SECTION][name] = _inline(table)
        return tomlkit.dumps(document)
    section = tomlkit.dumps({SECTION: {name: {key: _inline(item) for key, item in table.items()}}})
    return f"{text.rstrip()}\n\n{section}" if text.strip() else section


def _updated(text: str, name: str, before: dict[str, Any], table: dict[str, Any]) -> str:
    changed = [key for key in before | table if before.get(key) != table.get(key)]
    for key in changed:
        if key in before and (key not in table or isinstance(before[key], dict)):
            text = _without(text, (SECTION, name, key))
    if name not in tomllib.loads(text).get(SECTION, {}):
        return _added(text, name, table)
    document: Any = tomlkit.parse(text)
    for key in changed:
        if key in table:
            document[SECTION][name][key] = _inline(table[key])
    return tomlkit.dumps(document)


def _inline(value: Any) -> Any:
    if not isinstance(value, dict):
        return value
    table = tomlkit.inline_table()
    table.update({key: _inline(item) for key, item in value.items()})
    return table


def _without(text: str, path: Sequence[str]) -> str:
    """To tomlkit, a comment above one table is the end of the last. So only empty a table."""
    before = text
    for leaf in list(_values_at(tomlkit.parse(text), path)):
        document = tomlkit.parse(text)  # It loses track of dotted keys after one deletion.
        del _item(document, leaf[:-1])[leaf[-1]]
        text = tomlkit.dumps(document)
    text = "\n".join(line for line in text.split("\n") if not _is_header_below(line, path))
    if before.rstrip().startswith(text.rstrip()):  # It came last, after an empty line.
        return re.sub(r"(\r?\n)\s+\Z", r"\1", text)
    return text


def _item(document: Any, path: Sequence[str]) -> Any:
    return reduce(getitem, path, document)


def _values_at(document: Any, path: Sequence[str]) -> Iterator[Sequence[str]]:
    item = _item(document, path)
    if isinstance(item, Mapping) and not isinstance(item, InlineTable):
        for key in item:
            yield from _values_at(document, (*path, key))
    else:
        yield path


def _is_header_below(line: str, path: Sequence[str]) -> bool:
    if not line.lstrip().startswith("["):
        return False
    try:
        found: Any = tomllib.loads(line + "\n")
    except ValueError:
        return False
    for key in path:
        found = found.get(key) if isinstance(found, Mapping) else None
    return found is not None
