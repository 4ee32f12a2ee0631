"""Lay out usage by day as bars or as a calendar. charts.html draws the result."""

import math
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterator
from datetime import date, timedelta
from typing import Literal

from msgspec import Struct, field

from provevi.model import wording
from provevi.model.views import Totals, UsageReport, UsageRow

Grain = Literal["day", "week", "month"]
Measure = Literal["cost", "tokens"]

COLOURS = 6  # The last is for all the other models.
OTHERS = "Other models"
MOST_BARS = 400  # Beyond that, periods with no usage are left out.
FEWEST_BARS = 7
MOST_LABELS = 8
WEEKS = 53
SHADES = 4

_SIZES: dict[Measure, Callable[[Totals], float]] = {
    "cost": lambda totals: totals.cost_usd or 0,
    "tokens": lambda totals: totals.tokens.total or 0,
}


class Bar(Struct):
    first: date
    last: date
    sizes: dict[str, float] = field(default_factory=lambda: defaultdict(float))  # By series.
    unpriced_calls: int = 0
    label: str = ""  # On the axis.

    @property
    def size(self) -> float:
        return sum(self.sizes.values())


class Bars(Struct):
    grain: Grain
    measure: Measure
    bars: list[Bar]
    colours: dict[str, int]  # Of each series, from the bottom up.
    ticks: list[float]  # The last is the top of the chart.

    def amount(self, size: float) -> str:
        return wording.dollars(size) if self.measure == "cost" else wording.compact(round(size))

    def tick(self, size: float) -> str:
        return (
            f"${size:,.0f}" if self.measure == "cost" and self.ticks[1] >= 1 else self.amount(size)
        )

    def stack(self, bar: Bar) -> Iterator[tuple[str, float, float]]:
        """Yield each series with its top and its height, as shares of the chart's height."""
        top = 0.0
        for series in self.colours:
            if height := bar.sizes.get(series, 0) / self.ticks[-1]:
                top += height
                yield series, top, height


class Day(Struct):
    day: date
    week: int
    row: UsageRow | None
    shade: int


def bars(by_day: UsageReport, measure: Measure, grain: Grain | None = None) -> Bars | None:
    """`by_day` is split by model. Without a `grain`, choose one that suits the period."""
    if not (days := _dated(by_day)):
        return None
    first, last, size = min(days), max(days), _SIZES[measure]
    span = (last - first).days
    grain = grain or ("day" if span <= 92 else "week" if span <= 550 else "month")
    colours = _colours(by_day, size)
    found: dict[date, Bar] = {}
    for day, row in days.items():
        start, end = _period(day, grain)
        bar = found.setdefault(start, Bar(start, end))
        bar.unpriced_calls += row.unpriced_calls
        for part in row.parts or ():
            bar.sizes[part.key if part.key in colours else OTHERS] += size(part)
    shown = _with_gaps(found, grain)
    for bar in shown[:: math.ceil(len(shown) / MOST_LABELS)]:
        number = "" if grain == "month" else f"{bar.first.day} "
        bar.label = number + bar.first.strftime("%b" if number and span < 300 else "%b %Y")
    step = _step(max(bar.size for bar in shown), 0.01 if measure == "cost" else 1)
    count = max(1, math.ceil(max(bar.size for bar in shown) / step))
    return Bars(grain, measure, shown, colours, [step * n for n in range(count + 1)])


def calendar(by_day: UsageReport, today: date) -> list[Day]:
    """Return a year of days. It ends today, unless all the usage lies outside that year."""
    days, year = _dated(by_day), timedelta(weeks=WEEKS - 1)
    recent = [day for day in days if today - year <= day <= today + timedelta(days=1)]
    last = max([today, *recent]) if recent or not days else max(days)
    first = _period(last, "week")[0] - year
    sizes = sorted({_effort(row) for day, row in days.items() if first <= day <= last})
    found = []
    for number in range((last - first).days + 1):
        row = days.get(day := first + timedelta(days=number))
        rank = (bisect_left(sizes, _effort(row)) + 1) / len(sizes) if row else 0
        found.append(Day(day, number // 7, row, math.ceil(rank * SHADES)))
    return found


def _effort(row: UsageRow) -> int:
    return row.prompts + row.model_calls + row.tool_calls


def _dated(by_day: UsageReport) -> dict[date, UsageRow]:
    """A day that is far off is a broken clock's, and has no room for the periods around it."""
    rows = (row for row in by_day.rows if "1970" <= row.key < "9000")
    return {date.fromisoformat(row.key): row for row in rows}


def _colours(by_day: UsageReport, size: Callable[[Totals], float]) -> dict[str, int]:
    sums = defaultdict[str, float](float)
    for row in _dated(by_day).values():
        for part in row.parts or ():
            sums[part.key] += size(part)
    models = sorted(filter(sums.get, sums), key=lambda model: (-sums[model], model))
    if len(models) > COLOURS:
        models[COLOURS - 1 :] = [OTHERS]
    return {model: number for number, model in enumerate(models, 1)}


def _period(day: date, grain: Grain) -> tuple[date, date]:
    if grain == "week":
        return (monday := day - timedelta(days=day.weekday())), monday + timedelta(days=6)
    if grain == "month":
        following = (day.replace(day=1) + timedelta(days=31)).replace(day=1)
        return day.replace(day=1), following - timedelta(days=1)
    return day, day


def _with_gaps(found: dict[date, Bar], grain: Grain) -> list[Bar]:
    shown, start = [found[max(found)]], min(found)
    while shown[-1].first > start or len(shown) < FEWEST_BARS:
        if len(shown) == MOST_BARS:
            return [found[first] for first in sorted(found)]
        first, last = _period(shown[-1].first - timedelta(days=1), grain)
        shown.append(found.get(first) or Bar(first, last))
    return shown[::-1]


def _step(most: float, least: float) -> float:
    """Return a round number that reaches `most` in at most four steps."""
    rough = max(most / 4, least)
    power = 10.0 ** math.floor(math.log10(rough))
    return next(power * times for times in (1, 2, 5, 10) if power * times >= rough)
