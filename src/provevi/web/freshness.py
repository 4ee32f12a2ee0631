"""Tell each page how far the index is."""

from starlette.requests import Request
from starlette.types import ASGIApp, Receive, Scope, Send

from provevi.web.bell import CURSOR
from provevi.web.rendering import fragment, section


class Freshness:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        answer, bell = self._app, scope["app"].state.bell
        if (backlog := bell.backlog) and scope["type"] == "http" and _is_visit(Request(scope)):
            answer = fragment(Request(scope), "indexing.html", backlog=backlog)
            answer.headers["Refresh"] = "1"
        else:
            # Before the page asks its questions, so that no change falls in between.
            scope[CURSOR] = bell.cursor
        await answer(scope, receive, send)


def _is_visit(request: Request) -> bool:
    is_navigation = request.headers.get("accept", "").startswith("text/html")
    return is_navigation and section(request) in ("", "sessions", "usage", "search", "objectives")
