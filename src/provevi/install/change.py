"""Changes to files, which are shown first and made afterwards."""

import difflib
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct


class Change(Struct, kw_only=True):
    """Its fields are safe to print and to encode: they hold none of the user's values."""

    path: str
    changed: bool
    summary: str
    diff: str
    notes: tuple[str, ...] = ()


class Proposal(NamedTuple):
    changes: list[Change]
    # Makes them to the files as they are by then, and returns notes on what is left to the user.
    # Call it even if nothing changes: a receipt, or a service's state, may still be behind.
    apply: Callable[[], list[str]]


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
