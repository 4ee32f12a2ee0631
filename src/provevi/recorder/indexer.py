"""A process that indexes during a burst: on another core, and off the hooks' interpreter."""

import subprocess
import sys
import time

from provevi.api import importing
from provevi.capture import daemon
from provevi.home import Home

BURST_ENTRIES = 400
QUIET_SECONDS = 2
RETRY_SECONDS = 60


class Indexer:
    def __init__(self, home: Home) -> None:
        self._home = home
        self._process: subprocess.Popen[bytes] | None = None
        self._until = self._next_start = 0.0

    def takes_over(self, behind: int) -> bool:
        """Start or end the process as the backlog needs. Return whether it is running."""
        now = time.monotonic()
        if behind:
            self._until = now + QUIET_SECONDS
        if self._process and self._process.poll() is not None:
            self._next_start = now + RETRY_SECONDS  # The recorder meets its error, and logs it.
            self.close()
        elif now > self._until:
            self.close()
        elif not self._process and behind > BURST_ENTRIES and now >= self._next_start:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", importing.__name__, str(self._home.path)],
                stdin=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                env=daemon.environment(self._home),
            )
        return self._process is not None

    def close(self) -> None:
        if self._process:
            self._process.kill()
            self._process.communicate()
            self._process = None
