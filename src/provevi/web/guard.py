"""Decide who gets in, and tell browsers what a response may do."""

import hmac
from urllib.parse import quote, urlencode

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from provevi.home import Home
from provevi.model.launches import TOKEN_HEADER
from provevi.web import refusals

HEALTH = "/healthz"
LOOPBACK_NAMES = ("127.0.0.1", "localhost", "[::1]")
COOKIE_SECONDS = 30 * 86_400

HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
        "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "Cache-Control": "no-store",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}


class Guard:
    def __init__(self, app: ASGIApp, home: Home, port: int, run_token: str | None = None) -> None:
        self._app, self._run_token = app, run_token
        self._api_token, self._otlp_token = home.api_token, home.otlp_token
        # Browsers send a host's cookies to all its ports, so this one mustn't be the token itself.
        self._cookie_name, self._cookie = f"provevi_{port}", home.key(f"cookie {port}").hex()
        self._hosts = {f"{name}:{port}" for name in LOOPBACK_NAMES}
        if port == 80:
            self._hosts.update(LOOPBACK_NAMES)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(HEADERS)
            await send(message)

        try:
            answer = self._intercept(Request(scope)) or self._app
            await answer(scope, receive, send_with_headers)
        except Exception as error:
            await refusals.explain(Request(scope), error)(scope, receive, send_with_headers)

    def _intercept(self, request: Request) -> Response | None:
        """Return nothing if the request may pass."""
        path, headers = request.scope["path"], request.headers
        # Any site can point a name of its own at this address, or send a request from its pages.
        if (host := headers.get("host", "").lower()) not in self._hosts:
            return refusals.refuse(request, 403, "Use 127.0.0.1 or localhost, with the port.")
        if headers.get("origin") not in (None, f"http://{host}"):
            return refusals.refuse(request, 403, "Pages from other origins can't use this server.")
        if path == HEALTH:
            return None

        if _same(bearer := bearer_of(request), self._api_token):
            return None
        of_run = self._run_token and _same(headers.get(TOKEN_HEADER), self._run_token)
        if of_run or _same(bearer, self._otlp_token):
            if refusals.is_otlp(request):
                return None
            return refusals.refuse(request, 403, "This token can only send telemetry.")
        if not refusals.is_otlp(request):
            offered = request.query_params.get("token") if refusals.is_page(request) else None
            if _same(offered, self._api_token):
                return self._sign_in(request)
            if _same(request.cookies.get(self._cookie_name), self._cookie):
                return None
        return refusals.unauthorised(request)

    def _sign_in(self, request: Request) -> Response:
        """Set the cookie, and go on to the same page without the token."""
        query = urlencode([pair for pair in request.query_params.items() if pair[0] != "token"])
        # With a second slash at its start, the path would name another host.
        target = quote("/" + request.scope["path"].lstrip("/")) + (query and f"?{query}")
        if request.headers.get("sec-fetch-site") == "cross-site":
            # A redirect would still be the other site's navigation, which has no strict cookies.
            response = Response(headers={"Refresh": f"0;url={target}"}, media_type="text/html")
        else:
            response = Response(status_code=303, headers={"Location": target})
        response.set_cookie(
            self._cookie_name, self._cookie, COOKIE_SECONDS, httponly=True, samesite="strict"
        )
        return response


def bearer_of(request: Request) -> str | None:
    scheme, _, token = request.headers.get("authorization", "").partition(" ")
    return token.strip() if scheme.lower() == "bearer" else None


def _same(offered: str | None, secret: str) -> bool:
    return hmac.compare_digest((offered or "").encode(errors="replace"), secret.encode())
