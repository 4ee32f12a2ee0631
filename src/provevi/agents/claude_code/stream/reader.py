"""Read one session's part of one stream.

The stream names no prompt, so its turns stand in until another route tells of them, and what
happened in a turn finds that by its time.
"""

from collections.abc import Callable, Iterator
from typing import Any
from zlib import crc32

import msgspec
from msgspec import field

from provevi.agents import common
from provevi.agents.adapter import Reader
from provevi.agents.claude_code import keys, lines, messages, tool_lines
from provevi.agents.claude_code.hooks import HookReader
from provevi.agents.claude_code.messages import Block, Message
from provevi.agents.claude_code.stream.calls import MAIN, Calls
from provevi.agents.claude_code.stream.lines import (
    BOOKKEEPING,
    HEAD,
    SHAPES,
    Delta,
    Notice,
    Partial,
    Result,
    ResultNote,
    Said,
)
from provevi.agents.streams import text_or_none
from provevi.errors import UnknownRecord
from provevi.model.facts import PROMPT, Fact, Kind, SessionFact, Status, known, summarise
from provevi.model.records import Record, parse

Facts = Iterator[Fact | SessionFact]

TOOL_USES = ("tool_use", "server_tool_use", "mcp_tool_use")
TASK_ENDS: dict[str, Status] = {"completed": "ok", "failed": "error", "stopped": "interrupted"}
COMPACTED = "This session is being continued from a previous conversation"


class Callbacks(HookReader):
    """A program's callbacks hear nothing of the process, and may be recorded more than once."""

    checksum: int = 0

    def read(self, record: Record) -> list[Fact | SessionFact]:
        self.checksum = crc32(record.data)
        facts = super().read(record)
        for fact in facts:
            if isinstance(fact, SessionFact):
                fact.process = None
        if any(isinstance(f, Fact) and f.kind == "turn" and not f.supporting for f in facts):
            facts.append(SessionFact(self.session, tells=("turns",)))
        return facts

    @property
    def _key(self) -> str:
        return f"callback:{self.session}:{self.seen}:{self.checksum:x}"


