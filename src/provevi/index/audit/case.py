"""One session as the checks see it."""

import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TypeVar

import psutil

from provevi.agents.adapter import Adapter
from provevi.index import live, locality, sessions, signs
from provevi.index.audit.timeline import Timeline
from provevi.index.index import Index
from provevi.index.nodes import Node
from provevi.index.selection import FOREVER_MS, SessionRow, to_time
from provevi.model.audit import ExpectedGap, Finding, FindingKind
from provevi.model.facts import PROMPT, Detail, Kind
from provevi.model.records import Origin, Route, origin_in
from provevi.model.runs import RUN_ENDED_MS, RUN_STARTED_MS
from provevi.model.signs import Opened, Registration, Sign, Silenced
from provevi.model.wording import count

S = TypeVar("S", bound=Sign)
Note = Finding | ExpectedGap

STARTS, ENDS = "session_start", "session_end"  # The events of a process, as hooks tell of it.
EXIT_MS = 10_000  # How long a process may still be sending, once it has said that it ends.


@dataclass
class Process:
    """The part of a session from one start to the next, or what comes before the first."""

    start: Node | None = None
    end: Node | None = None
    nodes: list[Node] = field(default_factory=list)

    @property
    def source(self) -> Detail | None:
        """Unless it is "startup", an old process may only have turned to this session."""
        return self.start.details.get("source") if self.start else None

    def hand_over(self, start_ms: int) -> list[Node]:
        """A file may have a turn before the hook for the start of its process has fired."""
        for number, node in enumerate(self.nodes):
            hooked = (claim.fact.started_ms or 0 for claim in node.claims if claim.route == "hook")
            if node.label[0] == "turn" and min(hooked, default=0) >= start_ms:
                self.nodes, later = self.nodes[:number], self.nodes[number:]
                return later
        return []


class Case:
    def __init__(self, index: Index, row: SessionRow, adapter: Adapter, timeline: Timeline) -> None:
        self.index, self.row, self.adapter, self.timeline = index, row, adapter, timeline
        self.state = sessions.state_of(index.db, row.id)

    @cached_property
    def nodes(self) -> list[Node]:
        rows = self.index.db.execute(
            "SELECT id, claims FROM activities WHERE session = ? AND kind IS NOT NULL "
            "ORDER BY at_ms, id",
            (self.row.id,),
        )
        return [Node(activity, self.row.name, saved) for activity, saved in rows]

    @cached_property
    def routes(self) -> set[Route]:
        return {claim.route for node in self.nodes if not node.is_run for claim in node.claims}

    @cached_property
    def _runs(self) -> list[tuple[int, int]]:
        return [
            (int(node.details[RUN_STARTED_MS]), int(node.details.get(RUN_ENDED_MS, FOREVER_MS)))
            for node in self.nodes
            if node.is_run
        ]

    @cached_property
    def processes(self) -> list[Process]:
        found = [Process()]
        for node in self.nodes:
            if node.label == ("event", STARTS):
                found.append(Process(node, nodes=found[-1].hand_over(node.at_ms)))
            elif node.label == ("event", ENDS):
                found[-1].end = node
                found.append(Process())
            elif not node.is_run:
                found[-1].nodes.append(node)
        return [each for each in found if each.start or each.end or each.nodes]

    @cached_property
    def opened_ms(self) -> int:
        return min([self.row.started_ms, *(each.sign.at_ms for each in self.load(Opened))])

    @cached_property
    def is_live(self) -> bool:
        return live.live_since_ms(self.index.db, self.row, live.SILENCE_MS) is not None

    @cached_property
    def is_settled(self) -> bool:
        """Whether all that its routes will ever bring has come."""
        leaving = time.time() * 1000 < self.row.last_ms + EXIT_MS
        pid = locality.is_local(self.index.db) and self.state.pid
        return not self.is_live and not (leaving and pid and psutil.pid_exists(pid))

    def load(self, kind: type[S]) -> list[signs.Found[S]]:
        return signs.load(self.index.db, kind, self.row.id)

    def of(self, kind: Kind) -> list[Node]:
        return [node for node in self.nodes if node.label[0] == kind]

    def in_run(self, at_ms: int) -> bool:
        return any(since_ms <= at_ms <= until_ms for since_ms, until_ms in self._runs)

    def registrations(self, at_ms: int) -> list[Registration]:
        """Files from another machine, or another of the agent's folders, are under none."""
        found = self.timeline.registrations(self.row, at_ms)
        if self.routes != {"file"}:
            return found
        return [each for each in found if self._path.startswith(each.history)]

    def silencers(self, route: Route, at_ms: int) -> list[signs.Found[Silenced]]:
        return [e for e in self._silenced if e.sign.route == route and e.sign.at_ms <= at_ms]

    def origin(self, entry: int) -> Origin | None:
        found = self.index.ledger.entries_at([entry])
        return next((origin_in(each.body) for each in found), None)

    def finding(
        self,
        kind: FindingKind,
        what: str,
        fix: str,
        nodes: Sequence[Node] = (),
        entries: Iterable[int] = (),
        period: tuple[int, int] | None = None,
    ) -> Finding:
        times = period or [node.at_ms for node in nodes] or (self.row.started_ms, self.row.last_ms)
        own = (entry for node in nodes for claim in node.claims for entry in claim.entries)
        return Finding(
            kind=kind,
            what=what,
            fix=fix,
            session=self.row.name,
            agent=self.row.agent,
            project=self.row.project,
            started_at=to_time(min(times)),
            ended_at=to_time(max(times)),
            activities=[f"{node.id:016x}" for node in nodes],
            entries=sorted({*entries, *own}),
        )

    def gap(self, kind: str, what: str, activities: int = 0) -> ExpectedGap:
        row = self.row
        return ExpectedGap(
            kind=kind, agent=row.agent, what=what, sessions=[row.name], activities=activities
        )

    @cached_property
    def _silenced(self) -> list[signs.Found[Silenced]]:
        return self.load(Silenced)

    @cached_property
    def _path(self) -> str:
        origin = self.origin(self.nodes[-1].last_entry)
        return (origin and origin.name) or ""


def has(node: Node, *routes: Route) -> bool:
    return any(claim.route in routes for claim in node.claims)


def is_prompt(node: Node) -> bool:
    return node.label == ("turn", PROMPT)


def last_ms(node: Node) -> int:
    return max(node.at_ms, node.ended_ms or 0)


def tally(nodes: Sequence[Node]) -> str:
    """Return words such as "1 prompt and 2 tool calls"."""
    nouns = {"turn": "prompt", "model_call": "model call", "tool_call": "tool call"}
    numbers = {noun: sum(node.label[0] == kind for node in nodes) for kind, noun in nouns.items()}
    return " and ".join(count(number, noun) for noun, number in numbers.items() if number)


def blame(silencers: Sequence[signs.Found[Silenced]]) -> tuple[str, str, list[int]]:
    """Return the cause, the fix, and the entries that show it."""
    causes = dict.fromkeys(f"{each.sign.path}: {each.sign.problem}" for each in silencers)
    fixes = dict.fromkeys(each.sign.fix for each in silencers)
    return " ".join(causes), " ".join(fixes), [each.entry for each in silencers]
