"""A session as a file to save: a document, or a bundle."""

import asyncio
import re
import threading
from collections.abc import Callable, Generator, Iterator
from itertools import chain

from starlette.requests import Request
from starlette.responses import Response, StreamingResponse
from starlette.routing import Route
from starlette.types import Receive, Scope, Send

from provevi.api import documents
from provevi.api.store import Store
from provevi.model.views import Filters
from provevi.model.wording import qualified
from provevi.web import parameters
from provevi.web.opening import opened

CHUNK_BYTES = 64 * 1024
MEDIA_TYPES = {"markdown": "text/markdown", "jsonl": "application/jsonl", "html": "text/html"}


def export(request: Request) -> Response:
    parameters.allow(request, "format", "content")
    format = parameters.choice(request, "format", documents.FORMATS, "markdown")
    content = parameters.choice(request, "content", documents.CONTENT_MODES, "redact")

    def pieces(store: Store, session: str) -> Iterator[bytes]:
        return documents.export(store, format, Filters(session=session), content)

    return _download(request, pieces, documents.SUFFIXES[format], MEDIA_TYPES[format])


def bundle(request: Request) -> Response:
    from provevi.api import bundling

    return _download(request, bundling.stream, ".zip", "application/zip")


def _download(
    request: Request, pieces: Callable[[Store, str], Iterator[bytes]], suffix: str, media_type: str
) -> Response:
    with opened(request) as store:
        agent, session = documents.identify(store, request.path_params["session"])

    def chunks() -> Generator[bytes, None, None]:
        waiting = bytearray()
        with opened(request) as store:
            for piece in pieces(store, qualified(agent, session)):
                waiting += piece
                if len(waiting) >= CHUNK_BYTES:
                    yield bytes(waiting)
                    waiting.clear()
        yield bytes(waiting)

    name = re.sub(r"[^A-Za-z0-9-]", "_", session[:80])
    headers = {"Content-Disposition": f'attachment; filename="session-{name}{suffix}"'}
    return _Download(chunks(), headers, media_type)


class _Download(StreamingResponse):
    """However it ends, it lets go of its snapshot, which an erasure would have to wait for."""

    def __init__(
        self, chunks: Generator[bytes, None, None], headers: dict[str, str], media_type: str
    ) -> None:
        self._chunks, self._lock = chunks, threading.Lock()
        first = next(chunks)  # Once the answer has begun, a refusal can't be told any more.
        super().__init__(chain([first], iter(self._next, None)), 200, headers, media_type)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            await super().__call__(scope, receive, send)
        finally:
            asyncio.get_running_loop().run_in_executor(None, self._close)

    def _next(self) -> bytes | None:
        with self._lock:
            return next(self._chunks, None)

    def _close(self) -> None:
        with self._lock:
            self._chunks.close()


ROUTES = [Route("/exports/{session:path}", export), Route("/bundles/{session:path}", bundle)]
