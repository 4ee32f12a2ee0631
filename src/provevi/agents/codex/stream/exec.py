"""Read `exec --json`. It has no ids, so its activities stand in until another route tells of them.

Two runs of a thread may begin alike, and one run may be recorded twice. So an activity has a key
of this recording until its turn is over, and then gets one that is made of all the turn said.
"""

from collections.abc import Iterator
from hashlib import blake2b
from typing import Any

import msgspec
from msgspec import Struct

from provevi.agents import common
from provevi.agents.adapter import Reader
from provevi.agents.codex import keys
from provevi.agents.codex.lines import Tokens, member
from provevi.agents.codex.stream.items import Item
from provevi.errors import UnknownRecord
from provevi.model.facts import PROMPT, Fact, Kind, SessionFact, Status, Topic, known, summarise
from provevi.model.records import Record, parse

Facts = Iterator[Fact | SessionFact]

CALL_USAGE = "call_usage"  # The name of the declared gap.
TOPICS: dict[Kind, Topic] = {
    "turn": "turns",
    "tool_call": "tool_calls",
    "model_call": "failed_calls",
    "event": "turns",
}
AGENT_ENDS: dict[str, Status] = {
    "completed": "ok",
    "errored": "error",
    "interrupted": "interrupted",
}


class Event(Struct):
    type: str | None = None
    item: Item | None = None
    usage: Tokens | None = None
    error: Any = None
    message: Any = None


_EVENT = msgspec.json.Decoder(Event)


class ExecReader(Reader):
    turns: int = 0
    digest: bytes = b""  # Of the turn so far.
    started: dict[str, tuple[Kind, int | None]] = {}  # Each activity of the turn.
    session: str = ""
    source: str = ""
    at: int | None = None

    def read(self, record: Record) -> list[Fact | SessionFact]:
        event = parse(_EVENT, record.data) if record.data else Event("stream.ended")
        origin = record.origin
        self.session, self.source, self.at = origin.session or "", origin.source, origin.received_ms
        if event.type in ("thread.started", "turn.started", "stream.ended"):
            facts = list(self._settle())
        else:
            facts = []
            said = msgspec.json.encode(event, order="sorted")
            self.digest = blake2b(self.digest + said, digest_size=12).digest()
        facts += self._facts(event)
        return facts if self.session else []

    def _facts(self, event: Event) -> Facts:
        match event.type:
            case "turn.started":
                yield self._stand_in(Fact("turn", "turn", self.session, PROMPT))
            case "turn.completed" | "turn.failed":
                yield from self._end_turn(event)
            case "item.started" | "item.updated" | "item.completed" if event.item:
                yield from self._item(event.item, event.type == "item.completed")
            case "error":  # A failed attempt, which may be tried again.
                call = Fact("model_call", f"error{len(self.started)}", self.session, status="error")
                call.summary = summarise(common.text_of(event.message))
                call.details = known(error=call.summary)
                yield self._stand_in(call)
            case kind if kind not in ("thread.started", "stream.ended"):
                raise UnknownRecord(f"unknown type of event: {summarise(str(kind))}")

    def _item(self, item: Item, completed: bool) -> Facts:
        if item.tool_name:
            call = item.to_call(self.session, completed)
            if item.call_id:
                call.started_ms = self.at
            else:
                call.key, call.details = item.id, call.details or {}
                del call.details["call_id"]
                self._stand_in(call)
            yield call
            yield from self._subagents(item)
        elif completed and item.said:
            yield self._stand_in(Fact("turn", "turn", self.session, texts=item.said))
        elif completed and item.sort == "error":
            warning = Fact("event", item.id, self.session, "warning", status="ok")
            warning.summary = summarise(common.text_of(item.message))
            yield self._stand_in(warning)

    def _subagents(self, item: Item) -> Facts:
        for thread in item.spawned:
            key = keys.subagent(thread)
            yield SessionFact(thread, part_of=self.session, thread=key)
            yield Fact("subagent", key, self.session, None, self.at, details={"agent_id": thread})
        for thread, state in (item.agents_states or {}).items():
            if status := AGENT_ENDS.get(str(member(state, "status"))):
                key = keys.subagent(thread)
                yield Fact("subagent", key, self.session, status=status, supporting=True)

    def _end_turn(self, event: Event) -> Facts:
        turn = Fact("turn", "turn", self.session, PROMPT, status="error" if event.error else "ok")
        turn.details = known(error=summarise(common.text_of(event.error)) or None)
        yield self._stand_in(turn)
        yield from self._settle()
        if event.usage and any(event.usage.counts):
            # It is the thread's running total, and of those the index keeps the largest.
            call = Fact("model_call", f"total:{self.session}", self.session, None, self.at)
            call.status, call.usage = "ok", event.usage.to_usage()
            call.summary = "(all calls of the thread)"
            call.unless_told, call.gaps = "model_calls", (CALL_USAGE,)
            yield call

    def _stand_in(self, fact: Fact) -> Fact:
        _, fact.started_ms = self.started.setdefault(fact.key, (fact.kind, self.at))
        # A saved stream arrives all at once, which says nothing of when anything ended.
        if fact.status and self.at != fact.started_ms:
            fact.ended_ms = self.at
        fact.turn = None if fact.kind == "turn" else self._key("turn")
        fact.key, fact.unless_told = self._key(fact.key), TOPICS[fact.kind]
        return fact

    def _key(self, name: str) -> str:
        return f"streamed:{self.source}:{self.turns}:{name}"

    def _settle(self) -> Facts:
        for name, (kind, _) in self.started.items():
            key = f"streamed:{self.session}:{self.digest.hex()}:{name}"
            yield Fact(kind, key, self.session, supporting=True, aliases=(self._key(name),))
        self.turns, self.digest, self.started = self.turns + 1, b"", {}
