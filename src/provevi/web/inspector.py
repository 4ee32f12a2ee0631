"""What backs one activity: as pages, or with `?drawer=1` for the drawer beside another page."""

from contextlib import suppress

import msgspec
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Route

from provevi.api import activity as api
from provevi.documents import labels
from provevi.errors import NotFound
from provevi.web import inspector_context, parameters
from provevi.web.opening import opened
from provevi.web.rendering import fragment, page

TEXT_CHARACTERS = 6000
RECORD_BYTES = 50_000
MOST_BRACKETS = 2000  # Indentation grows with the square of the depth.
ROUTE_NAMES = {
    "file": "the agent's session file",
    "hook": "hooks",
    "otlp": "telemetry",
    "body": "the raw request and response",
    "stream": "the agent's output stream",
    "marker": "provevi's own notes",
}


def activity(request: Request) -> Response:
    with opened(request) as store:
        found = api.activity(store, request.path_params["activity"], summed=False)
    return _show(request, "inspector_activity.html", found=found, room=TEXT_CHARACTERS)


def spending(request: Request) -> Response:
    with opened(request) as store:
        found = api.activity(store, request.path_params["activity"])
    return fragment(request, "inspector_spending.html", activity=found.activity)


def text(request: Request) -> Response:
    with opened(request) as store:
        found = api.activity(store, request.path_params["activity"], summed=False)
    texts = found.activity.content or {}
    if (field := request.path_params["field"]) not in texts:
        raise NotFound("This activity has no such text.")
    return PlainTextResponse(texts[field])


def entry(request: Request) -> Response:
    with opened(request) as store:
        found = api.entry(store, request.path_params["seq"])
    shown = _indented(found.data or b"")
    return _show(
        request,
        "inspector_entry.html",
        found=found,
        record=shown[:RECORD_BYTES].decode(errors="replace"),
        is_clipped=len(shown) > RECORD_BYTES,
        back=request.query_params.get("from"),
    )


def record(request: Request) -> Response:
    with opened(request) as store:
        found = api.entry(store, request.path_params["seq"])
    if found.data is None:
        raise NotFound("This entry holds no record, or its record was erased.")
    return PlainTextResponse(found.data)


def _show(request: Request, template: str, **values: object) -> Response:
    in_drawer = parameters.flag(request, "drawer")
    frame = "inspector_drawer.html" if in_drawer else "inspector_page.html"
    values |= {"frame": frame, "labels": labels, "ROUTE_NAMES": ROUTE_NAMES}
    return (fragment if in_drawer else page)(request, template, **values)


def _indented(data: bytes) -> bytes:
    if len(data) <= 4 * RECORD_BYTES and data.count(b"[") + data.count(b"{") <= MOST_BRACKETS:
        with suppress(ValueError, msgspec.DecodeError, RecursionError):
            return msgspec.json.format(data)
    return data


ROUTES = [
    Route("/activities/{activity}", activity),
    Route("/activities/{activity}/spending", spending),
    Route("/activities/{activity}/texts/{field}", text),
    *inspector_context.ROUTES,
    Route("/entries/{seq:int}", entry),
    Route("/entries/{seq:int}/record", record),
]
