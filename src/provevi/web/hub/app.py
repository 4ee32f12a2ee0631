"""Put the hub's routes together."""

import asyncio
from collections.abc import AsyncIterator, Iterable, Iterator
from contextlib import asynccontextmanager, closing
from typing import Any

import anyio.to_thread
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import BaseRoute, Mount, Route
from starlette.types import ASGIApp, Receive, Scope, Send

from provevi import limits
from provevi.hub.crew import Crew
from provevi.hub.hub import Hub
from provevi.hub.team import warming
from provevi.hub.tending import Tender
from provevi.web import assets
from provevi.web.guard import HEALTH
from provevi.web.hub import (
    admin,
    evidence,
    guard,
    ingest,
    metrics,
    mounting,
    pages,
    queries,
    rules,
    signing_in,
)
from provevi.web.hub.address import Address
from provevi.web.hub.bells import Bells
from provevi.web.hub.limiting import Limits, Rates
from provevi.web.hub.rules import Rule, Ruled, RuledRoute

JOB_SECONDS = 3600
CLUSTER_PAGES = 8  # At once. Each holds two connections, and must find a third free.


def create_app(
    hub: Hub, address: Address | None = None, workers: int = 0, rates: Rates | None = None
) -> Starlette:
    """With no `workers`, all runs in this process."""
    address, bells = (address or Address()).checked(), Bells(hub.memory.note_erasure)
    crew = Crew(hub, workers, bells.ring, limits.HUB_QUEUE_SECONDS, JOB_SECONDS)
    chores = Crew(hub, min(workers, 1), bells.ring)  # For what can take minutes.
    shared = {"hub": hub, "address": address, "bells": bells, "crew": crew, "chores": chores}
    shared["limits"] = Limits(rates or Rates())

    @asynccontextmanager
    async def lifespan(app: Starlette) -> AsyncIterator[None]:
        if hub.cluster:
            anyio.to_thread.current_default_thread_limiter().total_tokens = CLUSTER_PAGES
        with closing(crew), closing(chores), hub.listening(bells.ring_for, bells.note_gap):
            crew.start()
            tasks = [asyncio.create_task(Tender(hub, crew, chores).run())]
            if workers:
                tasks.append(asyncio.create_task(warming.keep_warm(hub)))
            yield
            for task in tasks:
                task.cancel()

    routes: list[BaseRoute] = [
        RuledRoute(HEALTH, _health, rules.PUBLIC),
        *ingest.ROUTES,
        *signing_in.ROUTES,
        *admin.ROUTES,
        *metrics.ROUTES,
        *evidence.ROUTES,
        *queries.ROUTES,
        *pages.ROUTES,
        *mounting.files(),
        mounting.mount(*evidence.MEMBER_ROUTES, *pages.MEMBER_ROUTES),
    ]
    list(ruled(routes))
    app = Starlette(
        routes=routes,
        middleware=[
            Middleware(assets.Caching),
            Middleware(_Sharing, shared),
            Middleware(guard.Guard, address),
        ],
        exception_handlers={HTTPException: guard.explain},
        lifespan=lifespan,
    )
    app.state.hub, app.state.bell, app.state.banner = hub, bells.team, None
    metrics.watch(app, ingest=crew, housekeeping=chores)
    return app


def ruled(routes: Iterable[BaseRoute], root: str = "") -> Iterator[tuple[str, set[str], Rule]]:
    """Yield each route's path, methods and rule. One without a rule keeps the hub from starting."""
    for route in routes:
        if isinstance(route, Mount) and route.routes:
            yield from ruled(route.routes, root + route.path)
        elif isinstance(route, Mount | Route) and isinstance(route.app, Ruled):
            methods = route.methods if isinstance(route, Route) else None
            yield root + route.path, methods or {"GET"}, route.app.rule
        else:
            raise TypeError(f"{route!r} has no rule. Declare it as a RuledRoute.")


async def _health(request: Request) -> Response:
    return JSONResponse({"ok": True})


class _Sharing:
    """Put the hub's parts into each `request.state`."""

    def __init__(self, app: ASGIApp, shared: dict[str, Any]) -> None:
        self._app, self._shared = app, shared

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        scope["state"] = dict(self._shared)
        await self._app(scope, receive, send)
