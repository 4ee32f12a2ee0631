"""The daemon in which Codex's terminal UI runs its sessions, and which outlives them."""

import json
import os
from collections.abc import Iterator
from contextlib import suppress
from typing import TYPE_CHECKING

from provevi.agents.codex.settings.otel_table import OTEL
from provevi.agents.codex.settings.places import home
from provevi.model.plans import Daemon, Obstacle

if TYPE_CHECKING:
    from psutil import Process

PID_FILE = "app-server-daemon/daemon.pid"
RESTART = "codex app-server daemon restart"
BUNDLES = "CODEX_ROLLOUT_TRACE_ROOT"


def find() -> Daemon | None:
    if running := _running():
        return Daemon(identity=running[1], reads_once=(OTEL,), restart=RESTART)
    return None


def obstacles() -> Iterator[Obstacle]:
    import psutil

    if (folder := os.environ.get(BUNDLES)) and (running := _running()):
        with suppress(psutil.Error):
            if running[0].environ().get(BUNDLES) != folder:
                problem = f"The daemon started without this shell's {BUNDLES}."
                yield Obstacle(str(home() / PID_FILE), problem, RESTART, route="body")


def _running() -> "tuple[Process, str] | None":
    """The file outlasts a crash, after which its process id may be another program's."""
    import psutil

    with suppress(OSError, ValueError, KeyError, TypeError, psutil.Error):
        noted = json.loads((home() / PID_FILE).read_bytes())
        process = psutil.Process(int(noted["pid"]))
        if "app-server" in process.cmdline():
            return process, f"{process.pid} {noted.get('processStartTime')}"
    return None
