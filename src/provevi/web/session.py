"""A session's page, and the pieces that it fetches as it is read."""

import re
from collections.abc import Iterable
from functools import partial
from itertools import dropwhile
from typing import TYPE_CHECKING

from starlette.requests import Request
from starlette.responses import HTMLResponse, PlainTextResponse, Response
from starlette.routing import Route

from provevi.api import documents
from provevi.documents.outline import MAIN, Outline, Part
from provevi.errors import TooLarge
from provevi.model.transcripts import Excerpt
from provevi.web import rendering, session_downloads
from provevi.web.opening import opened

if TYPE_CHECKING:
    from provevi.documents.drawing import Drawing

FIRST_ROWS = 40  # Enough to fill a screen. The page fetches the rest as it is scrolled to.
MOST_PARTS = 12
LATEST_PARTS = 3
MOST_WORDS = 12


def session(request: Request) -> Response:
    from markupsafe import Markup

    at = request.query_params.get("at", "")
    with opened(request) as store:
        transcript = documents.opening(store, request.path_params["session"], at)
        outline = Outline(transcript)
        drawing, parts = _drawing(request, outline, at), outline.threads[MAIN]
        if at:
            filled = {part.id for part in outline.path_to(at)}
        else:
            filled = _screenful(parts[::-1] if transcript.state else parts)
        drawn = Markup("".join(drawing.parts(parts, filled)))
    return rendering.page(
        request,
        "session.html",
        session=transcript.session,
        transcript=transcript,
        drawing=drawing,
        parts=drawn,
        at=at,
    )


def renewed(request: Request) -> Response:
    """All that may have changed: the header, the overview, and each part's version."""
    with opened(request) as store:
        outline = Outline(documents.transcript(store, request.path_params["session"]))
    drawing = _drawing(request, outline)
    places = "".join(drawing.parts(outline.threads[MAIN], ()))
    return HTMLResponse(f'{drawing.header()}{drawing.overview()}<div id="parts">{places}</div>')


def parts(request: Request) -> Response:
    """The parts with each `id`, the one that holds `at`, or those from `since` on.

    One that is gone is left out. Each `period` is that of one of the parts.
    """
    query = request.query_params
    wanted, at, since = query.getlist("id"), query.get("at", ""), query.get("since", "")
    if len(wanted) > MOST_PARTS:
        raise TooLarge(f"Ask for at most {MOST_PARTS} parts at a time.")
    times = [int(ms) for ms in re.findall(r"\b[0-9]{1,15}\b", " ".join(query.getlist("period")))]
    last_ms = None if since else max(times, default=None)
    excerpt = Excerpt({at, since, *wanted}, bool(since), min(times, default=0), last_ms)
    with opened(request) as store:
        outline = Outline(documents.transcript(store, request.path_params["session"], excerpt))
        if at:
            filled = outline.path_to(at)
            shown = filled[-1:]
        elif since:
            shown = list(dropwhile(lambda part: part.id != since, outline.threads[MAIN]))
            filled = shown[-LATEST_PARTS:]
        else:
            shown = filled = list(filter(None, map(outline.find, wanted)))
        drawn = _drawing(request, outline).parts(shown, {part.id for part in filled})
        return HTMLResponse("".join(drawn))


def body(request: Request) -> Response:
    """What a row shows when it is opened: all its texts, or that of `field`."""
    from provevi.documents import drawing

    named, only = request.path_params, request.query_params.get("field")
    with opened(request) as store:
        agent, activity = documents.activity(store, named["session"], named["activity"])
    texts = {name: text for name, text in (activity.content or {}).items() if only in (None, name)}
    link = partial(rendering.address, request)
    return HTMLResponse(
        drawing.body(named["session"], agent, activity, texts, link, drawing.clipper())
    )


def text(request: Request) -> Response:
    """The whole of a text that a page has clipped."""
    named = request.path_params
    with opened(request) as store:
        found = documents.text(store, named["session"], named["activity"], named["field"])
    return PlainTextResponse(found)


def _drawing(request: Request, outline: Outline, at: str = "") -> "Drawing":
    from provevi.documents.drawing import Drawing  # A recorder that shows no page stays small.

    words = re.findall(r"\w+", request.query_params.get("q", ""))[:MOST_WORDS]
    link = partial(rendering.address, request)
    return Drawing(outline, link, at, words, request.path_params["session"])


def _screenful(parts: Iterable[Part]) -> set[str]:
    found, rows = set(), 0
    for part in parts:
        if rows >= FIRST_ROWS:
            break
        found.add(part.id)
        rows += len(part.activities) + part.said // 200
    return found


ROUTES = [
    Route("/sessions/{session:path}", session),
    Route("/transcripts/{session:path}", renewed),
    Route("/parts/{session:path}", parts),
    Route("/bodies/{session:path}/{activity}", body),
    Route("/texts/{session:path}/{activity}/{field}", text),
    *session_downloads.ROUTES,
]
