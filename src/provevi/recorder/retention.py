"""Prune once a day, if the user has set a retention, and finish an erasure that was killed."""

import subprocess
from datetime import datetime, timedelta

from provevi import config
from provevi.api.erasing.steady_time import Horizon
from provevi.api.store import Store
from provevi.capture import daemon
from provevi.recorder.logs import log

EVERY = timedelta(days=1)


class Retention:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._pruning: subprocess.Popen[bytes] | None = None
        self._last: tuple[int | None, datetime] | None = None  # Its last setting and horizon.
        self._horizon = Horizon(store.home)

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
        try:
            days = config.load(home.config).retention.days
        except config.ConfigError:
            return False  # A broken config destroys nothing.
        if not (before := self._horizon.at(days)):
            return False
        if not self._last or days != self._last[0] or abs(before - self._last[1]) > EVERY:
            self._last = days, before
            why = f"the retention of {days} days"
            self._pruning = subprocess.Popen(
                daemon.command(
                    "prune", "--older-than", before.isoformat(), "--reason", why, "--yes"
                ),
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                env=daemon.environment(home),
            )
        return True
