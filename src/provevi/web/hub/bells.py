"""How a hub tells open pages of a change."""

from collections.abc import Callable
from itertools import count

from provevi.model.hub import Member
from provevi.web.bell import Bell


class Bells:
    """`team` rings at each heartbeat, and whenever any member's index has moved on.

    `note_erasure` then gets that member's id and their last erasure.
    """

    def __init__(self, note_erasure: Callable[[int, int], None]) -> None:
        self._note_erasure = note_erasure
        self.team, self._rings = Bell(), count(1)
        self._members: dict[int, Bell] = {}
        self.gaps = 0  # How often news from other replicas may have been missed.

    def of(self, member: Member) -> Bell:
        return self._members.setdefault(member.id, Bell())

    def ring(self, member: Member, cursor: str) -> None:
        self.ring_for(member.id, cursor)

    def ring_for(self, member: int, cursor: str) -> None:
        if cursor != (bell := self._members.setdefault(member, Bell())).cursor:
            self._note_erasure(member, int(cursor.partition(".")[2] or 0))
            bell.ring(cursor)
            self.ring_team()

    def note_gap(self) -> None:
        self.gaps += 1
        self.ring_team()

    def ring_team(self) -> None:
        self.team.ring(str(next(self._rings)))
