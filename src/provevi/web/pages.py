"""The web view's pages."""

from functools import partial

import msgspec
from starlette.requests import Request
from starlette.responses import HTMLResponse, PlainTextResponse, Response
from starlette.routing import Route

from provevi.errors import NotFound
from provevi.web import parameters
from provevi.web.opening import opened
from provevi.web.outline import outline
from provevi.web.rendering import render

PAGE_SESSIONS = 50


def sessions(request: Request) -> Response:
    filters, page = parameters.filters(request), parameters.number(request, "page", 1)
    with opened(request) as store:
        found = store.sessions(filters, page * PAGE_SESSIONS)
        states = {live.id: live.state for live in store.live_sessions()}
    pages = max(1, -(-found.total // PAGE_SESSIONS))
    page = min(page, pages)
    return HTMLResponse(
        render(
            "sessions.html",
            sessions=found.sessions[(page - 1) * PAGE_SESSIONS :],
            total=found.total,
            states=states,
            filters={name: text for name, text in msgspec.structs.asdict(filters).items() if text},
            page=page,
            pages=pages,
        )
    )


def session(request: Request) -> Response:
    at = request.query_params.get("at")
    cut = partial(outline, page=parameters.number(request, "page", 1), at=at)
    with opened(request) as store:
        tree = store.show(
            request.path_params["session"], content=lambda every: cut(every).activities()
        )
    return HTMLResponse(
        render(
            "session.html",
            session=tree.session,
            state=tree.state,
            outline=cut(tree.activities),
            at=at,
        )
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
    Route("/", sessions),
    Route("/sessions/{session:path}", session),
    Route("/texts/{session:path}/{activity}/{field}", text),
]
