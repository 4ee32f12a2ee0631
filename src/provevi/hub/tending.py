"""A running hub's housekeeping. The workers do the work."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable
from datetime import datetime, timedelta

from provevi.api.erasing.steady_time import Horizon
from provevi.errors import ProveviError, Unavailable
from provevi.hub import accesses, erasing, jobs
from provevi.hub.crew import Crew
from provevi.hub.hub import Hub
from provevi.model.hub import Member

ACCESS_SECONDS = 2
TIDY_SECONDS = 60
PRUNE_EVERY = timedelta(days=1)
STUCK_SECONDS = 10
QUEUED_LOGGINGS = 3

log = logging.getLogger("provevi.hub")


class Tender:
    """What it remembers only saves work: every replica visits every member."""

    def __init__(self, hub: Hub, crew: Crew, chores: Crew) -> None:
        self._hub, self._crew, self._chores = hub, crew, chores
        self._pruned: dict[int, tuple[int, datetime]] = {}  # The last setting and horizon.
        self._horizon = Horizon(hub.home)
        self._refused: dict[int, float] = {}

    async def run(self) -> None:
        await asyncio.gather(
            _repeat(self.log_accesses, ACCESS_SECONDS),
            _repeat(self.catch_up, ACCESS_SECONDS),
            _repeat(self.tidy, TIDY_SECONDS),
            _repeat(self.prune, TIDY_SECONDS),
            _repeat(self.end_stuck, STUCK_SECONDS),
        )

    async def log_accesses(self) -> None:
        """A few are in the queue at a time, so that no member's batch waits for them all."""
        places = asyncio.Semaphore(QUEUED_LOGGINGS)

        async def log_for(member: Member) -> None:
            async with places:
                is_due = time.monotonic() > self._refused.get(member.id, 0)
                job = jobs.log_accesses, member, ()
                if is_due and not await _attempt(member, self._crew.run_within(None, job)):
                    self._refused[member.id] = time.monotonic() + TIDY_SECONDS

        if waiting := await asyncio.to_thread(accesses.waiting, self._hub.registry):
            due = [member for member in await self._members() if member.id in waiting]
            await asyncio.gather(*map(log_for, due))

    async def catch_up(self) -> None:
        for member in await self._members() if self._hub.behind else ():
            if member.id in self._hub.behind:
                await _attempt(member, self._chores.run(jobs.catch_up, member))
                self._hub.behind.discard(member.id)

    async def tidy(self) -> None:
        for member in await self._members():
            await _attempt(member, self._chores.run(jobs.tend, member))

    async def prune(self) -> None:
        for member in await self._members():
            # Anew for each member, so that an admin who takes a mistake back stops the round.
            days = await asyncio.to_thread(erasing.retention_days, self._hub.registry)
            before = await asyncio.to_thread(self._horizon.at, days)
            if not days or not before:
                return
            last_days, last_before = self._pruned.get(member.id, (0, before))
            if days != last_days or abs(before - last_before) > PRUNE_EVERY:
                job = self._chores.run(jobs.apply_retention, member, days, before.isoformat())
                if await _attempt(member, job):
                    self._pruned[member.id] = days, before

    async def end_stuck(self) -> None:
        if cluster := self._hub.cluster:
            await asyncio.to_thread(cluster.connect("public").end_stuck)

    async def _members(self) -> list[Member]:
        return await asyncio.to_thread(self._hub.members.all)


async def _repeat(work: Callable[[], Awaitable[None]], seconds: float) -> None:
    while True:
        await asyncio.sleep(ACCESS_SECONDS)  # At a start, those who have waited come first.
        try:
            await work()
        except Unavailable as error:
            log.warning("Housekeeping is put off: %s", error)
        except Exception:
            log.exception("Housekeeping failed")
        await asyncio.sleep(seconds - ACCESS_SECONDS)


async def _attempt(member: Member, job: Awaitable[object]) -> bool:
    """One member's fault holds up no other. A job returns False if another replica was at it."""
    try:
        return await job is not False
    except ProveviError as error:
        log.warning("Housekeeping for %s is put off: %s", member.name, error)
        return False
