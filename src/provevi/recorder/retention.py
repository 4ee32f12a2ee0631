"""Prune once a day, if the user has set a retention, and finish an erasure that was killed."""

import subprocess
from datetime import UTC, datetime

from provevi import config
from provevi.api.erasing import steady_time
from provevi.api.erasing.steady_time import SteadyTime
from provevi.api.store import Store
from provevi.capture import daemon
from provevi.recorder.logs import log

DAY_MS = 86_400_000


class Retention:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._pruning: subprocess.Popen[bytes] | None = None
        self._last: tuple[int | None, int] = None, 0  # With which setting it ran, and when.
        self._time: SteadyTime | None = None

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
        if not days:
            self._time = None
            steady_time.forget(home)
            return False
        self._time = self._time or SteadyTime(home)
        now_ms = self._time.now_ms()
        if days != self._last[0] or abs(now_ms - self._last[1]) > DAY_MS:
            self._last = days, now_ms
            before = datetime.fromtimestamp(max(now_ms - days * DAY_MS, 0) / 1000, UTC).isoformat()
            why = f"the retention of {days} days"
            self._pruning = subprocess.Popen(
                daemon.command("prune", "--older-than", before, "--reason", why, "--yes"),
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                env=daemon.environment(home),
            )
        return True
