"""Read a session file. What an edit takes out of the model's history still happened, and stays."""

from collections.abc import Iterator
from zlib import crc32

import msgspec

from provevi.agents import common
from provevi.agents.adapter import Reader
from provevi.agents.gemini_cli import files, keys, messages
from provevi.agents.gemini_cli.messages import Line, Message, ToolCall
from provevi.errors import UnknownRecord
from provevi.model.facts import (
    PROMPT,
    Fact,
    Kind,
    SessionFact,
    Status,
    Topic,
    known,
    summarise,
)
from provevi.model.records import Record, parse

Facts = Iterator[Fact | SessionFact]

TOLD: tuple[Topic, ...] = ("turns", "turn_ids", "model_calls", "tool_calls")
NOT_TYPED = ("System: Please continue.", "[Function Response: ")
COPYING_MS = 1000  # A compression writes its copies all at once.

_LINE = msgspec.json.Decoder(Line)


class ChatReader(Reader):
    turn: str | None = None
    is_open: bool = False  # The turn, or in a subagent's file the subagent.
    asked_ms: int | None = None  # When the next model call had all that it needed.
    last_ms: int | None = None  # A rewind has no time of its own.
    copying_ms: int | None = None  # When a compression began to write kept messages again.
    counted: set[int] = set()  # Checksums of the ids of messages that have had their aliases.
    counts: dict[str, int] = {}
    session: str = ""
    thread: str | None = None

    def read(self, record: Record) -> list[Fact | SessionFact]:
        line, origin = parse(_LINE, record.data), record.origin
        self.session = origin.session or origin.source
        self.thread = None if origin.source == self.session else keys.subagent(origin.source)
        if line.session_id:
            return list(self._header(line, origin.folder))
        if line.set:
            found = [fact for each in line.set.messages for fact in self._restated(each)]
            return [*found, *self._title(line.set.summary)]
        if line.patch is not None:
            self.copying_ms = None
            return []
        if line.rewind_to:
            return [self._fact("event", f"rewind:{line.rewind_to}", "rewind", self.last_ms)]
        return list(self._message(line))

    def _header(self, line: Line, folder: str | None) -> Facts:
        at = common.time_ms(line.start_time)
        yield SessionFact(self.session, at, folder, tells=() if self.thread else TOLD)
        if self.thread:
            details = known(agent_id=line.session_id)
            yield Fact("subagent", self.thread, self.session, started_ms=at, details=details)
        for message in line.messages:
            if message.id:
                yield from self._message(message)
        yield from self._title(line.summary)

    def _title(self, summary: str | None) -> Facts:
        if summary and not self.thread:
            yield SessionFact(self.session, title=summarise(summary))

    def _restated(self, message: Message) -> Facts:
        """A list of the whole history has copies of prompts, under ids that may be new."""
        if message.type == "user":
            yield from self._context(message, common.time_ms(message.timestamp))
        elif message.type == "gemini" and message.id:
            yield from self._response(message)

    def _message(self, message: Message) -> Facts:
        at = common.time_ms(message.timestamp)
        if not message.id or message.type not in ("user", "gemini", "info", "warning", "error"):
            raise UnknownRecord(f"unknown type of line: {summarise(str(message.type))}")
        if message.type == "user":
            yield from self._user(message, at)
        elif message.type == "gemini":
            yield from self._response(message)
            if message.model or message.tokens:
                yield from self._progress(*_fate(message, at))
        elif text := message.text:
            event = self._fact("event", f"event:{message.id}", message.type, at)
            event.summary, event.texts, event.incidental = (
                summarise(text),
                (("output", text),),
                True,
            )
            event.status = "error" if message.type == "error" else "ok"
            yield event
            if self.is_open and text.startswith(("Request cancelled", "[API Error")):
                yield from self._progress("error" if text[0] == "[" else "interrupted", at)

    def _context(self, message: Message, at: int | None) -> list[Fact | SessionFact]:
        """What the agent says in the user's name: its preamble, or a compression's summary."""
        text = message.text
        if text.startswith("<session_context>"):
            return [SessionFact(self.session, None, next(iter(files.workspace(text)), None))]
        if "</state_snapshot>" in text.partition("<state_snapshot>")[2]:
            event = self._fact("event", f"event:{message.id}", "compaction", at)
            event.texts = (("answer", text),)
            return [event]
        return []

    def _user(self, message: Message, at: int | None) -> Facts:
        text, self.asked_ms = message.text, at
        if any("functionResponse" in part for part in message.parts) or text.startswith(NOT_TYPED):
            return
        if context := self._context(message, at):
            self.copying_ms = at if isinstance(context[0], Fact) else None
            yield from context
        elif not (at and self.copying_ms and abs(at - self.copying_ms) < COPYING_MS):
            yield self._prompt(message, text, at)

    def _prompt(self, message: Message, text: str, at: int | None) -> Fact:
        typed, self.is_open = keys.typed(text), True
        fact = Fact("turn", f"turn:{message.id}", self.session, PROMPT, at)
        if self.thread:
            fact = Fact("subagent", self.thread, self.session)
        else:
            self.turn = fact.key
            if self._is_new(message):
                length = len(typed.encode("utf-16-le")) // 2
                said = keys.said(self.counts, self.session, text)
                fact.aliases = said, keys.sized(self.counts, self.session, length)
        fact.summary, fact.texts = summarise(typed) or None, (("prompt", text),)
        return fact

    def _response(self, message: Message) -> Facts:
        at, text = common.time_ms(message.timestamp), message.text
        if message.model or message.tokens:  # Otherwise the agent made it up, or copied it.
            call = self._fact("model_call", f"message:{message.id}", message.model, at)
            call.summary, call.supporting = summarise(text) or None, not message.tokens
            call.texts = (("answer", text),) if text else ()
            if thinking := message.thinking:
                call.texts += (("thinking", thinking),)
            if tokens := message.tokens:
                self.copying_ms = None
                call.usage = keys.usage(*msgspec.structs.astuple(tokens))
                if self._is_new(message):
                    thread = self.thread or self.session
                    call.aliases = (keys.served(self.counts, thread, call.usage),)
                    call.started_ms = min(filter(None, (self.asked_ms, at)), default=None)
            yield call
        for number, use in enumerate(message.tool_calls or ()):
            yield from self._tool(use, use.id or f"{message.id}:{number}", at)

    def _tool(self, use: ToolCall, call_id: str, at: int | None) -> Facts:
        call = messages.tool_call(use, call_id, self.session)
        call.turn, call.thread, call.started_ms = self.turn, self.thread, at
        self.asked_ms = max(self.asked_ms or 0, call.ended_ms or 0) or None
        yield call
        if use.agent_id:
            name = use.args.get("agent_name") if isinstance(use.args, dict) else None
            child = Fact("subagent", keys.subagent(use.agent_id), self.session, parent=call.key)
            child.name, child.status = name if isinstance(name, str) else use.name, call.status
            child.turn, child.thread = self.turn, self.thread
            yield child

    def _progress(self, status: Status, at: int | None) -> Facts:
        """A response is written before its tool calls are, so what has ended may yet go on."""
        if key := self.thread or self.turn:
            self.is_open = status == "unfinished"
            kind: Kind = "subagent" if self.thread else "turn"
            yield Fact(kind, key, self.session, ended_ms=at, status=status, supporting=True)

    def _is_new(self, message: Message) -> bool:
        checksum, before = crc32(str(message.id).encode()), len(self.counted)
        self.counted.add(checksum)
        return len(self.counted) > before

    def _fact(self, kind: Kind, key: str, name: str | None, at: int | None) -> Fact:
        self.last_ms = max(self.last_ms or 0, at or 0) or None
        return Fact(kind, key, self.session, name, at, at, "ok", self.turn, self.thread)


class DocumentReader(Reader):
    """The older format, in which each record is the whole session so far."""

    def read(self, record: Record) -> list[Fact | SessionFact]:
        return ChatReader().read(record)


def _fate(message: Message, at: int | None) -> tuple[Status, int | None]:
    """How a turn or a subagent stands after a response, and since when."""
    if not (uses := message.tool_calls):
        return "ok", at
    at = max(filter(None, (at, *(common.time_ms(use.timestamp) for use in uses))), default=None)
    if any(use.name == "complete_task" and use.status == "success" for use in uses):
        return "ok", at
    return "interrupted" if all(use.status == "cancelled" for use in uses) else "unfinished", at
