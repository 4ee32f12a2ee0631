"""Whose hook payload is it? Agents run each other's hooks, so the command's word isn't enough."""

from contextlib import suppress

from provevi.agents.adapter import Adapter
from provevi.agents.registry import ADAPTERS


def owner(named: str, payload: bytes) -> Adapter | None:
    """Return the one agent that claims a payload, or else the one that the command names."""
    adapter = ADAPTERS.get(named)
    if adapter and _claims(adapter, payload):
        return adapter
    claimants = [each for each in ADAPTERS.values() if _claims(each, payload)]
    return claimants[0] if len(claimants) == 1 else adapter


def answer(named: str, payload: bytes, event: str) -> str:
    """What the payload's agent needs a hook to print."""
    with suppress(Exception):
        if adapter := owner(named, payload):
            return adapter.hook_answer(payload, event)
    return ""


def _claims(adapter: Adapter, payload: bytes) -> bool:
    with suppress(Exception):  # One adapter's fault must not cost another's event.
        return adapter.claims_hook(payload)
    return False
