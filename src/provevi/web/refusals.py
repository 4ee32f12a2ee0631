"""Say no in the form that the caller reads: an OTLP status, JSON, or a page."""

import logging
from collections.abc import Iterable

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import Message

from provevi.api import receiving
from provevi.errors import Ambiguous, NotFound, ProveviError, TooLarge, WrongCall
from provevi.model.sync import Conflict
from provevi.model.views import to_json
from provevi.web import rendering

# The first match counts. Anything else is 503: after a 500, an exporter would drop its data.
STATUSES = (
    (receiving.Unsupported, 415),
    (TooLarge, 413),
    (Conflict, 409),
    (WrongCall, 400),
    (NotFound, 404),
)
ADVICE = {401: {"WWW-Authenticate": 'Bearer realm="provevi"'}, 503: {"Retry-After": "1"}}

log = logging.getLogger(__name__)


def is_otlp(request: Request) -> bool:
    return str(request.scope["path"]).startswith("/v1/")


def is_page(request: Request) -> bool:
    below_mount = request.scope["path"].removeprefix(request.scope.get("root_path", ""))
    return not below_mount.startswith(("/v1/", "/api/", "/sync/", "/metrics"))


def is_event_stream(start: Message) -> bool:
    return Headers(scope=start).get("content-type", "").startswith("text/event-stream")


def refuse(request: Request, status: int, message: str, choices: Iterable[str] = ()) -> Response:
    if is_otlp(request):
        body, media_type = receiving.failure(request.headers.get("content-type", ""), message)
    elif is_page(request):
        # A caller who was turned away can't load the style sheet either.
        template = "locked.html" if status in (401, 403) else "error.html"
        page = rendering.fragment(
            request, template, status=status, message=message, choices=choices, cursor=None
        )
        body, media_type = bytes(page.body), "text/html"
    else:
        body, media_type = to_json({"error": message}), "application/json"
    return Response(body, status, ADVICE.get(status), media_type)


def unauthorised(request: Request) -> Response:
    message = "Send `Authorization: Bearer TOKEN`. `provevi status --json` has the tokens."
    return refuse(request, 401, message)


def explain(request: Request, error: Exception, instead: str | None = None) -> Response:
    """`instead` is said of a fault, to a caller who mustn't learn of this machine."""
    if isinstance(error, HTTPException):
        response = refuse(request, error.status_code, f"{error.detail}.")
        response.headers.update(error.headers or {})
        return response
    if isinstance(error, Ambiguous) and "session" in request.path_params:
        return refuse(request, 400, str(error), error.choices)
    for kind, status in STATUSES:
        if isinstance(error, kind):
            return refuse(request, status, str(error))
    # The address stays out of the log: it may hold a token, or words that were searched for.
    log.error("%s failed", "Storing telemetry" if is_otlp(request) else "A query", exc_info=error)
    if instead or isinstance(error, ProveviError):
        return refuse(request, 503, instead or str(error))
    return refuse(request, 503, "The store can't be used just now. Run `provevi doctor`.")
