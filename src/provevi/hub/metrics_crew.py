"""A crew that tells what it does. Workers load this too, so it leaves Prometheus out."""

import time
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from multiprocessing.connection import Connection
from typing import Any

from provevi.hub.crew import Crew
from provevi.hub.hub import Hub
from provevi.hub.stores import MemberStore
from provevi.hub.worker import Job, Outcome, Worker
from provevi.model.hub import Member

Ended = Callable[[Job, int | None, float], None]  # Its entries, or None if it failed, and seconds.


class MeteredCrew(Crew):
    def __init__(self, hub: Hub, *arguments: Any, **options: Any) -> None:
        super().__init__(hub, *arguments, **options)
        self.waiting = 0
        self.ended: Ended = lambda job, entries, seconds: None
        self._counted = [_CountedWorker(hub) for _ in self._workers]
        self._workers[:] = self._counted
        for each in self._workers:
            self._idle.get()
            self._idle.put(each)

    def restarts(self) -> int:
        return sum(each.restarts for each in self._counted)

    @asynccontextmanager
    async def _turn(self, *arguments: Any) -> AsyncIterator[None]:
        async with AsyncExitStack() as held:
            self.waiting += 1
            try:
                await held.enter_async_context(super()._turn(*arguments))
            finally:
                self.waiting -= 1
            yield

    def _perform(self, job: Job) -> Outcome:
        began, entries = time.monotonic(), None
        outcome = super()._perform((_CountedWork(job[0]), *job[1:]))
        if not outcome.error:
            value, entries = outcome.value
            outcome = outcome._replace(value=value)
        self.ended(job, entries, time.monotonic() - began)
        return outcome


class _CountedWorker(Worker):
    restarts = 0
    _line: Connection | None = None

    def start(self) -> Connection:
        line = super().start()
        self.restarts += self._line not in (None, line)
        self._line = line
        return line


class _CountedWork:
    def __init__(self, work: Callable[..., Any]) -> None:
        self._work, self.__name__ = work, work.__name__

    def __call__(self, hub: Hub, member: Member, store: MemberStore, *more: Any) -> tuple[Any, int]:
        before = store.ledger.appended
        return self._work(hub, member, store, *more), store.ledger.appended - before
