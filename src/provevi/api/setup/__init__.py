"""Register provevi with agents, and undo that. Each is prepared first, so it can be shown."""

from provevi.api.setup.managed import Managed
from provevi.api.setup.registered import in_force, is_registered, is_stale, registrations
from provevi.api.setup.removal import Removal
from provevi.api.setup.user import Setup
from provevi.install import Change

__all__ = [
    "Change",
    "Managed",
    "Removal",
    "Setup",
    "in_force",
    "is_registered",
    "is_stale",
    "registrations",
]
