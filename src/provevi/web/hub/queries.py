"""The team's JSON API: the commands' answers, over all the members whom the caller may read."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import get_args

from starlette.requests import Request
from starlette.responses import Response

from provevi.hub.team import board, opening, queries, timeline
from provevi.hub.team.opening import Team
from provevi.hub.team.queries import TeamGrouping
from provevi.model.team import Timeline
from provevi.model.views import Filters, Split
from provevi.web import parameters
from provevi.web.hub import rules
from provevi.web.hub.rules import RuledRoute
from provevi.web.queries import as_json, as_report

FILTERS = (*parameters.FILTERS, "member")
GROUPINGS: Sequence[TeamGrouping] = get_args(TeamGrouping)

# What a read is recorded as.
BOARD, TIMELINE, OBJECTIVES = "the team's board", "the timeline", "the list of objectives"
SESSIONS, USAGE, SEARCH = "the list of sessions", "usage", "a search"


def opened(request: Request, what: str) -> AbstractContextManager[Team]:
    """Open the stores that the caller may read, or the one that `member` names. It is recorded."""
    members = rules.readable(request, what, request.query_params.get("member") or None)
    return opening.opened(request.state.hub, members)


def timeline_of(request: Request, since: str | None, limit: int | None) -> Timeline:
    hub, member, until = request.state.hub, request.state.member, request.query_params.get("to")
    with hub.store(member) as store:
        return timeline.timeline(store, hub, member, since, until or None, limit)


def sessions(request: Request) -> Response:
    parameters.allow(request, *FILTERS, "limit")
    with opened(request, SESSIONS) as found:
        return as_json(queries.sessions(found, parameters.filters(request), _limit(request)))


def session(request: Request) -> Response:
    parameters.allow(request, "content", "member")
    content = parameters.flag(request, "content")
    with opened(request, SESSIONS) as found:
        part, row = found.locate(Filters(session=request.path_params["session"]))
        rules.readable(request, f"session {row.name}", part.name)
        return as_json(queries.show(part, row, content=content))


def usage(request: Request) -> Response:
    parameters.allow(request, *FILTERS, "by", "split", "budget", "format")
    by = parameters.choice(request, "by", GROUPINGS, "day")
    split = parameters.optional(request, "split", get_args(Split))
    filters, budget = parameters.filters(request), parameters.amount(request, "budget")
    with opened(request, USAGE) as found:
        report = queries.usage(found, filters, by, split=split, budget_usd=budget)
    return as_report(request, report)


def search(request: Request) -> Response:
    parameters.allow(request, *parameters.QUERY, *FILTERS, "limit")
    query, limit = parameters.query(request), parameters.number(request, "limit", 20)
    with opened(request, SEARCH) as found:
        return as_json(queries.search(found, query, parameters.filters(request), limit))


def objectives(request: Request) -> Response:
    parameters.allow(request, "member", "open", "limit")
    only_open = parameters.flag(request, "open")
    with opened(request, OBJECTIVES) as found:
        return as_json(queries.objectives(found, only_open=only_open, limit=_limit(request)))


def members(request: Request) -> Response:
    parameters.allow(request, "member")
    with opened(request, BOARD) as found:
        return as_json(board.board(found))


def activity(request: Request) -> Response:
    parameters.allow(request, "from", "to", "limit")
    return as_json(timeline_of(request, request.query_params.get("from") or None, _limit(request)))


def _limit(request: Request) -> int | None:
    return parameters.number(request, "limit", default=0, least=0) or None


ROUTES = [
    RuledRoute("/api/sessions", sessions, rules.MEMBER),
    RuledRoute("/api/sessions/{session:path}", session, rules.MEMBER),
    RuledRoute("/api/usage", usage, rules.MEMBER),
    RuledRoute("/api/search", search, rules.MEMBER),
    RuledRoute("/api/objectives", objectives, rules.MEMBER),
    RuledRoute("/api/members", members, rules.MEMBER),
    RuledRoute("/api/members/{member}/activity", activity, rules.own_or_reader(TIMELINE)),
]
