"""Apply and undo an agent's settings plan, without disturbing anything else in the file."""

from provevi.install.change import Change, apply
from provevi.install.receipts import RegisteredFile, registered_files
from provevi.install.registration import Registration, inspect, prepare_removal, prepare_setup

__all__ = [
    "Change",
    "RegisteredFile",
    "Registration",
    "apply",
    "inspect",
    "prepare_removal",
    "prepare_setup",
    "registered_files",
]
