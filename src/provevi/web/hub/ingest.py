"""What members send: batches of entries, heartbeats, and OTLP."""

import asyncio
from functools import partial
from typing import get_args

from starlette.requests import Request
from starlette.responses import Response

from provevi import limits
from provevi.api import receiving
from provevi.api.receiving import Signal
from provevi.hub import jobs, presence
from provevi.model.presence import Heartbeat
from provevi.model.sync import BATCH_BYTES
from provevi.web.hub import limiting, rules
from provevi.web.hub.rules import RuledRoute

CHORE_SECONDS = 8


async def state(request: Request) -> Response:
    caller = request.state.caller
    async with request.state.limits.body(request, 0):
        held = await request.state.crew.run(jobs.sync_state, caller)
    return await _once_final(request, held, {"Provevi-Member": caller.name})


async def entries(request: Request) -> Response:
    async with request.state.limits.body(request, BATCH_BYTES) as body:
        held = await request.state.crew.run(jobs.sync_entries, request.state.caller, body)
    return await _once_final(request, held)


async def _once_final(
    request: Request, answer: jobs.Answer, headers: dict[str, str] | None = None
) -> Response:
    """An erasure is finished by the housekeeping worker, so that it holds up no other member."""
    if not answer.is_final:
        state = request.state
        state.hub.behind.add(state.caller.id)  # So it is done even if this gives up.
        await state.chores.run_within(CHORE_SECONDS, (jobs.finish, state.caller, ()))
    return Response(answer.body, headers=headers, media_type="application/json")


async def heartbeat(request: Request) -> Response:
    told = await limiting.json_body(request, Heartbeat, limits.HEARTBEAT_BYTES)
    async with request.state.limits.turn(request.state.caller, rules.PRESENCE.lane):
        await asyncio.to_thread(presence.beat, request.state.hub, request.state.caller, told)
    request.state.bells.ring_team()
    return Response(b"{}", media_type="application/json")


async def export(signal: Signal, request: Request) -> Response:
    kind, encoding = (request.headers.get(f"content-{each}", "") for each in ("type", "encoding"))
    caller = request.state.caller
    async with request.state.limits.body(request, limits.OTLP_BYTES) as body:
        await request.state.crew.run(jobs.receive, caller, signal, body, kind, encoding)
    answer, media_type = receiving.success(kind)
    return Response(answer, media_type=media_type)


ROUTES = [
    RuledRoute("/sync/state", state, rules.SYNC),
    RuledRoute("/sync/entries", entries, rules.SYNC, ["POST"]),
    RuledRoute("/sync/presence", heartbeat, rules.PRESENCE, ["POST"]),
    *(
        RuledRoute(f"/v1/{signal}", partial(export, signal), rules.OTLP, ["POST"])
        for signal in get_args(Signal)
    ),
]
