"""Each session in brief, and when its totals lie."""

from typing import NamedTuple

from provevi.database import Connection
from provevi.index.schema import SLOT_MS
from provevi.index.selection import COLUMNS, SessionRow


class Outline(NamedTuple):
    row: SessionRow
    visible: bool
    erased: bool
    since_ms: int  # All that it adds to the totals is from this time on,
    until_ms: int  # and before this one.
    models: tuple[str, ...]  # That it has called, in order.


class Outlines(NamedTuple):
    """Of the sessions that `session_rows` has with `erased_too`, and in its order."""

    of: dict[int, Outline]
    rows: dict[int, SessionRow]
    visible: dict[int, SessionRow]
    agents: frozenset[str]  # These two are of the visible sessions.
    projects: frozenset[str]
    models: frozenset[str]

    @classmethod
    def read(cls, db: Connection) -> "Outlines":
        return _gathered(_revised(db, 0))

    def updated(self, db: Connection, since_entry: int) -> "Outlines":
        """Most changes leave the order and the sets as they are, so the rest isn't looked at."""
        changed = _revised(db, since_entry)
        changed = {key: each for key, each in changed.items() if key in self.of or _is_kept(each)}
        if any(_traits(each) != _traits(self.of.get(key)) for key, each in changed.items()):
            return _gathered(self.of | changed)
        return self._replace(
            of=self.of | changed,
            rows=self.rows | {key: each.row for key, each in changed.items()},
            visible=self.visible | {key: each.row for key, each in changed.items() if each.visible},
        )

    def during(self, since_ms: int, until_ms: int) -> list[SessionRow]:
        """Return the sessions that may have done something in a period."""
        found = self.of.values()
        return [each.row for each in found if since_ms < each.until_ms and each.since_ms < until_ms]


def _revised(db: Connection, since_entry: int) -> dict[int, Outline]:
    query = f"""
        SELECT {COLUMNS}, visible, erased, model, min(slot), max(slot), max(model_calls)
        FROM sessions LEFT JOIN rollups ON session = id WHERE revised >= ? GROUP BY id, model
    """
    found: dict[int, Outline] = {}
    for *columns, visible, erased, model, first, last, calls in db.execute(query, (since_entry,)):
        row = SessionRow(*columns)
        models = [model] if calls and model is not None else []
        since_ms = row.started_ms if first is None else first * SLOT_MS
        until_ms = row.started_ms + 1 if last is None else (last + 1) * SLOT_MS
        if other := found.get(row.id):
            since_ms, until_ms = min(since_ms, other.since_ms), max(until_ms, other.until_ms)
            models += other.models
        found[row.id] = Outline(row, visible, erased, since_ms, until_ms, tuple(sorted(models)))
    return found


def _gathered(found: dict[int, Outline]) -> Outlines:
    kept = sorted(filter(_is_kept, found.values()), key=_place)
    visible = [each.row for each in kept if each.visible]
    return Outlines(
        {each.row.id: each for each in kept},
        {each.row.id: each.row for each in kept},
        {row.id: row for row in visible},
        frozenset(row.agent for row in visible),
        frozenset(row.project for row in visible if row.project),
        frozenset().union(*(each.models for each in kept)),
    )


def _is_kept(outline: Outline) -> bool:
    return outline.visible or outline.erased


def _place(outline: Outline) -> tuple[int, str, str]:
    return -outline.row.started_ms, outline.row.name, outline.row.agent


def _traits(each: Outline | None) -> object:
    return each and (_place(each), each.row.project, each.visible, each.erased, each.models)