class StreamReader(Reader):
    calls: Calls = field(default_factory=Calls)
    callbacks: Callbacks = field(default_factory=Callbacks)
    turns: list[str] = []  # Those without a result. Background work holds results back.
    starts: set[str] = set()  # The lines that have begun turns.
    announced: bool = False  # The last turn's prompt has come, and its start hasn't.
    threads: dict[str, str] = {}  # For each lane, its subagent.
    requested_ms: int | None = None
    compaction: str | None = None
    # Where the current line belongs.
    session: str = ""
    lane: str = MAIN
    line_id: str = ""
    at: int | None = None  # By the agent's clock. Only this can say when something ended,
    seen_ms: int | None = None  # since a saved stream is received long after.

    def read(self, record: Record) -> list[Fact | SessionFact]:
        head = parse(HEAD, record.data)
        if head.hook_event_name and not head.type:
            return self.callbacks.read(record)
        if head.type not in SHAPES:
            if head.type in BOOKKEEPING:
                return []
            raise UnknownRecord(f"unknown type of message: {summarise(str(head.type))}")
        line = parse(SHAPES[head.type], record.data)
        self.session = self.calls.session = record.origin.session or ""
        self.line_id = line.uuid or f"{self.session}:{crc32(record.data):x}"
        self.at = common.time_ms(line.timestamp or line.written_at)
        self.seen_ms = self.at or record.origin.received_ms
        self.lane = line.parent_tool_use_id or MAIN
        if self.lane and line.agent_id:
            self.threads[self.lane] = keys.subagent(self.session, line.agent_id)
        return list(HANDLERS[head.type](self, line)) if self.session else []

    def _fact(self, kind: Kind, key: str, name: str | None = None) -> Fact:
        return Fact(kind, key, self.session, name, self.seen_ms, thread=self.threads.get(self.lane))

    def _event(self, name: str, status: Status, summary: object) -> Fact:
        event = self._fact("event", f"event:{self.line_id}", name)
        event.ended_ms, event.status = self.at, status
        event.summary = summarise(str(summary or "")) or None
        return event

    def _turn(self, key: str | None = None) -> Fact:
        key = key or (self.turns[-1] if self.turns else f"streamed:{self.line_id}")
        return Fact("turn", key, self.session, unless_told="turns")

    def _response(self, message: Message, request_id: str | None) -> Facts:
        message.id = message.id or self.line_id
        *others, call = self.calls.told(self.lane, message, request_id)
        call.thread, call.ended_ms = self.threads.get(self.lane), self.at
        call.started_ms = (self.lane == MAIN and self.requested_ms) or self.seen_ms
        yield from (*others, call)

    def _assistant(self, line: Said) -> Facts:
        message = line.message
        if message.model == "<synthetic>":
            if line.error:
                text = "\n".join(block.text or "" for block in message.blocks)
                yield from self._failure(line.request_id, line.api_error_status, text)
            return
        yield from self._response(message, line.request_id)
        if message.stop_reason:  # Not the opening of a stream, but a whole response.
            yield from self.calls.finish(self.lane, message.usage, message.stop_reason)
        for block in message.blocks:
            if block.id and block.type in TOOL_USES:
                call = common.tool_call(block.id, self.session, block.name, block.input)
                call.started_ms, call.thread = self.seen_ms, self.threads.get(self.lane)
                yield call
            elif block.tool_use_id:  # The provider ran the tool.
                yield from self._tool_result(line, block)

    def _partial(self, line: Partial) -> Facts:
        event, delta = line.event, line.event.delta or Delta()
        if event.type == "message_start" and event.message:
            yield from self._response(event.message, None)
        elif event.type == "message_delta":
            yield from self.calls.finish(self.lane, event.usage, delta.stop_reason)
        elif text := delta.text or delta.thinking:  # All there is of a block that was cut short.
            call = self.calls.lanes.get(self.lane)
            key = call.stand_in if call else f"streamed:{self.line_id}"
            fact = Fact("model_call", key, self.session, supporting=True)
            fact.texts = (("answer" if delta.text else "thinking", text),)
            yield fact

    def _failure(self, request_id: str | None, status: object, text: str) -> Facts:
        """An attempt that failed, in the middle of its response or before that."""
        call, details = self.calls.lanes.get(self.lane), known(error=summarise(text))
        if isinstance(status, int):
            details |= known(http_status=status)
        fact = self._fact("model_call", f"failed:{self.line_id}")
        fact.unless_told, self.requested_ms = "failed_calls", None
        if request_id and (status or not call):
            fact.key, fact.aliases, fact.unless_told = keys.request(request_id), (fact.key,), None
        elif call and not call.ended and not call.answered:
            fact = next(self.calls.end(self.lane, "error"))
        yield from self.calls.end(self.lane, "ok")
        fact.status, fact.ended_ms, fact.details = "error", self.at, details
        fact.summary = summarise(text)
        yield fact

    def _user(self, line: Said) -> Facts:
        blocks = line.message.blocks
        text = "\n".join(block.text for block in blocks if block.text)
        if results := [block for block in blocks if block.tool_use_id]:
            if call := self.calls.lanes.get(self.lane):
                call.answered = True
            for block in results:
                yield from self._tool_result(line, block)
        elif text.startswith(COMPACTED):
            key = self.compaction or f"event:{self.line_id}"
            yield Fact("event", key, self.session, supporting=True, texts=(("answer", text),))
        elif text and not (self.lane or line.is_synthetic or text.startswith(("<", "[Request"))):
            # With `--replay-user-messages`. It may come before the start of its turn or after.
            turn = self._turn()
            turn.name, turn.summary = messages.sort_of_input(text)
            turn.started_ms, turn.texts = self.seen_ms, (("prompt", text),)
            self.turns, self.announced = self.turns or [turn.key], not self.turns
            yield turn

    def _tool_result(self, line: Said, block: Block) -> Facts:
        notes = (note for note in line.tool_result_meta or () if note.id == block.tool_use_id)
        note, written = next(notes, ResultNote()), lines.Line(tool_use_result=line.tool_use_result)
        written.tool_denial_kind = note.non_execution_kind
        if note.permission_decision:
            decision = msgspec.structs.astuple(note.permission_decision)
            written.permission_decision = lines.Decision(*decision)
        yield from tool_lines.result(written, block, self.session, self.at)

    def _result(self, line: Result) -> Facts:
        turn = self._turn(self.turns.pop(0) if self.turns else None)
        turn.ended_ms, turn.status, turn.name = self.at, "error" if line.is_error else "ok", PROMPT
        if self.seen_ms and (line.duration_ms or 0) < self.seen_ms:
            turn.started_ms = self.seen_ms - (line.duration_ms or 0)
        if str(line.terminal_reason).startswith("aborted"):
            turn.status = "interrupted"
        if isinstance(line.origin, dict) and line.origin.get("kind") != "human":
            turn.name = "notice"
        elif line.num_turns == 0:
            turn.name = "command"
        if line.is_error:
            turn.details = known(error=summarise(common.text_of([line.result, line.errors])))
        elif line.result:
            turn.texts = (("answer", line.result),)
        yield turn
        for denial in line.permission_denials or ():
            call = common.tool_call(denial.tool_use_id, self.session, denial.tool_name)
            call.status = "denied"
            yield call
        yield from self._usage(line)

    def _usage(self, line: Result) -> Facts:
        self.requested_ms = None
        if line.terminal_reason == "aborted_streaming":
            yield from self.calls.end(MAIN, "interrupted")
        yield from self.calls.end_turn(line.usage.output_tokens if line.usage else None)
        if line.result_index == 0:
            self.calls.start_process()
        self.calls.report(self.line_id, line.totals or {}, line.model_usage_since_last_result)
        if not self.turns:
            for call in self.calls.unseen():
                call.started_ms = self.seen_ms
                yield call

    def _system(self, line: Notice) -> Facts:
        match line.subtype:
            case "init":
                folder, version = map(text_or_none, (line.cwd, line.claude_code_version))
                yield SessionFact(self.session, self.seen_ms, folder, version)
                if line.uuid and line.uuid in self.starts:  # Saved streams were joined, and repeat.
                    self.calls, self.turns, self.starts = Calls(self.session), [], set()
                self.starts.add(self.line_id)
                if not self.announced:
                    self.turns.append(f"streamed:{self.line_id}")
                turn, self.announced = self._turn(), False
                turn.name, turn.started_ms = PROMPT, self.seen_ms
                yield turn
            case "status" if line.status == "requesting":
                self.requested_ms = self.at
            case "api_retry":
                yield from self._failure(None, line.error_status, str(line.error))
            case "task_started" if line.task_type == "local_agent" and line.task_id:
                yield self._task_started(line)
            case "task_notification" if str(line.tool_use_id) in self.threads:
                status = TASK_ENDS.get(str(line.status), "ok")
                if status != "ok":
                    yield from self.calls.end(line.tool_use_id, status)
                yield from self.calls.end_lane(line.tool_use_id)
                key = self.threads[line.tool_use_id]
                yield Fact("subagent", key, self.session, None, None, self.at, status)
            case "compact_boundary":
                found = line.compact_metadata or {}
                event = self._event("compaction", "ok", found.get("trigger"))
                self.compaction = event.key
                yield event
            case "hook_response" if line.outcome not in (None, "success"):
                yield self._event("hook_failed", "error", line.hook_name)

    def _task_started(self, line: Notice) -> Fact:
        key = keys.subagent(self.session, str(line.task_id))
        subagent = self._fact("subagent", key, text_or_none(line.subagent_type))
        subagent.details = known(agent_id=str(line.task_id))
        if above := text_or_none(line.parent_task_id):
            subagent.thread = keys.subagent(self.session, above)
        if call_id := text_or_none(line.tool_use_id):
            subagent.parent, self.threads[call_id] = common.tool_key(call_id), key
        if task := text_or_none(line.prompt):
            subagent.summary, subagent.texts = summarise(task), (("prompt", task),)
        return subagent

    def _rate_limit(self, line: Notice) -> Facts:
        limit = line.rate_limit_info or {}
        if limit.get("status") == "rejected":
            yield self._event("rate_limit", "error", limit.get("rateLimitType"))


HANDLERS: dict[str | None, Callable[[StreamReader, Any], Facts]] = {
    "user": StreamReader._user,
    "assistant": StreamReader._assistant,
    "stream_event": StreamReader._partial,
    "result": StreamReader._result,
    "system": StreamReader._system,
    "rate_limit_event": StreamReader._rate_limit,
}
