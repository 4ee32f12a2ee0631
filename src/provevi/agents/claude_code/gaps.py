"""What each of Claude Code's routes reports, and what it can't."""

from collections.abc import Mapping

from provevi.agents.promises import Promises
from provevi.model.facts import OUTPUT_CUT, Fact, Gap
from provevi.model.records import Route

BODY_CUT = "body_cut"

_REQUEST = Gap(
    "request_body", "the request as it was sent, which only raw bodies hold", "model_call"
)
_THINKING = Gap("thinking", "thinking", "model_call")
_APPROVER = Gap("approver", "who allowed a tool call", "tool_call")

REPORTS: Mapping[Route, str] = {
    "file": "prompts, model calls with usage and thinking, tool calls, subagents, compactions",
    "hook": "session events, permission prompts, and each tool call before it runs",
    "otlp": "timings, permission decisions, and the title and web search calls",
    "body": "each request and response as it went over the wire",
    "stream": "calls, tools, permission decisions, subagents and the total, from a pipe or an SDK",
}
GAPS: Mapping[Route, tuple[Gap, ...]] = {
    "file": (
        _REQUEST,
        Gap(OUTPUT_CUT, "a large output, once its file in `tool-results` is gone"),
        Gap("side_calls", "title and web search calls"),
        Gap("last_response", "the response that a kill cut short"),
    ),
    "hook": (
        _APPROVER,
        Gap("model_calls", "model calls"),
        Gap(OUTPUT_CUT, "a command's output past about 30,000 characters"),
    ),
    "otlp": (
        _REQUEST,
        _THINKING,
        Gap("tool_text", "a tool call's input and output", "tool_call"),
        Gap("invalid_calls", "tool calls that fail validation"),
        Gap("last_batch", "the last second before a kill"),
    ),
    "body": (
        _THINKING,
        Gap("failed_responses", "the response of a failed attempt"),
        Gap(BODY_CUT, "the end of a long body that came inside a log event"),
    ),
    "stream": (
        _REQUEST,
        Gap("prompt_text", "a prompt's text, without a callback or `--replay-user-messages`"),
        Gap("final_usage", "a call's final output count, without partial messages"),
        Gap("side_calls", "side calls, and a subagent's last answer"),
    ),
}


def _fires_hook(call: Fact) -> bool:
    """A call that fails may have been invalid, and those that the provider runs fire nothing."""
    details = call.details or {}
    accepted = details.get("agent_decision") == "accept"
    ran = call.status == "ok" or (call.status == "error" and accepted)
    return ran and not str(details.get("call_id")).startswith(("srvtoolu_", "mcptoolu_"))


PROMISES = Promises(
    fires_hook=_fires_hook, telemetry=True, side_call_tools=("WebSearch", "WebFetch")
)
