"""Check how a request came, and find out who sent it. What they may do is up to `rules`."""

import asyncio
import logging
from urllib.parse import quote

from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from provevi.errors import ProveviError, Unavailable
from provevi.hub.crew import Overloaded
from provevi.hub.hub import Hub
from provevi.hub.stores import Indexing
from provevi.hub.worker import FAULT
from provevi.model.hub import Credential, Member
from provevi.web import guard, refusals, rendering
from provevi.web.hub.address import Address
from provevi.web.hub.asking import ask

GUESS_SECONDS = 1.0
# With no referrer at all, a browser would send a form's Origin as "null".
HEADERS = guard.HEADERS | {"Referrer-Policy": "same-origin"}
OVER_TLS = {"Strict-Transport-Security": "max-age=31536000"}
UNKNOWN = "Send `Authorization: Bearer TOKEN`, with a token of this hub's that still holds"
AWAY = "The hub can't reach its database or its bucket just now. Try again."

log = logging.getLogger("provevi.hub")


class Guard:
    def __init__(self, app: ASGIApp, address: Address) -> None:
        self._app, self._address, self._origins = app, address, address.origins()
        self._headers = HEADERS | (OVER_TLS if address.public_url else {})

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        request, has_begun = Request(scope), False

        async def send_with_headers(message: Message) -> None:
            nonlocal has_begun
            if message["type"] == "http.response.start":
                has_begun = True
                MutableHeaders(scope=message).update(self._headers)
            await send(message)

        request.state.caller = request.state.credential = None
        try:
            if scope["path"] != guard.HEALTH:  # A balancer asks that by any name.
                self._check_way(request)
                await _identify_slowly(request)
            await self._app(scope, receive, send_with_headers)
        except Exception as error:
            if has_begun:
                raise
            await (await explain(request, error))(scope, receive, send_with_headers)

    def _check_way(self, request: Request) -> None:
        headers = request.headers
        if not (origin := self._origins.get(headers.get("host", "").lower().removesuffix(":443"))):
            raise HTTPException(403, f"This hub answers at {self._address.url}")
        if headers.get("origin") not in (None, origin):
            raise HTTPException(403, "Pages from other origins can't use this hub")
        if self._address.behind_proxy:
            if _nearest(request, "x-forwarded-proto").lower() != "https":
                message = "Plain HTTP is refused. The proxy must send `X-Forwarded-Proto: https`"
                raise HTTPException(403, message)
            request.scope["scheme"] = "https"
            if sender := _nearest(request, "x-forwarded-for"):
                request.scope["client"] = sender, 0


async def stands(request: Request) -> bool:
    """Whether the caller's credential and permissions are still what they were."""
    return bool((await ask(request, _identify, request))[0] == request.state.caller)


def cookie_name(request: Request) -> str:
    """Browsers send a host's cookies to all its ports, and take the prefix only over TLS."""
    prefix = "__Host-" if request.scope["scheme"] == "https" else ""
    return f"{prefix}provevi_hub_{request.state.hub.tag or request.state.address.port}"


def sender(request: Request) -> str:
    return request.client.host if request.client else ""


async def explain(request: Request, error: Exception) -> Response:
    """It is a coroutine so that a refusal needs no thread, of which pages may hold all."""
    if isinstance(error, Overloaded | Indexing):  # A traceback for each would only add to the load.
        response = refusals.refuse(request, 503, str(error))
        response.headers["Refresh"] = "2"  # A browser's page opens by itself once it can.
        return response
    if not isinstance(error, HTTPException):
        # A fault's own words name the hub's files and settings, which are an admin's business.
        is_admin = (caller := request.state.caller) and "admin" in caller.permissions
        if isinstance(error, Unavailable):  # One line, as every request of an outage gets here.
            log.warning("%s", error)
            return refusals.refuse(request, 503, str(error) if is_admin else AWAY)
        is_told = is_admin and isinstance(error, ProveviError)
        return refusals.explain(request, error, None if is_told else FAULT)
    if error.status_code in (404, 405) and not request.state.caller:
        error = HTTPException(401, UNKNOWN)
    if error.status_code not in (401, 403) or not refusals.is_page(request):
        return refusals.explain(request, error)
    if error.status_code == 403:
        return door(request, 403, f"{error.detail}.", "/")
    query = request.scope["query_string"].decode("latin-1")
    here = quote(request.scope["path"], errors="replace") + (query and f"?{query}")
    return door(request, 401, None, here if request.method == "GET" else "/")


def door(request: Request, status: int, message: str | None, onward: str) -> Response:
    """The page on which to sign in or out."""
    caller = request.state.caller if request.state.credential == "cookie" else None
    text = rendering.render("hub/door.html", caller=caller, message=message, onward=onward)
    return Response(text, status, refusals.ADVICE.get(status), "text/html")


def _identify(request: Request) -> tuple[Member, Credential] | tuple[None, None]:
    """A cookie is no token, nor the reverse."""
    hub: Hub = request.state.hub
    by_cookie = "authorization" not in request.headers
    secret = request.cookies.get(cookie_name(request)) if by_cookie else guard.bearer_of(request)
    found = hub.members.holder(secret) if secret else None
    return found if found and (found[1] == "cookie") == by_cookie else (None, None)


async def _identify_slowly(request: Request) -> None:
    """Only wrong tokens wait, as one stale laptop mustn't shut out all that share its address."""
    request.state.caller, request.state.credential = await ask(request, _identify, request)
    if not request.state.caller and "authorization" in request.headers:
        guesses, key = request.state.limits.guesses, ("bearer", sender(request))
        if guesses.wait_seconds(key):
            await asyncio.sleep(GUESS_SECONDS)
        else:
            guesses.spend(key)


def _nearest(request: Request, header: str) -> str:
    """Return what our own proxy has added. The sender may have written the rest."""
    return ",".join(request.headers.getlist(header)).rpartition(",")[2].strip()
