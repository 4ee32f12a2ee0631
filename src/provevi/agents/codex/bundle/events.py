"""Read a trace bundle's events. They make the activities, which its payloads join by their ids."""

from collections.abc import Iterator
from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from provevi.agents import common
from provevi.agents.adapter import Reader
from provevi.agents.codex import keys, tools
from provevi.agents.codex.attempts import Attempts
from provevi.agents.codex.bundle import files
from provevi.agents.codex.lines import member
from provevi.model.facts import Fact, SessionFact, Status, Topic
from provevi.model.records import Origin, Record, parse

Facts = Iterator[Fact | SessionFact]

TOLD: tuple[Topic, ...] = (
    "model_calls",
    "response_ids",
    "failed_calls",
    "tool_calls",
    "outer_calls",
)
ENDS: dict[str | None, Status] = {"completed": "ok", "failed": "error"}


class Reference(Struct):
    raw_payload_id: str
    parts: "list[Reference]" = []


class Happening(Struct):
    type: str | None = None
    thread_id: str | None = None
    status: str | None = None
    inference_call_id: str | None = None
    model: str | None = None
    response_id: str | None = None
    upstream_request_id: str | None = None
    error: Any = None
    tool_call_id: str | None = None
    model_visible_call_id: str | None = None
    runtime_cell_id: str | None = None
    requester: Any = None
    request_payload: Reference | None = None
    invocation_payload: Reference | None = None
    runtime_payload: Reference | None = None
    result_payload: Reference | None = None


class Event(Struct):
    payload: Happening
    wall_time_unix_ms: common.Time = None
    thread_id: str | None = None
    codex_turn_id: str | None = None


EVENT = msgspec.json.Decoder(Event)


class EventReader(Reader):
    attempts: dict[str, Attempts] = {}
    sent: dict[str, Fact] = {}  # Each thread's last request.
    cells: dict[str, str] = {}  # The running ones, each with the call that holds its code.

    def read(self, record: Record) -> list[Fact | SessionFact]:
        event = parse(EVENT, record.data)
        thread = event.thread_id or event.payload.thread_id
        if not thread or not record.origin.session:
            return []
        facts = list(self._facts(event, thread, record.origin))
        for fact in facts:
            if isinstance(fact, Fact) and fact.kind in ("model_call", "tool_call"):
                own = thread == record.origin.session
                fact.turn = keys.turn(event.codex_turn_id) if own and event.codex_turn_id else None
        return facts

    def _facts(self, event: Event, thread: str, origin: Origin) -> Facts:
        what, at = event.payload, event.wall_time_unix_ms
        cell = f"{thread}:{what.runtime_cell_id or member(what.requester, 'runtime_cell_id')}"
        match what.type:
            case str(kind) if kind.startswith("inference_"):
                yield from self._inference(event, thread, origin)
            case "thread_started" if thread != origin.session:
                yield SessionFact(thread, part_of=origin.session, thread=keys.subagent(thread))
            case "code_cell_started" if what.model_visible_call_id:
                self.cells[cell] = keys.tool(what.model_visible_call_id)
            case "code_cell_ended":
                self.cells.pop(cell, None)
            case "tool_call_started" if what.tool_call_id:
                call = tools.called(what.tool_call_id, thread, None)
                call.started_ms, call.parent = at, self.cells.get(cell, call.parent)
                call.aliases = _payloads(origin, what.invocation_payload)
                yield call
            case "tool_call_ended" if what.tool_call_id:
                call = Fact("tool_call", keys.tool(what.tool_call_id), thread, ended_ms=at)
                if what.status not in ENDS:  # Otherwise its result tells more.
                    call.status = "interrupted"
                call.aliases = _payloads(origin, what.result_payload, with_parts=True)
                yield call
            case "tool_call_runtime_ended" if what.tool_call_id:
                call = Fact("tool_call", keys.tool(what.tool_call_id), thread, ended_ms=at)
                call.aliases = _payloads(origin, what.runtime_payload, with_parts=True)
                yield call
            case "codex_turn_ended" if event.codex_turn_id:
                self.attempts.pop(thread, None)
                status, key = ENDS.get(what.status, "interrupted"), keys.subagent(thread)
                if thread == origin.session:
                    key = keys.turn(event.codex_turn_id)
                    yield Fact("turn", key, thread, None, None, at, status, supporting=True)
                else:
                    yield Fact("subagent", key, thread, None, None, at, status, supporting=True)

    def _inference(self, event: Event, thread: str, origin: Origin) -> Facts:
        """Bundles lack compaction calls, so a call goes by the one before it only if it fails."""
        what, at = event.payload, event.wall_time_unix_ms
        own_key = f"inference:{what.inference_call_id}"
        if what.type == "inference_started":
            sent = self.sent[thread] = Fact("model_call", own_key, thread, what.model, at)
            yield SessionFact(thread, tells=TOLD)
            yield replace(sent, supporting=True, aliases=_payloads(origin, what.request_payload))
            return
        attempts = self.attempts.setdefault(thread, Attempts())
        key = attempts.key(event.codex_turn_id or "")
        call = replace(self.sent.pop(thread, Fact("model_call", key, thread)), key=key)
        *retried, _ = attempts.start(call)
        call.ended_ms = at
        if what.type == "inference_completed":
            attempts.complete(call, what.response_id)
            call.aliases = call.aliases if retried else ()
        else:
            status: Status = "error" if what.type == "inference_failed" else "interrupted"
            attempts.fail(call, status, common.text_of(what.error))
        call.aliases += (own_key,)
        call.add(request_id=what.upstream_request_id)
        yield from (*retried, call)


def _payloads(origin: Origin, named: Reference | None, with_parts: bool = False) -> tuple[str, ...]:
    found = [named, *(named.parts if with_parts else ())] if named else []
    return tuple(files.payload_key(origin, each.raw_payload_id) for each in found)
