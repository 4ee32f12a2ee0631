"""The list of objectives and one objective's trace, as pages and as JSON."""

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from provevi.api import objectives
from provevi.model.views import to_json
from provevi.web import parameters
from provevi.web.objective_axis import Axis
from provevi.web.opening import opened
from provevi.web.rendering import page

PAGE_OBJECTIVES, PAGE_SESSIONS = 100, 20


def listing(request: Request) -> Response:
    rows = parameters.number(request, "rows", PAGE_OBJECTIVES)
    with opened(request) as store:
        found = objectives.listing(store, limit=rows)
    return page(request, "objectives.html", found=found, more=rows + PAGE_OBJECTIVES)


def trace(request: Request) -> Response:
    name, skip = request.path_params["objective"], parameters.number(request, "skip", 0, least=0)
    with opened(request) as store:
        found = objectives.show(store, name, activities=False, limit=PAGE_SESSIONS, offset=skip)
    axis = Axis(found.ranges)
    return page(request, "objective.html", found=found, axis=axis, skip=skip, step=PAGE_SESSIONS)


def listing_json(request: Request) -> Response:
    parameters.allow(request, "open", "since", "until", "limit")
    period = parameters.filters(request)
    with opened(request) as store:
        found = objectives.listing(
            store,
            only_open=parameters.flag(request, "open"),
            since=period.since,
            until=period.until,
            limit=parameters.number(request, "limit", default=0, least=0) or None,
        )
    return Response(to_json(found), media_type="application/json")


def trace_json(request: Request) -> Response:
    parameters.allow(request, "activities", "limit", "offset")
    with opened(request) as store:
        found = objectives.show(
            store,
            request.path_params["objective"],
            activities=not request.query_params.get("activities")
            or parameters.flag(request, "activities"),
            limit=parameters.number(request, "limit", default=0, least=0) or None,
            offset=parameters.number(request, "offset", default=0, least=0),
        )
    return Response(to_json(found), media_type="application/json")


ROUTES = [
    Route("/objectives", listing),
    Route("/objectives/{objective:path}", trace),
    Route("/api/objectives", listing_json),
    Route("/api/objectives/{objective:path}", trace_json),
]
