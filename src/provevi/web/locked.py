"""Style the page of someone who is turned away, and so can't load a style sheet."""

from base64 import b64encode
from functools import cache
from hashlib import sha256
from importlib.resources import files

from starlette.datastructures import MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

SHEETS = (("provevi.documents", "theme.css"), ("provevi.web", "locked.css"))


@cache
def style() -> str:
    return "".join((files(at) / "static" / name).read_text("utf-8") for at, name in SHEETS)


class Styling:
    """Let a refusal use that one inline style, by its hash, in place of the server's sheets."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_styled(message: Message) -> None:
            if message.get("status") in (401, 403):
                headers, name = MutableHeaders(scope=message), "Content-Security-Policy"
                digest = b64encode(sha256(style().encode()).digest()).decode()
                allowed = f"style-src 'sha256-{digest}'"
                headers[name] = headers[name].replace("style-src 'self'", allowed)
            await send(message)

        await self._app(scope, receive, send_styled)
