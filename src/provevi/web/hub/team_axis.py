"""Lay out a timeline's period in equal, round steps. hub/timeline.html draws it."""

import math
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from typing import NamedTuple

from provevi.model.team import Stretch, Timeline

MINUTE, HOUR, DAY = 60, 3600, 86_400
STEPS = (
    *(MINUTE * count for count in (1, 2, 5, 10, 15, 30)),
    *(HOUR * count for count in (1, 2, 4, 6, 12)),
    *(DAY * count for count in (1, 2, 5, 7, 14, 30, 60, 180)),
)
MOST_STEPS = 7
LATEST = datetime(5000, 1, 1, tzinfo=UTC)  # Beyond it, a step could pass the last date there is.
NARROWEST = 0.35  # Percent: a short turn still shows, and can be chosen.


class Axis(NamedTuple):
    ticks: list[datetime]  # Where each step starts, in the hub's zone.
    step: timedelta
    now: datetime

    @property
    def has_days(self) -> bool:
        return self.step.days > 0

    def bar(self, start: datetime, end: datetime | None) -> tuple[float, float]:
        """Return its left edge and its width, in percent. With no end, it runs up to now."""
        left = min(self.place(start), 100 - NARROWEST)
        return left, round(max(self.place(end or self.now) - left, NARROWEST), 3)

    def meets(self, start: datetime, end: datetime | None) -> bool:
        return self.place(start) < 100 and (end or self.now) >= self.ticks[0]

    def distinct(self, turns: list[Stretch]) -> Iterator[Stretch]:
        """Leave out the turns that an earlier bar would hide, so that the page stays small."""
        covered = -1.0
        for turn in turns:
            reach = sum(self.bar(turn.started_at, turn.ended_at))
            if reach > covered + NARROWEST / 2 or not turn.ended_at:
                covered = reach
                yield turn

    def place(self, at: datetime) -> float:
        share = (at - self.ticks[0]) / (self.step * len(self.ticks))
        return round(100 * min(max(share, 0), 1), 3)


def of(timeline: Timeline, now: datetime, zone: tzinfo | None) -> Axis:
    """It spans the part of the period in which there is something to draw."""
    spans = [
        (turn.started_at, turn.ended_at or now) for lane in timeline.sessions for turn in lane.turns
    ]
    spans += [
        (each.opened_at, each.closed_at or now)
        for objective in timeline.objectives
        for each in objective.ranges
    ]
    since, until = (
        timeline.since or datetime.fromtimestamp(0, UTC),
        min(timeline.until or LATEST, LATEST),
    )
    inside = [(start, end) for start, end in spans if start < until and end >= since] or [
        (now, now)
    ]
    first = max(min(start for start, _ in inside), min(since, until)).timestamp()
    last = max(min(max(end for _, end in inside), until).timestamp(), first + 1)
    longest = math.ceil((last - first) / MOST_STEPS / DAY) * DAY
    step = next((each for each in STEPS if each * MOST_STEPS >= last - first), longest)
    offset = datetime.fromtimestamp(first, UTC).astimezone(zone).utcoffset() or timedelta()
    start = first - (first + offset.total_seconds()) % min(step, DAY)
    ticks = [
        datetime.fromtimestamp(start + number * step, timezone(offset))
        for number in range(math.ceil((last - start) / step))
    ]
    return Axis(ticks, timedelta(seconds=step), now)
