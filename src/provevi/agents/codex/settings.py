"""What Codex's settings need for it to be recorded, and what in them prevents it."""

import os
import shutil
from collections.abc import Sequence
from pathlib import Path

from provevi.model.plans import Obstacle, Plan, Scope, Wiring


def home() -> Path:
    return Path(os.path.abspath(os.environ.get("CODEX_HOME") or Path.home() / ".codex"))


def is_present() -> bool:
    return home().is_dir() or shutil.which("codex") is not None


def plans(
    wiring: Wiring,
    scope: Scope,
    project: Path,
    events: Sequence[str] = (),
    keep_days: int | None = None,
) -> list[Plan]:
    return []


def obstacles(project: Path) -> list[Obstacle]:
    return []
