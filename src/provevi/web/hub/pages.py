"""The team's pages, and a member's timeline."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from functools import partial

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from provevi import clock
from provevi.hub.team import board as team_board
from provevi.hub.team import queries as team_queries
from provevi.hub.team.opening import Team
from provevi.model.roster import Roster
from provevi.model.team import TeamChoices
from provevi.model.views import Filters
from provevi.web import listing, parameters, searching, usage
from provevi.web.bell import CURSOR
from provevi.web.hub import queries, rules, team_axis, team_news
from provevi.web.hub.mounting import as_local
from provevi.web.hub.queries import opened
from provevi.web.hub.rules import RuledRoute
from provevi.web.opening import opened as own_store
from provevi.web.rendering import page

ROWS, MOST_ROWS = 100, 1600
ACCESSES = 8
USUAL_PERIOD = "24h"


def board(request: Request) -> Response:
    with opened(request, queries.BOARD) as team:
        found = team_board.board(team)
    return _live(request, "hub/board.html", board=found, now=_now())


def sessions(request: Request) -> Response:
    filters, limit = parameters.filters(request), _rows(request)
    with opened(request, queries.SESSIONS) as team:
        choices = _choices(request, team)
        found = team_queries.sessions(team, filters, limit, by_activity=True)
    values = {"filters": listing.given_on(request), "more": _more(limit), "choices": choices}
    return page(request, "hub/sessions.html", found=found, **values)


def objectives(request: Request) -> Response:
    limit = _rows(request)
    with opened(request, queries.OBJECTIVES) as team:
        found = team_queries.objectives(team, limit=limit)
    return _live(request, "objectives.html", found=found, of_team=True, more=_more(limit))


def timeline(request: Request) -> Response:
    given, hub, member = request.query_params, request.state.hub, request.state.member
    since, limit = given.get("from") or (None if given.get("to") else USUAL_PERIOD), _rows(request)
    found = queries.timeline_of(request, since, limit)
    with own_store(request) as store:
        zone, flags = store.zone(), team_board.flags(store)
    return page(
        request,
        "hub/timeline.html",
        timeline=found,
        axis=team_axis.of(found, now := _now(), zone),
        now=now,
        zone=zone,
        period={"from": since, "to": given.get("to")},
        flags=flags,
        accesses=hub.accesses(member, ACCESSES).accesses,
        more=_more(limit),
    )


@contextmanager
def _usage(request: Request) -> Iterator[usage.Source]:
    with opened(request, queries.USAGE) as team:
        yield usage.Source(
            partial(team_queries.usage, team),
            lambda filters: team_queries.sessions(team, filters, 0).total,
            partial(_choices, request, team),
        )


@contextmanager
def _search(request: Request) -> Iterator[searching.Source]:
    def recent(filters: Filters, limit: int) -> Roster:
        found = team_queries.sessions(team, filters, limit, by_activity=True)
        return Roster(found.sessions, found.total, {})

    with opened(request, queries.SEARCH) as team:
        yield searching.Source(
            partial(team_queries.search, team), recent, partial(_choices, request, team)
        )


def _choices(request: Request, team: Team) -> TeamChoices:
    return team_queries.choices(team, [each.name for each in rules.visible(request)])


def _now() -> datetime:
    return datetime.fromtimestamp(clock.now_ms() / 1000, UTC)


def _rows(request: Request) -> int:
    return min(parameters.number(request, "rows", ROWS), MOST_ROWS)


def _more(rows: int) -> int | None:
    return rows * 2 if rows < MOST_ROWS else None


def _live(request: Request, template: str, **values: object) -> Response:
    request.scope[CURSOR] = ""  # With a cursor, a page listens for changes.
    return page(request, template, **values)


_ENDPOINTS: dict[str, Callable[..., object]] = {
    "/": board,
    "/events": team_news.of_team,
    "/sessions": sessions,
    "/objectives": objectives,
    "/usage": partial(usage.usage, source_of=_usage, at_once=("member", "model")),
    "/usage/{by}": partial(usage.table, source_of=_usage, tables=("member", *usage.TABLES)),
    "/search": partial(searching.search, source_of=_search),
    "/search/hits": partial(searching.hits, source_of=_search),
    "/search/controls": partial(searching.controls, source_of=_search),
}
ROUTES = [RuledRoute(path, endpoint, rules.MEMBER) for path, endpoint in _ENDPOINTS.items()]
MEMBER_ROUTES = [
    as_local(Route("/timeline", timeline), queries.TIMELINE),
    as_local(Route("/events", team_news.of_member), queries.SESSIONS),
]
