"""Prompts and tool calls that no hook saw, and processes whose end no hook reported."""

from collections.abc import Iterator

from provevi.index.audit.case import Case, Note, Process, blame, has, is_prompt, last_ms, tally
from provevi.index.nodes import Node

UNEXPLAINED = (
    "Run `provevi doctor` in that project. If it finds nothing, the agent was started with a flag "
    "that skips hooks, or its settings have been changed back since."
)


def check(case: Case, others_have_hooks: bool) -> Iterator[Note]:
    if case.routes == {"file"} and not case.timeline.covers(case.row):
        return
    missed: list[Node] = []
    excused = 0
    for process in _own_processes(case):
        watch = _Watch(case, process, others_have_hooks)
        for node in process.nodes:
            if not has(node, "hook") and (event := _event_for(case, node)):
                if watch.is_expected(node, event):
                    missed.append(node)
                else:
                    excused += 1
    if excused and "hook" in case.routes:
        what = "Hooks weren't registered for part of the session, or not for every event."
        yield case.gap("partly_hooked", what, excused)
    if not missed:
        return
    what = f"No hook saw {tally(missed)}, so nothing was on record before they ran."
    if silencers := case.silencers("hook", missed[-1].at_ms):
        cause, fix, entries = blame(silencers)
        fix += " Managed hooks can't be switched off: `provevi setup --scope managed`."
        yield case.finding("hooks_silenced", f"{what} {cause}", fix, missed, entries)
    else:
        yield case.finding("hooks_missing", what, UNEXPLAINED, missed)


def check_ends(case: Case) -> Iterator[Note]:
    for process in case.processes:
        if process.end or (process is case.processes[-1] and case.is_live):
            continue
        turns = [node for node in process.nodes if is_prompt(node)]
        broken = [turn for turn in turns[-1:] if turn.status == "unfinished"]
        if broken and has(broken[0], "hook") and _reports_ends(case, broken[0].at_ms):
            later = (node for node in process.nodes if node.at_ms >= broken[0].at_ms)
            yield case.finding(
                "never_ended",
                "The agent stopped in the middle of a turn, and never reported an end. It was "
                "killed or it crashed, and its last response and telemetry may be missing.",
                "A tool call without an outcome may have run. Check what it did.",
                [node for node in later if node.status == "unfinished"],
            )
        elif broken:
            what = "A last turn has no end, and no hook was there to tell how the agent left."
            yield case.gap("never_ended", what, 1)
        elif process.start:
            yield case.gap("closed_while_idle", "The agent left between turns without saying so.")


class _Watch:
    """When hooks should have been running in one process."""

    def __init__(self, case: Case, process: Process, others_have_hooks: bool) -> None:
        self._case, self._others_have_hooks = case, others_have_hooks
        seen = [node for node in (process.start, *process.nodes) if node and _is_heard(node)]
        ends = [*seen, process.end] if process.end else seen
        self._span = (min(n.at_ms for n in seen), max(map(last_ms, ends))) if seen else (0, -1)
        self._started = process.start is not None
        self._has_prompts = any(map(is_prompt, seen))
        # By then the agent has read its settings anew.
        edges = (each.start or each.end for each in case.processes)
        self._edges = [case.opened_ms, *(edge.at_ms for edge in edges if edge)]

    def is_expected(self, node: Node, event: str) -> bool:
        case, at_ms = self._case, node.at_ms
        amid_hooks = self._span[0] <= at_ms <= self._span[1]
        if case.in_run(at_ms):
            return amid_hooks or bool(case.silencers("hook", at_ms))
        if not case.registrations(at_ms):
            if case.timeline.changes(at_ms, case.row.last_ms) and not self._started:
                return False  # It was running during `setup`.
            # With no word on registrations, telemetry shows that `setup` has been run.
            is_set_up = self._others_have_hooks and not case.timeline.is_known(at_ms)
            return (amid_hooks and self._has_prompts) or (is_set_up and has(node, "otlp"))
        if not self._is_registered(event, at_ms):
            return False
        if has(node, "stream") and not amid_hooks:
            return False  # A program that records its SDK's stream may well load no settings.
        return (
            (amid_hooks and self._is_registered(event, self._span[0]))
            or any(edge <= at_ms and self._is_registered(event, edge) for edge in self._edges)
            or bool(case.silencers("hook", at_ms))
            or (has(node, "otlp") and not case.timeline.changes(case.opened_ms, at_ms))
        )

    def _is_registered(self, event: str, at_ms: int) -> bool:
        return any(event in each.events for each in self._case.registrations(at_ms))


def _own_processes(case: Case) -> list[Process]:
    """A fork holds its parent's history as its own, if the parent isn't in the record."""
    found = case.processes
    forks = (n for n, each in enumerate(found) if each.source == "fork")
    return found[next(forks, 0) :]


def _event_for(case: Case, node: Node) -> str | None:
    """One that is still under way may be ahead of its hook."""
    promises = case.adapter.promises
    if node.label[0] == "tool_call":
        return promises.tool_event if promises.fires_hook(node.fact) else None
    is_over = node.status != "unfinished" or not case.is_live
    is_sure = not node.fact.unless_told  # Otherwise it has no id by which a hook could join it.
    return promises.prompt_event if is_prompt(node) and is_over and is_sure else None


def _is_heard(node: Node) -> bool:
    return any(c.route == "hook" and not c.fact.unless_told for c in node.claims)


def _reports_ends(case: Case, at_ms: int) -> bool:
    if case.in_run(at_ms):
        return True
    if not case.registrations(at_ms):
        return not case.timeline.changes(at_ms, case.row.last_ms)
    event = case.adapter.promises.end_event
    return any(event in each.events for each in case.registrations(case.row.last_ms))
