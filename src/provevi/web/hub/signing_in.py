"""Sign in with a form, and out again. The cookie names a session that the hub can end."""

import asyncio
import re
from urllib.parse import parse_qsl

from starlette.requests import Request
from starlette.responses import Response

from provevi.hub.members import COOKIE_SECONDS
from provevi.web.hub import guard, limiting, rules
from provevi.web.hub.asking import ask
from provevi.web.hub.rules import RuledRoute

# With a second slash or a backslash at its start, a path would name another host.
OWN_PATH = re.compile(r"/(?![/\\])[!-~]*")
WRONG = "That is no member's token, or it no longer holds."
LANE = "signing in"


async def form(request: Request) -> Response:
    return guard.door(request, 200, None, "/")


async def sign_in(request: Request) -> Response:
    fields = dict(parse_qsl((await limiting.small_body(request)).decode(errors="replace")))
    onward = fields["next"] if OWN_PATH.fullmatch(fields.get("next", "")) else "/"
    members, limits = request.state.hub.members, request.state.limits
    if found := await ask(request, members.holder, token := fields.get("token", "").strip()):
        with limits.request(found[0], LANE):
            async with limits.turn(found[0], LANE):
                cookie = await asyncio.to_thread(members.sign_in, token)
        if cookie:
            await _end_session(request)
            return _onward(request, onward, cookie, COOKIE_SECONDS)
    return _turn_away(request, onward)


def _turn_away(request: Request, onward: str) -> Response:
    """Only wrong tokens wait, as a whole office may share an address."""
    guesses, key = request.state.limits.guesses, ("form", guard.sender(request))
    if seconds := guesses.wait_seconds(key):
        response = guard.door(request, 429, f"{WRONG} That is too many tries.", onward)
        response.headers["Retry-After"] = str(seconds)
        return response
    guesses.spend(key)
    return guard.door(request, 401, WRONG, onward)


async def sign_out(request: Request) -> Response:
    await _end_session(request)
    return _onward(request, "/sign-in", "", 0)


async def _end_session(request: Request) -> None:
    if request.state.credential == "cookie":
        cookie = request.cookies[guard.cookie_name(request)]
        await asyncio.to_thread(request.state.hub.members.sign_out, cookie)


def _onward(request: Request, target: str, cookie: str, seconds: int) -> Response:
    response, name = Response(None, 303, {"Location": target}), guard.cookie_name(request)
    response.set_cookie(name, cookie, seconds, secure=True, httponly=True, samesite="strict")
    return response


ROUTES = [
    RuledRoute("/sign-in", form, rules.PUBLIC),
    RuledRoute("/sign-in", sign_in, rules.PUBLIC, ["POST"]),
    RuledRoute("/sign-out", sign_out, rules.MEMBER, ["POST"]),
]
