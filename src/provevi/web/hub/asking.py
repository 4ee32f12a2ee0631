"""Ask the registry from the event loop, which a database that has fallen silent mustn't stop."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar, TypeVarTuple

from starlette.requests import Request

from provevi.errors import Unavailable

T = TypeVar("T")
Ts = TypeVarTuple("Ts")

ANSWER_SECONDS = 8

# Of their own, as pages may hold all the others.
_threads = ThreadPoolExecutor(2, "registry")


async def ask(request: Request, read: Callable[[*Ts], T], *arguments: *Ts) -> T:
    if not request.state.hub.cluster:  # A file answers sooner than a thread would start to ask.
        return read(*arguments)
    try:
        async with asyncio.timeout(ANSWER_SECONDS):
            return await asyncio.get_running_loop().run_in_executor(_threads, read, *arguments)
    except TimeoutError:
        raise Unavailable("The database is unavailable: it doesn't answer. Try again.") from None
