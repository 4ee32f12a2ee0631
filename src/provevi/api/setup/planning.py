"""What each kind of setup needs: the agents meant, and the plans for their files."""

import os
from collections.abc import Sequence
from itertools import zip_longest
from pathlib import Path

from msgspec.structs import replace

from provevi import install
from provevi.agents import registry
from provevi.agents.adapter import Adapter
from provevi.capture import address, daemon
from provevi.errors import ProveviError, WrongCall
from provevi.home import Home
from provevi.install import Change, Proposal
from provevi.model.plans import Plan, Scope, Wiring

SOME_TOKEN = "0" * 48


def named(agents: Sequence[str]) -> list[Adapter]:
    return [registry.find(agent) for agent in dict.fromkeys(agents)]


def named_or_all(agents: Sequence[str] = ()) -> list[Adapter]:
    return named(agents) or list(registry.ADAPTERS.values())


def agent_of(plans: Sequence[Plan]) -> Adapter:
    return registry.find(plans[0].agent)


def chosen_file(path: Path | None, agents: Sequence[str], scope: Scope) -> Path | None:
    if path and len(set(agents)) != 1:
        raise WrongCall("--settings-file is one agent's file. Name that agent with --agent.")
    if path and scope != "user":
        raise WrongCall("--settings-file takes the place of your own file, so leave out --scope.")
    return path and Path(os.path.abspath(path))


def in_file(plans: list[Plan], path: Path | None) -> list[Plan]:
    if path is None:
        return plans
    if len(plans) != 1:
        raise WrongCall("--settings-file can't be used, as this agent's setup isn't one file.")
    if (path.suffix == ".toml") != (plans[0].path.suffix == ".toml"):
        raise WrongCall(f"{path} isn't the kind of file that {plans[0].path.name} is.")
    return [replace(plans[0], path=path, chosen=True)]


def plans_of(file: install.RegisteredFile, agent: Adapter, wiring: Wiring) -> list[Plan]:
    """Plan for the files that `setup` edited, though the agent's variables may now name others."""
    plans = agent.plans(wiring, file.scope, Path(file.path).parent.parent)
    return [
        replace(plan, path=Path(path or plan.path), chosen=file.chosen)
        for plan, path in zip_longest(plans, (file.path, *file.others)[: len(plans)])
    ]


def chosen_plans(home: Home, agent: Adapter, wiring: Wiring) -> list[list[Plan]]:
    """For each file that was named with `--settings-file`."""
    own = (file for file in install.registered_files(home) if file.agent == agent.id)
    return [plans_of(file, agent, wiring) for file in own if file.chosen]


def preview_token(home: Home) -> str:
    """A store's secret is made when it is first needed, which only looking must not cause."""
    return home.otlp_token if home.secret.exists() else SOME_TOKEN


def changes_of(proposals: Sequence[Proposal]) -> list[Change]:
    return [change for proposal in proposals for change in proposal.changes]


def apply_all(proposals: Sequence[Proposal]) -> list[str]:
    return [note for proposal in proposals for note in proposal.apply()]


def usable_port(home: Home) -> int:
    kept, running = address.kept_port(home), daemon.find(home)
    ours = running is not None and (running.port == kept or not running.ready)
    if kept and (ours or address.is_free(kept)):
        return kept
    if configured := address.configured_port(home):
        raise ProveviError(f"Another program has port {configured}. Change `recorder.port`.")
    return address.free_port()
