"""The evidence page. What takes a pass over the history loads after it, section by section."""

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from provevi.model.anchors import WAY_ON
from provevi.web import parameters
from provevi.web.opening import opened, served
from provevi.web.rendering import fragment, page

ROWS = 8
# A form can't send it, and another origin's script would first need a consent that it never gets.
ACTION_HEADER = "provevi-action"


def evidence(request: Request) -> Response:
    from provevi.api.overview import overview

    with opened(request) as store:
        found = overview(store)
    return page(request, "evidence.html", overview=found, WAY_ON=WAY_ON)


def verify(request: Request) -> Response:
    from provevi.api.verifying.memory import verify_elsewhere

    if ACTION_HEADER not in request.headers:
        raise HTTPException(403, "Only the evidence page can start a check")
    with opened(request) as store:
        verify_elsewhere(store.home)
    return Response(status_code=204)


def audit(request: Request) -> Response:
    with served(request) as source:
        found = source.audit()
    return fragment(request, "evidence_audit.html", audit=found, rows=_rows(request))


def secrets(request: Request) -> Response:
    from provevi.api.secrets import secrets

    with opened(request) as store:
        found = secrets(store)
    return fragment(request, "evidence_secrets.html", found=found, rows=_rows(request))


def flow(request: Request) -> Response:
    from provevi.api.overview import flow

    with opened(request) as store:
        return fragment(request, "evidence_flow.html", flow=flow(store))


def _rows(request: Request) -> int:
    return parameters.number(request, "rows", ROWS)


ROUTES = [
    Route("/evidence", evidence),
    Route("/evidence/verification", verify, methods=["POST"]),
    Route("/evidence/audit", audit),
    Route("/evidence/secrets", secrets),
    Route("/evidence/flow", flow),
]
