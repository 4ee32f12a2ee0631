"""Read hook payloads. They carry no time, so the time of receipt stands in.

Hooks run side by side and arrive in any order, so each key comes from the payload itself.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import PurePath
from typing import Annotated, Any

import msgspec
from msgspec import Struct

from provevi.agents import common
from provevi.agents.adapter import Reader
from provevi.agents.common import Count
from provevi.agents.cursor import keys, settings
from provevi.errors import Unreadable
from provevi.model.facts import PROMPT, Fact, SessionFact, Status, Usage, known, summarise
from provevi.model.records import ANY, Record, parse

Facts = Iterator[Fact]
Duration = Annotated[float, msgspec.Meta(ge=0, le=10**10)] | None

ENDS: dict[str | None, Status] = {"completed": "ok", "aborted": "interrupted", "error": "error"}
# Somebody else's registration may send these. The events for tools say the same, with an id.
REPEATS = (*settings.PERMISSION_EVENTS, "afterShellExecution", "afterMCPExecution", "afterFileEdit")


class Payload(Struct):
    hook_event_name: str | None = None
    generation_id: str | None = None
    cursor_version: str | None = None
    workspace_roots: list[str] | None = None
    model: str | None = None
    prompt: str | None = None
    text: str | None = None
    status: str | None = None
    input_tokens: Count = None
    output_tokens: Count = None
    cache_read_tokens: Count = None
    cache_write_tokens: Count = None
    tool_name: str | None = None
    tool_input: Any = None
    tool_use_id: str | None = None
    tool_output: Any = None
    error_message: Any = None
    failure_type: str | None = None
    is_interrupt: bool | None = None
    duration: Duration = None
    duration_ms: Duration = None
    subagent_id: str | None = None
    subagent_type: str | None = None
    agent_transcript_path: str | None = None
    task: str | None = None
    summary: str | None = None
    reason: Any = None
    trigger: Any = None
    context_tokens: Count = None

    @property
    def usage(self) -> Usage | None:
        """Cursor's input includes the cache."""
        total, read, write = self.input_tokens, self.cache_read_tokens, self.cache_write_tokens
        if (total, read, write, self.output_tokens) == (None,) * 4:
            return None
        cached = (read or 0) + (write or 0)
        uncached = total - cached if total is not None and total >= cached else None
        return Usage(uncached, read, write, self.output_tokens, summed=True)


_PAYLOAD = msgspec.json.Decoder(Payload)
_THOUGHT_SUFFIX = re.compile(r"-\d+-[a-z0-9]{4}\Z")


