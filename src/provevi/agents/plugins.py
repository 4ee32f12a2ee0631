"""Load the adapters that other packages name in their entry points."""

import os
import re
import sys
from collections.abc import Collection, Iterator
from contextlib import suppress
from importlib import import_module
from typing import NamedTuple

from provevi.agents.adapter import Adapter
from provevi.errors import ProveviError

GROUP = "provevi.agents"


class EntryPoint(NamedTuple):
    agent: str
    target: str  # As "module:Class".
    package: str  # With its version.


class Failure(NamedTuple):
    entry: EntryPoint
    why: str


def load(built_in: Collection[str]) -> tuple[dict[str, Adapter], list[Failure]]:
    adapters: dict[str, Adapter] = {}
    failures = []
    for entry in sorted(set(entry_points())):
        try:
            if entry.agent in built_in or entry.agent in adapters:
                raise ProveviError(f"another adapter has the id {entry.agent}")
            adapters[entry.agent] = _load(entry)
        except (Exception, SystemExit) as error:
            kind = "" if isinstance(error, ProveviError) else f"{type(error).__name__}: "
            failures.append(Failure(entry, f"{kind}{error}"))
    return adapters, failures


def entry_points() -> Iterator[EntryPoint]:
    """This takes under 1 ms, and `importlib.metadata` would add 17 ms to every command.

    Only installed packages count. A hook and the recorder see neither `PYTHONPATH` nor the
    current folder, and all processes of a store must agree on the adapters.
    """
    for folder in sys.path:
        if os.path.basename(folder) in ("site-packages", "dist-packages"):
            with suppress(OSError):
                for name in os.listdir(folder):
                    if name.endswith(".dist-info"):
                        yield from _entry_points_of(folder, name)


def _entry_points_of(folder: str, name: str) -> Iterator[EntryPoint]:
    try:
        with open(f"{folder}/{name}/entry_points.txt", "rb") as file:
            section = file.read().partition(f"[{GROUP}]".encode())[2].decode(errors="replace")
    except OSError:
        return
    package = name.removesuffix(".dist-info").replace("-", " ")
    for line in section.partition("\n[")[0].splitlines():
        if found := re.match(r"\s*([^#;=\s][^=]*?)\s*=\s*([^[]*)", line):
            yield EntryPoint(found[1], found[2].replace(" ", ""), package)


def _load(entry: EntryPoint) -> Adapter:
    from provevi.agents.guard import Guarded
    from provevi.agents.muting import muted

    module, _, name = entry.target.partition(":")
    with muted():
        adapter = Guarded(getattr(import_module(module), name)(), entry.package)
    if adapter.id != entry.agent:
        raise ProveviError(f"its id is {adapter.id}, which isn't the entry point's name")
    return adapter
