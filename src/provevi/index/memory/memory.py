"""What a serving process remembers between questions. All of it is checked before it is used."""

import threading
from collections.abc import Hashable, Iterator
from contextlib import contextmanager

from provevi.index.memory.memo import Memo
from provevi.index.memory.running import Running

OWN = 0  # In place of a member's id, outside a hub.
MOST_REPORTS = 12


class Memory:
    """For any number of threads."""

    def __init__(self) -> None:
        self._memos: dict[int, Memo] = {}
        self._reports: dict[Hashable, Running] = {}
        self._keeping, self._reporting = threading.Lock(), threading.Lock()

    def memos(self) -> dict[int, Memo]:
        """Take them before a snapshot, as a memo can't be brought back to an earlier state."""
        return self._memos.copy()

    def keep(self, member: int, memo: Memo, earlier: Memo | None) -> None:
        """Of two questions at once, the one that has seen more leaves its memo."""
        with self._keeping:
            held = self._memos.get(member)
            if held is earlier or (held and held.position.watermark < memo.position.watermark):
                self._memos[member] = memo
                if held and held.position.build != memo.position.build:
                    self._reports = {}

    def note_erasure(self, member: int, last_erasure: int) -> None:
        """Forget all that is from before it. 0 is none."""
        with self._keeping:
            held = self._memos.get(member)
            if held and (held.position.last_erasure or 0) < last_erasure:
                del self._memos[member]
                self._reports = {}

    @contextmanager
    def running(self, question: Hashable) -> Iterator[Running]:
        """Lend the sums that the question was last answered from. After a fault they are gone.

        None is for one member's. Those would push out the team's sums, which are dear to make.
        """
        if question is None:
            yield Running()
            return
        with self._reporting:
            reports = self._reports
            yield (running := reports.pop(question, None) or Running())
            reports[question] = running
            if len(reports) > MOST_REPORTS:
                del reports[next(iter(reports))]
