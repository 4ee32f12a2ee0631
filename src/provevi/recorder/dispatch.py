"""Keep a courier running while there are destinations, and one for the hub while there is one.

Each is a process of its own, since encoding a backlog would keep hooks waiting for the interpreter.
"""

import os
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from provevi.capture import daemon
from provevi.home import Home
from provevi.recorder.logs import log

RESTART_SECONDS = 5
STOP_SECONDS = 2

Stamp = tuple[int, int, int] | None


class Dispatcher:
    def __init__(self, home: Home) -> None:
        self._posts = (
            _Post(home, "courier", [home.config], home.may_have_destinations),
            _Post(home, "syncing", [home.config, home.membership], home.membership.exists),
        )

    def look(self) -> None:
        """Call this every second. Other processes change the settings, and record too."""
        for post in self._posts:
            post.look()

    def wake(self) -> None:
        for post in self._posts:
            post.wake()

    def close(self) -> None:
        for post in self._posts:
            post.close()


class _Post:
    """It runs one of the recorder's modules, and starts it anew when its settings change."""

    def __init__(
        self, home: Home, module: str, files: list[Path], is_wanted: Callable[[], bool]
    ) -> None:
        self._home, self._lock = home, threading.Lock()
        self._module, self._files, self._is_wanted = module, files, is_wanted
        self._courier: subprocess.Popen[bytes] | None = None
        self._retired: list[subprocess.Popen[bytes]] = []
        self._settings: list[Stamp] = []
        self._ledger: Stamp = None
        self._started = 0.0

    def look(self) -> None:
        home = self._home
        settings = list(map(stamp, self._files))
        has_died = self._courier is not None and self._courier.poll() is not None
        if settings != self._settings or (has_died and time.monotonic() > self._started):
            if has_died:
                log.warning("The %s process has ended, and is started again", self._module)
            self._settings = settings
            self._replace(self._is_wanted())
        self._retired = [process for process in self._retired if process.poll() is None]
        if self._courier and (ledger := stamp(Path(f"{home.ledger}-wal"))) != self._ledger:
            self._ledger = ledger
            self.wake()

    def wake(self) -> None:
        with self._lock, suppress(OSError):  # If the pipe is full, it has been woken.
            if self._courier and self._courier.stdin:
                os.write(self._courier.stdin.fileno(), b".")

    def close(self) -> None:
        self._replace(False)
        for process in self._retired:
            with suppress(subprocess.TimeoutExpired):
                process.wait(STOP_SECONDS)
            process.kill()

    def _replace(self, wanted: bool) -> None:
        """The old one ends after the request that it is making."""
        with self._lock:
            if self._courier and self._courier.stdin:
                self._courier.stdin.close()
                self._retired.append(self._courier)
            self._courier, self._started = None, time.monotonic() + RESTART_SECONDS
            if wanted:
                self._courier = subprocess.Popen(
                    [
                        sys.executable,
                        "-P",
                        "-m",
                        f"provevi.recorder.{self._module}",
                        str(self._home.path),
                    ],
                    stdin=subprocess.PIPE,
                    stdout=subprocess.DEVNULL,
                    stderr=subprocess.DEVNULL,
                    env=daemon.environment(self._home),
                )
                assert self._courier.stdin
                os.set_blocking(self._courier.stdin.fileno(), False)


def stamp(path: Path) -> Stamp:
    with suppress(OSError):
        found = path.stat()
        return found.st_ino, found.st_size, found.st_mtime_ns
    return None
