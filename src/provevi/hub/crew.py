"""Share workers fairly among the members."""

import asyncio
import time
from collections import defaultdict
from collections.abc import AsyncIterator, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack, asynccontextmanager
from queue import SimpleQueue
from typing import Concatenate, ParamSpec, TypeVar, cast

from provevi.errors import ProveviError
from provevi.hub import worker
from provevi.hub.hub import Hub
from provevi.hub.stores import MemberStore
from provevi.hub.worker import Job, Outcome, Worker
from provevi.model.hub import Member

P = ParamSpec("P")
T = TypeVar("T")

Changed = Callable[[Member, str], None]  # Gets the cursor of the member's index after each job.
Ended = Callable[[Job, Outcome, float], None]  # Also gets how many seconds the job took.


class Overloaded(ProveviError):
    """No worker was free in time."""


class Crew:
    """A member has one job under way at most, so the members that wait take turns.

    With no `processes`, jobs run on a thread of this one.
    """

    def __init__(
        self,
        hub: Hub,
        processes: int,
        changed: Changed,
        queue_seconds: float | None = None,
        job_seconds: float | None = None,
    ) -> None:
        self._hub, self._changed = hub, changed
        self._queue_seconds, self._job_seconds = queue_seconds, job_seconds
        self._workers = [Worker(hub) for _ in range(processes)]
        self._idle = SimpleQueue[Worker]()
        for each in self._workers:
            self._idle.put(each)
        self._threads = ThreadPoolExecutor(processes or 1, "crew")
        self._places = asyncio.Semaphore(processes or 1)
        self._turns = defaultdict[int, asyncio.Lock](asyncio.Lock)
        self.waiting = 0  # Jobs that haven't had their turn.
        self.ended: Ended = lambda job, outcome, seconds: None

    def start(self) -> None:
        """Otherwise each process starts with its first job."""
        for each in self._workers:
            each.start()

    def close(self) -> None:
        for each in self._workers:
            each.dismiss()
        self._threads.shutdown(cancel_futures=True)
        for each in self._workers:
            each.close()

    def restarts(self) -> int:
        return sum(max(each.starts - 1, 0) for each in self._workers)

    async def run(
        self,
        work: Callable[Concatenate[Hub, Member, MemberStore, P], T],
        member: Member,
        *args: P.args,
        **_: P.kwargs,
    ) -> T:
        return cast(T, await self.run_within(self._queue_seconds, (work, member, args)))

    async def run_within(self, queue_seconds: float | None, job: Job) -> object:
        async with self._turn(member := job[1], queue_seconds):
            loop = asyncio.get_running_loop()
            outcome = await loop.run_in_executor(self._threads, self._perform, job)
        if outcome.is_behind:
            self._hub.behind.add(member.id)
        if outcome.error:
            raise outcome.error
        self._hub.tell(member, outcome.cursor or "")
        self._changed(member, outcome.cursor or "")
        return outcome.value

    @asynccontextmanager
    async def _turn(self, member: Member, seconds: float | None) -> AsyncIterator[None]:
        async with AsyncExitStack() as held:
            self.waiting += 1
            try:
                async with asyncio.timeout(seconds):
                    await held.enter_async_context(self._turns[member.id])
                    await held.enter_async_context(self._places)
            except TimeoutError:
                raise Overloaded("The hub is busy. Try again.") from None
            finally:
                self.waiting -= 1
            yield

    def _perform(self, job: Job) -> Outcome:
        began = time.monotonic()
        outcome = self._hand_over(job)
        self.ended(job, outcome, time.monotonic() - began)
        return outcome

    def _hand_over(self, job: Job) -> Outcome:
        if not self._workers:
            return worker.perform(self._hub, job)
        idle = self._idle.get()
        try:
            return idle.perform(job, self._job_seconds)
        finally:
            self._idle.put(idle)
