"""The time, as records and tables keep it."""

import time

SLACK_MS = 60_000  # A smaller difference is no jump.


def now_ms() -> int:
    return time.time_ns() // 1_000_000


def is_ahead(at_ms: int) -> bool:
    """Tell whether a time that should be past is yet to come, as after the clock was set back."""
    return at_ms > now_ms() + SLACK_MS
