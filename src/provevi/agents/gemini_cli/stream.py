"""Split and read `--output-format stream-json`. Only its tool calls have the file's ids."""

from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from provevi.agents import common, streams
from provevi.agents.adapter import Reader
from provevi.agents.common import Count
from provevi.agents.gemini_cli import files, keys, messages, rulings
from provevi.agents.rulings import note_refusal
from provevi.agents.streams import Deltas, Line, Splitter
from provevi.errors import UnknownRecord, Unreadable
from provevi.model.facts import PROMPT, Fact, SessionFact, summarise
from provevi.model.plans import table
from provevi.model.records import Record, parse

FORMAT = "stream-json"


class ModelStats(Struct):
    total_tokens: Count = None
    input_tokens: Count = None
    output_tokens: Count = None
    cached: Count = None


class Stats(Struct):
    models: dict[str, ModelStats] = {}


class Event(Struct):
    type: str | None = None
    timestamp: str | None = None
    session_id: str | None = None
    role: str | None = None
    content: str | None = None
    delta: bool = False
    tool_id: str | None = None
    tool_name: str | None = None
    parameters: Any = None
    status: str | None = None
    output: Any = None
    error: Any = None
    message: Any = None
    stats: Stats | None = None


_EVENT = msgspec.json.Decoder(Event)
_CONTENT = streams.members_named("content")


class StreamSplitter(Splitter):
    format = FORMAT

    def __init__(self) -> None:
        super().__init__()
        self._deltas = Deltas()

    def sort(self, line: Line) -> Iterable[Line]:
        try:
            event = parse(_EVENT, line.data)
        except Unreadable:
            streams.withhold(_CONTENT, line)  # It may be a piece of a text.
            return [line]
        if event.delta and event.content is not None:
            self._deltas.add((), line, ("content",), event.content)
            return []
        line.session = event.session_id if event.type == "init" else None
        # A warning may come in the middle of an answer.
        return [line] if event.type == "error" else [*self.held(), line]

    def held(self) -> Iterable[Line]:
        return self._deltas.close()

    def files(self, sessions: Collection[str]) -> list[Path]:
        return files.of_sessions(sessions)


class StreamReader(Reader):
    turn: str = ""
    session: str = ""

    def read(self, record: Record) -> list[Fact | SessionFact]:
        event, self.session = parse(_EVENT, record.data), record.origin.session or ""
        facts = list(self._facts(event, common.time_ms(event.timestamp)))
        return [*facts, SessionFact(self.session, tells=("tool_calls",))] if self.session else []

    def _facts(self, event: Event, at: int | None) -> Iterator[Fact]:
        text, key = event.content or "", f"stream:{self.session}:{at}"
        if event.type == "message" and event.role == "user":
            self.turn = key
            turn = self._turn(at)
            turn.summary, turn.texts = summarise(text), (("prompt", text),)
            yield turn
        elif event.type == "message":
            turn = self._turn(at)
            turn.texts = (("answer", text),)
            yield turn
        elif event.type in ("tool_use", "tool_result") and event.tool_id:
            yield self._tool(event, event.tool_id, at)
        elif event.type == "result":
            turn = self._turn(at)
            turn.ended_ms, turn.status = at, "ok" if event.status == "success" else "error"
            yield turn
            for model, stats in event.stats.models.items() if event.stats else ():
                if stats.total_tokens:
                    yield self._total(f"{key}:{model}", model, stats, at)
        elif event.type == "error":
            yield common.hook_event(f"{key}:error", self.session, "error", at, said=event.message)
        elif event.type != "init":
            raise UnknownRecord(f"unknown type of event: {summarise(str(event.type))}")

    def _turn(self, at: int | None) -> Fact:
        key = self.turn or f"stream:{self.session}"
        return Fact("turn", key, self.session, PROMPT, at, unless_told="turn_ids")

    def _tool(self, event: Event, call_id: str, at: int | None) -> Fact:
        call = keys.tool_call(call_id, self.session, event.tool_name, event.parameters)
        call.started_ms = at
        if event.type == "tool_result":
            output = common.text_of(table(event.error).get("message") or event.output)
            call.ended_ms, call.status = at, messages.outcome(event.status, output)
            call.texts += common.output_text(output)
            if call.status == "denied":
                note_refusal(call, output, rulings.REFUSALS)
        return call

    def _total(self, key: str, model: str, stats: ModelStats, at: int | None) -> Fact:
        """All of one model's calls. Thoughts are what its total holds besides input and output."""
        used = (stats.input_tokens or 0) + (stats.output_tokens or 0)
        thoughts = max(0, (stats.total_tokens or 0) - used)
        call = Fact("model_call", key, self.session, model, at, at, "ok", gaps=("call_usage",))
        call.usage = keys.usage(stats.input_tokens, stats.cached, stats.output_tokens, thoughts, 0)
        call.usage.summed, call.unless_told = True, "model_calls"
        return call
