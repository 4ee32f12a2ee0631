"""Locks between processes. The kernel releases one when its holder dies."""

import fcntl
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from provevi.home import Note, open_private


@contextmanager
def holding(path: Path | Note, seconds: float, *, shared: bool = False) -> Iterator[int | None]:
    """Yield the locked file's descriptor, or None if the lock wasn't free within `seconds`."""
    if not isinstance(path, Path):
        with path.holding(seconds) as turn:
            yield turn
        return
    descriptor = open_private(path, os.O_RDONLY if shared else os.O_CREAT | os.O_RDWR)
    try:
        yield descriptor if acquire(descriptor, seconds, shared=shared) else None
    finally:
        os.close(descriptor)


def acquire(descriptor: int, seconds: float, *, shared: bool = False) -> bool:
    """Lock an open file or folder until it is closed. Return whether that was done in time."""
    deadline = time.monotonic() + seconds
    while True:
        try:
            fcntl.flock(descriptor, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | fcntl.LOCK_NB)
        except BlockingIOError:
            if time.monotonic() >= deadline:
                return False
            time.sleep(0.005)
        else:
            return True
