"""The one place where a request finds its store."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager

from starlette.requests import Request

from provevi.api.serving import Served
from provevi.api.store import Store

OPENER = "provevi.opener"  # In a request's scope on a hub: what lends the member's store.


def opened(request: Request) -> AbstractContextManager[Store]:
    opener = request.scope.get(OPENER)
    return opener() if opener else Store(request.app.state.home)


@contextmanager
def served(request: Request) -> Iterator[Served]:
    with opened(request) as store:
        if OPENER in request.scope:
            yield Served(store, request.state.hub.memory, request.state.member.id)
        else:
            yield Served(store, request.app.state.memory)


def has_store(request: Request) -> bool:
    """A hub's own pages are about no one store."""
    return OPENER in request.scope or hasattr(request.app.state, "home")
