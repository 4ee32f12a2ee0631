"""Prune once a day, if the user has set a retention, and finish an erasure that was killed."""

import subprocess
import time
from contextlib import suppress

from provevi import config
from provevi.api.store import Store
from provevi.capture import daemon
from provevi.recorder.logs import log

EVERY_SECONDS = 86_400


class Retention:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._pruning: subprocess.Popen[bytes] | None = None
        self._last: tuple[int | None, float] = None, 0  # With which setting it ran, and when.

    def tend(self) -> bool:
        """Return whether to look again, though nothing is recorded meanwhile."""
        home = self._store.home
        if self._pruning:
            if self._pruning.poll() is None:
                return True
            if self._pruning.returncode:
                log.error("Pruning failed. Run `provevi prune` to see why")
            self._pruning = None
        if home.unscrubbed.exists():
            from provevi.api.erasing import plan

            plan.finish_interrupted(self._store)
        days = None
        with suppress(config.ConfigError):  # A broken config destroys nothing.
            days = config.load(home.config).retention.days
        if days and (days != self._last[0] or time.time() > self._last[1] + EVERY_SECONDS):
            self._last = days, time.time()
            why = f"the retention of {days} days"
            self._pruning = subprocess.Popen(
                daemon.command("prune", "--older-than", f"{days}d", "--reason", why, "--yes"),
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                env=daemon.environment(home),
            )
        return bool(days)
