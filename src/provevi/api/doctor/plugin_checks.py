"""What `doctor` says of other packages' adapters."""

from collections.abc import Iterator

from provevi.agents import faults, registry
from provevi.home import Home
from provevi.model.health import Check


def checks(home: Home) -> Iterator[Check]:
    for entry, why in registry.FAILURES:
        message = f"The adapter for {entry.agent}, from {entry.package}, wasn't loaded: {why}"
        yield Check("adapters", "problem", message, "Upgrade or uninstall that package.")
    for agent in registry.PLUGINS.values():
        about = f"The adapter for {agent.id}, from {agent.package},"
        found = faults.noted(home.path, agent.id)
        for what in found:
            fix = "Upgrade or uninstall that package. Dismiss this with `doctor --dismiss`."
            yield Check("adapters", "problem", f"{about} failed: {what}.", fix)
        if not found:
            yield Check("adapters", "ok", f"{about} is loaded.")
