"""The local product's routes, served for each member under `/members/NAME/`."""

from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

from starlette.datastructures import State
from starlette.requests import Request
from starlette.routing import BaseRoute, Mount, Route
from starlette.types import ASGIApp, Receive, Scope, Send

from provevi.capture.gate import Gate
from provevi.errors import NotFound, WrongCall
from provevi.home import Home
from provevi.web import app as local
from provevi.web import assets, opening
from provevi.web.freshness import Freshness
from provevi.web.hub import rules
from provevi.web.hub.rules import Ruled, RuledRoute, What


def _session(request: Request) -> str:
    """Record which session it is, and not `last` or the start of an id."""
    from provevi.api.documents import identify

    with suppress(NotFound, WrongCall), request.state.hub.store(request.state.member) as store:
        return f"session {identify(store, request.path_params['session'])[1]}"
    return _typed("session", request)


def _typed(kind: str, request: Request) -> str:
    """What a reader typed may be a secret, and `hub.db` gets it before any log does."""
    with request.state.hub.store(request.state.member) as store:
        return f"{kind} {Gate(store.home).clean_name(request.path_params[kind])}"


def _entry(request: Request) -> str:
    return f"entry {request.path_params['seq']}"


# What a read is recorded as, for each local route. One that isn't here is not served.
READS: dict[What, tuple[str, ...]] = {
    "the list of sessions": ("/", "/list", "/events", "/api/sessions"),
    "usage": ("/usage", "/usage/{by}", "/api/usage"),
    "a search": ("/search", "/search/hits", "/search/controls", "/api/search"),
    "approvals": ("/api/approvals",),
    "the secrets seen": ("/api/secrets", "/evidence/secrets"),
    "the evidence": ("/evidence", "/evidence/audit", "/api/audit"),
    _session: (
        "/api/sessions/{session:path}",
        "/sessions/{session:path}",
        "/transcripts/{session:path}",
        "/parts/{session:path}",
        "/bodies/{session:path}/{activity}",
        "/texts/{session:path}/{activity}/{field}",
        "/exports/{session:path}",
        "/bundles/{session:path}",
    ),
    partial(_typed, "activity"): (
        "/api/context/{activity:path}",
        "/activities/{activity}",
        "/activities/{activity}/spending",
        "/activities/{activity}/texts/{field}",
        "/activities/{activity}/context",
        "/activities/{activity}/context/{number:int}",
        "/activities/{activity}/request",
    ),
    "the list of objectives": ("/objectives", "/api/objectives"),
    partial(_typed, "objective"): (
        "/objectives/{objective:path}",
        "/api/objectives/{objective:path}",
    ),
    _entry: ("/entries/{seq:int}", "/entries/{seq:int}/record"),
}
LEFT_OUT = (
    *("/api/blame", "/evidence/flow", "/evidence/verification"),  # They ask the hub's own machine.
    *("/healthz", "/v1/traces", "/v1/logs", "/v1/metrics"),  # The hub has its own.
)


class _Site(NamedTuple):
    """What a local page looks for in `request.app`."""

    state: State


class AsLocal:
    def __init__(self, app: ASGIApp) -> None:
        self._app = Freshness(app)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        state = Request(scope).state
        scope["app"] = _Site(State({"bell": state.bells.of(state.member)}))
        scope[opening.OPENER] = partial(state.hub.store, state.member)
        await self._app(scope, receive, send)


def local_routes() -> list[Route]:
    routes = local.create_app(Home(Path()), 0, lambda: None).routes  # It is never started.
    return [route for route in routes if isinstance(route, Route)]


def files() -> Iterator[Mount]:
    """Style sheets and scripts hold nothing recorded, and the page for signing in needs them."""
    return (Mount(each.path, Ruled(each.app, rules.PUBLIC)) for each in assets.ROUTES)


def mount(*own: RuledRoute) -> Mount:
    reads = {path: what for what, paths in READS.items() for path in paths}
    routes: list[BaseRoute] = [*own, *files()]
    routes += [
        as_local(route, reads[route.path]) for route in local_routes() if route.path in reads
    ]
    return Mount("/members/{member}", routes=routes)


def as_local(route: Route, what: What) -> RuledRoute:
    rule = rules.own_or_reader(what)
    return RuledRoute(route.path, AsLocal(route.app), rule, route.methods or ())
