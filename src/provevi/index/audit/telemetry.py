"""Telemetry that never came: holes in its numbers, silences, and the recorder's downtime."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from provevi.database import Connection
from provevi.index import sessions, signs
from provevi.index.audit.case import Case, Note, Process, blame, has, last_ms, tally
from provevi.index.audit.timeline import Downtime
from provevi.index.nodes import Node
from provevi.model.signs import Numbers
from provevi.model.wording import count

BATCH_MS = 6000  # The longest that an agent holds an event back.
HANDOVER_MS = 60_000  # Between a process's last event in one session and its first in the next.

LOST = "Timings, permission decisions and side calls from then are lost."
KEEP_IT_UP = "Keep the recorder running: `provevi up`, or `provevi setup --service`."

Run = signs.Found[Numbers]


class Hole(NamedTuple):
    before: Run | None  # None if it is at the process's start.
    after: Run


def holes(db: Connection) -> dict[int, list[Hole]]:
    """Return each session's. A process that turns to another session goes on counting."""
    runs = {(run.session, run.sign): run for run in signs.load(db, Numbers)}.values()
    waiting: dict[int, list[Run]] = defaultdict(list)  # By the number that would come next.
    found: dict[int, list[Hole]] = defaultdict(list)
    latest: dict[int, Run] = {}
    for run in sorted(runs, key=lambda run: (run.sign.at_ms, run.sign.first)):
        first = run.sign.first
        before = next((each for each in reversed(waiting[first]) if _leads_to(db, each, run)), None)
        if first and not before:
            before = latest.get(run.session)
            before = before if before and before.sign.last < first else None
            found[run.session].append(Hole(before, run))
        if before and before in (others := waiting[before.sign.last + 1]):
            others.remove(before)
        waiting[run.sign.last + 1].append(run)
        latest[run.session] = run
    return found


def check(case: Case, found: list[Hole]) -> Iterator[Note]:
    for hole in found:
        yield _hole(case, hole)
    if case.routes == {"file"} and not case.timeline.covers(case.row):
        return
    by_downtime: dict[Downtime, list[Node]] = defaultdict(list)
    silent: list[Node] = []
    for process in case.processes:
        calls = [
            node
            for node in process.nodes
            if node.label[0] == "model_call" and node.status == "ok" and not has(node, "otlp")
        ]
        heard_ms = max((last_ms(n) for n in process.nodes if _is_timed_by_otlp(n)), default=0)
        is_over = process is not case.processes[-1] or case.is_settled
        for call in (call for call in calls if _is_expected(case, process, call, heard_ms)):
            if down := case.timeline.downtimes(last_ms(call), last_ms(call) + BATCH_MS):
                if is_over or last_ms(call) >= down[0].since_ms:
                    by_downtime[down[0]].append(call)
            elif call.at_ms > heard_ms and _is_overdue(case, process, call, is_over):
                silent.append(call)
    for downtime, calls in by_downtime.items():
        what = f"The recorder {_state(downtime)} during {tally(calls)}. {LOST}"
        yield case.finding("recorder_down", what, KEEP_IT_UP, calls, downtime.entries)
    if not by_downtime and _ran_in_downtime(case):
        what = "The recorder was down for a while. Hooks and files were recorded afterwards."
        yield case.gap("recorder_down", what)
    if silent:
        yield _silence(case, silent)


def _leads_to(db: Connection, before: Run, after: Run) -> bool:
    if before.session == after.session:
        return True
    if 0 <= after.sign.at_ms - before.sign.until_ms < HANDOVER_MS:
        return True
    one, other = (sessions.state_of(db, run.session).pid for run in (before, after))
    return one is not None and one == other


def _hole(case: Case, hole: Hole) -> Note:
    before, after = hole
    until_ms = after.sign.at_ms
    starts = filter(None, (each.start for each in case.processes))
    began = [start for start in starts if start.at_ms <= until_ms + BATCH_MS]
    if not before and began and began[-1].details.get("source") == "clear":
        what = "The process had sent telemetry before, for a session that isn't in the record."
        return case.gap("earlier_session", what)
    first = before.sign.last + 1 if before else 0
    since_ms = before.sign.until_ms if before else began[-1].at_ms if began else case.opened_ms
    since_ms, last = min(since_ms, until_ms), after.sign.first - 1
    numbers = f"numbers {first} to {last}" if last > first else f"number {first}"
    what = f"{count(last - first + 1, 'telemetry event')} never came: {numbers}."
    entries = [run.entry for run in hole if run]
    if down := case.timeline.downtimes(since_ms, until_ms):
        what += f" The recorder {_state(down[0])}."
        entries += down[0].entries
    calls = [
        node
        for node in case.nodes
        if node.label[0] in ("model_call", "tool_call")
        and since_ms <= node.at_ms <= until_ms
        and not has(node, "otlp")
    ]
    fix = KEEP_IT_UP if down else "See the recorder's log for refused requests: `provevi doctor`."
    period = since_ms, until_ms
    return case.finding("telemetry_hole", f"{what} {LOST}", fix, calls, entries, period)


def _is_expected(case: Case, process: Process, call: Node, heard_ms: int) -> bool:
    """An agent reads its telemetry settings once, when it starts."""

    def is_registered(at_ms: int) -> bool:
        return any(each.telemetry for each in case.registrations(at_ms))

    if case.in_run(call.at_ms) or not is_registered(call.at_ms):
        return False
    if heard_ms or case.silencers("otlp", call.at_ms):
        return True
    if not process.start or not is_registered(process.start.at_ms):
        return False
    is_down = bool(case.timeline.downtimes(process.start.at_ms, process.start.at_ms))
    return (is_down or process.source == "startup") and (
        is_registered(case.opened_ms) or process.source == "resume"
    )


def _is_overdue(case: Case, process: Process, call: Node, is_over: bool) -> bool:
    if not case.adapter.promises.telemetry:
        return False
    if is_over and process.end:
        return True
    return last_ms(call) + 2 * BATCH_MS < max(node.at_ms for node in process.nodes)


def _silence(case: Case, calls: list[Node]) -> Note:
    what = f"No telemetry came for {tally(calls)}. {LOST}"
    if silencers := case.silencers("otlp", calls[-1].at_ms):
        cause, fix, entries = blame(silencers)
        return case.finding("telemetry_silenced", f"{what} {cause}", fix, calls, entries)
    fix = (
        "Run `provevi doctor` in that project. If it finds nothing, a setting or a variable of "
        "that time sent the telemetry elsewhere, or switched it off."
    )
    return case.finding("telemetry_missing", what, fix, calls)


def _is_timed_by_otlp(node: Node) -> bool:
    """A turn or a subagent ends long after the telemetry that tells of its start."""
    return node.label[0] in ("model_call", "tool_call") and has(node, "otlp")


def _ran_in_downtime(case: Case) -> bool:
    return any(
        case.timeline.downtimes(node.at_ms, node.at_ms) and not case.in_run(node.at_ms)
        for node in case.nodes
        if node.label[0] != "event" and has(node, "hook")
    )


def _state(down: Downtime) -> str:
    return "was stopped" if down.stopped else "had died"
