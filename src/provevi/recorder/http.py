"""Serve an application on a socket that is already listening, until the process ends."""

import asyncio
import socket

import uvicorn
from starlette.types import ASGIApp


class _Server(uvicorn.Server):
    async def main_loop(self) -> None:
        await asyncio.Event().wait()  # Its own wakes ten times a second, to look for a signal.


def serve(app: ASGIApp, listener: socket.socket) -> None:
    settings = uvicorn.Config(
        app, lifespan="off", ws="none", log_config=None, access_log=False, server_header=False
    )
    _Server(settings).run([listener])
