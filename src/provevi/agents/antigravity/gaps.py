"""What each of Antigravity's routes reports, and what it can't."""

from collections.abc import Mapping

from provevi.agents.promises import Promises
from provevi.model.facts import Gap
from provevi.model.records import Route

NO_USAGE = Gap("usage", "tokens, which transcripts have only since October 2026")
PAIRING = Gap("pairing", "which of several calls a result answers, so their order decides")

_REQUEST = Gap("request_body", "the request body", "model_call")
_APPROVER = Gap("approver", "who approved a tool call", "tool_call")

REPORTS: Mapping[Route, str] = {
    "file": "prompts, model calls with any usage, tool calls with their output, subagents",
    "hook": "the workspace, the model, how a turn ended, each tool call after it has run",
}
GAPS: Mapping[Route, tuple[Gap, ...]] = {
    "file": (
        _REQUEST,
        _APPROVER,
        NO_USAGE,
        PAIRING,
        Gap("model", "the model, before November 2026, and the workspace"),
        Gap("side_calls", "failed model calls, and any made beside the conversation"),
    ),
    "hook": (
        _REQUEST,
        _APPROVER,
        Gap("response_text", "the tokens, reasoning and text of a response", "model_call"),
        Gap("output", "a tool's output and start, and a command's exit status", "tool_call"),
        Gap("subagents", "which session a subagent belongs to"),
    ),
}

_HOOKED_TOOLS = ("run_command", "view_file", "write_to_file", "replace_file_content")

PROMISES = Promises(
    fires_hook=lambda call: call.status == "ok" and call.name in _HOOKED_TOOLS,
    tool_event="PostToolUse",
    prompt_event="PreInvocation",
)
