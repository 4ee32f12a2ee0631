"""Fold the markers of objectives into ranges of time."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from provevi.database import Connection
from provevi.index import signs
from provevi.index.selection import FOREVER_MS
from provevi.model.objectives import Result
from provevi.model.signs import ObjectiveClosed, ObjectiveOpened, ObjectiveSign


@dataclass
class Period:
    since_ms: int
    until_ms: int = FOREVER_MS  # Not included.
    result: Result | None = None
    exit_status: int | None = None


@dataclass
class Course:
    """What the markers say of one objective."""

    id: str
    title: str | None = None
    periods: list[Period] = field(default_factory=list)  # In order, and apart.
    openings: list[str] = field(default_factory=list)
    holding: set[str] = field(default_factory=set)  # Those of them that keep it open.
    last_ms: int = 0

    @property
    def is_open(self) -> bool:
        return bool(self.holding)

    def meets(self, since_ms: int, until_ms: int) -> bool:
        return any(each.since_ms < until_ms and since_ms < each.until_ms for each in self.periods)

    def open(self, sign: ObjectiveOpened) -> None:
        if not self.holding:
            self.periods.append(Period(sign.at_ms))
        self.holding.add(sign.opening)
        self.openings.append(sign.opening)
        self.title = sign.title or self.title

    def close(self, sign: ObjectiveClosed) -> None:
        """A person's close of what is closed corrects its result, and not its time."""
        if sign.by_run and sign.opening not in self.holding:
            return
        self.holding -= {sign.opening} if sign.by_run else self.holding.copy()
        if not self.holding:
            last = self.periods[-1]
            if last.result is None:
                last.until_ms, last.exit_status = sign.at_ms, sign.exit_status
            last.result = sign.result


def any_marked(db: Connection) -> bool:
    query = "SELECT 1 FROM signs WHERE kind = ? LIMIT 1"
    return bool(db.execute(query, (ObjectiveOpened.__name__,)).get)


def load(db: Connection) -> dict[str, Course]:
    return fold(signs.of_kinds(db, ObjectiveOpened, ObjectiveClosed))


def fold(marked: Iterable[ObjectiveSign]) -> dict[str, Course]:
    """Only their times order them, so it doesn't matter which machine's came first."""
    courses: dict[str, Course] = {}
    by_opening: dict[str, Course] = {}
    for sign in sorted(marked, key=lambda s: (s.at_ms, isinstance(s, ObjectiveClosed), s.opening)):
        if isinstance(sign, ObjectiveOpened):
            if sign.opening in by_opening:
                continue  # A restored copy of a store sends its markers again.
            course = by_opening[sign.opening] = courses.setdefault(sign.id, Course(sign.id))
            course.open(sign)
        elif sign.opening in by_opening:
            course = by_opening[sign.opening]
            course.close(sign)
        else:
            continue  # A hub lacks what was opened before its member began to share.
        course.last_ms = sign.at_ms
    return courses
