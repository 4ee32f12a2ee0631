"""A running hub's housekeeping. The workers do the work."""

import asyncio
import logging
from collections.abc import Awaitable, Callable

from provevi.errors import ProveviError
from provevi.hub import accesses, jobs
from provevi.hub.crew import Crew
from provevi.hub.hub import Hub
from provevi.model.hub import Member

ACCESS_SECONDS = 2
TIDY_SECONDS = 60

log = logging.getLogger("provevi.hub")


class Tender:
    def __init__(self, hub: Hub, crew: Crew, chores: Crew) -> None:
        self._hub, self._crew, self._chores = hub, crew, chores
        self._written: dict[int, tuple[int, bool]] = {}

    async def run(self) -> None:
        await asyncio.gather(
            _repeat(self.log_accesses, ACCESS_SECONDS), _repeat(self.tidy, TIDY_SECONDS)
        )

    async def log_accesses(self) -> None:
        if waiting := accesses.waiting(self._hub.registry):
            for member in self._hub.members.all():
                if member.id in waiting:
                    await _attempt(member, self._crew.run(jobs.log_accesses, member))

    async def tidy(self) -> None:
        for member in self._hub.members.all():
            await _attempt(member, self._chores.run(jobs.tidy, member, False))


async def _repeat(work: Callable[[], Awaitable[None]], seconds: float) -> None:
    while True:
        try:
            await work()
        except Exception:
            log.exception("Housekeeping failed")
        await asyncio.sleep(seconds)


async def _attempt(member: Member, job: Awaitable[object]) -> bool:
    """One member's fault holds up no other."""
    try:
        await job
    except ProveviError as error:
        log.warning("Housekeeping for %s is put off: %s", member.name, error)
        return False
    return True
