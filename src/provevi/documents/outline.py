"""Cut a transcript into parts that can be drawn, loaded and renewed each on its own.

A thread is the main conversation, or that of one subagent. It is a flat list of parts.
"""

from collections.abc import Iterator
from functools import cached_property

from msgspec import Struct

from provevi.errors import NotFound
from provevi.model.transcripts import Transcript
from provevi.model.views import Activity

MAIN = ""  # The thread of no subagent. The others go by their subagent's id.

# A part ends at the first of these, which bounds the time and memory that it takes.
MOST_ROWS = 60
MOST_SAID = 20_000
MOST_CHARACTERS = 2_000_000


class Part(Struct):
    thread: str
    activities: list[Activity] = []
    said: int = 0  # Characters that are shown unfolded.
    characters: int = 0

    @property
    def id(self) -> str:
        """It stays the same as a session grows."""
        return self.activities[0].id

    @property
    def is_full(self) -> bool:
        rows = len(self.activities)
        return rows >= MOST_ROWS or self.said >= MOST_SAID or self.characters >= MOST_CHARACTERS


class Outline:
    def __init__(self, transcript: Transcript) -> None:
        self.transcript = transcript
        self.threads: dict[str, list[Part]] = {MAIN: []}
        self.activities = {activity.id: activity for activity in transcript.activities}
        self._parts: dict[str, Part] = {}
        for activity in transcript.activities:
            self._add(activity)

    def _add(self, activity: Activity) -> None:
        parent = self.parent(activity)
        if parent is None:
            thread = MAIN
        else:
            thread = parent.id if parent.kind == "subagent" else self._parts[parent.id].thread
        parts = self.threads.setdefault(thread, [])
        if not parts or parts[-1].is_full or (activity.kind == "turn" and parent is None):
            parts.append(Part(thread))
        part = self._parts[activity.id] = parts[-1]
        lengths = self.transcript.lengths[activity.id]
        part.activities.append(activity)
        part.characters += sum(lengths.values())
        part.said += lengths.get("answer", 0) + lengths.get("prompt", 0)

    def parent(self, activity: Activity) -> Activity | None:
        return self.activities[activity.parent] if activity.parent else None

    def path_to(self, activity: str) -> list[Part]:
        """Return the part that holds an activity, then those that hold its subagents."""
        if activity not in self._parts:
            raise NotFound("This session has no such activity.")
        path = [self._parts[activity]]
        while path[-1].thread != MAIN:
            path.append(self._parts[path[-1].thread])
        return path

    def find(self, activity: str) -> Part | None:
        return self._parts.get(activity)

    def within(self, part: Part) -> Iterator[Activity]:
        """Yield a part's activities, and those of its subagents."""
        waiting = [part]
        while waiting:
            for activity in waiting.pop().activities:
                waiting += self.threads.get(activity.id, ())
                yield activity

    @cached_property
    def periods(self) -> dict[str, list[int]]:
        """For each activity, the first and the last start in its turn, as `Excerpt` takes them."""
        found, period = {}, list[int]()
        for each in self.transcript.activities:
            at_ms = round(each.started_at.timestamp() * 1000) if each.started_at else 0
            if not period or (each.kind == "turn" and not each.parent):
                period = [at_ms, at_ms]
            period[:] = min(period[0], at_ms), max(period[1], at_ms)
            found[each.id] = period
        return found

    def batches(self) -> Iterator[list[Activity]]:
        """Yield all activities in their order, as many at a time as a part may hold."""
        batch = Part(MAIN)
        for activity in self.transcript.activities:
            batch.activities.append(activity)
            batch.characters += sum(self.transcript.lengths[activity.id].values())
            if batch.is_full:
                yield batch.activities
                batch = Part(MAIN)
        if batch.activities:
            yield batch.activities
