"""What the model saw at a call. The inspector loads it after the rest."""

import msgspec
from starlette.requests import Request
from starlette.responses import HTMLResponse, PlainTextResponse, Response
from starlette.routing import Route

from provevi.errors import NotFound
from provevi.model.context import Context
from provevi.web import parameters
from provevi.web.opening import opened
from provevi.web.rendering import fragment

ROWS = 8
PART_CHARACTERS = 3000


def window(request: Request) -> Response:
    try:
        found = _context(request)
    except NotFound:
        return HTMLResponse('<p class="quiet">No model call is recorded for this.</p>')
    return fragment(
        request,
        "inspector_context.html",
        context=found,
        largest=sorted(found.parts, key=lambda part: -part.estimated_tokens),
        rows=parameters.number(request, "rows", ROWS),
        room=PART_CHARACTERS,
    )


def part(request: Request) -> Response:
    for each in _context(request).parts:
        if each.number == request.path_params["number"]:
            return PlainTextResponse(each.text)
    raise NotFound("The request has no such part.")


def raw_request(request: Request) -> Response:
    return Response(msgspec.json.encode(_context(request).request), media_type="application/json")


def _context(request: Request) -> Context:
    from provevi.api.context import context

    with opened(request) as store:
        return context(store, request.path_params["activity"])


ROUTES = [
    Route("/activities/{activity}/context", window),
    Route("/activities/{activity}/context/{number:int}", part),
    Route("/activities/{activity}/request", raw_request),
]
