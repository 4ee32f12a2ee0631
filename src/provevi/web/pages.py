"""The first page, and the list of sessions."""

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from provevi.web import listing
from provevi.web.rendering import fragment, page


def home(request: Request) -> Response:
    return page(request, "home.html", listed=listing.listed(request))


def rows(request: Request) -> Response:
    return fragment(request, "list_rows.html", listed=listing.listed(request))


ROUTES = [Route("/", home), Route("/list", rows)]
