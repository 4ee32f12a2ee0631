"""A cap on memory and time, and input that is past a limit."""

import os
import resource
import signal

import psutil
import pytest

from provevi.limits import MIB

MEMORY_BYTES, CPU_SECONDS = 1536 * MIB, 60
FAR_BYTES = 2048 * MIB


@pytest.fixture(autouse=True)
def capped():
    before = resource.getrlimit(resource.RLIMIT_AS)
    most = psutil.Process().memory_info().vms + MEMORY_BYTES
    resource.setrlimit(resource.RLIMIT_AS, (most, before[1]))
    signal.signal(signal.SIGPROF, lambda *_: pytest.fail("It took too long."))
    signal.setitimer(signal.ITIMER_PROF, CPU_SECONDS)
    yield
    signal.setitimer(signal.ITIMER_PROF, 0)
    resource.setrlimit(resource.RLIMIT_AS, before)


def past(limit, far):
    return pytest.mark.parametrize("size", [limit + 1, far], ids=["just", "far"])


def write(path, start, size, end=b""):
    """`start` is filled up to `size` with a hole, which takes no room."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(start)
    os.truncate(path, size)
    with path.open("ab") as file:
        file.write(end)
    return path
