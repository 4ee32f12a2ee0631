"""Limits on how often, and how much, each caller may send."""

import asyncio
import io
import math
import time
from collections import Counter
from collections.abc import AsyncIterator, Hashable, Iterator
from contextlib import asynccontextmanager, contextmanager
from typing import NamedTuple, TypeVar

import msgspec
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request

from provevi import limits
from provevi.errors import TooLarge, WrongCall
from provevi.model.hub import Member

T = TypeVar("T")

MOST_KEYS = 10_000
AT_ONCE = {"pages": 6}


class Rates(NamedTuple):
    """For each member and second."""

    requests: float = limits.MEMBER_REQUESTS
    megabytes: float = limits.MEMBER_MEGABYTES


class Allowance:
    """A token bucket for each key. It may be overdrawn, so that any one body can get through."""

    def __init__(self, per_second: float, most: float) -> None:
        self._per_second, self._most = per_second, most
        self._used: dict[Hashable, tuple[float, float]] = {}

    def spend(self, key: Hashable, amount: float = 1) -> None:
        used = self._in_use(key) + amount
        self._used.pop(key, None)
        self._used[key] = used, time.monotonic()
        if len(self._used) > MOST_KEYS:
            del self._used[next(iter(self._used))]

    def wait_seconds(self, key: Hashable) -> int:
        return max(0, math.ceil((self._in_use(key) + 1 - self._most) / self._per_second))

    def check(self, key: Hashable, message: str) -> None:
        if seconds := self.wait_seconds(key):
            raise HTTPException(429, message, {"Retry-After": str(seconds)})

    def _in_use(self, key: Hashable) -> float:
        used, at = self._used.get(key, (0, 0))
        return max(0, used - (time.monotonic() - at) * self._per_second)


class Limits:
    """For the event loop's thread only."""

    def __init__(self, rates: Rates) -> None:
        per_second = rates.megabytes * 1e6
        self.guesses = Allowance(1 / limits.GUESS_SECONDS, limits.GUESSES)
        self._requests = Allowance(rates.requests, max(1, rates.requests * limits.BURST_SECONDS))
        self._bytes = Allowance(per_second, per_second * limits.BURST_SECONDS)
        self._open, self._held = Counter[tuple[int, str]](), Counter[int]()
        self._turns: dict[tuple[int, str], asyncio.Semaphore] = {}

    @contextmanager
    def request(self, member: Member, lane: str) -> Iterator[None]:
        """Each lane has its own allowance, so that busy agents don't shut a member out of pages."""
        self._requests.check(key := (member.id, lane), "This member sends too often. Slow down")
        if self._open[key] >= limits.MEMBER_OPEN_REQUESTS:
            raise HTTPException(429, "This member has too many requests open", _SOON)
        self._requests.spend(key)
        self._open[key] += 1
        try:
            yield
        finally:
            self._open[key] -= 1

    def turn(self, member: Member, lane: str) -> asyncio.Semaphore:
        """A request holds one while it needs a thread, so that no member takes them all."""
        return self._turns.setdefault((member.id, lane), asyncio.Semaphore(AT_ONCE.get(lane, 1)))

    @asynccontextmanager
    async def body(self, request: Request, most_bytes: int) -> AsyncIterator[bytes]:
        """Read a body, which counts against its sender until this ends."""
        key, body = request.state.caller.id, io.BytesIO()
        _check_size(declared := int(request.headers.get("content-length", 0)), most_bytes)
        self._bytes.check(key, "This member sends too much data. Slow down")
        self._check_room(key, declared)
        try:
            async for chunk in chunks(request, most_bytes):
                self._check_room(key, len(chunk))
                self._bytes.spend(key, len(chunk))
                self._held[key] += body.write(chunk)
            yield body.getvalue()
        finally:
            self._held[key] -= body.tell()

    def _check_room(self, key: int, size: int) -> None:
        if (own := self._held[key] + size) > limits.MEMBER_HELD_BYTES:
            raise HTTPException(429, "This member has too much data waiting", _SOON)
        if own > limits.MEMBER_ASSURED_BYTES and self._held.total() + size > limits.HUB_HELD_BYTES:
            raise HTTPException(503, "The hub is busy. Try again")


async def chunks(request: Request, most_bytes: int) -> AsyncIterator[bytes]:
    _check_size(int(request.headers.get("content-length", 0)), most_bytes)
    stream, size, began = request.stream(), 0, asyncio.get_running_loop().time()
    while True:
        due = began + limits.HUB_UPLOAD_SECONDS + size / limits.HUB_UPLOAD_BYTES
        try:
            async with asyncio.timeout_at(due):
                chunk = await anext(stream, None)
        except (TimeoutError, ClientDisconnect):
            closing = {"Connection": "close"}
            raise HTTPException(503, "The body didn't arrive whole. Try again", closing) from None
        if chunk is None:
            return
        _check_size(size := size + len(chunk), most_bytes)
        yield chunk


async def small_body(request: Request, most_bytes: int = limits.FORM_BYTES) -> bytes:
    return b"".join([chunk async for chunk in chunks(request, most_bytes)])


async def json_body(request: Request, kind: type[T], most_bytes: int = limits.FORM_BYTES) -> T:
    try:
        return msgspec.json.decode(await small_body(request, most_bytes) or b"{}", type=kind)
    except (msgspec.DecodeError, ValueError, RecursionError) as error:
        raise WrongCall(f"The request's JSON is wrong: {str(error)[:200]}.") from None


def _check_size(size: int, most_bytes: int) -> None:
    if size > most_bytes:
        raise TooLarge(f"The request is over {most_bytes:,} bytes. Send less at a time.")


_SOON = {"Retry-After": "1"}
