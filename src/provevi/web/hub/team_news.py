"""Tell open pages of a change to those whom their reader may read, by server-sent events.

Streams look a few times a second, as silence changes a state without anything arriving.
"""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Callable

import msgspec
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import Response, StreamingResponse

from provevi import clock
from provevi.api import freshness
from provevi.hub import presence
from provevi.hub.stores import Indexing
from provevi.hub.team import timeline
from provevi.model.roster import Changes
from provevi.web.hub import queries, rules
from provevi.web.news import QUIET_SECONDS

LOOK_SECONDS = 0.2
TICK_MS = 1000

log = logging.getLogger("provevi.hub")

Look = Callable[[], tuple[bool, Changes]]  # Whether there is news, and what to send.


class _Team:
    def __init__(self, request: Request) -> None:
        self._request, self._state = request, request.state
        self._cursors: object = None
        self._seen: object = None
        self._moved_ms = 0

    def look(self) -> tuple[bool, Changes]:
        state, now_ms = self._state, clock.now_ms()
        members = rules.visible(self._request)
        reports = presence.reports(state.hub, None if members[1:] else state.caller)
        cursors = state.bells.gaps, [state.bells.of(each).cursor for each in members]
        if cursors != self._cursors:
            self._cursors, self._moved_ms = cursors, now_ms
        # A state that is inferred from entries lapses some time after the last of them.
        may_lapse = now_ms - self._moved_ms < presence.UNHEARD_MS + 2 * TICK_MS
        tick = now_ms // (TICK_MS if may_lapse else 60 * TICK_MS)
        seen = members, [reports.get(each.id) for each in members], cursors, tick
        if is_news := seen != self._seen:
            self._seen = seen
            rules.readable(self._request, queries.BOARD)
        return is_news, Changes("", None)


class _Member:
    def __init__(self, request: Request) -> None:
        self._state, self._cursor = request.state, request.query_params.get("cursor", "")
        self._states: set[tuple[str, str]] = set()
        self._seen: object = None

    def look(self) -> tuple[bool, Changes]:
        hub, member = self._state.hub, self._state.member
        rung, tick = self._state.bells.of(member).cursor, clock.now_ms() // TICK_MS
        if (seen := (rung, presence.states(hub, member), tick)) == self._seen:
            return False, Changes(self._cursor, [])
        with hub.store(member) as store:
            changes = freshness.changes(store, self._cursor)
            states = {(each.id, str(each.state)) for each in timeline.doings(store, hub, member)}
        turned = {name for name, _ in states ^ self._states}
        is_news = bool(turned) or self._cursor not in ("", changes.cursor)
        self._seen, self._states, self._cursor = seen, states, changes.cursor
        if changes.sessions is not None:
            changes.sessions = sorted({*changes.sessions, *turned})
        return is_news, changes


async def of_team(request: Request) -> Response:
    return await _answer(_Team(request).look)


async def of_member(request: Request) -> Response:
    return await _answer(_Member(request).look)


async def _answer(look: Look) -> Response:
    first = await run_in_threadpool(look)
    return StreamingResponse(_stream(look, *first), media_type="text/event-stream")


async def _stream(look: Look, is_news: bool, changes: Changes) -> AsyncIterator[bytes]:
    while True:
        event = b"changed" if is_news else b"cursor"
        yield b"event: %s\ndata: %s\n\n" % (event, msgspec.json.encode(changes))
        is_news, due = False, time.monotonic() + QUIET_SECONDS
        while not is_news and time.monotonic() < due:
            await asyncio.sleep(LOOK_SECONDS)
            try:
                is_news, changes = await run_in_threadpool(look)
            except Indexing:
                continue  # The page hears of it once that is done.
            except Exception:  # It is too late for a status. The page connects again, and gets one.
                log.exception("Can't tell a page what has changed")
                return
