"""Read the app-server's messages about one session: its root thread, and those of its subagents."""

from collections.abc import Iterator
from typing import Any

import msgspec
from msgspec import Struct, field

from provevi.agents import common
from provevi.agents.adapter import Reader
from provevi.agents.codex import keys, tools
from provevi.agents.codex.lines import Payload, Tokens, member
from provevi.agents.codex.stream import items
from provevi.agents.codex.stream.approvals import Requests
from provevi.agents.codex.stream.items import ENDS, Item
from provevi.agents.streams import text_or_none
from provevi.errors import Unreadable
from provevi.model.facts import PROMPT, Fact, Kind, SessionFact, Status, known, summarise
from provevi.model.records import Record, parse

Facts = Iterator[Fact | SessionFact]

COUNTS = ("input", "cachedInput", "cacheWriteInput", "output", "reasoningOutput")


class Message(Struct, rename="camel"):
    method: str | None = None
    id: Any = None
    params: Any = None
    result: Any = None
    emitted_at_ms: common.Time = None


_MESSAGE = msgspec.json.Decoder(Message)


class Thread(Struct):
    id: str
    model: str | None = None
    turn_id: str | None = None  # While one runs.
    turn: str | None = None  # The key of the person's turn that it works for.
    prompts: int = 0  # This and the next two count within a turn.
    compactions: int = 0
    calls: int = 0
    is_open: bool = False  # A response has begun.
    began_ms: int | None = None  # The first sign of a response, which may be its tool call.
    cell: str | None = None  # The last code-mode call.
    total: Tokens | None = None
    is_blocked: bool = False  # A hook has kept a prompt of this turn from the model.
    has_response: bool = False  # Raw events have told of the call that will move the total.
    spending: keys.Spending = field(default_factory=keys.Spending)


