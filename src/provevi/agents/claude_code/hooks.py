"""Read hook payloads. They carry no time, so the time of receipt stands in."""

from collections.abc import Iterator
from typing import Any
from zlib import crc32

import msgspec
from msgspec import Struct

from provevi.agents import common
from provevi.agents.adapter import Reader
from provevi.agents.claude_code import keys, messages, rulings
from provevi.agents.echoes import Echoes
from provevi.agents.rulings import REFUSAL
from provevi.errors import Unreadable
from provevi.model.facts import (
    ASKED_MS,
    OUTPUT_CUT,
    PERMISSION_REQUEST,
    PROMPT,
    Fact,
    SessionFact,
    Status,
    known,
    summarise,
)
from provevi.model.records import Record, parse

Facts = Iterator[Fact]

WAITS = ("PermissionRequest", "Elicitation")
TURN_ENDS: dict[str, Status] = {"Stop": "ok", "StopFailure": "error", "Interrupt": "interrupted"}
TURN_EDGES = ("UserPromptSubmit", *TURN_ENDS)
PROCESS_EDGES = ("SessionStart", "SessionEnd")


class ToolUse(Struct):
    tool_name: str | None = None
    tool_input: Any = None
    tool_use_id: str | None = None
    tool_response: Any = None

    @property
    def signature(self) -> int:
        return crc32(msgspec.json.encode((self.tool_name, self.tool_input), order="sorted"))


class Payload(ToolUse):
    hook_event_name: str | None = None
    cwd: str | None = None
    prompt_id: str | None = None
    agent_id: str | None = None
    agent_type: str | None = None
    prompt: str | None = None
    tool_calls: list[ToolUse] = []
    is_interrupt: bool | None = None
    permission_mode: Any = None
    duration_ms: Any = None
    last_assistant_message: str | None = None
    background_tasks: Any = None
    notification_type: str | None = None
    error: Any = None
    source: Any = None
    reason: Any = None
    trigger: Any = None
    message: Any = None
    file_path: Any = None
    new_cwd: Any = None


_PAYLOAD = msgspec.json.Decoder(Payload)


