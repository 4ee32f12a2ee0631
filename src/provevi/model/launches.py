"""What one command needs for its agents to be recorded. Adapters plan, `run` applies."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from msgspec import Struct

from provevi.model.plans import Wiring

# Exporters add the headers in the environment to their own, so this mustn't be `Authorization`.
TOKEN_HEADER = "x-provevi-token"


class Run(Struct, frozen=True, kw_only=True):
    command: Sequence[str]
    wiring: Wiring
    store: Path
    folder: Path  # For the adapter's files. It is deleted after the run.
    recorded: bool  # If not, hooks only tell which sessions to keep out of the store.


class Item(Struct, frozen=True):
    """A value to put in front of those that a variable lists."""

    variable: str
    value: str
    separator: str


class Start(Struct, frozen=True):
    """How to start an agent's program once."""

    arguments: Sequence[str]
    variables: Mapping[str, str] = {}
    notes: Sequence[str] = ()
    refusal: str | None = None  # Off the record: why its session couldn't be kept out.


class Launch(Struct, frozen=True, kw_only=True):
    program: str | None = None  # The name of the agent's command.
    variables: Mapping[str, str | None] = {}  # None unsets one.
    items: Sequence[Item] = ()
    files: Mapping[Path, bytes] = {}
    notes: Sequence[str] = ()  # What won't be recorded, and why.
    silencer: str | None = None  # A setting or an option that keeps the run's hooks from running.
    # For what no variable can say. It is given the arguments of each start of `program`, and
    # returns None for one that is no part of the run.
    start: Callable[[Sequence[str]], Start | None] | None = None
