"""The runs that a session was part of, and which of its activities belong under each."""

from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from msgspec.structs import replace

from provevi.model.facts import PROMPT, Detail
from provevi.model.runs import RUN, RUN_ENDED_MS, RUN_STARTED_MS
from provevi.model.views import Activity

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


class Run(NamedTuple):
    id: str  # That of its span.
    trace_id: str
    parent_span_id: str | None
    state: str | None
    event: Activity  # With the times of the whole run.


class Runs:
    def __init__(self, activities: list[Activity]) -> None:
        self.found = [_run(a) for a in activities if a.name == RUN and RUN_STARTED_MS in a.details]
        self._by_id: dict[Detail | None, Run] = {run.id: run for run in self.found}
        self._naming_turns = {a.details.get(RUN) for a in activities if a.kind == "turn"}

    def around(self, activity: Activity) -> Run | None:
        """A record that came through a run says so. What only files tell of is placed by time."""
        if RUN in activity.details or not activity.started_at or "hook" in activity.routes:
            return self._by_id.get(activity.details.get(RUN))
        for run in reversed(self.found):
            start, end = run.event.started_at, run.event.ended_at
            # If the run's own prompts name it, this one was sent from elsewhere meanwhile.
            foreign = activity.name == PROMPT and run.id in self._naming_turns
            if start and end and start <= activity.started_at <= end and not foreign:
                return run
        return None


def _run(event: Activity) -> Run:
    details = event.details
    started, ended = (_time(details.get(name)) for name in (RUN_STARTED_MS, RUN_ENDED_MS))
    status = event.status if ended else "unfinished"
    parent, state = (str(details.get(n, "")) or None for n in ("parent_span_id", "tracestate"))
    whole = replace(event, started_at=started, ended_at=ended, status=status)
    return Run(str(details[RUN]), str(details["trace_id"]), parent, state, whole)


def _time(at_ms: Detail | None) -> datetime | None:
    return EPOCH + timedelta(milliseconds=at_ms) if isinstance(at_ms, int) else None
