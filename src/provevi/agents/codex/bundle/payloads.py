"""Read a trace bundle's payloads. None says what it is, so each is known by its shape."""

from collections.abc import Iterator
from typing import Any

import msgspec
from msgspec import Struct

from provevi.agents import common
from provevi.agents.adapter import Reader
from provevi.agents.codex import keys, responses, side_threads, tools
from provevi.agents.codex.bundle import files
from provevi.agents.codex.lines import Payload, member
from provevi.agents.codex.threads import Thread
from provevi.model.facts import Fact, SessionFact, known
from provevi.model.records import Record, parse

Facts = Iterator[Fact | SessionFact]

RECENT_THREADS = 8


class Shape(Payload):
    input: msgspec.Raw = msgspec.Raw()  # A request's is the whole conversation.
    client_metadata: dict[str, Any] | None = None
    output_items: list[Payload | None] | None = None
    thread_id: str | None = None
    session_source: Any = None
    nickname: str | None = None
    tool_name: str | None = None
    tool_namespace: str | None = None
    payload: Any = None
    value: Any = None
    response_item: Payload | None = None


class Turn(Struct):
    thread_source: str | None = None
    turn_started_at_unix_ms: common.Time = None


_SHAPE = msgspec.json.Decoder(Shape)
_TURN = msgspec.json.Decoder(Turn)
_ITEMS = msgspec.json.Decoder(list[Payload | None])
_VALUE = msgspec.json.Decoder(str)
_GLUE = msgspec.json.Decoder(list[str])


class PayloadReader(Reader):
    # Those that sent the last requests. A response doesn't name its own, so it may be anyone's.
    threads: dict[str, keys.Spending] = {}
    session: str = ""

    def read(self, record: Record) -> list[Fact | SessionFact]:
        self.session, data = record.origin.session or "", record.data
        key = files.payload_key(record.origin, record.origin.name or "")
        if data.startswith(b'"') and not data.startswith(b'"data:'):  # A large value, set apart.
            value = Fact("tool_call", key, self.session, supporting=True, unless_told="tool_calls")
            tools.add_output(value, parse(_VALUE, data))
            return [value]
        if data.startswith(b'["'):  # The JSON around such values.
            data = "null".join(parse(_GLUE, data)).encode()
        return list(self._facts(parse(_SHAPE, data), key)) if data.startswith(b"{") else []

    def _facts(self, found: Shape, key: str) -> Facts:
        if found.output_items is not None:
            yield from self._response(found)
        elif found.model and found.input:
            yield Fact("model_call", key, self.session, supporting=True)
            yield from self._sender(found)
        elif found.thread_id and found.session_source:
            yield from self._thread(found, found.thread_id)
        elif call := self._tool(found, key):
            call.supporting, call.unless_told = True, "tool_calls"  # Shown once an event names it.
            yield call

    def _sender(self, request: Shape) -> Facts:
        metadata, is_first = request.client_metadata or {}, not self.threads
        thread = common.text_of(metadata.get("thread_id")) or self.session
        self.threads[thread] = self.threads.pop(thread, keys.Spending())
        self.threads = dict(list(self.threads.items())[-RECENT_THREADS:])
        if not is_first or thread != self.session:
            return
        if (whole := common.text_of(metadata.get("session_id"))) not in ("", thread):
            yield SessionFact(thread, part_of=whole)
            return
        turn = parse(_TURN, str(metadata.get("x-codex-turn-metadata") or "{}").encode())
        prompt = common.text_of(
            [item and item.content for item in parse(_ITEMS, request.input)[-1:]]
        )
        at_ms = turn.turn_started_at_unix_ms or 0
        if turn.thread_source != "thread_title" and prompt:
            yield side_threads.invite(thread, prompt, at_ms)
        elif side := side_threads.recognise(thread, prompt, at_ms):
            yield side[1]

    def _response(self, response: Shape) -> Facts:
        if not response.response_id:
            return  # What came of an attempt that failed.
        call = Fact(
            "model_call", keys.response(response.response_id), self.session, supporting=True
        )
        for item in filter(None, response.output_items or ()):
            responses.add_item(call, item)
        if response.token_usage:
            call.usage = response.token_usage.to_usage()
            for thread, spending in (self.threads or {self.session: keys.Spending()}).items():
                spending.advance(response.token_usage.counts)
                call.aliases += (spending.key(thread),)
        yield call

    def _thread(self, found: Shape, thread_id: str) -> Facts:
        meta = Payload(id=thread_id, session_id=self.session, source=found.session_source)
        meta.agent_role, meta.agent_nickname = found.agent_role, found.nickname
        thread = Thread.from_meta(meta, thread_id)
        if thread_id == self.session:
            yield SessionFact(self.session, project=common.text_of(found.cwd))
        elif thread.key:
            subagent = Fact("subagent", thread.key, thread.parent or self.session, thread.name)
            subagent.details = known(agent_id=thread_id)
            yield subagent

    def _tool(self, found: Shape, key: str) -> Fact | None:
        if found.tool_name:
            given = member(found.payload, "input") or member(found.payload, "arguments")
            arguments = (
                tools.decoded(given) if member(found.payload, "type") == "function" else given
            )
            name = tools.full_name(found.tool_namespace, found.tool_name)
            call = common.tool_call("", self.session, name, arguments)
            call.key, call.details = key, None
            return call
        if found.response_item:
            return tools.answered(found.response_item, self.session)
        call = Fact("tool_call", key, self.session)
        if found.type == "error" and not found.message:
            call.status = tools.outcome(tools.add_output(call, found.error), failed=True)
        elif found.type == "code_mode_response":
            failed = member(found.value, "exit_code") or member(found.value, "isError")
            call.status = "error" if failed else "ok"
            tools.add_output(
                call,
                member(found.value, "output") if member(found.value, "chunk_id") else found.value,
            )
        elif found.call_id and found.exit_code is not None:
            call.key, call.status = keys.tool(found.call_id), tools.status_of(found)
            tools.add_output(call, found.aggregated_output)
        else:
            return None
        return call
