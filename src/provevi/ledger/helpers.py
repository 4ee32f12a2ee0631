"""Start other processes that open a local store, to share a long job."""

import os
import sys
from subprocess import DEVNULL, PIPE, Popen

from provevi.home import Home


def spare_cores(home: Home) -> int:
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    return cores - 1 if home.is_local else 0


def start(module: str, home: Home, *arguments: str) -> Popen[bytes]:
    """Run a module, with the store's folder as its first argument."""
    command = [sys.executable, "-P", "-m", module, str(home.path), *arguments]
    return Popen(command, stdin=PIPE, stdout=PIPE, stderr=DEVNULL)
