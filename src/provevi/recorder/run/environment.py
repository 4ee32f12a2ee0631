"""A run's changes to the environment. They are saved, so that a process can leave the run."""

import os
from collections.abc import MutableMapping
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec import Struct

from provevi.capture.address import HOST
from provevi.model.launches import Item
from provevi.model.runs import OFF_VARIABLE as OFF_VARIABLE
from provevi.model.runs import RUN_VARIABLE as RUN_VARIABLE

FILE = "environment.json"

Environment = MutableMapping[str, str]


class Changes(Struct):
    variables: dict[str, str | None] = {}
    items: list[Item] = []
    displaced: dict[str, str] = {}

    def apply(self, environment: Environment) -> None:
        self.displaced = {name: environment[name] for name in self.variables if name in environment}
        for name, value in self.variables.items():
            _put(environment, name, value)
        for item in self.items:
            others = environment.get(item.variable)
            environment[item.variable] = item.separator.join(filter(None, (item.value, others)))

    def undo(self, environment: Environment) -> None:
        """What has been changed since is someone else's, and stays."""
        for name, value in self.variables.items():
            if environment.get(name) == value:
                _put(environment, name, self.displaced.get(name))
        for item in self.items:
            name, gap = item.variable, item.separator
            rest = f"{gap}{environment.pop(name, '')}{gap}".replace(gap + item.value + gap, gap, 1)
            if rest[1:-1]:
                environment[name] = rest[1:-1]


def _put(environment: Environment, name: str, value: str | None) -> None:
    if value is None:
        environment.pop(name, None)
    else:
        environment[name] = value


def leave_run(environment: Environment) -> None:
    if folder := environment.get(RUN_VARIABLE):
        with suppress(OSError, msgspec.DecodeError):
            msgspec.json.decode(Path(folder, FILE).read_bytes(), type=Changes).undo(environment)
        environment.pop(RUN_VARIABLE, None)


def past_proxies() -> list[Item]:
    """Telemetry holds commands and their output, and a proxy couldn't deliver it anyway."""
    names = {name.lower() for name, value in os.environ.items() if value}
    if not names & {"http_proxy", "https_proxy", "all_proxy"}:
        return []
    spellings = ("NO_PROXY", "no_proxy")
    lists = [name for name in spellings if os.environ.get(name)] or spellings
    return [Item(name, HOST, ",") for name in lists if os.environ.get(name) != "*"]
