"""OTLP over HTTP."""

import asyncio
from collections.abc import Callable
from functools import partial
from typing import get_args

from starlette.applications import Starlette
from starlette.datastructures import Headers
from starlette.middleware import Middleware
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Route

from provevi import limits
from provevi.api import receiving
from provevi.api.receiving import Signal
from provevi.api.store import Store
from provevi.errors import TooLarge
from provevi.home import Home
from provevi.web import refusals
from provevi.web.guard import Guard

AT_ONCE = 4  # Requests whose bodies are in memory.
QUEUE_SECONDS = 1.0  # An agent that is exiting won't retry, so a burst waits a little.
UPLOAD_SECONDS = 10.0


class Receiver:
    def __init__(self, home: Home, received: Callable[[], None]) -> None:
        self._home, self._received = home, received
        self._places = asyncio.Semaphore(AT_ONCE)

    def routes(self) -> list[Route]:
        return [
            Route(f"/v1/{signal}", partial(self._export, signal), methods=["POST"])
            for signal in get_args(Signal)
        ]

    async def _export(self, signal: Signal, request: Request) -> Response:
        try:
            await asyncio.wait_for(self._places.acquire(), QUEUE_SECONDS)
        except TimeoutError:
            return refusals.refuse(request, 503, "The recorder is busy. Try again.")
        try:
            body = await asyncio.wait_for(_read(request), UPLOAD_SECONDS)
            # These threads aren't the ones that serve pages, so slow queries can't use them up.
            await asyncio.to_thread(self._store, signal, body, request.headers)
        except (TimeoutError, ClientDisconnect):
            return refusals.refuse(request, 503, "The body didn't arrive whole. Try again.")
        finally:
            self._places.release()
        answer, media_type = receiving.success(request.headers.get("content-type", ""))
        return Response(answer, media_type=media_type)

    def _store(self, signal: Signal, body: bytes, headers: Headers) -> None:
        content_type, encoding = headers.get("content-type"), headers.get("content-encoding")
        with Store(self._home) as store:
            receiving.receive(store, signal, body, content_type or "", encoding or "")
        self._received()


def create_run_app(home: Home, port: int, token: str, received: Callable[[], None]) -> Starlette:
    """The receiver alone, for one run."""
    guard = Middleware(Guard, home, port, token)
    return Starlette(routes=Receiver(home, received).routes(), middleware=[guard])


async def _read(request: Request) -> bytes:
    body = bytearray()
    async for chunk in request.stream():
        if len(body) + len(chunk) > limits.OTLP_BYTES:
            most = limits.OTLP_BYTES // limits.MIB
            raise TooLarge(f"The request is over {most} MiB. Send smaller batches.")
        body += chunk
    return bytes(body)
