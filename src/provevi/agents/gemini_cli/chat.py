"""Read a session file. What an edit takes out of the model's history still happened, and stays."""

from collections.abc import Callable, Iterator
from zlib import crc32

import msgspec

from provevi.agents import common
from provevi.agents.adapter import Reader
from provevi.agents.gemini_cli import files, keys, messages
from provevi.agents.gemini_cli.messages import Line, Message, ToolCall
from provevi.errors import UnknownRecord, Unreadable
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
IMPORTED = "Imported session from "  # How a file opens that `--session-file` has copied.
ACKNOWLEDGED = "Got it. Thanks for the additional context!"  # Made up, after each summary.

_LINE = msgspec.json.Decoder(Line, strict=False)
_MESSAGE = msgspec.json.Decoder(Message, strict=False)


class ChatReader(Reader):
    turn: str | None = None
    is_open: bool = False  # The turn, or in a subagent's file the subagent.
    asked_ms: int | None = None  # When the next model call had all that it needed.
    last_ms: int | None = None  # A rewind has no time of its own.
    copying_ms: int | None = None  # When a compression began to write kept messages again.
    imported_ms: int = 0  # What is older is a copy of another session.
    # The last message, if it may be a compression's summary: its key, time and the turn before.
    snapshot: tuple[str, int | None, str | None] | None = None
    counted: set[int] = (
        set()
    )  # Checksums of the ids of messages and calls that have had their aliases.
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
            return [*self._restated(line.set.messages), *self._title(line.set.summary)]
        if line.patch is not None:
            self.copying_ms = None
            return []
        if line.rewind_to:
            return [self._fact("event", f"rewind:{line.rewind_to}", "rewind", self.last_ms)]
        return list(self._message(line))

    def _header(self, line: Line, folder: str | None) -> Facts:
        at = common.time_ms(line.start_time) if isinstance(line.start_time, str) else None
        yield SessionFact(self.session, at, folder, tells=() if self.thread else TOLD)
        if self.thread:
            details = known(agent_id=line.session_id)
            yield Fact("subagent", self.thread, self.session, started_ms=at, details=details)
        yield from self._each(line.messages, self._message)
        yield from self._title(line.summary)

    def _each(self, listed: list[msgspec.Raw], read: Callable[[Message], Facts]) -> Facts:
        for raw in listed:
            try:
                yield from read(parse(_MESSAGE, raw))
            except Unreadable as error:
                key = f"unreadable:{self.session}:{crc32(raw)}"
                event = self._fact("event", key, "unreadable_message", self.last_ms)
                event.status, event.summary = "error", summarise(str(error))
                yield event

    def _title(self, summary: object) -> Facts:
        if summary and isinstance(summary, str) and not self.thread:
            yield SessionFact(self.session, title=summarise(summary))

    def _restated(self, listed: list[msgspec.Raw]) -> Facts:
        """A list of the whole history has copies of prompts, under ids that may be new."""
        before = Message()

        def read(message: Message) -> Facts:
            nonlocal before
            if not message.id:
                return
            if message.type == "user":
                yield from self._preamble(message.text)
            elif _acknowledges(message) and _has_snapshot(before.text):
                event = self._compaction(f"turn:{before.id}", common.time_ms(before.timestamp))
                event.texts = (("prompt", before.text),)
                yield event
            elif message.type == "gemini":
                yield from self._response(message)
            before = message

        return self._each(listed, read)

    def _message(self, message: Message) -> Facts:
        at = common.time_ms(message.timestamp)
        if not message.id or message.type not in ("user", "gemini", "info", "warning", "error"):
            raise UnknownRecord(f"unknown type of line: {summarise(str(message.type))}")
        snapshot, self.snapshot = self.snapshot, None
        if message.type == "user":
            yield from self._user(message, at)
        elif snapshot and _acknowledges(message):  # So no one typed it.
            key, self.copying_ms, self.turn = snapshot
            yield self._compaction(key, self.copying_ms)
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
            if message.id.startswith("import-") and text.startswith(IMPORTED):
                self.imported_ms = at or 0
                yield SessionFact(self.session, copied_from=message.id)  # Its source's id is lost.
            if self.is_open and text.startswith(("Request cancelled", "[API Error")):
                yield from self._progress("error" if text[0] == "[" else "interrupted", at)

    def _preamble(self, text: str) -> list[SessionFact]:
        if not text.startswith("<session_context>"):
            return []
        return [SessionFact(self.session, None, next(iter(files.workspace(text)), None))]

    def _compaction(self, key: str, at: int | None) -> Fact:
        return self._fact("event", key, "compaction", at)

    def _user(self, message: Message, at: int | None) -> Facts:
        text, self.asked_ms = message.text, at
        if any("functionResponse" in part for part in message.parts) or text.startswith(NOT_TYPED):
            return
        if preamble := self._preamble(text):
            yield from preamble
        elif at and self.copying_ms and abs(at - self.copying_ms) < COPYING_MS:
            return
        elif _has_snapshot(text) and (self.is_open or not self.thread):
            # A prompt, unless the next message shows it to be a compression's summary.
            key = f"turn:{message.id}"
            self.snapshot = key, at, self.turn
            fact = Fact("turn", key, self.session, PROMPT, at, summary=summarise(keys.typed(text)))
            if self.thread:
                fact = self._compaction(key, at)
            else:
                self.turn, self.is_open = key, True
            fact.texts = (("prompt", text),)
            yield fact
        else:
            yield self._prompt(message, text, at)

    def _prompt(self, message: Message, text: str, at: int | None) -> Fact:
        typed, self.is_open = keys.typed(text), True
        fact = Fact("turn", f"turn:{message.id}", self.session, PROMPT, at)
        if self.thread:
            fact = Fact("subagent", self.thread, self.session, started_ms=at)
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
            # One with neither only holds more tool calls of the response before it.
            call.summary, call.supporting = summarise(text) or None, not (text or message.tokens)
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
            yield from self._tool(message, use, use.id or f"{message.id}:{number}", at)

    def _tool(self, message: Message, use: ToolCall, call_id: str, at: int | None) -> Facts:
        call = messages.tool_call(use, call_id, self.session)
        if self._is_first(call.key):
            call.key, call.aliases = keys.use(message.id, call_id), (call.key,)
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
        """Whether hooks and telemetry may tell of it, and it hasn't been joined to them yet."""
        if self.imported_ms and (common.time_ms(message.timestamp) or 0) < self.imported_ms:
            return False
        return self._is_first(str(message.id))

    def _is_first(self, id: str) -> bool:
        checksum, before = crc32(id.encode()), len(self.counted)
        self.counted.add(checksum)
        return len(self.counted) > before

    def _fact(self, kind: Kind, key: str, name: str | None, at: int | None) -> Fact:
        self.last_ms = max(self.last_ms or 0, at or 0) or None
        return Fact(kind, key, self.session, name, at, at, "ok", self.turn, self.thread)


class DocumentReader(Reader):
    """The older format, in which each record is the whole session so far."""

    def read(self, record: Record) -> list[Fact | SessionFact]:
        if b'"messages"' not in record.data:
            raise UnknownRecord("a session's document without messages")
        return ChatReader().read(record)


def _has_snapshot(text: str) -> bool:
    return "</state_snapshot>" in text.partition("<state_snapshot>")[2]


def _acknowledges(message: Message) -> bool:
    is_made_up = message.type == "gemini" and not (message.model or message.tokens)
    return is_made_up and message.text == ACKNOWLEDGED


def _fate(message: Message, at: int | None) -> tuple[Status, int | None]:
    """How a turn or a subagent stands after a response, and since when."""
    if not (uses := message.tool_calls):
        return "ok", at
    at = max(filter(None, (at, *(common.time_ms(use.timestamp) for use in uses))), default=None)
    if any(use.name == "complete_task" and use.status == "success" for use in uses):
        return "ok", at
    return "interrupted" if all(use.status == "cancelled" for use in uses) else "unfinished", at
