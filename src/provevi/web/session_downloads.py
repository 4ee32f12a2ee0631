"""A session as a file to save: a document, or a bundle."""

import re
from collections.abc import Callable, Iterator
from itertools import chain

from starlette.requests import Request
from starlette.responses import Response, StreamingResponse
from starlette.routing import Route

from provevi.api import documents
from provevi.api.store import Store
from provevi.model.views import Filters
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
        session = documents.session_id(store, request.path_params["session"])

    def chunks() -> Iterator[bytes]:
        waiting = bytearray()
        with opened(request) as store:
            for piece in pieces(store, session):
                waiting += piece
                if len(waiting) >= CHUNK_BYTES:
                    yield bytes(waiting)
                    waiting.clear()
        yield bytes(waiting)

    rest = chunks()
    first = next(rest)  # Once the answer has begun, a refusal can't be told any more.
    name = re.sub(r"[^A-Za-z0-9-]", "_", session[:80])
    headers = {"Content-Disposition": f'attachment; filename="session-{name}{suffix}"'}
    return StreamingResponse(chain([first], rest), headers=headers, media_type=media_type)


ROUTES = [Route("/exports/{session:path}", export), Route("/bundles/{session:path}", bundle)]