class HookReader(Reader):
    counts: dict[str, int] = {}
    said: dict[str, str] = {}  # For each turn, its key in the transcript.
    with_tools: set[str] = set()  # The turns in which a tool call has ended.
    saw_start: bool = False
    repeats: int = 0
    # Where the current payload belongs.
    session: str = ""
    turn: str | None = None
    key: str = ""
    at: int | None = None

    def read(self, record: Record) -> list[Fact | SessionFact]:
        hook, origin = parse(_PAYLOAD, record.data), record.origin
        event = hook.hook_event_name
        if not event or not origin.session:
            raise Unreadable("a hook payload without a conversation_id or a hook_event_name")
        event = event[0].lower() + event[1:]
        self.session, self.at = origin.session, origin.received_ms
        generation = _THOUGHT_SUFFIX.sub("", hook.generation_id or "")
        is_turn = generation not in ("", self.session)
        self.turn = f"turn:{self.session}:{generation}" if is_turn else None
        self.key = f"{event}:{self.session}:{keys.checksum(record.data.decode('latin-1').strip())}"
        project = next(iter(hook.workspace_roots or ()), None)
        session = SessionFact(self.session, self.at, project, hook.cursor_version, pid=origin.pid)
        session.process = "running"
        if event in ("sessionStart", "sessionEnd"):
            session.process = "started" if event == "sessionStart" else "ended"
        self.saw_start |= event == "sessionStart"
        self.repeats = 0 if self.saw_start else origin.repeats
        facts = list(self._facts(event, hook))
        session.tells = tuple(map(keys.tools_of, self._replaced(event, hook)))
        return [session, *facts]

    def _replaced(self, event: str, hook: Payload) -> Iterator[str | None]:
        """Whose tool calls in the transcript these hooks report. Older turns keep their own."""
        if event in ("postToolUse", "postToolUseFailure"):
            if self.turn:
                self.with_tools.add(self.turn)
            else:
                yield None  # `agent -p` names no turn.
        if self.turn and self.turn in self.with_tools and self.turn in self.said:
            yield self.said[self.turn]
        if event == "subagentStop":
            path = hook.agent_transcript_path
            yield keys.subagent(self.session, PurePath(path).stem) if path else "subagent"

    def _facts(self, event: str, hook: Payload) -> Facts:
        match event:
            case "beforeSubmitPrompt":
                yield from self._prompt(hook)
            case "afterAgentResponse" | "stop":
                yield from self._response(event, hook)
            case "afterAgentThought":
                thought = self._ended(Fact("event", self.key, self.session, "thought"), hook)
                thought.summary = summarise(hook.text or "") or None
                thought.texts = (("thinking", hook.text),) if hook.text else ()
                yield thought
            case "preToolUse" | "postToolUse" | "postToolUseFailure" if hook.tool_use_id:
                yield self._tool(event, hook, hook.tool_use_id)
            case "subagentStop":
                yield self._subagent(hook)
            case "preCompact":
                fact = self._ended(Fact("event", self.key, self.session, "compaction"), hook)
                trigger = hook.trigger and summarise(str(hook.trigger))
                fact.details = known(trigger=trigger or None, tokens_before=hook.context_tokens)
                yield fact
            case _ if event not in REPEATS:
                yield common.hook_event(self.key, self.session, event, self.at, reason=hook.reason)
        if event == "sessionEnd" and hook.generation_id == self.session:
            # `agent -p` has used tokens that it doesn't report, which isn't the same as none.
            calls = Fact("model_call", keys.calls(self.session), self.session, ended_ms=self.at)
            calls.status, calls.usage, calls.unless_told = "ok", Usage(summed=True), "model_calls"
            yield calls

    def _prompt(self, hook: Payload) -> Facts:
        text, turn = hook.prompt or "", self.turn or self.key
        if turn not in self.said:
            self.said[turn] = keys.said(self.counts, self.session, text, self.repeats)
        fact = Fact("turn", turn, self.session, PROMPT, self.at, summary=summarise(text))
        fact.aliases, fact.texts = (self.said[turn],), (("prompt", text),)
        yield fact
        aliases = (keys.calls(self.said[turn]),)
        yield Fact("model_call", keys.calls(turn), self.session, supporting=True, aliases=aliases)

    def _response(self, event: str, hook: Payload) -> Facts:
        """Both events give the turn's usage, so they speak of one activity."""
        key = self.turn or f"turn:{self.session}"
        turn = Fact("turn", key, self.session, ended_ms=self.at, supporting=True)
        if event == "stop":
            turn.status = ENDS.get(hook.status)
        elif hook.text:
            turn.texts = (("answer", hook.text),)
        yield turn
        calls = Fact("model_call", keys.calls(key), self.session, hook.model, turn=key)
        calls.ended_ms, calls.status = self.at, "ok"
        calls.usage, calls.summary = hook.usage or Usage(summed=True), keys.ALL_CALLS
        yield calls

    def _tool(self, event: str, hook: Payload, call_id: str) -> Fact:
        call = common.tool_call(call_id, self.session, hook.tool_name, hook.tool_input)
        call.key = common.tool_key(f"{self.session}:{call_id}")
        if event == "preToolUse":
            call.turn, call.started_ms = self.turn, self.at
            return call
        self._ended(call, hook)
        if event == "postToolUseFailure":
            failed: Status = "denied" if hook.failure_type == "permission_denied" else "error"
            call.status = "interrupted" if hook.is_interrupt else failed
            call.texts += common.output_text(hook.error_message)
            return call
        output = hook.tool_output
        if hook.tool_name == "Shell" and isinstance(output, str):
            with suppress(Unreadable):
                output = parse(ANY, output.encode())
        if isinstance(output, dict) and type(code := output.get("exitCode")) is int:
            call.status = "error" if code else "ok"
            call.add(exit_code=code)
        call.texts += common.output_text(output)
        return call

    def _subagent(self, hook: Payload) -> Fact:
        """Its counts of messages and tool calls are left out: a real one had 0 for both."""
        path = hook.agent_transcript_path
        name = PurePath(path).stem if path else hook.subagent_id or self.key
        fact = Fact("subagent", keys.subagent(self.session, name), self.session, hook.subagent_type)
        self._ended(fact, hook).status = ENDS.get(hook.status)
        fact.summary = summarise(hook.task or "") or None
        fact.details = known(agent_id=hook.subagent_id)
        fact.unless_told = None if path else "subagents"
        if hook.task:
            fact.texts += (("prompt", hook.task),)
        if hook.summary:
            fact.texts += (("answer", hook.summary),)
        return fact

    def _ended(self, fact: Fact, hook: Payload) -> Fact:
        took_ms = round(hook.duration or hook.duration_ms or 0)
        fact.turn, fact.status, fact.ended_ms = self.turn, "ok", self.at
        fact.started_ms = self.at and max(1, self.at - took_ms)
        return fact
