"""Read a transcript. It has no times, ids, results or tokens, so hooks replace a turn's calls."""

import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import PurePath
from typing import Any

import msgspec
from msgspec import Struct

from provevi.agents import common
from provevi.agents.adapter import Reader
from provevi.agents.cursor import keys
from provevi.agents.cursor.hooks import ENDS
from provevi.errors import UnknownRecord, Unreadable
from provevi.model.facts import PROMPT, Fact, Kind, SessionFact, Status, Usage, summarise
from provevi.model.plans import table
from provevi.model.records import Record, parse

WITHHELD = "[REDACTED]"  # Cursor's own mark for text that it leaves out.


class Block(Struct):
    type: str | None = None
    text: str | None = None
    name: str | None = None
    input: Any = None


class Message(Struct):
    content: list[Block] | str = []


class Line(Struct):
    role: str | None = None
    message: Message = msgspec.field(default_factory=Message)
    type: str | None = None
    status: str | None = None

    @property
    def blocks(self) -> list[Block]:
        content = self.message.content
        return [Block("text", content)] if isinstance(content, str) else content

    @property
    def text(self) -> str:
        text = "\n\n".join(block.text for block in self.blocks if block.text)
        return query[1].strip() if self.role == "user" and (query := _QUERY.search(text)) else text


_LINE = msgspec.json.Decoder(Line)
_QUERY = re.compile(r"<user_query>(.*)</user_query>", re.DOTALL)


class TranscriptReader(Reader):
    counts: dict[str, int] = {}
    session: str = ""
    thread: str | None = None
    turn: str | None = None

    def read(self, record: Record) -> list[Fact | SessionFact]:
        line, origin = parse(_LINE, record.data), record.origin
        self.session = origin.session or origin.source
        if origin.source != self.session:
            self.thread = keys.subagent(self.session, PurePath(origin.source).name)
        session = SessionFact(self.session, tells=("subagents",) if self.thread else ())
        if line.role == "user":
            return [session, self._prompt(line.text)]
        if line.role == "assistant":
            session.tells += ("model_calls",)
            return [session, *self._response(line.text, line.blocks)]
        if line.type == "turn_ended":
            return [*self._end("ok" if line.status == "success" else ENDS.get(line.status))]
        raise UnknownRecord(f"a transcript line of the type {line.role or line.type}")

    def _prompt(self, text: str) -> Fact:
        if self.thread:
            fact = Fact("subagent", self.thread, self.session)
        else:
            self.turn = keys.said(self.counts, self.session, text)
            fact = Fact("turn", self.turn, self.session, PROMPT)
        fact.summary, fact.texts = summarise(text), (("prompt", text),)
        return fact

    def _response(self, text: str, blocks: list[Block]) -> Iterator[Fact]:
        owner = self.thread or self.turn or f"turn:{self.session}"
        calls = Fact("model_call", keys.calls(owner), self.session, status="ok")
        calls.turn, calls.thread = self.turn, self.thread
        calls.usage, calls.summary = Usage(summed=True), keys.ALL_CALLS
        if text := text.strip().removesuffix(WITHHELD).strip():
            calls.texts = (("answer", text),)
        yield calls
        uses = [block for block in blocks if block.type == "tool_use"]
        for use in uses:
            place = f"{self.thread or self.session}:{common.nth(self.counts, 'call')}"
            call = common.tool_call(place, self.session, use.name, use.input)
            call.details, call.unless_told = None, keys.tools_of(self.thread or self.turn)
            call.turn, call.thread = self.turn, self.thread
            arguments = table(use.input)
            if "pattern" not in arguments and (headline := _headline(arguments)):
                call.summary = summarise(headline)
            yield call
        if not uses:  # A response that asks for no tool is the last of its turn.
            yield from self._end("ok")

    def _end(self, status: Status | None) -> Iterator[Fact]:
        if key := self.thread or self.turn:
            kind: Kind = "subagent" if self.thread else "turn"
            yield Fact(kind, key, self.session, status=status, supporting=True)


def times_answered(lines: Iterable[bytes], prompt: str) -> int:
    """A prompt on the last line isn't counted, as it may be the one that is being sent."""
    times, was_asked = 0, False
    for data in lines:
        with suppress(Unreadable):
            line = parse(_LINE, data)
            times += was_asked
            was_asked = line.role == "user" and line.text.strip() == prompt.strip()
    return times


def _headline(arguments: Mapping[str, Any]) -> str:
    """Under the names that only transcripts use."""
    return common.text_of(arguments.get("path") or arguments.get("search_term"))
