"""Read hook payloads, and what `notify` sends. The time of receipt stands in for theirs."""

from collections.abc import Iterator
from typing import Any
from zlib import crc32

import msgspec
from msgspec import Struct, field

from provevi.agents import common
from provevi.agents.adapter import Reader
from provevi.agents.codex import keys, side_threads, tools
from provevi.agents.codex.attempts import Attempts
from provevi.agents.codex.lines import Tokens, member
from provevi.agents.echoes import Echoes
from provevi.errors import Unreadable
from provevi.model.facts import (
    ASKED_MS,
    PERMISSION_REQUEST,
    PROMPT,
    Fact,
    SessionFact,
    Status,
    known,
    summarise,
)
from provevi.model.records import Record, parse

Facts = Iterator[Fact | SessionFact]

MODEL_REQUESTS = ("PreModelRequest", "PostModelRequest")
PROCESS_EDGES = ("SessionStart", "SessionEnd")
TURN_ENDS: dict[str, Status] = {"Stop": "ok", "SubagentStop": "ok", "Interrupt": "interrupted"}


class Payload(Struct):
    hook_event_name: str | None = None
    cwd: str | None = None
    turn_id: str | None = None
    agent_id: str | None = None
    agent_type: str | None = None
    thread_id: str | None = None
    prompt: str | None = None
    last_assistant_message: str | None = None
    source: Any = None
    reason: Any = None
    trigger: Any = None
    # A model request.
    kind: str | None = None
    request_id: str | None = None
    model: str | None = None
    status: str | None = None
    error: Any = None
    token_usage: Tokens | None = None
    response_id: str | None = None
    # A tool call.
    permission_mode: Any = None
    tool_name: str | None = None
    tool_input: Any = None
    tool_use_id: str | None = None
    tool_response: Any = None

    @property
    def signature(self) -> int:
        """A request for permission adds its reason to a command."""
        what = member(self.tool_input, "command") or self.tool_input
        return crc32(msgspec.json.encode((self.tool_name, what), order="sorted"))


class Notice(Struct, rename="kebab"):
    type: str | None = None
    turn_id: str | None = None
    cwd: str | None = None
    input_messages: list[str] = []
    last_assistant_message: str | None = None


_PAYLOAD = msgspec.json.Decoder(Payload)
_NOTICE = msgspec.json.Decoder(Notice)


class Thread(Struct):
    id: str
    key: str | None = None  # A subagent's.
    turn_id: str = ""
    prompts: int = 0  # In that turn.
    unheard: bool = False  # Nothing shows yet that its last prompt has reached the model.
    compactions: int = 0
    request: str | None = None  # The last to the model.
    attempts: Attempts = field(default_factory=Attempts)
    spending: keys.Spending = field(default_factory=keys.Spending)
    calls: dict[str, int] = {}  # Tool calls that haven't ended, each with its signature.
    waits: dict[str, str | None] = {}  # Requests for permission, each with its tool call.

    @property
    def turn(self) -> str | None:
        if self.key or not self.turn_id:
            return None
        return keys.turn(self.turn_id, max(0, self.prompts - 1))


