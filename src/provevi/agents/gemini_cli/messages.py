"""The shapes in a session file, and what one tool call there says."""

import re
from typing import Any

from msgspec import Raw, Struct, field

from provevi.agents import common
from provevi.agents.common import Count
from provevi.agents.gemini_cli import keys, rulings
from provevi.agents.rulings import note_refusal
from provevi.model.facts import Fact, Status, known

_ENDS: dict[str | None, Status] = {"success": "ok", "error": "error", "cancelled": "interrupted"}
_DENIED = re.compile(r"Tool execution (?:blocked|denied|for .* denied)|.*Reason: User d(?:en|id)")
_EXIT = re.compile(
    r"\nExit Code: (\d{1,10})(?:\n(?:Signal|Background PIDs|Process Group PGID): .*)*"
    r"(?:\n</untrusted_context>)?\Z"
)
_MCP_SERVER = re.compile(r"\(([^()]+) MCP Server\)$")


class Tokens(Struct):
    input: Count = None
    cached: Count = None
    output: Count = None
    thoughts: Count = None
    tool: Count = None


class Thought(Struct):
    subject: str | None = None
    description: str | None = None


class ToolCall(Struct, rename="camel"):
    id: str | None = None
    name: str | None = None
    args: Any = None
    status: str | None = None
    result: Any = None
    timestamp: str | None = None
    display_name: str | None = None
    agent_id: str | None = None


class Message(Struct, rename="camel"):
    id: str | None = None
    timestamp: str | None = None
    type: str | None = None
    content: Any = None
    model: str | None = None
    thoughts: list[Thought] | None = None
    tokens: Tokens | None = None
    tool_calls: list[ToolCall] | None = None

    @property
    def parts(self) -> list[dict[str, Any]]:
        found = self.content if isinstance(self.content, list) else [self.content]
        parts = ({"text": part} if isinstance(part, str) else part for part in found)
        return [part for part in parts if isinstance(part, dict)]

    @property
    def text(self) -> str:
        texts = (part.get("text") for part in self.parts if not part.get("thought"))
        return "".join(text for text in texts if isinstance(text, str))

    @property
    def thinking(self) -> str:
        pairs = ((thought.subject, thought.description) for thought in self.thoughts or ())
        return "\n\n".join(": ".join(filter(None, pair)) for pair in pairs)


class Metadata(Struct):
    summary: Any = None
    messages: list[Raw] = []  # Decoded one by one, so that a bad one costs only itself.


class Line(Message, rename="camel"):
    """A header, a message or an edit. The older format's one document is a header too."""

    session_id: str | None = None
    start_time: Any = None
    summary: Any = None
    messages: list[Raw] = []
    set: Metadata | None = field(default=None, name="$set")
    patch: Any = field(default=None, name="$patch")
    rewind_to: str | None = field(default=None, name="$rewindTo")


def tool_call(use: ToolCall, call_id: str, session: str) -> Fact:
    call = keys.tool_call(call_id, session, use.name, use.args)
    parts = use.result if isinstance(use.result, list) else [use.result]
    output = common.text_of(list(map(_response, parts)))
    call.texts += common.output_text(output)
    call.status = outcome(use.status, output)
    exited = use.name == "run_shell_command" and _EXIT.search(output[-1000:])
    code = int(exited[1]) if exited else None
    if code and call.status == "ok":  # The agent calls any command that ran a success.
        call.status = "error"
    if call.status:
        call.ended_ms = common.time_ms(use.timestamp)
    server = _MCP_SERVER.search(use.display_name or "")
    call.details = known(call_id=call_id, exit_code=code, mcp_server=server[1] if server else None)
    if call.status == "denied":
        note_refusal(call, output, rulings.REFUSALS)
    return call


def outcome(status: str | None, output: str) -> Status | None:
    """Only its text tells a refusal from a failure."""
    end = _ENDS.get(status)
    return "denied" if end and end != "ok" and _DENIED.match(output[:300]) else end


def _response(part: object) -> object:
    if not isinstance(part, dict):
        return part
    answer = part.get("functionResponse")
    return answer.get("response") if isinstance(answer, dict) else part.get("text")
