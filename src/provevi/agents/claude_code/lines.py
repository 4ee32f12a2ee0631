"""The parts of a transcript's lines that are read. The format is internal, so all is optional."""

import re
from typing import Any

import msgspec
from msgspec import Raw, Struct

from provevi.agents.claude_code.messages import ApiUsage, Message
from provevi.agents.common import Time
from provevi.errors import Unreadable
from provevi.model.records import OBJECT, parse

NULL = Raw(b"null")
MOST_ODD_FIELDS = 10
# Without one of these a count would be wrong, so the line is reported instead.
COUNTED = re.compile(r"\.usage|^\.message(\.id|\.content)?$|^\.type$|\]$")

# Lines that are kept, but say nothing about an activity.
BOOKKEEPING = frozenset(
    (
        "agent-color",
        "agent-name",
        "agent-setting",
        "api-request-blob",
        "api-request-shape",
        "atis-latch",
        "attribution-snapshot",
        "content-replacement",
        "file-history-delta",
        "file-history-snapshot",
        "last-prompt",
        "mode",
        "permission-mode",
        "pr-link",
        "queue-operation",
        "summary",
        "tag",
        "tools-used",
        "worktree-state",
    )
)


class Part(Struct, rename="camel", gc=False):
    pass


class Typed(Part):
    type: str | None = None


class Decision(Part):
    decision: str | None = None
    source: str | None = None
    reason_type: str | None = None
    rule_source: str | None = None


class Compaction(Part):
    trigger: str | None = None
    pre_tokens: int | None = None
    post_tokens: int | None = None
    duration_ms: int | None = None


class DeclinedCall(Part):
    id: str
    name: str | None = None
    at: str | None = None


class HookNotice(Part):
    kind: str | None = None
    prompt_at: int | None = None


class Parameters(Part):
    model: str | None = None


class Outcome(Struct, rename={"request_id": "requestId"}):
    request_id: str | None = None
    stop_reason: str | None = None
    usage: ApiUsage | None = None


class Attachment(Part):
    type: str
    source: str | None = None
    sent: Parameters | None = None
    came: Outcome | None = None
    command_mode: str | None = None
    prompt: Any = None


class Line(Part):
    type: str | None = None
    subtype: str | None = None
    uuid: str | None = None
    parent_uuid: str | None = None
    timestamp: str | None = None
    session_id: str | None = None
    agent_id: str | None = None
    is_sidechain: bool | None = None
    cwd: str | None = None
    version: str | None = None
    git_branch: str | None = None
    message: Message | None = None
    # A user line.
    prompt_id: str | None = None
    turn_prompt_id: str | None = None
    prompt_source: str | None = None
    row_source: str | None = None
    origin: Any = None
    is_meta: bool | None = None
    is_compact_summary: bool | None = None
    tool_use_result: Raw = NULL
    permission_decision: Decision | None = None
    permission_mode: str | None = None
    tool_denial_kind: str | None = None
    tool_denial_by_person: bool | None = None
    tool_call_ended: str | None = None
    # An assistant line.
    request_id: str | None = None
    request_ref: str | None = None
    request_session_id: str | None = None
    is_aborted_mid_stream: bool | None = None
    is_api_error_message: bool | None = None
    api_error_status: int | None = None
    # The other types.
    id: Any = None
    query_source: str | None = None
    params: Parameters | None = None
    tool_use_id: str | None = None
    name: Any = None
    call: DeclinedCall | None = None
    content: Any = None
    error: Any = None
    compact_metadata: Compaction | None = None
    prompt_hook_notice: HookNotice | None = None
    attachment: Raw = NULL
    data: Raw = NULL
    spawned_by: str | None = msgspec.field(default=None, name="parentToolUseID")
    ai_title: str | None = None
    provider: Any = None
    custom_title: str | None = None
    entrypoint: Any = None
    base: Any = None  # The request before this one, unless it is its process's first.
    start_time: Time = None
    model_usage: Raw = NULL


class AgentProgress(Part):
    agent_id: str | None = None
    message: Line | None = None


class ToolResult(Part):
    agent_id: Any = None
    status: Any = None
    persisted_output_path: Any = None


LINE = msgspec.json.Decoder(Line, strict=False)
TYPED = msgspec.json.Decoder(Typed | None)
ATTACHMENT = msgspec.json.Decoder(Attachment, strict=False)
AGENT_PROGRESS = msgspec.json.Decoder(AgentProgress, strict=False)
TOOL_RESULT = msgspec.json.Decoder(ToolResult | str | list[Raw] | bool | float | None)


def decode(data: bytes) -> Line:
    """Leave out any field whose type has changed, so that it doesn't cost the rest of the line."""
    for _ in range(MOST_ODD_FIELDS):
        try:
            return parse(LINE, data)
        except Unreadable as error:
            place = re.search(r" - at `\$(\S+)`$", str(error))
            if not place or COUNTED.search(place[1]):
                raise
        *path, last = (
            int(n) if n else name for name, n in re.findall(r"\.(\w+)|\[(\d+)", place[1])
        )
        holder: Any = (whole := parse(OBJECT, data))
        for step in path:
            holder = holder[step]
        del holder[last]
        data = msgspec.json.encode(whole)
    return parse(LINE, data)
