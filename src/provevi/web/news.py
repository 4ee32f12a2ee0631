"""Tell open pages which sessions have changed, by server-sent events."""

from starlette.requests import Request


def cursor(request: Request) -> str:
    return ""
