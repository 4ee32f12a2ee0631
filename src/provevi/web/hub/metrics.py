"""Count the hub's requests, and serve its metrics to Prometheus."""

import re
import time
from collections.abc import Iterable, Iterator

from prometheus_client.exposition import choose_encoder
from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import BaseRoute, Mount, Route, compile_path
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from provevi.errors import Unavailable
from provevi.hub.crew import Crew, Overloaded
from provevi.hub.metrics import Metrics
from provevi.hub.stores import Indexing
from provevi.web import refusals
from provevi.web.hub.rules import Rule, RuledRoute

OTHER = "other"
CAUSE = "provevi.cause"
METHODS = ("GET", "HEAD", "POST", "PUT")
BY_STATUS = {
    400: "invalid",
    401: "unknown_token",
    403: "forbidden",
    409: "conflict",
    413: "too_large",
    415: "invalid",
    429: "too_often",
}
BY_ERROR = ((Indexing, "indexing"), (Unavailable, "unavailable"), (Overloaded, "overloaded"))


async def scrape(request: Request) -> Response:
    encode, kind = choose_encoder(request.headers.get("accept", ""))
    return Response(encode(request.app.state.metrics.registry), headers={"Content-Type": kind})


# In a lane of its own, so that it takes no thread and waits for no page.
ROUTES = [RuledRoute("/metrics", scrape, Rule("metrics", permission="metrics", lane="metrics"))]


def watch(app: Starlette, **crews: Crew) -> None:
    app.state.metrics = Metrics(**crews)
    app.add_middleware(_Counting, app.state.metrics, app.routes)
    app.user_middleware.append(Middleware(_KeepingErrors))


class _KeepingErrors:
    """It lies inside the guard, which turns every error into the same 503."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            await self._app(scope, receive, send)
        except Exception as error:
            scope[CAUSE] = next((why for kind, why in BY_ERROR if isinstance(error, kind)), "fault")
            raise


class _Counting:
    """A request is counted under its route's pattern, and never under its path."""

    def __init__(self, app: ASGIApp, metrics: Metrics, routes: Iterable[BaseRoute]) -> None:
        self._app, self._metrics, self._patterns = app, metrics, list(_patterns(routes))

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        began, is_stream = time.monotonic(), False

        async def send_counted(message: Message) -> None:
            nonlocal is_stream
            if message["type"] == "http.response.start":
                self._count(scope, message["status"], time.monotonic() - began)
                if is_stream := refusals.is_event_stream(message):
                    self._metrics.streams.inc()
            await send(message)

        try:
            await self._app(scope, receive, send_counted)
        finally:
            if is_stream:
                self._metrics.streams.dec()

    def _count(self, scope: Scope, status: int, seconds: float) -> None:
        route = next((name for form, name in self._patterns if form.match(scope["path"])), OTHER)
        method = scope["method"] if scope["method"] in METHODS else OTHER
        self._metrics.requests.labels(route, method, status).inc()
        self._metrics.latency.labels(route).observe(seconds)
        if reason := _cause(scope) if status >= 500 else BY_STATUS.get(status):
            self._metrics.refusals.labels(reason).inc()


def _cause(scope: Scope) -> str:
    """Without an error it was one of a route's limits, or else the token couldn't be looked up."""
    return str(scope.get(CAUSE, "overloaded" if "endpoint" in scope else "unavailable"))


def _patterns(routes: Iterable[BaseRoute], root: str = "") -> Iterator[tuple[re.Pattern[str], str]]:
    """In the router's order. They also name a request that is refused before it gets there."""
    for route in routes:
        if isinstance(route, Mount) and route.routes:
            yield from _patterns(route.routes, root + route.path)
        elif isinstance(route, Mount | Route):
            yield compile_path(root + route.path + "/{path:path}" * isinstance(route, Mount))[:2]