class ServerReader(Reader):
    threads: dict[str, Thread] = {}
    requests: Requests = field(default_factory=Requests)
    outcomes: dict[str, Status] = {}  # Calls that an item says went wrong, until their output.
    session: str = ""
    at: int | None = None  # By the agent's clock. Only this can say when something ended,
    seen_ms: int | None = None  # since a saved stream is received long after.

    def read(self, record: Record) -> list[Fact | SessionFact]:
        message = parse(_MESSAGE, record.data)
        body = message.params or message.result
        name = text_or_none(member(body, "threadId") or member(body, "thread", "id"))
        if not name or not record.origin.session:
            return []
        self.session, self.at = record.origin.session, message.emitted_at_ms
        self.seen_ms = self.at or record.origin.received_ms
        try:
            return list(self._facts(self._thread(name), message, body))
        except msgspec.ValidationError as error:
            raise Unreadable(str(error)) from error

    def _facts(self, thread: Thread, message: Message, body: dict[str, Any]) -> Facts:
        models = body.get("toModel"), body.get("model"), member(body, "threadSettings", "model")
        thread.model = next(filter(text_or_none, models), thread.model)
        match message.method:
            case None | "thread/started" if about := body.get("thread"):
                yield from self._described(thread, about)
            case "thread/name/updated" if title := text_or_none(body.get("threadName")):
                if thread.id == self.session:
                    yield SessionFact(self.session, title=summarise(title))
            case "turn/started":
                yield from self._start_turn(thread, body.get("turn"))
            case "turn/completed":
                yield from self._end_turn(thread, body.get("turn"))
            case "item/started" | "item/completed" if isinstance(body.get("item"), dict):
                item = msgspec.convert(items.from_server(body["item"]), Item)
                yield from self._item(thread, item, message.method == "item/completed")
            case "rawResponseItem/completed":
                yield from self._raw_item(thread, msgspec.convert(body.get("item"), Payload))
            case "rawResponse/completed":
                thread.has_response = True
                response_id = text_or_none(body.get("responseId"))
                yield self._response(thread, _tokens(body.get("usage")), response_id)
            case "thread/tokenUsage/updated":
                yield from self._counter(thread, body.get("tokenUsage"))
            case "hook/completed" if member(body, "run", "eventName") == "userPromptSubmit":
                thread.is_blocked |= member(body, "run", "status") in ("blocked", "stopped")
            case "error":
                yield self._failure(thread, "error", member(body, "error"))
            case str(method):
                yield from self.requests.read(method, str(message.id), body, self.session, self.at)

    def _thread(self, name: str) -> Thread:
        return self.threads.setdefault(name, Thread(name))

    def _subagent(self, thread: Thread) -> str | None:
        return None if thread.id == self.session else keys.subagent(thread.id)

    def _fact(self, thread: Thread, kind: Kind, key: str, name: str | None = None) -> Fact:
        return self._place(thread, Fact(kind, key, self.session, name, self.seen_ms, self.at))

    def _place(self, thread: Thread, fact: Fact) -> Fact:
        fact.turn, fact.thread = thread.turn, self._subagent(thread)
        return fact

    def _described(self, thread: Thread, about: object) -> Facts:
        thread.model = thread.model or text_or_none(member(about, "model"))
        if thread.id == self.session:
            told = member(about, "cwd"), member(about, "cliVersion")
            folder, version, branch = map(text_or_none, (*told, member(about, "gitInfo", "branch")))
            yield SessionFact(self.session, self.seen_ms, folder, version, branch)

    def _start_turn(self, thread: Thread, turn: object) -> Facts:
        thread.turn_id, thread.is_blocked = str(member(turn, "id")), False
        thread.prompts = thread.compactions = thread.calls = 0
        thread.is_open, thread.has_response, thread.began_ms = False, False, None
        if key := self._subagent(thread):
            root = text_or_none(member(turn, "rootTurnId"))
            thread.turn = root and keys.turn(root)
            yield SessionFact(thread.id, part_of=self.session, thread=key)
            subagent = Fact("subagent", key, self.session, None, self.seen_ms, None, "unfinished")
            subagent.turn, subagent.details = thread.turn, {"agent_id": thread.id}
            yield subagent
        else:
            # It stays a command if no prompt follows, as for a compaction.
            thread.turn = keys.turn(thread.turn_id)
            yield Fact("turn", thread.turn, self.session, "command", self.seen_ms)

    def _end_turn(self, thread: Thread, turn: object) -> Facts:
        status = ENDS.get(str(member(turn, "status")), "ok")
        if thread.is_open and status != "ok":
            yield self._failure(thread, status, member(turn, "error"))
        subagent, thread.turn_id = self._subagent(thread), None
        key = subagent or thread.turn or keys.turn(str(member(turn, "id")))
        ended = Fact("subagent" if subagent else "turn", key, self.session, supporting=True)
        ended.ended_ms, ended.status = self.at, status
        if thread.is_blocked and not thread.prompts and not subagent:
            ended.name, ended.status = "blocked", "denied"
        ended.details = known(error=_message(member(turn, "error")))
        yield ended

    def _item(self, thread: Thread, item: Item, completed: bool) -> Facts:
        if item.source == "userShell":
            if completed:
                key = f"{thread.turn_id}:user_shell:1"
                event = self._fact(thread, "event", key, "user_shell")
                event.status, event.summary = "ok", summarise(common.text_of(item.command))
                event.texts = common.output_text(item.aggregated_output)
                yield event
        elif item.tool_name:
            yield from self._tool(thread, item, completed)
        elif item.sort in ("reasoning", "agentmessage"):
            call = self._open_call(thread)
            if completed and item.said:
                call.texts = ((field, text),) = item.said
                call.summary = summarise(text) if field == "answer" else None
            yield call
        elif completed and item.sort == "usermessage":
            yield from self._prompt(thread, common.text_of(item.content))
        elif completed and item.sort == "contextcompaction":
            thread.compactions += 1
            key = keys.compaction(thread.turn_id or item.id, thread.compactions)
            event = self._fact(thread, "event", key, "compaction")
            event.status = "ok"
            yield event

    def _prompt(self, thread: Thread, text: str) -> Facts:
        if key := self._subagent(thread):
            fact = Fact("subagent", key, self.session)
        else:
            if thread.prompts and thread.turn:  # It was typed into the running turn.
                yield Fact("turn", thread.turn, self.session, status="ok", supporting=True)
            thread.turn = keys.turn(thread.turn_id or f"{thread.id}:unknown", thread.prompts)
            thread.prompts += 1
            fact = Fact("turn", thread.turn, self.session, PROMPT, self.seen_ms)
            yield SessionFact(self.session, tells=("turns", "turn_ids"))
        fact.summary, fact.texts = summarise(text), (("prompt", text),)
        yield fact

    def _tool(self, thread: Thread, item: Item, completed: bool) -> Facts:
        call = self._place(thread, item.to_call(self.session, completed))
        call.started_ms, call.parent = self.seen_ms, call.parent and (thread.cell or call.parent)
        if not completed:
            thread.began_ms = thread.began_ms or self.at
        else:
            call.ended_ms = self.at
            if thread.has_response and not call.parent and call.status and call.status != "ok":
                self.outcomes[call.key] = call.status
            self.requests.end(item.id, call)
        yield call
        for name in item.spawned:
            child = self._thread(name)
            child.model = child.model or item.model or thread.model
            subagent = self._fact(thread, "subagent", keys.subagent(name))
            subagent.parent, subagent.ended_ms = call.key, None
            yield subagent

    def _raw_item(self, thread: Thread, item: Payload) -> Facts:
        """Only these tell of code-mode cells, and of calls that never ran."""
        kind = item.type or ""
        if kind.endswith("_output") and item.call_id:
            call = tools.answered(item, self.session)
            call.status, call.ended_ms = self.outcomes.pop(call.key, call.status), self.at
            yield call
        elif kind.endswith("_call") and (call_id := item.call_id or item.id):
            call = self._place(thread, tools.issued(item, call_id, self.session))
            call.started_ms, thread.began_ms = self.seen_ms, thread.began_ms or self.at
            thread.cell = call.key if item.name == "exec" else thread.cell
            yield from (SessionFact(self.session, tells=("outer_calls",)), call)

    def _open_call(self, thread: Thread) -> Fact:
        """A call has no name until its usage comes, and may never get one."""
        thread.is_open = True
        key = f"streamed:{thread.turn_id or thread.id}:{thread.calls}"
        call = self._fact(thread, "model_call", key, thread.model)
        call.started_ms = thread.began_ms - 1 if thread.began_ms else call.started_ms
        call.unless_told = "model_calls"
        return call

    def _close_call(self, thread: Thread, status: Status) -> Fact:
        call = self._open_call(thread)
        call.status, thread.is_open, thread.calls = status, False, thread.calls + 1
        return call

    def _failure(self, thread: Thread, status: Status, error: object) -> Fact:
        had_items, call = thread.is_open, self._close_call(thread, status)
        call.summary, call.details = _message(error), known(error=_message(error))
        call.unless_told = "model_calls" if had_items else "failed_calls"
        return call

    def _response(self, thread: Thread, used: Tokens | None, response_id: str | None) -> Fact:
        call = self._close_call(thread, "ok")
        names = [call.key]
        if used:
            thread.spending.advance(used.counts)
            call.usage = used.to_usage()
            names.append(thread.spending.key(thread.id))
        if response_id:
            call.details, call.unless_told = {"response_id": response_id}, None
            names.append(keys.response(response_id))
        call.key, call.aliases = names[-1], tuple(names[:-1])
        if not response_id:  # The count comes only when the call's tools have ended.
            call.ended_ms = None
        return call

    def _counter(self, thread: Thread, usage: object) -> Facts:
        """The total is repeated after a retry, and outside any turn for a resume or a fork."""
        total, last = _tokens(member(usage, "total")), _tokens(member(usage, "last"))
        moved, thread.total = total != thread.total, total
        if moved and thread.turn_id and last and any(last.counts):
            if not thread.has_response:
                yield self._response(thread, last, None)
            thread.has_response = False
        thread.began_ms = None


def _tokens(usage: object) -> Tokens | None:
    if not isinstance(usage, dict):
        return None
    counts = (usage.get(f"{name}Tokens") for name in COUNTS)
    return msgspec.convert(dict(zip(Tokens.__struct_fields__, counts, strict=True)), Tokens)


def _message(error: object) -> str | None:
    return summarise(common.text_of(member(error, "message"))) or None
