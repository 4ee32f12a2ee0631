"""The search page, and the same answers for the palette."""

from typing import Any, get_args

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from provevi.api import roster, searching
from provevi.errors import NotFound, TooLarge, WrongCall
from provevi.model.facts import Kind
from provevi.model.search import Order, Query
from provevi.web import listing, parameters
from provevi.web.opening import opened
from provevi.web.rendering import fragment, page

HITS = 30
MOST_HITS = 480
RECENT_SESSIONS = 8


def search(request: Request) -> Response:
    answer = _answer(request)
    with opened(request) as store:
        response = page(request, "search.html", choices=roster.choices(store), **answer)
    response.status_code = 400 if answer["problem"] else 200
    return response


def hits(request: Request) -> Response:
    """A pattern that is half typed is no error here. With nothing to look for, offer sessions."""
    answer, recent = _answer(request), None
    if not (answer["result"] or answer["problem"]):
        with opened(request) as store:
            recent = roster.recent(store, parameters.filters(request), limit=RECENT_SESSIONS)
    return fragment(request, "palette_hits.html", recent=recent, **answer)


def controls(request: Request) -> Response:
    with opened(request) as store:
        return fragment(
            request, "palette_controls.html", choices=roster.choices(store), query=Query()
        )


def _answer(request: Request) -> dict[str, Any]:
    given, filters = request.query_params, parameters.filters(request)
    query = Query(
        given.get("q", ""),
        regex=parameters.flag(request, "regex"),
        kind=parameters.optional(request, "kind", get_args(Kind)),
        tool=given.get("tool") or None,
        error=parameters.flag(request, "error"),
        file=given.get("file") or None,
        order=parameters.choice(request, "order", get_args(Order), "relevance"),
    )
    limit = min(parameters.number(request, "limit", HITS), MOST_HITS)
    result = problem = None
    if query.text.strip() or query.kind or query.tool or query.error or query.file:
        try:
            with opened(request) as store:
                result = searching.search(store, query, filters, limit)
        except (WrongCall, TooLarge, NotFound) as error:
            problem = str(error)
    return {
        "query": query,
        "filters": listing.given(filters),
        "result": result,
        "problem": problem,
        "more": limit * 2 if limit < MOST_HITS else None,
    }


ROUTES = [
    Route("/search", search),
    Route("/search/hits", hits),
    Route("/search/controls", controls),
]
