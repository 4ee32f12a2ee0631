"""The time that a retention counts from. A clock that has jumped ahead must destroy nothing.

It follows the system's clock as far as this process has seen time pass. The rest, whether a jump or
a machine that was off, counts once the clock has stood by it through a day of running.
"""

import time
from contextlib import suppress
from datetime import UTC, datetime

from msgspec import Struct

from provevi import clock, saved
from provevi.home import Home

NOTE = ".steady-time.json"
DAY_MS = 86_400_000
PROOF_MS = DAY_MS
SAVE_MS = 600_000


class _State(Struct):
    believed_ms: int
    lead_ms: int = 0  # The least by which the clock has been ahead of that,
    doubted_ms: int = 0  # in this much running time.


class SteadyTime:
    def __init__(self, home: Home) -> None:
        """The first time that it meets in a store is believed."""
        self._note = home.note(NOTE)
        self._state = saved.recall(self._note, _State) or _State(clock.now_ms())
        self._looked_ms, self._save_at_ms = _running_ms(), 0

    def now_ms(self) -> int:
        state, running_ms = self._state, _running_ms()
        passed_ms, self._looked_ms = running_ms - self._looked_ms, running_ms
        state.believed_ms += passed_ms
        lead_ms = clock.now_ms() - state.believed_ms
        state.lead_ms = min(state.lead_ms, lead_ms) if state.lead_ms else lead_ms
        state.doubted_ms += passed_ms
        if state.lead_ms <= clock.SLACK_MS or state.doubted_ms >= PROOF_MS:
            state = self._state = _State(state.believed_ms + state.lead_ms)
        if running_ms >= self._save_at_ms:
            saved.keep(self._note, state)
            self._save_at_ms = running_ms + SAVE_MS
        return state.believed_ms


class Horizon:
    """The time before which a retention destroys. Ask every minute or so, even with none set."""

    def __init__(self, home: Home) -> None:
        self._home = home
        self._time: SteadyTime | None = None

    def at(self, days: int | None) -> datetime | None:
        if not days:
            self._time = None
            with suppress(FileNotFoundError):
                self._home.note(NOTE).unlink()
            return None
        self._time = self._time or SteadyTime(self._home)
        return datetime.fromtimestamp(max(self._time.now_ms() - days * DAY_MS, 0) / 1000, UTC)


def _running_ms() -> int:
    return time.monotonic_ns() // 1_000_000
