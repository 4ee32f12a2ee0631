"""Made-up sessions for `provevi demo`, and the part of writing one that no agent does differently.

An agent that can play in the demo has a `sample` module, whose `Writer` knows its format.
"""

import json
import random
import uuid
from datetime import UTC, datetime
from importlib import import_module
from pathlib import Path
from typing import Any, Literal

from msgspec import Struct

from provevi.agents import registry

Json = dict[str, Any]

CHARACTERS_PER_TOKEN = 3.5
CACHE_MS = 5 * 60_000


class Call(Struct, forbid_unknown_fields=True, kw_only=True):
    """One of: a command to `run`, a file to `read`, one to `edit`, or a task to `delegate`."""

    run: str = ""
    read: str = ""
    edit: str = ""
    old: str = ""
    new: str = ""
    delegate: "Scene | None" = None
    output: str = ""
    fails: bool = False
    person: Literal["allows", "denies", "is_asked"] | None = None
    seconds: float = 0.1


class Step(Struct, forbid_unknown_fields=True, kw_only=True):
    """One model call. Without calls of tools, it ends the turn."""

    compacted: str = ""  # The summary that replaces all before it.
    ask: str = ""
    pause_minutes: float = 1  # Before the prompt.
    think: str = ""
    say: str = ""
    calls: list[Call] = []


class Scene(Struct, forbid_unknown_fields=True, kw_only=True):
    title: str
    model: str
    steps: list[Step]
    agent: str = ""
    project: str = ""
    branch: str = "main"
    days_ago: float = 0  # When it ended.
    hooked: bool = False
    erased_because: str = ""


class Performance:
    """Plays a scene, the same way each time. A subclass writes down what happens."""

    def __init__(self, scene: Scene, instructions: str, start_ms: int) -> None:
        self.scene, self.instructions, self.now_ms = scene, instructions, start_ms
        self.rng = random.Random(scene.title)
        self.session = self.new_id()
        self.files: dict[Path, list[Json]] = {}
        self.hooks: list[tuple[int, Json]] = []
        self._cached, self._fresh, self._called_ms = 0, _tokens(instructions), start_ms

    def play(self) -> None:
        for step in self.scene.steps:
            if step.ask:
                self.wait(step.pause_minutes * 60)
            if step.compacted:
                self.compact(step.compacted, self._cached + self._fresh)
                self._cached, self._fresh = _tokens(self.instructions), _tokens(step.compacted)
            if step.ask:
                self.prompt(step.ask)
                self._fresh += _tokens(step.ask)
            calls = {self.new_token(): call for call in step.calls}
            self.respond(step, calls)
            for call_id, call in calls.items():
                self.use(call_id, call)
                self._fresh += _tokens(call.output)

    def prompt(self, text: str) -> None:
        raise NotImplementedError

    def respond(self, step: Step, calls: dict[str, Call]) -> None:
        raise NotImplementedError

    def use(self, call_id: str, call: Call) -> None:
        raise NotImplementedError

    def compact(self, summary: str, tokens_before: int) -> None:
        raise NotImplementedError

    def generate(self, written: object) -> tuple[int, int, int]:
        """Take the time to write this. Return the fresh, cached and output tokens."""
        if self.now_ms - self._called_ms > CACHE_MS:
            self._cached, self._fresh = 0, self._cached + self._fresh
        spent = self._fresh, self._cached, _tokens(json.dumps(written))
        self._cached, self._fresh = self._cached + self._fresh, spent[2]
        self.wait(1.5 + spent[2] / 50)
        self._called_ms = self.now_ms
        return spent

    def wait(self, seconds: float) -> None:
        self.now_ms += round(seconds * self.rng.uniform(800, 1200))

    @property
    def now(self) -> str:
        at = datetime.fromtimestamp(self.now_ms / 1000, UTC)
        return at.isoformat(timespec="milliseconds").replace("+00:00", "Z")

    def new_id(self) -> str:
        return str(uuid.UUID(bytes=self.rng.randbytes(16), version=4))

    def new_token(self) -> str:
        return self.rng.randbytes(11).hex()


def writer_for(agent: str) -> type[Performance]:
    package = type(registry.find(agent)).__module__.rpartition(".")[0]
    writer: type[Performance] = import_module(f"{package}.sample").Writer
    return writer


def _tokens(text: str) -> int:
    return round(len(text) / CHARACTERS_PER_TOKEN) + 8
