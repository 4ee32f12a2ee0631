"""Keep what a serving process remembers near to now, so that a page after a pause is quick too."""

import asyncio
import logging

from provevi.api.store import EVERYTHING
from provevi.errors import Unavailable
from provevi.hub.hub import Hub
from provevi.hub.team.opening import opened
from provevi.hub.team.part import Part
from provevi.model.hub import Member

ROUND_SECONDS = 60

log = logging.getLogger("provevi.hub")


async def keep_warm(hub: Hub) -> None:
    while True:
        try:
            for member in await asyncio.to_thread(hub.members.all):
                await asyncio.to_thread(warm, hub, member)
        except Unavailable:
            pass  # Housekeeping tells of an outage.
        except Exception:
            log.exception("Can't prepare the team's answers")
        await asyncio.sleep(ROUND_SECONDS)


def warm(hub: Hub, member: Member) -> None:
    """One at a time, as an erasure has to wait for a snapshot. No one is shown anything."""

    def read(part: Part) -> None:
        part.by_day(part.select(EVERYTHING, erased_too=True))
        part.memo.vocabulary.catch_up(part.db)

    with opened(hub, [member]) as team:
        team.each(read)
