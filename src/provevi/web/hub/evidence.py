"""What only a hub can show of a member's record: their machines, and who has read it."""

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from provevi.hub import jobs
from provevi.hub.mirror import mirror
from provevi.model.hub import Accesses, MachineList, OneMember
from provevi.web import parameters
from provevi.web.evidence import ACTION_HEADER
from provevi.web.hub import rules
from provevi.web.hub.mounting import as_local
from provevi.web.hub.rules import RuledRoute
from provevi.web.opening import opened
from provevi.web.queries import as_json
from provevi.web.rendering import fragment, page

ACCESSES = 200
MOST_ACCESSES = 10_000


async def me(request: Request) -> Response:
    return as_json(OneMember(request.state.caller))


def accesses(request: Request) -> Response:
    return as_json(_accesses(request))


def accesses_page(request: Request) -> Response:
    found, (limit, start) = _accesses(request).accesses, _span(request)
    earlier = start + limit if len(found) == limit else None
    return page(request, "hub/accesses.html", accesses=found, earlier=earlier)


def machines(request: Request) -> Response:
    with opened(request) as store:
        return as_json(MachineList(mirror.machines(store)))


def flow(request: Request) -> Response:
    with opened(request) as store:
        return fragment(request, "hub/machines.html", machines=mirror.machines(store))


async def verify(request: Request) -> Response:
    if ACTION_HEADER not in request.headers:
        raise HTTPException(400, "Only the evidence page can start a check")
    await request.state.chores.run(jobs.verify, request.state.member)
    return Response(status_code=204)


def _accesses(request: Request) -> Accesses:
    found: Accesses = request.state.hub.accesses(request.state.member, *_span(request))
    return found


def _span(request: Request) -> tuple[int, int]:
    parameters.allow(request, "limit", "start")
    limit = min(parameters.number(request, "limit", ACCESSES), MOST_ACCESSES)
    return limit, parameters.number(request, "start", default=0, least=0)


ROUTES = [RuledRoute("/api/me", me, rules.MEMBER)]
MEMBER_ROUTES = [
    as_local(Route("/api/accesses", accesses), "the list of reads"),
    as_local(Route("/accesses", accesses_page), "the list of reads"),
    as_local(Route("/api/machines", machines), "the evidence"),
    as_local(Route("/evidence/flow", flow), "the evidence"),
    as_local(Route("/evidence/verification", verify, methods=["POST"]), "the evidence"),
]
