"""A session's page."""

from functools import partial

from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Route

from provevi.errors import NotFound
from provevi.web import parameters
from provevi.web.excerpts import excerpt
from provevi.web.opening import opened
from provevi.web.outline import outline
from provevi.web.rendering import page


def session(request: Request) -> Response:
    at = request.query_params.get("at")
    cut = partial(outline, page=parameters.number(request, "page", 1), at=at)
    with opened(request) as store:
        tree = store.show(
            request.path_params["session"], content=lambda every: cut(every).activities()
        )
    return page(
        request,
        "session.html",
        session=tree.session,
        state=tree.state,
        outline=cut(tree.activities),
        at=at,
        excerpt=excerpt,
    )


def text(request: Request) -> Response:
    """The whole of a text that a page has clipped."""
    named = request.path_params
    with opened(request) as store:
        tree = store.show(
            named["session"], content=lambda every: (a for a in every if a.id == named["activity"])
        )
    for activity in tree.activities:
        if activity.content and named["field"] in activity.content:
            return PlainTextResponse(activity.content[named["field"]])
    raise NotFound("This session has no such text.")


ROUTES = [
    Route("/sessions/{session:path}", session),
    Route("/texts/{session:path}/{activity}/{field}", text),
]
