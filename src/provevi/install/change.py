"""A change to one file, which is shown first and made afterwards."""

import difflib
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Self

from msgspec import Struct

from provevi.home import Home

Work = Callable[[Home], list[str]]


class Change(Struct, kw_only=True, dict=True):
    """Its fields are safe to print and to encode: they hold none of the user's values."""

    path: str
    changed: bool
    summary: str
    diff: str
    notes: tuple[str, ...] = ()

    if TYPE_CHECKING:
        # Not a field, so that it stays out of JSON.
        work: Work = lambda _: []

    def made_by(self, work: Work) -> Self:
        self.work = work
        return self


def apply(home: Home, change: Change) -> list[str]:
    """Make a change to the file as it is now, and return notes on what is left to the user.

    Call it even if `changed` is false: the receipt, or a service's state, may still be behind.
    """
    return change.work(home)


def unified_diff(path: Path, before: str | None, after: str | None) -> str:
    """Return a diff with no context lines. None stands for a file that doesn't exist."""
    lines = difflib.unified_diff(
        (before or "").splitlines(),
        (after or "").splitlines(),
        "/dev/null" if before is None else str(path),
        "/dev/null" if after is None else str(path),
        n=0,
        lineterm="",
    )
    return "".join(f"{line}\n" for line in lines)
