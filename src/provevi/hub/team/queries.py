"""The local questions, asked of a team."""

from collections import defaultdict
from collections.abc import Callable
from heapq import nsmallest
from itertools import groupby
from operator import attrgetter
from typing import Literal, TypeVar

from msgspec.structs import asdict

from provevi import database
from provevi.api import objectives as own_objectives
from provevi.api import searching
from provevi.api.store import EVERYTHING
from provevi.hub.team.opening import Team
from provevi.hub.team.part import Part
from provevi.index import objectives as courses
from provevi.index import usage as reports
from provevi.index.search.search import Searched, find_among
from provevi.index.selection import Selection, SessionRow
from provevi.model.search import Query
from provevi.model.team import (
    TeamChoices,
    TeamHit,
    TeamHits,
    TeamObjective,
    TeamObjectives,
    TeamRow,
    TeamSession,
    TeamSessions,
    TeamSessionTree,
    TeamUsage,
)
from provevi.model.views import Budget, Filters, Grouping, Split

T = TypeVar("T")

TeamGrouping = Literal[Grouping, "member"]


def sessions(
    team: Team,
    filters: Filters = EVERYTHING,
    limit: int | None = None,
    *,
    by_activity: bool = False,
) -> TeamSessions:
    """The newest come first: by their start, or else by their latest activity."""
    matching = _each_chosen(team, team.select(filters), Part.matching)
    total = sum(len(found) for _, found in matching)
    rows = nsmallest(
        total if limit is None else limit,
        ((part, row) for part, found in matching for row in found),
        key=lambda each: -(each[1].last_ms if by_activity else each[1].started_ms),
    )
    shown = defaultdict[Part, dict[int, SessionRow]](dict)
    for part, row in rows:
        shown[part][row.id] = row
    views = team.each(lambda part: part.views(shown[part]) if shown[part] else [])
    found = {
        (part, session): TeamSession(**asdict(view), member=part.name)
        for part, own in views
        for session, view in zip(shown[part], own, strict=True)
    }
    listed = [found[key] for part, row in rows if (key := (part, row.id)) in found]
    return TeamSessions([*listed], total, team.left_out)


def show(part: Part, row: SessionRow, *, content: bool = False) -> TeamSessionTree:
    tree = part.store.show(row.name, content=content)
    session = TeamSession(**asdict(tree.session), member=part.name)
    return TeamSessionTree(session, tree.activities, tree.state, part.name)


def usage(
    team: Team,
    filters: Filters = EVERYTHING,
    by: TeamGrouping = "day",
    *,
    split: Split | None = None,
    budget_usd: float | None = None,
    dearest: int | None = None,
) -> TeamUsage:
    """For `dearest`, see `Groups.rows`."""
    groups, chosen = reports.Groups(by, split), team.select(filters, erased_too=True)
    shares = _each_chosen(team, chosen, lambda part, own: part.share(own, by))
    places = {member.name: place for place, member in enumerate(team.members)}
    memos = {part.member.id: part.memo for part, _ in shares}
    with team.hub.memory.running((by, split, filters), memos) as running:
        running.fill(groups, {part.name: own for part, own in shares})
        found = sorted(
            groups.rows(dearest).items(), key=lambda row: places.get(row[0][0] or "", -1)
        )
        rows = [TeamRow(**asdict(row), member=member) for (member, _), row in found]
        report = groups.report([*rows], team.prices, team.zone)
    if by in ("session", "subagent"):
        owned = {name: list(own) for name, own in groupby(rows, attrgetter("member"))}
        team.each(lambda part: reports.label(part.db, by, owned.get(part.name, ())))
        if any(part not in team.parts for part, _ in shares):  # Its figures go with it.
            return usage(team, filters, by, split=split, budget_usd=budget_usd, dearest=dearest)
    report.budget = None if budget_usd is None else Budget.of(budget_usd, report.totals)
    return TeamUsage(**asdict(report), left_out=team.left_out)


def search(team: Team, query: Query, filters: Filters = EVERYTHING, limit: int = 20) -> TeamHits:
    searching.check(query, limit, is_filtered=filters != EVERYTHING)
    chosen = team.select(filters)

    def among(parts: list[Part]) -> TeamHits:
        stores = [Searched(each.store.index, chosen[each], each.memo.vocabulary) for each in parts]
        found, places = find_among(stores, query, limit)
        hits = [
            TeamHit(**asdict(hit), member=parts[place].name)
            for hit, place in zip(found.hits, places, strict=True)
        ]
        return TeamHits(found.query, [*hits], found.more, team.left_out)

    try:
        return among(list(chosen))
    except (database.DatabaseError, *database.DAMAGE):  # Find out whose store it was.
        sound = team.each(lambda part: part in chosen and among([part]), in_turn=True)
        return among([part for part, hits in sound if hits])


def choices(team: Team, members: list[str]) -> TeamChoices:
    found = [own for _, own in team.each(lambda part: part.memo.outlines)]
    return TeamChoices(
        sorted({agent for own in found for agent in own.agents}),
        sorted({project for own in found for project in own.projects}),
        sorted({model for own in found for model in own.models}),
        members,
    )


def objectives(team: Team, *, only_open: bool = False, limit: int | None = None) -> TeamObjectives:
    """Only those that are shown are summed."""
    ranked = [
        (part, course)
        for part, own in team.each(lambda part: courses.load(part.db))
        for course in own.values()
        if course.is_open or not only_open
    ]
    ranked.sort(key=lambda each: (*_latest_first(each[1]), each[0].name))
    shown = defaultdict[Part, list[courses.Course]](list)
    for part, course in ranked[:limit]:
        shown[part].append(course)

    def summed(part: Part, course: courses.Course) -> TeamObjective:
        own = own_objectives.summed(course, part.during(course.periods))
        return TeamObjective(**asdict(own), member=part.name)

    answers = team.each(lambda part: [summed(part, course) for course in shown[part]])
    found = {(part, each.id): each for part, own in answers for each in own}
    listed = [found[key] for part, course in ranked[:limit] if (key := (part, course.id)) in found]
    return TeamObjectives([*listed], len(ranked), team.left_out)


def _latest_first(course: courses.Course) -> tuple[int, int, str]:
    return -course.periods[-1].until_ms, -course.periods[-1].since_ms, course.id


def _each_chosen(
    team: Team, chosen: dict[Part, Selection], ask: Callable[[Part, Selection], T]
) -> list[tuple[Part, T]]:
    answers = team.each(lambda part: [ask(part, chosen[part])] if part in chosen else [])
    return [(part, answer) for part, found in answers for answer in found]
