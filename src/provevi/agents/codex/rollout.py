"""Read a rollout file, in any of its formats.

A fork or a subagent may open with a copy of its ancestors' lines. Keys are therefore made only of
what a copy keeps, and the index counts each once.
"""

from collections.abc import Iterator
from typing import ClassVar
from zlib import crc32

import msgspec

from provevi.agents import common
from provevi.agents.adapter import Reader
from provevi.agents.codex import keys, lines, responses, tools
from provevi.agents.codex.gaps import ENCRYPTED_MESSAGE
from provevi.agents.codex.lines import Line, Payload, Tokens, member
from provevi.agents.codex.policy import Policy
from provevi.agents.codex.responses import Responses
from provevi.agents.codex.threads import Thread, author_of
from provevi.errors import UnknownRecord
from provevi.model.facts import (
    PROMPT,
    SOME_CALL,
    Fact,
    Field,
    SessionFact,
    Status,
    Topic,
    known,
    summarise,
)
from provevi.model.records import Record
from provevi.model.signs import Jump, Opened

Facts = Iterator[Fact | SessionFact]

TOLD: tuple[Topic, ...] = (
    "turns",
    "turn_ids",
    "model_calls",
    "response_ids",
    "tool_calls",
    "outer_calls",
)
BOOKKEEPING = ("state", "world_state", "inter_agent_communication_metadata")
QUIET_ITEMS = ("message", "additional_tools", "ghost_snapshot", "compaction", "compaction_summary")
CONTEXT = ("<environment_context>", "<user_instructions>")
NOT_TOOLS = ("Reasoning", "AgentMessage", "ContextCompaction", "HookPrompt", "Plan")


