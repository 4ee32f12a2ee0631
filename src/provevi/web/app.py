"""Put the routes together behind the guard."""

from collections.abc import Callable

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.responses import JSONResponse
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from provevi.home import Home
from provevi.web import evidence, inspector, pages, queries, refusals, session
from provevi.web.guard import HEALTH, Guard
from provevi.web.receiver import Receiver


def create_app(home: Home, port: int, received: Callable[[], None]) -> Starlette:
    """`received` is called, on any thread, after each OTLP request that was stored."""
    app = Starlette(
        routes=[
            Route(HEALTH, lambda request: JSONResponse({"ok": True})),
            *Receiver(home, received).routes(),
            *queries.ROUTES,
            *pages.ROUTES,
            *session.ROUTES,
            *evidence.ROUTES,
            *inspector.ROUTES,
            Mount("/static/documents", StaticFiles(packages=[("provevi.documents", "static")])),
            Mount("/static", StaticFiles(packages=[("provevi.web", "static")])),
        ],
        middleware=[Middleware(Guard, home, port)],
        exception_handlers={HTTPException: refusals.explain},
    )
    app.state.home = home
    app.state.banner = None  # A line of text above every page.
    return app
