"""The parts of a stream's messages that are read."""

from typing import Any

import msgspec
from msgspec import Raw, Struct, field

from provevi.agents import common
from provevi.agents.claude_code import lines
from provevi.agents.claude_code.messages import ApiUsage, Message
from provevi.agents.claude_code.stream.calls import ModelUsage

# Messages that are kept, but say nothing about an activity.
BOOKKEEPING = (
    "active_goal",
    "auth_status",
    "control_cancel_request",
    "control_request",
    "control_response",
    "conversation_reset",
    "keep_alive",
    "prompt_suggestion",
    "tool_progress",
    "tool_use_summary",
)


class Head(Struct):
    type: str | None = None
    hook_event_name: str | None = None


class Decision(Struct):
    decision: str | None = None
    source: str | None = None
    reason_type: str | None = None


class ResultNote(Struct):
    id: str | None = None
    non_execution_kind: str | None = None
    permission_decision: Decision | None = None


class Delta(Struct):
    text: str | None = None
    thinking: str | None = None
    stop_reason: str | None = None


class Event(Struct):
    type: str | None = None
    message: Message | None = None
    delta: Delta | None = None
    usage: ApiUsage | None = None


class Denial(Struct):
    tool_use_id: str
    tool_name: str | None = None


class Line(Struct):
    """What every type of message may have."""

    uuid: str | None = None
    timestamp: str | None = None
    written_at: str | None = None
    parent_tool_use_id: str | None = None
    agent_id: str | None = None


class Said(Line):
    message: Message = field(default_factory=Message)
    request_id: str | None = None
    error: Any = None
    api_error_status: int | None = None
    is_synthetic: bool | None = field(name="isSynthetic", default=None)
    tool_use_result: Raw = lines.NULL
    tool_result_meta: list[ResultNote] | None = None


class Partial(Line):
    event: Event = field(default_factory=Event)


class Result(Line):
    is_error: bool | None = None
    result: str | None = None
    errors: Any = None
    origin: Any = None
    num_turns: int | None = None
    result_index: int | None = None  # Within its process.
    duration_ms: common.Count = None
    terminal_reason: str | None = None
    usage: ApiUsage | None = None
    totals: dict[str, ModelUsage] | None = field(name="modelUsage", default=None)
    model_usage_since_last_result: dict[str, ModelUsage] | None = None
    permission_denials: list[Denial] | None = None


class Notice(Line):
    """System messages are of many sorts, which use one name for several things."""

    subtype: Any = None
    cwd: Any = None
    claude_code_version: Any = None
    status: Any = None
    task_id: Any = None
    task_type: Any = None
    parent_task_id: Any = None
    tool_use_id: Any = None
    subagent_type: Any = None
    prompt: Any = None
    error: Any = None
    error_status: Any = None
    hook_name: Any = None
    outcome: Any = None
    compact_metadata: dict[str, Any] | None = None
    rate_limit_info: dict[str, Any] | None = None


HEAD = msgspec.json.Decoder(Head)
SHAPES: dict[str | None, msgspec.json.Decoder[Any]] = {
    "user": msgspec.json.Decoder(Said),
    "assistant": msgspec.json.Decoder(Said),
    "stream_event": msgspec.json.Decoder(Partial),
    "result": msgspec.json.Decoder(Result),
    "system": msgspec.json.Decoder(Notice),
    "rate_limit_event": msgspec.json.Decoder(Notice),
}
