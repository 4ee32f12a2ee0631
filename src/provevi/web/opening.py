"""The one place where a request finds its store."""

from starlette.requests import Request

from provevi.api.store import Store


def opened(request: Request) -> Store:
    return Store(request.app.state.home)
