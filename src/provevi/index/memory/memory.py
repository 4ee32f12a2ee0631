"""What a serving process remembers between questions. All of it is checked before it is used."""

import threading
from collections.abc import Hashable, Iterator, Mapping
from contextlib import contextmanager
from itertools import starmap

from provevi.index.memory.memo import Memo
from provevi.index.memory.running import Running

OWN = 0  # In place of a member's id, outside a hub.
MOST_REPORTS = 12


class Memory:
    """For any number of threads."""

    def __init__(self) -> None:
        self._memos: dict[int, Memo] = {}
        self._erasures: dict[int, int] = {}
        self._reports: dict[Hashable, Running] = {}
        self._keeping, self._reporting = threading.Lock(), threading.Lock()

    def memos(self) -> dict[int, Memo]:
        """Take them before a snapshot, as a memo can't be brought back to an earlier state."""
        return self._memos.copy()

    def keep(self, member: int, memo: Memo, earlier: Memo | None) -> None:
        """Of two questions at once, the one that has seen more leaves its memo."""
        with self._keeping:
            if self._is_outdated(member, memo):
                return
            held = self._memos.get(member)
            if held is earlier or (held and held.position.watermark < memo.position.watermark):
                self._memos[member] = memo
                if held and held.position.build != memo.position.build:
                    self._reports = {}

    def note_erasure(self, member: int, last_erasure: int) -> None:
        """Forget all that is from before it, also in questions that are under way. 0 is none."""
        with self._keeping:
            if last_erasure > self._erasures.get(member, 0):
                self._erasures[member], self._reports = last_erasure, {}
                if (held := self._memos.get(member)) and self._is_outdated(member, held):
                    del self._memos[member]

    @contextmanager
    def running(self, question: Hashable, memos: Mapping[int, Memo]) -> Iterator[Running]:
        """Lend the sums that the question was last answered from. After a fault they are gone.

        Those of one member of a hub aren't kept. They would push out a team's, which are dear.
        """
        if len(memos) < 2 and OWN not in memos:
            yield Running()
            return
        with self._reporting:
            reports, key = self._reports, (question, *memos)
            yield (running := reports.pop(key, None) or Running())
            if not any(starmap(self._is_outdated, memos.items())):
                reports[key] = running
            if len(reports) > MOST_REPORTS:
                del reports[next(iter(reports))]

    def _is_outdated(self, member: int, memo: Memo) -> bool:
        return (memo.position.last_erasure or 0) < self._erasures.get(member, 0)
