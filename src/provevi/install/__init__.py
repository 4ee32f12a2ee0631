"""Apply and undo an agent's settings plans, without disturbing anything else in the files."""

from provevi.install.change import Change, Proposal
from provevi.install.receipts import RegisteredFile, registered_files
from provevi.install.registration import (
    Registration,
    inspect,
    prepare_removal,
    prepare_setup,
    unless_unrelated,
)

__all__ = [
    "Change",
    "Proposal",
    "RegisteredFile",
    "Registration",
    "inspect",
    "prepare_removal",
    "prepare_setup",
    "registered_files",
    "unless_unrelated",
]
