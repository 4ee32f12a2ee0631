"""Read one thread's OTLP logs. Codex's spans trace its internals, and are only kept."""

from collections.abc import Iterator
from typing import Any

import msgspec
from msgspec import field

from provevi.agents import common
from provevi.agents.adapter import Reader
from provevi.agents.codex import keys, side_threads, tools
from provevi.agents.codex.lines import Tokens
from provevi.model import otlp
from provevi.model.facts import (
    DECIDED_MS,
    OUTPUT_CUT,
    PROMPT,
    RETRIED_MS,
    Fact,
    SessionFact,
    known,
    summarise,
)
from provevi.model.otlp import Item
from provevi.model.records import Record, parse

Facts = Iterator[Fact | SessionFact]

WITHHELD = "[REDACTED]"  # What the agent sends for content that it was told to leave out.
OWN_HOSTS: dict[str | None, str] = {"ApiKey": "api.openai.com", "Chatgpt": "chatgpt.com"}
COUNTS = ("input", "cached", "cache_write", "output", "reasoning")


class Logs(msgspec.Struct):
    resources: list[Any] = field(name="resourceLogs", default=[])


_LOGS = msgspec.json.Decoder(Logs)


class TelemetryReader(Reader):
    """Facts name the thread as their session, and the index finds out whose thread it is."""

    spending: keys.Spending = field(default_factory=keys.Spending)
    sent_ms: int | None = None  # Of the request that is being answered.
    answered_ms: int | None = None
    refused: Fact | None = None  # The last request, if it got no stream.
    retried: bool = False
    websocket: bool = False  # That request went over one.
    prompt: str | None = None  # The key of the last one, until its turn's id is known.
    opening: bool = True
    read_only: bool = True
    purpose: str | None = None  # A side thread's.
    thread: str = ""
    at: int | None = None

    def read(self, record: Record) -> list[Fact | SessionFact]:
        if not record.origin.session:
            return []
        self.thread, facts = record.origin.session, list[Fact | SessionFact]()
        for item in otlp.items({"resourceLogs": parse(_LOGS, record.data).resources}):
            self.at = common.time_ms(item.text("event.timestamp")) or item.started_ms
            facts += self._facts((item.text("event.name") or "").removeprefix("codex."), item)
        return facts

    def _facts(self, name: str, item: Item) -> Facts:
        call_id = item.text("call_id")
        match name:
            case "conversation_starts":
                self.opening, self.read_only = True, item.text("sandbox_policy") == "read-only"
                yield SessionFact(self.thread, self.at, version=item.text("app.version"))
                if host := OWN_HOSTS.get(item.text("auth_mode")):  # Undated, so a hook's word wins.
                    yield SessionFact(self.thread, servers={"openai": host})
            case "user_prompt":
                yield from self._prompt(item.text("prompt") or WITHHELD)
            case "api_request" | "websocket_request" if _is_for_a_response(item):
                self.websocket = name == "websocket_request"
                yield from self._request(item)
            case "sse_event" if item.text("event.kind") == "response.completed":
                yield from self._response(item)
            case "tool_decision" if call_id:
                yield self._decision(item, call_id)
            case "tool_result" if call_id:
                yield SessionFact(self.thread, tells=("tool_calls", "outer_calls"))
                yield self._result(item, call_id)
            case "sandbox_outcome" if call_id:
                details = known(sandbox=item.text("outcome"))
                yield Fact(
                    "tool_call", keys.tool(call_id), self.thread, details=details, supporting=True
                )
            case "agent_response":
                yield from self._answer(item)
            case "agent_communication" if item.text("kind") == "spawn":
                if child := item.text("receiver_thread_id"):
                    yield from _subagent(child, self.thread)

    def _prompt(self, text: str) -> Facts:
        if side := side_threads.recognise(self.thread, text, self.at or 0):
            if self.read_only:
                self.purpose = side[0]
                yield side[1]
                return
        elif self.opening and text != WITHHELD:
            yield side_threads.invite(self.thread, text, self.at or 0)
        self.opening, self.prompt = False, f"prompt:{self.thread}:{self.at}"
        turn = Fact("turn", self.prompt, self.thread, PROMPT, self.at, unless_told="turn_ids")
        if text != WITHHELD and not side:
            turn.summary, turn.texts = summarise(text), (("prompt", text),)
        yield from (SessionFact(self.thread, tells=("turns",)), turn)

    def _request(self, item: Item) -> Facts:
        refused, self.refused = self.refused, None
        self.retried = bool(refused and item.count("attempt"))
        if refused and self.retried:
            refused.unless_told = None  # No other route sees an attempt that HTTP has retried.
            yield refused
        self.answered_ms = self.at
        self.sent_ms = self.at and max(1, self.at - (item.count("duration_ms") or 0))
        if item.text("error.message"):
            self.refused = self._failure(item)
            yield msgspec.structs.replace(self.refused)

    def _response(self, item: Item) -> Facts:
        """Each response is logged twice, and only one record has its counts or its error."""
        if item.count("input_token_count") is None:
            if item.text("error.message") and "duration_ms" not in item.attributes:
                yield self._failure(item)
            return
        tokens = Tokens(*(item.count(f"{name}_token_count") for name in COUNTS))
        if self.websocket and not item.count("output_token_count"):
            self.sent_ms = None  # A warm-up, which asks for no output. Only that marks it.
            return
        self.spending.advance(tokens.counts)
        call = self._call(self.spending.key(self.thread), item)
        call.status, call.usage = "ok", tokens.to_usage()
        if self.spending.repeats:  # Another route may have begun to count at another call.
            call.unless_told = "response_ids"
        first_ms = item.count("ttft_ms")  # It runs from the response's headers.
        if first_ms is not None and self.sent_ms and self.answered_ms:
            first_ms += self.answered_ms - self.sent_ms
        effort = item.text("model_reasoning_effort")
        call.details = known(purpose=self.purpose, first_token_ms=first_ms, reasoning_effort=effort)
        call.details |= known(**{RETRIED_MS: self.sent_ms if self.retried else None})
        self.sent_ms = None
        yield from (SessionFact(self.thread, tells=("model_calls",)), call)

    def _failure(self, item: Item) -> Fact:
        call = self._call(f"failure:{self.thread}:{self.at}", item)
        call.status, call.unless_told = "error", "failed_calls"
        error = summarise(item.text("error.message") or "")
        status = item.count("http.response.status_code")
        call.details = known(error=error, http_status=status, purpose=self.purpose)
        return call

    def _call(self, key: str, item: Item) -> Fact:
        return Fact(
            "model_call", key, self.thread, item.text("model"), self.sent_ms or self.at, self.at
        )

    def _tool(self, item: Item, call_id: str) -> Fact:
        name = tools.full_name(item.text("tool_namespace"), item.text("tool_name"))
        return tools.called(call_id, self.thread, name, tools.decoded(item.text("arguments")))

    def _decision(self, item: Item, call_id: str) -> Fact:
        call, decision = self._tool(item, call_id), item.text("decision")
        call.started_ms, source = self.at, item.text("source")
        call.add(agent_decision=decision, decision_source=source, **{DECIDED_MS: self.at})
        call.add(originator=item.text("originator") if source == "User" else None)
        if decision in ("denied", "abort"):
            call.status, call.ended_ms = "denied", self.at
        return call

    def _result(self, item: Item, call_id: str) -> Fact:
        call = self._tool(item, call_id)
        call.started_ms = self.at and max(1, self.at - (item.count("duration_ms") or 0))
        failed = item.attributes.get("success") in (False, "false")
        call.status = tools.outcome(tools.add_output(call, item.text("output")), failed)
        call.ended_ms = self.at
        if item.attributes.get("output_truncated") is True:
            call.gaps = (OUTPUT_CUT,)
        return call

    def _answer(self, item: Item) -> Facts:
        text, parent = item.text("response") or WITHHELD, item.text("parent.conversation.id")
        if self.purpose:
            title = tools.decoded(text)
            if self.purpose == "title" and isinstance(title, dict) and title.get("title"):
                yield SessionFact(self.thread, title=summarise(str(title["title"])))
        elif parent and item.text("agent.type") == "subagent":
            yield from _subagent(self.thread, parent)
            key = keys.subagent(self.thread)
            yield Fact("subagent", key, self.thread, None, None, self.at, "ok", supporting=True)
        elif (turn_id := item.text("turn.id")) and self.prompt:
            turn = Fact("turn", keys.turn(turn_id), self.thread, None, None, self.at, "ok")
            turn.supporting, turn.aliases, self.prompt = True, (self.prompt,), None
            yield turn


def _is_for_a_response(request: Item) -> bool:
    return (request.text("endpoint") or "/responses").endswith("/responses")


def _subagent(thread: str, parent: str) -> Facts:
    yield SessionFact(thread, part_of=parent, thread=keys.subagent(thread))
    yield Fact("subagent", keys.subagent(thread), parent, details={"agent_id": thread})
