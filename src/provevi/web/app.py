"""Put the routes together behind the guard."""

from collections.abc import Callable

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.responses import JSONResponse
from starlette.routing import Route

from provevi.api.serving import Memory
from provevi.home import Home
from provevi.web import (
    assets,
    evidence,
    inspector,
    locked,
    news,
    objectives,
    pages,
    queries,
    refusals,
    searching,
    session,
    usage,
)
from provevi.web.bell import Bell
from provevi.web.freshness import Freshness
from provevi.web.guard import HEALTH, Guard
from provevi.web.receiver import Receiver


def create_app(
    home: Home,
    port: int,
    received: Callable[[], None],
    bell: Bell | None = None,
    memory: Memory | None = None,
) -> Starlette:
    """`received` is called, on any thread, after each OTLP request that was stored.

    Without a `bell` to say that the store has changed, open pages learn of it only now and then.
    """
    app = Starlette(
        routes=[
            Route(HEALTH, lambda request: JSONResponse({"ok": True})),
            *Receiver(home, received).routes(),
            *queries.ROUTES,
            *pages.ROUTES,
            *usage.ROUTES,
            *objectives.ROUTES,
            *searching.ROUTES,
            *news.ROUTES,
            *session.ROUTES,
            *evidence.ROUTES,
            *inspector.ROUTES,
            *assets.ROUTES,
        ],
        middleware=[
            Middleware(assets.Caching),
            Middleware(locked.Styling),
            Middleware(Guard, home, port),
            Middleware(Freshness),
        ],
        exception_handlers={HTTPException: refusals.explain},
    )
    app.state.home, app.state.bell, app.state.memory = home, bell or Bell(), memory or Memory()
    app.state.banner = None  # A line of text above every page.
    return app
