"""The search page, and the same answers for the palette."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any, NamedTuple, get_args

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from provevi.errors import NotFound, TooLarge, WrongCall
from provevi.model.facts import Kind
from provevi.model.roster import Choices, Roster
from provevi.model.search import Order, Query, SearchResult
from provevi.model.views import Filters
from provevi.web import listing, parameters
from provevi.web.opening import served
from provevi.web.rendering import fragment, page

HITS = 30
MOST_HITS = 480
RECENT_SESSIONS = 8


class Source(NamedTuple):
    """What these pages ask: one store, or a hub's team."""

    search: Callable[[Query, Filters, int], SearchResult]
    recent: Callable[[Filters, int], Roster]
    choices: Callable[[], Choices]


Opening = Callable[[Request], AbstractContextManager[Source]]


@contextmanager
def _store(request: Request) -> Iterator[Source]:
    with served(request) as own:
        yield Source(own.search, own.recent, own.choices)


def search(request: Request, source_of: Opening = _store) -> Response:
    with source_of(request) as source:
        choices, answer = source.choices(), _answer(request, source)
    response = page(request, "search.html", choices=choices, **answer)
    response.status_code = 400 if answer["problem"] else 200
    return response


def hits(request: Request, source_of: Opening = _store) -> Response:
    """A pattern that is half typed is no error here. With nothing to look for, offer sessions."""
    with source_of(request) as source:
        answer, recent = _answer(request, source), None
        if not (answer["result"] or answer["problem"]):
            recent = source.recent(parameters.filters(request), RECENT_SESSIONS)
    return fragment(request, "palette_hits.html", recent=recent, **answer)


def controls(request: Request, source_of: Opening = _store) -> Response:
    with source_of(request) as source:
        return fragment(request, "palette_controls.html", choices=source.choices(), query=Query())


def _answer(request: Request, source: Source) -> dict[str, Any]:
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
            result = source.search(query, filters, limit)
        except (WrongCall, TooLarge, NotFound) as error:
            problem = str(error)
    return {
        "query": query,
        "filters": listing.given_on(request),
        "result": result,
        "problem": problem,
        "more": limit * 2 if limit < MOST_HITS else None,
    }


ROUTES = [
    Route("/search", search),
    Route("/search/hits", hits),
    Route("/search/controls", controls),
]
