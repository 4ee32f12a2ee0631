"""Who may call what. The hub serves a route only if it is declared with its rule.

An endpoint finds `hub`, `caller` and, under `own_or_reader`, `member` in `request.state`.
"""

import asyncio
import logging
import math
import time
from collections.abc import Callable, Collection
from contextlib import AsyncExitStack
from typing import Any, NamedTuple

from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.routing import Route
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from provevi.hub.hub import Hub
from provevi.limits import HUB_STALL_SECONDS
from provevi.model.hub import Credential, Member, Permission
from provevi.web import refusals
from provevi.web.hub import guard
from provevi.web.hub.asking import ask

RECHECK_SECONDS = 0.5
PAGES = "pages"
NOT_A_READER = "That takes the permission `activity.read`"

log = logging.getLogger("provevi.hub")

What = str | Callable[[Request], str]


class Rule(NamedTuple):
    name: str
    credentials: tuple[Credential, ...] = ("token", "cookie")  # With none, anyone may call.
    permission: Permission | None = None
    reads: What | None = None  # Of the member that the path names.
    lane: str = PAGES


PUBLIC = Rule("public", ())
MEMBER = Rule("member")  # An endpoint that shows activity gets its members from `readable`.
ADMIN = Rule("admin", permission="admin")
SYNC = Rule("sync", ("token",), lane="sync")
PRESENCE = Rule("sync", ("token",), lane="presence")
OTLP = Rule("otlp", ("token", "otlp"), lane="otlp")


def own_or_reader(what: What) -> Rule:
    """For a path with `{member}`. Another's read is recorded as `what` before it is served."""
    return Rule("own or reader", reads=what)


def visible(request: Request) -> list[Member]:
    """Return all whom the caller may read. To show more than their names, use `readable`."""
    state = request.state
    return [each for each in state.hub.members.all() if state.caller.may_read(each.name)]


def readable(request: Request, what: str, name: str | None = None) -> list[Member]:
    """Return the member `name`, or else all whom the caller may read, and record the read."""
    hub: Hub = request.state.hub
    caller: Member = request.state.caller
    if name is None:
        members = visible(request)
    elif caller.may_read(name):
        members = [hub.members.named(name)]
    else:
        raise HTTPException(403, NOT_A_READER)
    hub.record_read(caller, members, what)
    return members


async def named(request: Request) -> Member:
    """Return the member in the request's path."""
    hub: Hub = request.state.hub
    return await ask(request, hub.members.named, request.path_params["member"])


class RuledRoute(Route):
    def __init__(
        self,
        path: str,
        endpoint: Callable[..., Any],
        rule: Rule,
        methods: Collection[str] = ("GET",),
    ) -> None:
        super().__init__(path, endpoint, methods=methods)
        self.rule = rule
        self.app = Ruled(self.app, rule)


class Ruled:
    def __init__(self, app: ASGIApp, rule: Rule) -> None:
        self._app, self.rule = app, rule

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if not self.rule.credentials:
            return await self._app(scope, receive, send)
        self._check(request := Request(scope))
        limits, caller = request.state.limits, request.state.caller
        with limits.request(caller, self.rule.lane):
            async with AsyncExitStack() as turn:
                if self.rule.lane == PAGES:
                    await turn.enter_async_context(limits.turn(caller, PAGES))
                    await _check_standing(request)  # It may have waited.

                async def send_after_turn(message: Message) -> None:
                    await turn.aclose()
                    await send(message)

                await self._record(request)
                return await self._serve(request, receive, send_after_turn)

    def _check(self, request: Request) -> None:
        rule, caller, credential = self.rule, request.state.caller, request.state.credential
        if not caller or (credential == "cookie" and credential not in rule.credentials):
            raise HTTPException(401, guard.UNKNOWN)
        if credential not in rule.credentials:
            raise HTTPException(403, "This token can only send telemetry")
        is_change = request.method not in ("GET", "HEAD")
        if credential == "cookie" and is_change and "origin" not in request.headers:
            raise HTTPException(403, "With a cookie, only the hub's own pages can change anything")
        if rule.permission and rule.permission not in caller.permissions:
            raise HTTPException(403, f"That takes the permission `{rule.permission}`")
        if rule.reads and not caller.may_read(request.path_params["member"]):
            raise HTTPException(403, NOT_A_READER)

    async def _record(self, request: Request) -> None:
        if what := self.rule.reads:
            state = request.state
            state.member = await named(request)
            if state.member.id != state.caller.id:
                # On a page's thread, as it opens a store. The others sign in and take heartbeats.
                await run_in_threadpool(_record, request, what)

    async def _serve(self, request: Request, receive: Receive, send: Send) -> None:
        """A request or an answer that takes long is cut off once its caller's standing changes.

        So is a download that nobody takes any more.
        """
        watcher, is_events, due = None, False, math.inf

        async def receive_checked() -> Message:
            message = await receive()
            if request.method != "GET" and not message.get("more_body"):
                await _check_standing(request)
            return message

        async def send_checked(message: Message) -> None:
            nonlocal watcher, is_events, due
            if message["type"] == "http.response.start":
                is_events = refusals.is_event_stream(message)
            elif message.get("more_body"):
                watcher = watcher or asyncio.create_task(watch())
                if not await guard.stands(request):
                    await asyncio.Event().wait()  # For the watcher.
            due = math.inf if is_events else time.monotonic() + HUB_STALL_SECONDS
            await send(message)
            due = math.inf

        async def watch() -> None:
            try:
                while await guard.stands(request) and time.monotonic() < due:
                    await asyncio.sleep(RECHECK_SECONDS)
                    if is_events:  # It can outlast a burst, and goes on showing what is new.
                        await self._record(request)
            except Exception:
                log.exception("A stream is ended, as its reader can't be checked or recorded")
            serving.reschedule(0)

        try:
            async with asyncio.timeout(None) as serving:
                await self._app(request.scope, receive_checked, send_checked)
        except TimeoutError:
            if not serving.expired():
                raise
            if is_events:  # A download is left unfinished, so that it can't pass for whole.
                await send({"type": "http.response.body"})
        finally:
            if watcher:
                watcher.cancel()


async def _check_standing(request: Request) -> None:
    if not await guard.stands(request):
        raise HTTPException(401, guard.UNKNOWN)


def _record(request: Request, what: What) -> None:
    state = request.state
    said = what if isinstance(what, str) else what(request)
    state.hub.record_read(state.caller, [state.member], said)
