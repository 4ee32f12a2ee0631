"""The time, as records and tables keep it."""

import time


def now_ms() -> int:
    return time.time_ns() // 1_000_000
