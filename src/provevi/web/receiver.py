"""OTLP over HTTP."""

import asyncio
import io
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager
from functools import partial
from typing import get_args

from starlette.applications import Starlette
from starlette.datastructures import Headers
from starlette.middleware import Middleware
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Route

from provevi import limits, losses
from provevi.api import receiving
from provevi.api.receiving import SMALL_BYTES, Signal
from provevi.api.store import Store
from provevi.errors import TooLarge, WrongCall
from provevi.home import Home
from provevi.limits import MIB
from provevi.web import refusals
from provevi.web.guard import Guard

# Of the bodies in memory. Large ones leave room, so that an agent's small batch still gets in.
CONNECTION_BYTES = MIB // 8  # What a request is taken to hold before any of its body has come.


class _Busy(Exception):
    pass


class Receiver:
    """One small request and one large one are stored at a time.

    More would be no faster, and would each take memory, and the interpreter from hooks.
    """

    def __init__(self, home: Home, received: Callable[[], None]) -> None:
        self._home, self._received = home, received
        self._small_lane, self._large_lane = asyncio.Lock(), asyncio.Lock()
        self._held_bytes = 0

    def routes(self) -> list[Route]:
        return [
            Route(f"/v1/{signal}", partial(self._export, signal), methods=["POST"])
            for signal in get_args(Signal)
        ]

    async def _export(self, signal: Signal, request: Request) -> Response:
        try:
            with self._room() as hold:
                async with asyncio.timeout(limits.RECEIVER_UPLOAD_SECONDS):
                    body = await _read(request, hold)
                large = receiving.is_large(body, request.headers.get("content-encoding", ""))
                async with _turn(self._large_lane if large else self._small_lane):
                    # These threads don't serve pages, so slow queries can't use them up.
                    await asyncio.to_thread(self._store, signal, body, request.headers)
        except _Busy:
            return refusals.refuse(request, 503, "The recorder is busy. Try again.")
        except (TimeoutError, ClientDisconnect):
            response = refusals.refuse(request, 503, "The body didn't arrive whole. Try again.")
            response.headers["Connection"] = "close"
            return response
        except (TooLarge, WrongCall) as error:
            # No exporter sends it again, and few say so. The error may quote the request.
            why = "too large" if isinstance(error, TooLarge) else "in a form that can't be read"
            losses.note(self._home.path, f"a request with {signal} was {why}, and was refused")
            # Its traceback holds the request, in a cycle that would last until the next collection.
            return refusals.explain(request, error.with_traceback(None))
        answer, media_type = receiving.success(request.headers.get("content-type", ""))
        return Response(answer, media_type=media_type)

    @contextmanager
    def _room(self) -> Iterator[Callable[[int], None]]:
        """Yield a function that takes room for more of one request's bytes."""
        own = 0

        def hold(size: int) -> None:
            nonlocal own
            most = (
                limits.RECEIVER_HELD_LARGE_BYTES
                if own + size > CONNECTION_BYTES + SMALL_BYTES
                else limits.RECEIVER_HELD_BYTES
            )
            if self._held_bytes + size > most:
                raise _Busy
            own, self._held_bytes = own + size, self._held_bytes + size

        try:
            hold(CONNECTION_BYTES)
            yield hold
        finally:
            self._held_bytes -= own

    def _store(self, signal: Signal, body: bytes, headers: Headers) -> None:
        content_type, encoding = headers.get("content-type"), headers.get("content-encoding")
        with Store(self._home) as store:
            receiving.receive(store, signal, body, content_type or "", encoding or "")
        self._received()


def create_run_app(home: Home, port: int, token: str, received: Callable[[], None]) -> Starlette:
    """The receiver alone, for one run."""
    guard = Middleware(Guard, home, port, token)
    return Starlette(routes=Receiver(home, received).routes(), middleware=[guard])


@asynccontextmanager
async def _turn(lane: asyncio.Lock) -> AsyncIterator[None]:
    try:
        async with asyncio.timeout(limits.RECEIVER_QUEUE_SECONDS):
            await lane.acquire()
    except TimeoutError:
        raise _Busy from None
    try:
        yield
    finally:
        lane.release()


async def _read(request: Request, hold: Callable[[int], None]) -> bytes:
    _check_size(int(request.headers.get("content-length", 0)))
    body = io.BytesIO()
    async for chunk in request.stream():
        _check_size(body.tell() + len(chunk))
        hold(len(chunk))
        body.write(chunk)
    return body.getvalue()


def _check_size(size: int) -> None:
    if size > limits.OTLP_BYTES:
        raise TooLarge(f"The request is over {limits.OTLP_BYTES // MIB} MiB. Send smaller batches.")
