"""Mark spans of work, and tell what agents did in them."""

import difflib
import os
from collections import defaultdict
from collections.abc import Iterable
from datetime import UTC, datetime
from typing import Any

from provevi import clock
from provevi.api.store import Store, check_choice, query
from provevi.capture import markers
from provevi.capture.gate import Gate
from provevi.errors import NotFound, WrongCall
from provevi.index import live, objective_traces, objectives, selection, usage
from provevi.index.objective_traces import Meter
from provevi.index.objectives import Course
from provevi.index.totals import Sum, Tally
from provevi.model.objectives import (
    Objective,
    ObjectiveList,
    ObjectiveTrace,
    Range,
    Result,
    TracedSession,
    checked_id,
    checked_title,
)
from provevi.model.signs import ObjectiveClosed, ObjectiveOpened, ObjectiveSign
from provevi.model.views import Filters, Totals, UsageRow


def open(store: Store, id: str, title: str | None = None) -> Objective:
    """One that is open stays so, and one that is closed gets a further range."""
    id, title, gate = checked_id(id), checked_title(title), Gate(store.home)
    known = _courses(store).get(id := gate.clean_name(id))
    title = title and gate.clean_name(title)
    return _mark(store, ObjectiveOpened(_next_ms(known), os.urandom(8).hex(), id, title))


def close(store: Store, id: str, result: Result) -> Objective:
    """For one that is closed, this only corrects the result."""
    check_choice("result", result or "", Result)
    known = _named(store, _courses(store), id)
    return _mark(store, ObjectiveClosed(_next_ms(known), known.openings[-1], result))


@query
def exist(store: Store) -> bool:
    return objectives.any_marked(store.index.db)


def open_ids(store: Store) -> list[str]:
    return [course.id for course in _courses(store).values() if course.is_open]


@query
def listing(
    store: Store,
    *,
    only_open: bool = False,
    since: str | None = None,
    until: str | None = None,
    limit: int | None = None,
) -> ObjectiveList:
    """The period chooses the objectives, but each has its whole totals."""
    _check_window(limit)
    found = [c for c in objectives.load(store.index.db).values() if c.is_open or not only_open]
    if since or until:
        period = store.select(Filters(since=since, until=until))
        found = [course for course in found if course.meets(period.since_ms, period.until_ms)]
    found.sort(key=lambda c: (-c.periods[-1].until_ms, -c.periods[-1].since_ms, c.id))
    return ObjectiveList(_summaries(store, found[:limit]), len(found))


@query
def show(
    store: Store, id: str, *, activities: bool = True, limit: int | None = None, offset: int = 0
) -> ObjectiveTrace:
    """`limit` and `offset` choose among the sessions. The totals are always those of all."""
    _check_window(limit, offset)
    db, prices = store.index.db, store.prices()
    course = _named(store, courses := objectives.load(db), id)
    meter = Meter(db, prices)
    tallies = list(meter.tallies(course.periods))
    by_session, by_model = defaultdict[int, Sum](Sum), defaultdict[str, Sum](Sum)
    for tally in tallies:
        by_session[tally.session].add(tally)
        if tally.model:
            by_model[tally.model].add(tally)
    rows = meter.sessions(by_session)[::-1][offset:][:limit]
    busy = {
        row.id: now.since_ms for row, now in live.live_sessions(db, rows) if now.state != "idle"
    }
    sessions = []
    for row in rows:
        is_erased = not selection.session_row(db, row.id)
        turns, found = (
            ([], [])
            if is_erased
            else objective_traces.work(db, row, course.periods, prices, busy.get(row.id))
        )
        sessions.append(
            TracedSession(
                id=row.name,
                agent=row.agent,
                project=row.project,
                title=row.title,
                is_erased=is_erased,
                totals=Totals(**by_session[row.id].fields()),
                turns=turns,
                activities=found if activities else None,
            )
        )
    models = [UsageRow(key=model, **spent.fields()) for model, spent in by_model.items()]
    return ObjectiveTrace(
        **_fields(course, tallies),
        models=usage.in_order(models, "model"),
        overlaps=[
            other.id
            for other in courses.values()
            if other is not course
            and any(course.meets(each.since_ms, each.until_ms) for each in other.periods)
        ],
        sessions=sessions,
    )


@query
def _courses(store: Store) -> dict[str, Course]:
    return objectives.load(store.index.db)


def _named(store: Store, courses: dict[str, Course], id: str) -> Course:
    """Only a whole id will do, as the start of one is often another."""
    if found := courses.get(id) or courses.get(Gate(store.home).clean_name(id := checked_id(id))):
        return found
    names = {name.casefold(): name for name in courses}
    near = [names[each] for each in difflib.get_close_matches(id.casefold(), names)]
    hint = f"Is it {' or '.join(near)}?" if near else "`provevi objective list` lists them."
    raise NotFound(f"No objective {id!r} was opened. {hint}")


def _next_ms(known: Course | None) -> int:
    """An objective's markers keep their order, even if the clock is set back."""
    return max(clock.now_ms(), known.last_ms + 1 if known else 0)


def _mark(store: Store, sign: ObjectiveSign) -> Objective:
    markers.put(store.ledger, sign)
    store.sign()
    return _with_opening(store, sign.opening)


@query
def _with_opening(store: Store, opening: str) -> Objective:
    courses = objectives.load(store.index.db).values()
    return _summaries(store, [next(each for each in courses if opening in each.openings)])[0]


def _summaries(store: Store, courses: list[Course]) -> list[Objective]:
    if not courses:
        return []
    meter = Meter(store.index.db, store.prices())
    return [summed(course, meter.tallies(course.periods)) for course in courses]


def summed(course: Course, tallies: Iterable[Tally]) -> Objective:
    return Objective(**_fields(course, tallies))


def _fields(course: Course, tallies: Iterable[Tally]) -> dict[str, Any]:
    """Return the fields of `Objective`."""
    whole, now_ms = Sum(), clock.now_ms()
    whole.add_all(list(tallies))
    ranges = [
        Range(
            datetime.fromtimestamp(each.since_ms / 1000, UTC),
            selection.to_time(each.until_ms if each.result else None),
            each.result,
            each.exit_status,
        )
        for each in course.periods
    ]
    return {
        "id": course.id,
        "title": course.title,
        "state": "open" if course.is_open else "closed",
        "result": ranges[-1].result,
        "opened_at": ranges[0].opened_at,
        "closed_at": ranges[-1].closed_at,
        "took_ms": sum(
            max(0, (each.until_ms if each.result else now_ms) - each.since_ms)
            for each in course.periods
        ),
        "ranges": ranges,
        "totals": Totals(**whole.fields()),
    }


def _check_window(limit: int | None, offset: int = 0) -> None:
    if min(limit or 0, offset) < 0:
        raise WrongCall("A limit or an offset can't be negative.")