class HookReader(Reader):
    seen: int = 0
    turn: str | None = None
    prompted: str | None = None  # The id of the prompt whose turn is running.
    compaction: str | None = None
    pending: dict[str, int] = {}  # Tool calls that haven't ended, each with its signature.
    waits: dict[str, tuple[str | None, str | None]] = {}  # Each with its tool call and subagent.
    subagents: list[str] = []  # Those that have started, and not stopped.
    counts: dict[str, int] = {}
    echoes: Echoes = msgspec.field(default_factory=Echoes)
    # Where the current payload belongs.
    session: str = ""
    thread: str | None = None
    at: int | None = None

    def read(self, record: Record) -> list[Fact | SessionFact]:
        hook, origin = parse(_PAYLOAD, record.data), record.origin
        event = hook.hook_event_name
        if not event or not origin.session:
            raise Unreadable("a hook payload without a session_id or a hook_event_name")
        if self.echoes.repeats(record, event) and hook.prompt_id:
            return []
        self.session, self.at, self.seen = origin.session, origin.received_ms, self.seen + 1
        self.thread = keys.subagent(self.session, hook.agent_id) if hook.agent_id else None
        self.turn = keys.prompt(hook.prompt_id) or self.turn
        if event in PROCESS_EDGES:
            self.pending = {}
        if event == "SessionStart" and hook.source == "compact":
            event = "PostCompact"  # It is a step of compaction, and no new start.
        session = SessionFact(self.session, self.at, hook.cwd, pid=origin.pid, process="running")
        session.servers = origin.servers
        session.tells = ("turns",) if event == "UserPromptSubmit" else ()
        if event in PROCESS_EDGES:
            session.process = "started" if event == "SessionStart" else "ended"
        return [session, *self._end_waits(event, hook), *self._facts(event, hook)]

    def _facts(self, event: str, hook: Payload) -> Facts:
        match event:
            case "UserPromptSubmit":
                yield self._prompt(hook)
            case _ if event in TURN_ENDS:
                yield from self._stop(event, hook)
            case "PreToolUse" | "PostToolUse" | "PostToolUseFailure" | "PermissionDenied":
                yield from self._tool(event, hook)
            case "PostToolBatch":
                yield from self._batch(hook)
            case "SubagentStart" | "SubagentStop":
                yield from self._subagent(event, hook)
            case "PreCompact" | "PostCompact":
                yield self._compaction(event, hook)
            case "Notification" if hook.notification_type == "permission_prompt":
                if not self.waits:
                    yield from self._wait(hook)
            case _ if event in WAITS:
                yield from self._wait(hook)
            case _ if event != "MessageDisplay":
                yield self._event(event, hook)

    def _prompt(self, hook: Payload) -> Fact:
        text = hook.prompt or ""
        name, summary = messages.sort_of_input(text)
        said = keys.said(self.counts, self.session, text)
        if hook.prompt_id and hook.prompt_id == self.prompted and name == PROMPT:
            # Typed into a running turn, whose id it bears. It may yet be taken back.
            fact = Fact("turn", said, self.session, started_ms=self.at, supporting=True)
            fact.texts = (("prompt", text),)
            return fact
        self.turn, self.prompted = keys.prompt(hook.prompt_id) or said, hook.prompt_id
        return Fact(
            "turn",
            self.turn,
            self.session,
            name,
            self.at,
            summary=summary,
            aliases=(said,),
            texts=(("prompt", text),),
        )

    def _stop(self, event: str, hook: Payload) -> Facts:
        turn = Fact("turn", self.turn or self._key, self.session, ended_ms=self.at, supporting=True)
        turn.status, self.prompted = TURN_ENDS[event], None
        if hook.last_assistant_message:
            turn.texts = (("answer", hook.last_assistant_message),)
        yield turn
        if hook.background_tasks == []:  # One that is interrupted fires no event of its own.
            cut, self.subagents = self.subagents, []
            for key in cut:
                yield Fact("subagent", key, self.session, status="interrupted", supporting=True)

    def _call(self, use: ToolUse, tool_use_id: str) -> Fact:
        call = common.tool_call(tool_use_id, self.session, use.tool_name, use.tool_input)
        call.turn, call.thread, call.started_ms = self.turn, self.thread, self.at
        call.texts += common.output_text(response := use.tool_response)
        if isinstance(response, dict) and "persistedOutputPath" in response:
            call.gaps = (OUTPUT_CUT,)
        return call

    def _tool(self, event: str, hook: Payload) -> Facts:
        if not hook.tool_use_id:
            # Without an id it can't be joined, and would be counted twice.
            fact = self._event(event, hook)
            fact.summary, fact.texts = hook.tool_name, self._call(hook, "").texts
            yield fact
            return
        call = self._call(hook, hook.tool_use_id)
        if event == "PreToolUse":
            self.pending[call.key] = hook.signature
            if isinstance(mode := hook.permission_mode, str) and mode != "default":
                call.add(permission_mode=mode)
            yield call
            return
        self.pending.pop(call.key, None)
        call.ended_ms, call.status = self.at, "ok"
        if event == "PermissionDenied":
            call.status = "denied"
            call.add(auto_mode_denial="unchecked" if hook.reason == rulings.UNCHECKED else "other")
        elif event == "PostToolUseFailure":
            call.status = "interrupted" if hook.is_interrupt else "error"
            call.texts += common.output_text(hook.error)
        if event != "PermissionDenied" and type(hook.duration_ms) is int:
            call.add(ran_ms=hook.duration_ms)
        yield call
        response = hook.tool_response if isinstance(hook.tool_response, dict) else {}
        if isinstance(agent_id := response.get("agentId"), str):
            key = keys.subagent(self.session, agent_id)
            yield Fact("subagent", key, self.session, parent=call.key, supporting=True)

    def _batch(self, hook: Payload) -> Facts:
        """The only event with the calls that failed validation. Only its words tell of a denial."""
        for use in hook.tool_calls:
            if use.tool_use_id:
                call = self._call(use, use.tool_use_id)
                never_ran = self.pending.pop(call.key, None) is not None
                if (result := str(use.tool_response)).startswith("<tool_use_error>"):
                    call.status = "error"
                elif never_ran and (refusal := rulings.refusal_in(result)):
                    call.status = "denied"
                    call.add(**{REFUSAL: refusal})
                yield call

    def _subagent(self, event: str, hook: Payload) -> Facts:
        if not self.thread or hook.agent_type == "":  # Compaction stops a subagent of no type.
            return
        fact = Fact("subagent", self.thread, self.session, hook.agent_type, turn=self.turn)
        self.subagents = [key for key in self.subagents if key != self.thread]
        if event == "SubagentStart":
            self.subagents.append(self.thread)
            fact.started_ms, fact.details = self.at, known(agent_id=hook.agent_id)
        else:
            fact.ended_ms, fact.status, fact.supporting = self.at, "ok", True
        yield fact

    def _compaction(self, event: str, hook: Payload) -> Fact:
        if event == "PreCompact" or not self.compaction:
            self.compaction = keys.compaction(self.counts, self.session, hook.prompt_id)
        fact = Fact("event", self.compaction, self.session, "compaction", self.at, turn=self.turn)
        if event == "PostCompact":
            fact.ended_ms, fact.status = self.at, "ok"
        return fact

    def _wait(self, hook: Payload) -> Facts:
        """A request names no call, so take the latest like it that nobody was asked about."""
        asked = {call for call, _ in self.waits.values()}
        alike = (
            key for key, signature in reversed(self.pending.items()) if signature == hook.signature
        )
        call = next((key for key in alike if key not in asked), None)
        self.waits[self._key] = call, self.thread
        fact = Fact("event", self._key, self.session, PERMISSION_REQUEST, self.at, parent=call)
        fact.turn, fact.thread = self.turn, self.thread
        fact.summary = summarise(str(hook.tool_name or hook.message or "")) or None
        yield fact
        if call:
            details = known(**{ASKED_MS: self.at})
            yield Fact("tool_call", call, self.session, details=details, supporting=True)

    def _end_waits(self, event: str, hook: Payload) -> Facts:
        """No hook reports the answer, but these show that there has been one."""
        ended = {common.tool_key(use.tool_use_id or "") for use in (hook, *hook.tool_calls)}
        for key, (call, thread) in list(self.waits.items()):
            went_on = call in ended if call else event not in (*WAITS, "Notification")
            here = thread == self.thread
            if event in PROCESS_EDGES or (here and (went_on or event in TURN_EDGES)):
                del self.waits[key]
                yield Fact("event", key, self.session, status="ok", supporting=True)

    def _event(self, event: str, hook: Payload) -> Fact:
        said = {"source": hook.source, "reason": hook.reason, "message": hook.message}
        said |= {"path": hook.file_path or hook.new_cwd}
        fact = common.hook_event(self._key, self.session, event, self.at, **said)
        if event not in PROCESS_EDGES:
            fact.turn, fact.thread = keys.prompt(hook.prompt_id), self.thread
        return fact

    @property
    def _key(self) -> str:
        return f"hook:{self.session}:{self.seen}"
