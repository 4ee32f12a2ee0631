"""Tell open pages which sessions have changed, by server-sent events."""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import suppress

import msgspec
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import Response, StreamingResponse
from starlette.routing import Route

from provevi.api import freshness
from provevi.model.roster import Changes
from provevi.web.bell import CURSOR
from provevi.web.opening import opened

PAUSE_SECONDS = 0.05  # After an event, so that a burst makes few.
QUIET_SECONDS = 30.0  # Then it looks unasked, and the answer shows whether the page is still there.

log = logging.getLogger(__name__)


async def events(request: Request) -> Response:
    first = await run_in_threadpool(_changes, request, request.query_params.get("cursor", ""))
    return StreamingResponse(_stream(request, first), media_type="text/event-stream")


async def _stream(request: Request, changes: Changes) -> AsyncIterator[bytes]:
    loop, rung, bell = asyncio.get_running_loop(), asyncio.Event(), request.app.state.bell
    cursor = request.query_params.get("cursor") or changes.cursor
    with bell.listening(lambda: loop.call_soon_threadsafe(rung.set)):
        if bell.cursor != request.scope[CURSOR]:
            rung.set()
        while True:
            is_news, cursor = changes.cursor != cursor, changes.cursor
            event = b"changed" if is_news else b"cursor"
            yield b"event: %s\ndata: %s\n\n" % (event, msgspec.json.encode(changes))
            await asyncio.sleep(PAUSE_SECONDS * is_news)
            with suppress(TimeoutError):
                await asyncio.wait_for(rung.wait(), QUIET_SECONDS)
            rung.clear()
            try:
                changes = await run_in_threadpool(_changes, request, cursor)
            except Exception:  # It is too late for a status. The page connects again, and gets one.
                log.exception("Can't tell a page what has changed")
                return


def _changes(request: Request, cursor: str) -> Changes:
    with opened(request) as store:
        return freshness.changes(store, cursor)


ROUTES = [Route("/events", events)]
