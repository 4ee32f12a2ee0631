"""The first page, and the list of sessions."""

from datetime import date
from functools import partial

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from provevi.model.views import Filters
from provevi.web import charts, listing
from provevi.web.opening import served
from provevi.web.rendering import fragment, page
from provevi.web.usage import CARD_ROWS


def home(request: Request) -> Response:
    listed = listing.listed(request)
    filters = Filters(**listed.filters)
    with served(request) as source:
        usage = partial(source.usage, dearest=CARD_ROWS)
        by_day, *reports = (usage(filters, by) for by in ("day", "project", "session"))
        erased = source.erased(filters)
    days = charts.calendar(by_day, date.today())
    return page(
        request,
        "home.html",
        listed=listed,
        by_day=by_day,
        days=days,
        reports=reports,
        erased=erased,
    )


def rows(request: Request) -> Response:
    return fragment(request, "list_news.html", listed=listing.listed(request))


ROUTES = [Route("/", home), Route("/list", rows)]
