"""The parts of a rollout's lines that are read. One payload shape serves every type of line."""

from typing import Any

import msgspec
from msgspec import Struct

from provevi.agents.common import Count
from provevi.model.facts import Usage
from provevi.model.records import parse


class Tokens(Struct, gc=False):
    input_tokens: Count = None
    cached_input_tokens: Count = None
    cache_write_input_tokens: Count = None
    output_tokens: Count = None
    reasoning_output_tokens: Count = None

    @property
    def counts(self) -> tuple[int, ...]:
        return tuple(count or 0 for count in msgspec.structs.astuple(self))

    def since(self, before: "Tokens") -> "Tokens":
        pairs = zip(msgspec.structs.astuple(self), before.counts, strict=True)
        return Tokens(*(now if now is None else max(0, now - old) for now, old in pairs))

    def to_usage(self) -> Usage:
        """The input includes what was read from and written to the cache."""
        whole, read, written, *_ = self.counts
        return Usage(
            None if self.input_tokens is None else max(0, whole - read - written),
            self.cached_input_tokens,
            self.cache_write_input_tokens,
            self.output_tokens,
            self.reasoning_output_tokens,
        )


class Counters(Struct):
    total_token_usage: Tokens | None = None
    last_token_usage: Tokens | None = None


class Payload(Struct):
    type: str | None = None
    id: str | None = None
    timestamp: str | None = None
    record_type: str | None = None
    # A thread.
    session_id: str | None = None
    forked_from_id: str | None = None
    parent_thread_id: str | None = None
    subagent_history_start_ordinal: Count = None
    history_base: Any = None
    agent_role: str | None = None
    agent_nickname: str | None = None
    source: Any = None
    cwd: Any = None
    model_provider: str | None = None
    cli_version: str | None = None
    git: Any = None
    originator: Any = None
    # A turn.
    turn_id: str | None = None
    root_turn_id: str | None = None
    model: str | None = None
    approval_policy: Any = None
    approvals_reviewer: Any = None
    error: Any = None
    message: Any = None
    # A response.
    response_id: str | None = None
    compaction_response_id: str | None = None
    usage: Tokens | None = None
    token_usage: Tokens | None = None
    turn_token_usage: Tokens | None = None
    thread_token_usage: Tokens | None = None
    info: Counters | None = None
    rate_limits: Any = None
    guardian: Any = None
    role: str | None = None
    content: Any = None
    summary: Any = None
    encrypted_content: Any = None
    # A tool call.
    call_id: str | None = None
    name: str | None = None
    namespace: str | None = None
    arguments: Any = None
    input: Any = None
    action: Any = None
    output: Any = None
    status: Any = None
    success: Any = None
    exit_code: int | None = None
    command: Any = None
    aggregated_output: Any = None
    changes: Any = None
    server: str | None = None
    tool: str | None = None
    result: Any = None
    kind: Any = None
    agent_thread_id: str | None = None
    new_thread_id: str | None = None
    receiver_thread_ids: list[str] | None = None
    # An item that has completed.
    item: "Payload | None" = None
    started_at_ms: int | None = None


class Line(Struct):
    type: str | None = None
    timestamp: str | None = None
    ordinal: Count = None
    payload: Payload | None = None
    bare: bool = False


_LINE = msgspec.json.Decoder(Line, strict=False)
_PAYLOAD = msgspec.json.Decoder(Payload, strict=False)


def decode(data: bytes) -> tuple[Line, Payload]:
    """The first format has no envelope: a header, and then bare items. Give those one."""
    line = parse(_LINE, data)
    if line.payload:
        return line, line.payload
    payload = parse(_PAYLOAD, data)
    header = payload.id and payload.timestamp and not payload.type
    kind = "session_meta" if header else "state" if payload.record_type else "response_item"
    return Line(kind, payload.timestamp, bare=True), payload


def member(value: object, *names: str) -> Any:
    for name in names:
        value = value.get(name) if isinstance(value, dict) else None
    return value
