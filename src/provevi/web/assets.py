"""Style sheets and scripts."""

from starlette.datastructures import MutableHeaders
from starlette.routing import Mount
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp, Message, Receive, Scope, Send

KEPT_SECONDS = 60  # Short, as an upgrade changes them under the same names.


class Caching:
    """They hold nothing recorded, so unlike every other answer a browser may keep them."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_kept(message: Message) -> None:
            is_asset = isinstance(scope.get("endpoint"), StaticFiles)
            if is_asset and message.get("status") in (200, 304):
                MutableHeaders(scope=message)["Cache-Control"] = f"private, max-age={KEPT_SECONDS}"
            await send(message)

        await self._app(scope, receive, send_kept)


ROUTES = [
    Mount("/static/documents", StaticFiles(packages=[("provevi.documents", "static")])),
    Mount("/static", StaticFiles(packages=[("provevi.web", "static")])),
]