class HookReader(Reader):
    seen: int = 0
    threads: dict[str, Thread] = {}
    # Calls whose subagents haven't started yet. Each has its thread, until it is known to succeed.
    spawns: dict[str, str | None] = {}
    echoes: Echoes = field(default_factory=Echoes)
    opening: bool = True  # No prompt has come since the process started.
    start: str | None = None  # The key of that start, until a turn follows.
    session: str = ""
    at: int | None = None

    def read(self, record: Record) -> list[Fact | SessionFact]:
        hook, origin = parse(_PAYLOAD, record.data), record.origin
        self.session, self.at, self.seen = origin.session or "", origin.received_ms, self.seen + 1
        event = hook.hook_event_name
        if not event and origin.session:
            return list(self._notice(parse(_NOTICE, record.data)))
        if not event or not origin.session:
            raise Unreadable("a hook payload without a session_id or a hook_event_name")
        if self.echoes.repeats(record, event) and hook.turn_id:
            return []
        if event == "SessionStart" and hook.source == "compact":
            return []  # It is a step of compaction, and no new start.
        session = SessionFact(self.session, self.at, hook.cwd, pid=origin.pid, process="running")
        session.servers = origin.servers
        if event in PROCESS_EDGES:
            session.process = "started" if event == "SessionStart" else "ended"
        elif event == "UserPromptSubmit":
            session.tells = ("turns", "turn_ids")
        elif event in MODEL_REQUESTS:
            session.tells = ("model_calls", "response_ids", "failed_calls")
        elif event == "PreToolUse":
            session.tells = ("tool_calls",)
        return [session, *self._facts(event, hook)]

    def _facts(self, event: str, hook: Payload) -> Facts:
        name = hook.agent_id or hook.thread_id or self.session
        if not (thread := self.threads.get(name)):
            thread = self.threads[name] = Thread(name)
            if name != self.session:
                thread.key = keys.subagent(name)
                yield SessionFact(name, part_of=self.session, thread=thread.key)
        if event in PROCESS_EDGES or hook.turn_id not in (None, thread.turn_id):
            yield from self._leave_turn(thread)
            thread.turn_id = hook.turn_id or ""
            if self.start and thread.turn:  # Codex holds that hook back until the first turn.
                yield Fact("event", self.start, self.session, turn=thread.turn, supporting=True)
                self.start = None
        elif thread.unheard and thread.turn and event not in ("UserPromptSubmit", "Interrupt"):
            thread.unheard = False
            yield Fact("turn", thread.turn, self.session, PROMPT)
        match event:
            case "UserPromptSubmit":
                yield from self._prompt(hook, thread)
            case "PreModelRequest" | "PostModelRequest":
                yield from self._request(event, hook, thread)
            case "PreToolUse" | "PostToolUse" if hook.tool_use_id:
                yield from self._tool(event, hook, thread)
            case "PermissionRequest":
                yield from self._wait(hook, thread)
            case "PreCompact" | "PostCompact":
                yield self._compaction(event, hook, thread)
            case "SubagentStart" if thread.key:
                yield self._subagent(hook, thread.key)
            case _ if event in TURN_ENDS:
                yield from self._stop(TURN_ENDS[event], hook, thread)
            case _:
                if event == "SessionStart":
                    self.opening, self.start = True, self._key
                said = {"source": hook.source, "reason": hook.reason}
                yield common.hook_event(self._key, self.session, event, self.at, **said)

    def _leave_turn(self, thread: Thread) -> Facts:
        """No hook ends a turn that failed, or whose prompt another hook blocked."""
        failure = thread.attempts.failure
        if thread.turn and thread.unheard:
            yield Fact(
                "turn", thread.turn, self.session, "blocked", status="denied", supporting=True
            )
        elif thread.turn and failure and failure.status == "error":
            turn = Fact("turn", thread.turn, self.session, status="error", supporting=True)
            turn.ended_ms, turn.details = failure.ended_ms, failure.details
            yield turn
        yield from self._end_waits(thread)
        self._drop_failed_spawns(thread)
        thread.prompts, thread.unheard, thread.compactions, thread.calls = 0, False, 0, {}
        thread.attempts = Attempts()

    def _prompt(self, hook: Payload, thread: Thread) -> Facts:
        text = hook.prompt or ""
        if thread.turn and thread.prompts:
            yield Fact("turn", thread.turn, self.session, status="ok", supporting=True)
        thread.prompts, thread.unheard = thread.prompts + 1, True
        # It counts as a prompt once the turn goes on.
        fact = Fact("turn", thread.turn or self._key, self.session, "command", self.at)
        if thread.key:
            fact = Fact("subagent", thread.key, self.session, started_ms=self.at)
        elif self.opening:
            self.opening = False
            yield side_threads.invite(self.session, text, self.at or 0)
        fact.summary, fact.texts = summarise(text), (("prompt", text),)
        yield fact

    def _request(self, event: str, hook: Payload, thread: Thread) -> Facts:
        attempts, kind = thread.attempts, hook.kind or "sampling"
        key = attempts.key(thread.turn_id)
        if kind not in ("sampling", "foreground_compaction"):  # It runs beside the turn's own.
            attempts, key = Attempts(), f"request:{hook.request_id}"
        elif event == "PreModelRequest":
            thread.request = self._key
            self._drop_failed_spawns(thread)
        call = self._place(Fact("model_call", key, self.session, hook.model, self.at), thread)
        if event == "PreModelRequest":
            yield from self._end_waits(thread)
            yield from attempts.start(call)
            return
        call.ended_ms = self.at
        if hook.status != "completed":
            status: Status = "interrupted" if hook.status == "cancelled" else "error"
            yield attempts.fail(call, status, common.text_of(hook.error))
            return
        attempts.complete(call, hook.response_id)
        if hook.token_usage:
            thread.spending.advance(hook.token_usage.counts)
            call.usage = hook.token_usage.to_usage()
            call.aliases += (thread.spending.key(thread.id),)
        if kind.endswith("compaction"):
            call.add(purpose="compact")
        yield call

    def _tool(self, event: str, hook: Payload, thread: Thread) -> Facts:
        name = hook.tool_name or ""
        name = "exec_command" if name == "Bash" else name.removeprefix("collaboration")
        call = tools.called(hook.tool_use_id or "", self.session, name or None, hook.tool_input)
        call.started_ms = self.at
        if event == "PreToolUse":
            thread.calls[call.key] = hook.signature
            call.add(permission_mode=summarise(str(hook.permission_mode or "unknown")))
            if name == "spawn_agent":
                self.spawns[call.key] = thread.id
        else:
            if call.key in self.spawns:
                self.spawns[call.key] = None
            thread.calls.pop(call.key, None)
            call.ended_ms, call.status = self.at, "ok"
            tools.add_output(call, hook.tool_response)
            yield from self._end_waits(thread, call.key)
        if call.parent and thread.request and event == "PreToolUse":
            yield self._cell(thread)
        yield self._place(call, thread)

    def _cell(self, thread: Thread) -> Fact:
        """No hook tells of a cell, but a call inside one shows that the last response had one."""
        cell = Fact("tool_call", f"cell:{thread.request}", self.session, "exec")
        cell.started_ms = self.at and self.at - 1  # Calls nest by their order in time.
        cell.status, cell.unless_told, cell.gaps = "ok", "outer_calls", ("outer_calls",)
        return self._place(cell, thread)

    def _drop_failed_spawns(self, thread: Thread) -> None:
        """No hook reports a failed call, but its thread goes on without its result."""
        self.spawns = {call: by for call, by in self.spawns.items() if by != thread.id}

    def _wait(self, hook: Payload, thread: Thread) -> Facts:
        """A request names no call, so take the latest like it that nobody was asked about."""
        alike = (
            key for key, signature in reversed(thread.calls.items()) if signature == hook.signature
        )
        call = next((key for key in alike if key not in thread.waits.values()), None)
        thread.waits[self._key] = call
        fact = Fact("event", self._key, self.session, PERMISSION_REQUEST, self.at, parent=call)
        fact.summary = summarise(
            common.text_of(member(hook.tool_input, "description") or hook.tool_name)
        )
        yield self._place(fact, thread)
        details = known(**{ASKED_MS: self.at}) if call else known(perhaps_asked=True)
        for key in [call] if call else thread.calls:
            yield Fact("tool_call", key, self.session, details=dict(details), supporting=True)

    def _end_waits(self, thread: Thread, call: str | None = None) -> Facts:
        """No hook reports the answer, but the call's end or the turn's next step shows one."""
        for key in [key for key, asked in thread.waits.items() if call in (None, asked)]:
            del thread.waits[key]
            yield Fact("event", key, self.session, status="ok", supporting=True)

    def _compaction(self, event: str, hook: Payload, thread: Thread) -> Fact:
        thread.compactions += event == "PreCompact" or not thread.compactions
        key = keys.compaction(thread.turn_id, thread.compactions)
        fact = Fact("event", key, self.session, "compaction", self.at)
        fact.details = known(trigger=common.text_of(hook.trigger) or None)
        if event == "PostCompact":
            fact.ended_ms, fact.status = self.at, "ok"
        return self._place(fact, thread)

    def _subagent(self, hook: Payload, key: str) -> Fact:
        fact = Fact("subagent", key, self.session, hook.agent_type, self.at)
        fact.parent = min(self.spawns, key=lambda call: bool(self.spawns[call]), default=None)
        self.spawns.pop(fact.parent or "", None)
        fact.details = known(agent_id=hook.agent_id)
        return fact

    def _stop(self, status: Status, hook: Payload, thread: Thread) -> Facts:
        yield from self._end_waits(thread)
        key = thread.key or thread.turn or self._key
        ended = Fact("subagent" if thread.key else "turn", key, self.session, supporting=True)
        ended.ended_ms, ended.status = self.at, status
        if hook.last_assistant_message:
            ended.texts = (("answer", hook.last_assistant_message),)
        thread.unheard = False
        if thread.key:
            del self.threads[thread.id]
        else:
            self.spawns = {}
        yield ended

    def _notice(self, notice: Notice) -> Facts:
        if notice.type != "agent-turn-complete" or not notice.turn_id:
            raise Unreadable("a hook payload without a hook_event_name")
        prompt = "".join(notice.input_messages[-1:])
        if side := side_threads.recognise(self.session, prompt, self.at or 0):
            yield side[1]
            return
        yield SessionFact(self.session, self.at, notice.cwd, tells=("turns",))
        turn = Fact("turn", keys.turn(notice.turn_id), self.session, PROMPT, None, self.at, "ok")
        turn.summary, turn.unless_told = summarise(prompt), "turn_ids"
        turn.texts = (("prompt", prompt), ("answer", notice.last_assistant_message or ""))
        yield turn

    def _place(self, fact: Fact, thread: Thread) -> Fact:
        fact.turn, fact.thread = thread.turn, thread.key
        return fact

    @property
    def _key(self) -> str:
        return f"hook:{self.session}:{self.seen}"
