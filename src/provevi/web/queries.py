"""The JSON API: the same answers as the commands print with `--json`."""

from typing import get_args

from msgspec import Struct
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from provevi.api import usage_csv
from provevi.model.views import Grouping, Split, to_json
from provevi.web import parameters
from provevi.web.opening import opened
from provevi.web.parameters import FILTERS


def sessions(request: Request) -> Response:
    parameters.allow(request, *FILTERS, "limit")
    limit = parameters.number(request, "limit", default=0, least=0)
    with opened(request) as store:
        return _json(store.sessions(parameters.filters(request), limit or None))


def session(request: Request) -> Response:
    parameters.allow(request, "content")
    content = parameters.flag(request, "content")
    with opened(request) as store:
        return _json(store.show(request.path_params["session"], content=content))


def usage(request: Request) -> Response:
    parameters.allow(request, *FILTERS, "by", "split", "budget", "format")
    by: Grouping = parameters.choice(request, "by", get_args(Grouping), "day")
    split = parameters.optional(request, "split", get_args(Split))
    budget = parameters.amount(request, "budget")
    with opened(request) as store:
        report = store.usage(parameters.filters(request), by, split=split, budget_usd=budget)
    if parameters.choice(request, "format", ("json", "csv"), "json") == "json":
        return _json(report)
    saved = {"Content-Disposition": f'attachment; filename="usage-by-{by}.csv"'}
    return Response(usage_csv.write(report), headers=saved, media_type="text/csv")


def search(request: Request) -> Response:
    parameters.allow(request, "q", *FILTERS, "limit")
    words, limit = request.query_params.get("q", ""), parameters.number(request, "limit", 20)
    with opened(request) as store:
        return _json(store.search(words, parameters.filters(request), limit))


def audit(request: Request) -> Response:
    from provevi.api import audit as auditing

    parameters.allow(request, *FILTERS)
    with opened(request) as store:
        return _json(auditing.audit(store, parameters.filters(request)))


def _json(answer: Struct) -> Response:
    return Response(to_json(answer), media_type="application/json")


ROUTES = [
    Route("/api/sessions", sessions),
    Route("/api/sessions/{session:path}", session),
    Route("/api/usage", usage),
    Route("/api/search", search),
    Route("/api/audit", audit),
]
