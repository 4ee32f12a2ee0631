"""What only a hub can show of a member's record: their machines, and who has read it."""

from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from provevi.hub import jobs, mirror
from provevi.model.hub import Accesses
from provevi.model.views import to_json
from provevi.web import parameters
from provevi.web.evidence import ACTION_HEADER
from provevi.web.hub import rules
from provevi.web.hub.mounting import as_local
from provevi.web.hub.rules import RuledRoute
from provevi.web.opening import opened
from provevi.web.rendering import fragment, page

ACCESSES = 200
MOST_ACCESSES = 10_000


async def me(request: Request) -> Response:
    return Response(to_json({"member": request.state.caller}), media_type="application/json")


def accesses(request: Request) -> Response:
    return Response(to_json(_accesses(request)), media_type="application/json")


def accesses_page(request: Request) -> Response:
    found = _accesses(request).accesses
    return page(request, "hub/accesses.html", member=request.state.member, accesses=found)


def machines(request: Request) -> Response:
    with opened(request) as store:
        return Response(
            to_json({"machines": mirror.machines(store)}), media_type="application/json"
        )


def flow(request: Request) -> Response:
    with opened(request) as store:
        return fragment(request, "hub/machines.html", machines=mirror.machines(store))


async def verify(request: Request) -> Response:
    if ACTION_HEADER not in request.headers:
        raise HTTPException(400, "Only the evidence page can start a check")
    await request.state.chores.run(jobs.verify, request.state.member)
    return await run_in_threadpool(_verification, request)


def _verification(request: Request) -> Response:
    from provevi.api.overview import overview

    with opened(request) as store:
        return fragment(request, "evidence_verification.html", overview=overview(store))


def _accesses(request: Request) -> Accesses:
    parameters.allow(request, "limit")
    limit = min(parameters.number(request, "limit", ACCESSES), MOST_ACCESSES)
    found: Accesses = request.state.hub.accesses(request.state.member, limit)
    return found


ROUTES = [RuledRoute("/api/me", me, rules.MEMBER)]
MEMBER_ROUTES = [
    as_local(Route("/api/accesses", accesses), "the list of reads"),
    as_local(Route("/accesses", accesses_page), "the list of reads"),
    as_local(Route("/api/machines", machines), "the evidence"),
    as_local(Route("/evidence/flow", flow), "the evidence"),
    as_local(Route("/evidence/verification", verify, methods=["POST"]), "the evidence"),
]
