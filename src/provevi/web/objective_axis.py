"""Lay turns out along an objective's ranges, which are drawn end to end."""

from bisect import bisect_right
from collections.abc import Sequence
from datetime import UTC, datetime
from itertools import accumulate

from provevi.model.objectives import Range, TracedTurn

THINNEST = 0.6  # In percent, like every place on the axis.


class Axis:
    def __init__(self, ranges: Sequence[Range]) -> None:
        self._now = datetime.now(UTC)
        self._starts = [each.opened_at for each in ranges]
        self._lengths = [
            max(0, ((each.closed_at or self._now) - each.opened_at).total_seconds())
            for each in ranges
        ]
        *self._before, self._whole = accumulate(self._lengths, initial=0.0)

    def seams(self) -> list[float]:
        """Where the objective was reopened."""
        return [self._place(start) for start in self._starts[1:]]

    def bar(self, turn: TracedTurn) -> tuple[float, float]:
        """Return its left edge and its width."""
        start = turn.started_at or self._starts[0]
        end = turn.ended_at or (self._now if turn.status == "running" else start)
        left = min(self._place(start), 100 - THINNEST)
        return left, round(max(self._place(end) - left, THINNEST), 2)

    def _place(self, at: datetime) -> float:
        index = max(0, bisect_right(self._starts, at) - 1)
        into = min(max(0, (at - self._starts[index]).total_seconds()), self._lengths[index])
        return round(100 * (self._before[index] + into) / (self._whole or 1), 2)
