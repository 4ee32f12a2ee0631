"""Register for every user of a machine, and undo that."""

import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from provevi import install
from provevi.agents.adapter import Adapter
from provevi.api.setup.planning import (
    SOME_TOKEN,
    agent_of,
    apply_all,
    changes_of,
    named,
    named_or_all,
)
from provevi.api.setup.strictness import plans_in_mode, strict_agents
from provevi.capture import address, hook_client, installation
from provevi.errors import ProveviError, WrongCall
from provevi.home import Home
from provevi.install import Proposal, files
from provevi.model.plans import Plan

ROOT = Path("/")


class Managed:
    """For every user of the machine, or of the image at `root`. No store is touched.

    With no agents named, it is for all, since users may have their own copies.
    """

    def __init__(
        self,
        agents: Sequence[str],
        root: Path | None,
        removing: bool = False,
        strict: bool | None = None,
    ) -> None:
        prepare: Callable[[Home, Sequence[Plan]], Proposal]
        prepare = install.prepare_removal if removing else install.prepare_setup
        root = Path(os.path.abspath(root or ROOT))
        if not root.is_dir():
            raise WrongCall(f"{root} is not a folder.")
        registrations = [plans for a in named_or_all(agents) if (plans := _managed_plans(a, root))]
        for agent in () if removing else named(agents):
            if not _managed_plans(agent, root):
                raise WrongCall(f"provevi knows of no managed settings for {agent.title}.")
        for plan in (plan for plans in registrations for plan in plans):
            if not files.target(plan.path).is_relative_to(files.target(root)):
                raise files.LeftAlone(plan.path, f"a link leads from it out of {root}")
        with _as_administrator():
            if not removing:
                planners = (partial(_managed_plans, agent_of(p), root) for p in registrations)
                registrations = [plans_in_mode(Home.find(), plan, strict) for plan in planners]
            self._proposals = [prepare(Home.find(), plans) for plans in registrations]
        self.strict = None if removing else strict_agents(registrations, strict)
        self.changes = changes_of(self._proposals)
        self.warnings = [] if removing else _sharing_faults()

    def apply(self) -> list[str]:
        with _as_administrator():
            return apply_all(self._proposals)


def managed_registration(home: Home, agent: Adapter) -> install.Registration | None:
    """A file that this user can't read, or that is broken, registers nothing for them."""
    try:
        found = install.inspect(home, plans) if (plans := _managed_plans(agent, ROOT)) else None
    except files.LeftAlone:
        return None
    return found if found and found.present else None


def _managed_plans(agent: Adapter, root: Path, strict: bool = False) -> list[Plan]:
    nobodys = Home(Path("/nonexistent"))
    wiring = address.wiring(nobodys, agent.id, 1, SOME_TOKEN, strict, shared=True)
    return agent.plans(wiring, "managed", root)


def _sharing_faults() -> list[str]:
    """Every user's agent will run this installation."""
    paths = [Path(sys.executable), Path(hook_client.__file__), Path(installation.client())]
    paths += [path.resolve() for path in paths]
    faults = []
    if closed := next(filter(None, map(files.closed_to_others, paths)), None):
        faults.append(f"Other users can't read {closed}, so their hooks will record nothing.")
    if exposed := next(filter(None, map(files.open_to_change, paths)), None):
        faults.append(f"Not only root can change {exposed}, and every user will run what is there.")
    return [f"{fault} Install provevi in a place such as /opt, and run that." for fault in faults]


@contextmanager
def _as_administrator() -> Iterator[None]:
    try:
        yield
    except files.ReadOnly as error:
        raise ProveviError(
            f"{error.cause}. Managed settings take an administrator's rights: "
            "run this with sudo, or write them elsewhere with --root."
        ) from error