class RolloutReader(Reader):
    outlives_pruning: ClassVar[bool] = True

    threads: list[Thread] = []  # Its own, and then those whose history it repeats.
    ancestor: Thread | None = None  # The one that the oldest of those names.
    author: Thread | None = None  # Of the current turn, in the versions that mark turns.
    first_ordinal: int = 0  # Below it, a subagent's file holds a copy that can be skipped.
    inherited: bool = False  # Its counters go on from another file's.
    scope: str | None = None  # Codex's own id of the turn. Without one, the oldest thread's serves.
    turn_id: str = ""
    turn: str | None = None
    prompt_form: str | None = None  # The type of line that this turn's first prompt had.
    model: str | None = None
    responses: Responses = msgspec.field(default_factory=Responses)
    spending: keys.Spending = msgspec.field(default_factory=keys.Spending)
    policy: Policy = msgspec.field(default_factory=Policy)
    typed_into: int = 0  # Prompts that came while Codex's turn ran.
    compactions: int = 0  # Likewise.
    cell: str | None = None  # The last code-mode call.
    outcomes: dict[str, Status] = {}  # Calls that an item says went wrong, until their output.
    counts: dict[str, int] = {}  # Within the turn.
    turns: int = 0
    is_empty: bool = False  # Nothing has happened in the turn.
    reviewed: bool = False  # The next answer is a reviewer's, copied here, and no model call.
    at: int | None = None

    def read(self, record: Record) -> list[Fact | SessionFact]:
        line, payload = lines.decode(record.data)
        self.at = common.time_ms(line.timestamp) or self.at
        fallback = record.origin.session or "unknown"
        if line.type == "session_meta":
            return list(self._meta(Thread.from_meta(payload, fallback), payload))
        if not self.threads:
            self.threads = [Thread(fallback, fallback)]
        if line.ordinal is not None and line.ordinal < self.first_ordinal:
            if payload.info:  # Its own counters go on from these.
                self.responses.moved_by(payload.info, self.inherited)
            return []
        facts = list(self._line(line, payload))
        if self._is_copy or line.bare:  # Its time isn't the line's own.
            for fact in facts:
                if isinstance(fact, Fact):
                    fact.ended_ms = None
        return facts

    @property
    def _thread(self) -> Thread:
        return self.author or self.threads[0]

    @property
    def _is_copy(self) -> bool:
        return self._thread.id != self.threads[0].id

    @property
    def _session(self) -> str:
        """What a thread has copied, it holds in its own session. The index finds the owner."""
        return self.threads[0].session

    @property
    def _family(self) -> str:
        """Stands in for a turn's id. A subagent may not have copied anything, but a fork has."""
        oldest = self.threads[-1]
        return (self.ancestor if self.ancestor and oldest.role == "main" else oldest).id

    def _meta(self, thread: Thread, meta: Payload) -> Facts:
        if self.threads:
            if thread.id not in (each.id for each in self.threads):
                self.threads.append(thread)
                self.ancestor = thread.ancestor(meta)
            if self.threads[0].role == "main" and thread.id != self.threads[0].id:
                yield SessionFact(self.threads[0].session, copied_from=thread.id)
            return
        self.threads, self.inherited = [thread], bool(meta.history_base)
        self.ancestor = thread.ancestor(meta)
        self.policy.open(meta)
        self.first_ordinal = meta.subagent_history_start_ordinal or 0
        cwd, branch = meta.cwd, member(meta.git, "branch")
        cwd, branch = (value if isinstance(value, str) else None for value in (cwd, branch))
        yield SessionFact(
            thread.session,
            self.at,
            cwd,
            meta.cli_version,
            branch,
            provider=meta.model_provider,
            tells=TOLD,
        )
        if thread.role == "main" and (opened_ms := common.time_ms(meta.timestamp)):
            yield SessionFact(thread.session, sign=Opened(opened_ms))
        if thread.role == "main" and meta.forked_from_id not in (None, thread.session):
            yield SessionFact(thread.session, copied_from=meta.forked_from_id)
        if thread.id != thread.session:
            yield SessionFact(thread.id, part_of=thread.session, thread=thread.key)
        if thread.key:
            above = keys.subagent(thread.parent or "") if thread.parent != thread.session else None
            subagent = Fact("subagent", thread.key, thread.session, thread.name, self.at)
            subagent.thread, subagent.details = above, {"agent_id": thread.id}
            yield subagent

    def _line(self, line: Line, payload: Payload) -> Facts:
        match line.type:
            case "response_item":
                yield from self._item(payload, line.bare)
            case "event_msg":
                yield from self._event(payload)
            case "turn_context":
                self.model, self.responses.bare = payload.model or self.model, None
                self.policy.enter(payload)
            case "token_usage_record":
                yield self._record(payload)
                if not self._is_copy and (tokens := self.responses.unexplained(payload)):
                    yield SessionFact(self._session, sign=Jump(self.at or 0, tokens))
            case "compacted":
                yield from self._compaction(payload)
            case _ if line.type not in BOOKKEEPING:
                raise UnknownRecord(f"unknown type of line: {summarise(str(line.type))}")

    def _event(self, event: Payload) -> Facts:
        item = event.item or event
        match event.type:
            case "task_started":
                yield from self._start_turn(event)
            case "task_complete":
                yield from self._end_turn("error" if event.error else "ok", event.error)
            case "turn_aborted":
                yield from self.policy.abort(self._session)
                yield from self._end_turn("interrupted")
            case "exited_review_mode":
                self.reviewed = True
            case "thread_rolled_back":
                yield self._happening("rollback")
            case "token_count":
                yield from self._counter(event)
            case "raw_response_completed" if event.guardian and event.response_id:
                # The reviewer's own file has the same response.
                call = self._call(_response_key(event), member(event.guardian, "model"))
                call.status, call.details = "ok", {"purpose": "guardian"}
                call.usage = event.token_usage.to_usage() if event.token_usage else None
                yield call
            case "user_message":
                yield from self._prompt(common.text_of(event.message), "event")
            case "item_completed" if item.type == "UserMessage":
                yield from self._prompt(common.text_of(item.content), "item")
            case "item_completed" if item.source == "user_shell":
                yield from self._shell(item)
            case "item_completed" if item.id and item.type not in NOT_TOOLS:
                yield from self._tool_end(item, item.id, event.started_at_ms)
            case str(kind) if kind.endswith("_end") and event.call_id:
                yield from self._tool_end(event, event.call_id, None)

    def _item(self, item: Payload, bare: bool) -> Facts:
        kind = item.type or ""
        if kind.endswith("_output") and item.call_id:
            call = tools.answered(item, self._session)
            call.status, call.ended_ms = self.outcomes.pop(call.key, call.status), self.at
            self.responses.bare = None
            if bare:
                self.responses.advance()
            yield self._place(call)
        elif kind.endswith("_call"):
            yield self._output(item, bare)
            content = crc32(msgspec.json.encode(item.action))
            call_id = item.call_id or item.id or self._numbered(f"hosted:{content}")
            call = tools.issued(item, call_id, self._session)
            call.started_ms, self.cell = self.at, call.key if item.name == "exec" else self.cell
            yield from (self._place(call), *self._imply("unfinished"))
        elif kind == "reasoning":
            yield self._output(item, bare)
        elif kind == "message" and item.role == "assistant" and self.reviewed:
            self.reviewed = False
            yield self._happening("review", "answer", common.text_of(item.content))
        elif kind == "message" and item.role == "assistant":
            yield self._output(item, bare)
            yield from self._imply("ok")
        elif kind == "agent_message":  # From one agent to another: a task, or its result.
            message = self._happening("agent_message", "prompt", common.text_of(item.content))
            parts = item.content if isinstance(item.content, list) else []
            if any(member(part, "type") == "encrypted_content" for part in parts):
                message.gaps = (ENCRYPTED_MESSAGE.name,)
            yield message
        elif bare and item.role == "user":
            text = common.text_of(item.content)
            if not text.startswith(CONTEXT):
                yield from self._prompt(text, "bare")
            elif folder := text.partition("<cwd>")[2].partition("</cwd>")[0]:
                yield SessionFact(self._session, self.at, folder)
        elif kind not in QUIET_ITEMS and not kind.endswith("_output"):
            raise UnknownRecord(f"unknown type of item: {summarise(kind)}")

    def _start_turn(self, event: Payload) -> Facts:
        turn_id = event.turn_id or ""
        self.author = author_of(turn_id, self.threads)
        if self.ancestor and turn_id[14:15] == "7" == self.author.id[14:15]:
            self.author = author_of(turn_id, [self.author, self.ancestor])
        self.scope = turn_id if len(turn_id) > 20 else None  # Some versions only number them.
        self._enter_turn(self.scope or f"{self._family}:{self.turns}")
        self.typed_into = self.compactions = 0
        self.responses.start_turn()
        if self._thread.role == "main":
            self.is_empty = True  # It stays a command if no prompt follows, as for a compaction.
            yield Fact("turn", f"turn:{self.turn_id}", self._session, "command", self.at)
            return
        self.turn = event.root_turn_id and f"turn:{event.root_turn_id}"
        if key := self._thread.key:
            yield Fact("subagent", key, self._session, status="unfinished", turn=self.turn)

    def _enter_turn(self, turn_id: str) -> None:
        self.turns, self.reviewed = self.turns + 1, False
        self.turn_id = turn_id
        self.turn, self.prompt_form, self.counts = f"turn:{self.turn_id}", None, {}

    def _end_turn(self, status: Status, error: object = None) -> Facts:
        if self.responses.is_open:  # If the turn ended well, the call has only its usage missing.
            call = self._call(self.responses.key_for_item(self.scope or self.turn_id))
            call.status = status
            yield call
        key = self._thread.key or (self.turn if self._thread.role == "main" else None)
        if key:
            ended = Fact("subagent" if self._thread.key else "turn", key, self._session)
            ended.ended_ms, ended.status, ended.supporting = self.at, status, True
            if self.is_empty and status == "ok" and not self.prompt_form and not self._thread.key:
                ended.name, ended.status = "blocked", "denied"  # By a hook. The prompt isn't saved.
            ended.details = known(error=summarise(str(member(error, "message") or "")) or None)
            yield ended

    def _imply(self, status: Status) -> Iterator[Fact]:
        """Where no event marks a turn's end, an answer does, until a tool call follows."""
        if self.turn and not self.author:
            yield Fact(
                "turn", self.turn, self._session, None, None, self.at, status, supporting=True
            )

    def _prompt(self, text: str, form: str) -> Facts:
        thread = self._thread
        texts: tuple[tuple[Field, str], ...] = (("prompt", text),)
        if thread.role == "helper":
            return
        if thread.key:
            fact = Fact("subagent", thread.key, self._session, started_ms=self.at, texts=texts)
            fact.summary = summarise(text)
            yield fact
            return
        if self.prompt_form == form or not self.turn:
            # Older versions mark no turns, and in newer ones a person can type into a turn.
            if self.turn:
                yield Fact("turn", self.turn, self._session, status="ok", supporting=True)
            if self.scope:
                self.typed_into += 1
                self._enter_turn(keys.turn(self.scope, self.typed_into).removeprefix("turn:"))
            else:
                # A fork and its parent go on from the same turn, so the words tell theirs apart.
                path = crc32(f"{self.turn_id} {text}".encode())
                self._enter_turn(f"{self._family}+{self.turns}.{path:x}")
                self.responses.start_turn()
        self.prompt_form = self.prompt_form or form
        turn = Fact("turn", f"turn:{self.turn_id}", self._session, PROMPT, self.at, texts=texts)
        turn.summary = summarise(text)
        yield turn

    def _shell(self, item: Payload) -> Facts:
        command = common.text_of(item.command[-1:] if isinstance(item.command, list) else "")
        event = self._happening("user_shell", "output", common.text_of(item.aggregated_output))
        event.summary = summarise(command)
        yield event

    def _output(self, item: Payload, bare: bool) -> Fact:
        call = self._call(self.responses.key_for_item(self.scope or self.turn_id))
        responses.add_item(call, item)
        self.policy.declined = None
        if bare:  # That format has no usage to wait for.
            call.status = "ok"
        return call

    def _response(self, key: str, used: Tokens | None, payload: Payload) -> Fact:
        call = self._call(key, payload.model)
        call.aliases, call.status = self.responses.end(key, self.scope or self.turn_id), "ok"
        if used:
            call.usage = used.to_usage()
            if not self._is_copy:
                self.spending.advance(used.counts)
                call.aliases += (self.spending.key(self._thread.id),)
        purpose = self._thread.name if self._thread.role == "helper" else None
        call.details = known(response_id=payload.response_id, purpose=purpose)
        return call

    def _record(self, payload: Payload) -> Fact:
        responses, key, used = self.responses, _response_key(payload), payload.usage
        used = used if used and used.to_usage().is_known else None
        responses.has_records = True
        is_counted = responses.only == "counter" and not responses.is_open
        if is_counted and responses.last and (not used or used.counts == responses.counted):
            call = self._call(key, payload.model)
            call.aliases, call.details = (responses.last,), known(response_id=payload.response_id)
            responses.only, responses.last, responses.after = None, key, key
            return call
        responses.only = "record" if used else "empty record"
        return self._response(key, used, payload)

    def _counter(self, event: Payload) -> Facts:
        if not event.info:
            return
        responses, is_first = self.responses, not self.responses.total
        more = Fact("model_call", "", self._session, supporting=True)
        if used := responses.moved_by(event.info, self.inherited):
            total = (responses.total or used).counts
            # Under this name, each thread that holds a response offers it to those that copy it.
            offered = keys.counter(self.threads[0].id, total, used.counts)
            if responses.only in ("record", "empty record"):
                more.usage = None if responses.only == "record" else used.to_usage()
                more.aliases, responses.only = (offered,), None
            elif responses.is_open or not responses.has_records:
                scope = self._counting(goes_on=is_first and total != used.counts)
                call = self._response(keys.counter(scope, total, used.counts), used, event)
                call.aliases, responses.only = (*call.aliases, offered), "counter"
                responses.counted = used.counts
                yield call
        limits = {
            f"rate_limit_{name}_percent": value
            for name in ("primary", "secondary")
            if isinstance(value := member(event.rate_limits, name, "used_percent"), float | int)
        }
        if (limits or more.aliases) and responses.last:
            more.key, more.details = responses.last, known(**limits) or None
            yield more

    def _counting(self, goes_on: bool) -> str:
        """Return the turn or thread within which a total is unique. A first may be the parent's."""
        if self._is_copy:
            return self._thread.id
        if self.scope and not (goes_on and self.ancestor):
            return self.scope
        return (self.threads[1:] or [self.ancestor or self.threads[0]])[0].id

    def _compaction(self, payload: Payload) -> Facts:
        self.responses.bare = None
        event = self._happening("compaction", "answer", common.text_of(payload.message))
        if self.scope:
            self.compactions += 1
            event.key = keys.compaction(self.scope, self.compactions)
        yield event
        if payload.compaction_response_id:
            key, details = keys.response(payload.compaction_response_id), known(purpose="compact")
            yield Fact("model_call", key, self._session, details=details, supporting=True)

    def _tool_end(self, item: Payload, call_id: str, started_ms: int | None) -> Facts:
        call, *subagents = tools.completed(item, call_id, self._session)
        call.ended_ms = self.at
        if not call.supporting:
            # Only its position ties an inner call to its cell.
            call.parent, call.started_ms = self.cell or SOME_CALL, self.at
            if started_ms and self.at and 0 < started_ms < self.at:
                call.started_ms = started_ms
        elif call.status and call.status != "ok":
            self.outcomes[call.key] = call.status
        yield from (self._place(call), *subagents)

    def _call(self, key: str, model: object = None) -> Fact:
        name = model if isinstance(model, str) else self.model
        return self._place(Fact("model_call", key, self._session, name, self.at, self.at))

    def _happening(self, name: str, field: Field = "answer", text: str = "") -> Fact:
        event = Fact("event", self._numbered(name), self._session, name, self.at, self.at, "ok")
        if text:
            event.summary, event.texts = summarise(text), ((field, text),)
        return self._place(event)

    def _numbered(self, what: str) -> str:
        return f"{self.turn_id or self._family}:{common.nth(self.counts, what)}"

    def _place(self, fact: Fact) -> Fact:
        self.is_empty = False
        fact.turn, fact.thread = self.turn, self._thread.key
        if fact.kind == "tool_call":
            self.policy.mark(fact)
            if self._thread.role == "helper":
                fact.add(purpose=self._thread.name)
        return fact


def _response_key(payload: Payload) -> str:
    return keys.response(payload.response_id or str(crc32(msgspec.json.encode(payload))))
