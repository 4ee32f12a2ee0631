"""The JSON API: the same answers as the commands print with `--json`."""

from typing import get_args

from msgspec import Struct
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from provevi.api import usage_csv
from provevi.errors import Unavailable, WrongCall
from provevi.model.approvals import Decider, Decision
from provevi.model.views import Grouping, Split, UsageReport, to_json
from provevi.web import parameters
from provevi.web.opening import opened, served
from provevi.web.parameters import FILTERS

BRIEF_BACKLOG = 400  # So many entries are indexed in a moment.


def sessions(request: Request) -> Response:
    parameters.allow(request, *FILTERS, "limit")
    limit = parameters.number(request, "limit", default=0, least=0)
    with opened(request) as store:
        return as_json(store.sessions(parameters.filters(request), limit or None))


def session(request: Request) -> Response:
    parameters.allow(request, "content")
    content = parameters.flag(request, "content")
    with opened(request) as store:
        return as_json(store.show(request.path_params["session"], content=content))


def usage(request: Request) -> Response:
    parameters.allow(request, *FILTERS, "by", "split", "budget", "format")
    by: Grouping = parameters.choice(request, "by", get_args(Grouping), "day")
    split = parameters.optional(request, "split", get_args(Split))
    budget = parameters.amount(request, "budget")
    with opened(request) as store:
        report = store.usage(parameters.filters(request), by, split=split, budget_usd=budget)
    return as_report(request, report)


def as_report(request: Request, report: UsageReport) -> Response:
    if parameters.choice(request, "format", ("json", "csv"), "json") == "json":
        return as_json(report)
    saved = {"Content-Disposition": f'attachment; filename="usage-by-{report.by}.csv"'}
    return Response(usage_csv.write(report), headers=saved, media_type="text/csv")


def search(request: Request) -> Response:
    parameters.allow(request, *parameters.QUERY, *FILTERS, "limit")
    query, limit = parameters.query(request), parameters.number(request, "limit", 20)
    with served(request) as source:
        if request.headers.get("prefer") == "wait=0" and source.backlog() > BRIEF_BACKLOG:
            raise Unavailable("The index is behind. Try again soon.")
        return as_json(source.search(query, parameters.filters(request), limit))


def context(request: Request) -> Response:
    from provevi.api.context import context

    parameters.allow(request)
    with opened(request) as store:
        return as_json(context(store, request.path_params["activity"]))


def approvals(request: Request) -> Response:
    from provevi.api.approvals import approvals

    parameters.allow(request, "tool", "decision", "decided_by", *FILTERS, "limit")
    with opened(request) as store:
        found = approvals(
            store,
            parameters.filters(request),
            tool=request.query_params.get("tool") or None,
            decision=parameters.optional(request, "decision", get_args(Decision)),
            decided_by=parameters.optional(request, "decided_by", get_args(Decider)),
            limit=parameters.number(request, "limit", default=0, least=0) or None,
        )
    return as_json(found)


def blame(request: Request) -> Response:
    from provevi.api.blame import blame

    places = ("file", "line", "last_line", "commit", "repository")
    parameters.allow(request, *places, *FILTERS, "limit")
    file, repository = map(request.query_params.get, ("file", "repository"))
    if not (repository or file or "").startswith("/"):  # The recorder's own folder means nothing.
        raise WrongCall("Give `file` or `repository` as an absolute path.")
    with opened(request) as store:
        found = blame(
            store,
            file,
            parameters.number(request, "line", default=0, least=0) or None,
            parameters.number(request, "last_line", default=0, least=0) or None,
            commit=request.query_params.get("commit"),
            repository=repository,
            filters=parameters.filters(request),
            limit=parameters.number(request, "limit", 50),
        )
    return as_json(found)


def secrets(request: Request) -> Response:
    from provevi.api.secrets import secrets

    parameters.allow(request, "fingerprint", *FILTERS)
    fingerprint = request.query_params.get("fingerprint") or None
    with opened(request) as store:
        return as_json(secrets(store, parameters.filters(request), fingerprint))


def audit(request: Request) -> Response:
    from provevi.api import audit as auditing

    parameters.allow(request, *FILTERS)
    with opened(request) as store:
        return as_json(auditing.audit(store, parameters.filters(request)))


def as_json(answer: Struct) -> Response:
    return Response(to_json(answer), media_type="application/json")


ROUTES = [
    Route("/api/sessions", sessions),
    Route("/api/sessions/{session:path}", session),
    Route("/api/usage", usage),
    Route("/api/search", search),
    Route("/api/context/{activity:path}", context),
    Route("/api/approvals", approvals),
    Route("/api/blame", blame),
    Route("/api/secrets", secrets),
    Route("/api/audit", audit),
]
