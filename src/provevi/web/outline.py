"""Cut a session into pages, and nest one page's activities."""

from bisect import bisect_right
from collections.abc import Iterator

from msgspec import Struct

from provevi.errors import NotFound
from provevi.model.views import Activity

PAGE_ACTIVITIES = 250
DEEPEST = 12  # What is deeper is drawn at this depth, so templates can recurse safely.


class Branch(Struct):
    activity: Activity
    children: list["Branch"]
    continued: bool = False  # It is on an earlier page, and repeated to hold its children.


class Outline(Struct):
    roots: list[Branch]
    page: int
    pages: int

    def activities(self) -> Iterator[Activity]:
        """Yield those that are shown in full."""
        waiting = list(self.roots)
        while waiting:
            branch = waiting.pop()
            waiting += branch.children
            if not branch.continued:
                yield branch.activity


def outline(activities: list[Activity], page: int, at: str | None) -> Outline:
    """Return the page that holds the activity `at`, or else the one nearest to `page`."""
    starts = _page_starts(activities)
    page = bisect_right(starts, _position(activities, at)) if at else min(page, len(starts))
    start, end = [*starts, len(activities)][page - 1 : page + 1]
    roots: list[Branch] = []
    levels = [roots]
    for branch in _with_ancestors(activities, start, end):
        del levels[min(branch.activity.depth, DEEPEST) + 1 :]
        levels[-1].append(branch)
        levels.append(branch.children)
    return Outline(roots, page, len(starts))


def _page_starts(activities: list[Activity]) -> list[int]:
    """A page ends with a turn, unless that would leave it more than half empty."""
    starts = [0]
    while (latest := starts[-1] + PAGE_ACTIVITIES) < len(activities):
        places = range(latest, latest - PAGE_ACTIVITIES // 2, -1)
        starts.append(min(places, key=lambda place: activities[place].depth))
    return starts


def _position(activities: list[Activity], wanted: str) -> int:
    for position, activity in enumerate(activities):
        if activity.id == wanted:
            return position
    raise NotFound("This session has no such activity.")


def _with_ancestors(activities: list[Activity], start: int, end: int) -> list[Branch]:
    shown = activities[start:end]
    latest = {activity.depth: activity for activity in activities[:start]}
    above = range(min(shown[0].depth, DEEPEST) if shown else 0)
    return [
        *(Branch(latest[depth], [], continued=True) for depth in above),
        *(Branch(activity, []) for activity in shown),
    ]
