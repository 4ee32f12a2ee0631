"""Where one agent would run provevi's hook for another, and take it for a permission hook."""

from collections.abc import Collection, Iterator
from typing import NamedTuple

from provevi.agents.adapter import Adapter
from provevi.agents.registry import ADAPTERS
from provevi.model.plans import Scope


class SharedHook(NamedTuple):
    agent: Adapter
    event: str
    scope: Scope
    runner: Adapter
    strict: bool

    @property
    def problem(self) -> str:
        return (
            f"{self.runner.title} can run {self.agent.title}'s {self.event} hook, as a permission "
            "hook. provevi gives no answer there, and some versions then block each tool call."
        )

    @property
    def fix(self) -> str:
        where = f"--agent {self.agent.id} --scope {self.scope}{' --no-strict' * self.strict}"
        return f"provevi setup {where} --without-event {self.event}"


def find(
    agent: Adapter, scope: Scope, events: Collection[str], strict: bool
) -> Iterator[SharedHook]:
    """Of the events in one of an agent's registrations."""
    for runner in ADAPTERS.values() if scope != "managed" else ():
        event = runner.permission_hooks_of.get(agent.id)
        if event and event in events and runner.is_present():
            yield SharedHook(agent, event, scope, runner, strict)
