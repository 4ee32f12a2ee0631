"""Let many stores' questions share their round trips, though each is asked by plain code.

Each task is a greenlet, which pauses at a question until all the others have come to theirs.
"""

from collections.abc import Callable, Sequence
from typing import TypeVar

from greenlet import getcurrent, greenlet

from provevi.database.interface import Row
from provevi.database.postgres.link import Asked, Link

T = TypeVar("T")

MOST_TASKS = 64  # At once, as all their rows are held together.


class NeedsSavepoint(BaseException):
    """Savepoints don't interleave. No task is to catch this."""


class Task(greenlet):
    link: Link

    def ask(self, schema: str, questions: Sequence[Asked]) -> list[list[Row]]:
        assert self.parent is not None
        answers: list[list[Row]] = self.parent.switch((schema, questions))
        return answers


def current(link: Link | None) -> Task | None:
    """Return the running task, unless a transaction on another link is in the way."""
    task = getcurrent()
    return task if isinstance(task, Task) and link in (None, task.link) else None


def run(link: Link, calls: Sequence[Callable[[], T]]) -> list[T]:
    shares = (calls[at : at + MOST_TASKS] for at in range(0, len(calls), MOST_TASKS))
    return [result for share in shares for result in _run(link, share)]


def _run(link: Link, calls: Sequence[Callable[[], T]]) -> list[T]:
    tasks = [Task(call) for call in calls]
    try:
        said = {}  # By each task, last: its result if it has ended, or else its questions.
        for task in tasks:
            task.link = link
            said[task] = task.switch()
        while waiting := [task for task in tasks if not task.dead]:
            answers = link.answers([said[task] for task in waiting])
            for task, own in zip(waiting, answers, strict=True):
                said[task] = task.switch(own)
        return list(said.values())
    finally:
        for task in tasks:
            if not task.dead:
                task.throw()
