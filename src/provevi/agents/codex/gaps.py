"""What each of Codex's routes reports, and what it can't."""

from collections.abc import Mapping

from provevi.agents.promises import Promises
from provevi.model.facts import OUTPUT_CUT, Fact, Gap
from provevi.model.records import Route

ENCRYPTED_REASONING = Gap(
    "encrypted_reasoning", "reasoning, which is encrypted, but for its summary"
)
ENCRYPTED_MESSAGE = Gap("encrypted_message", "messages between agents, where they are encrypted")

_REQUEST = Gap("request_body", "the request body, which only trace bundles hold", "model_call")
_RESPONSE = Gap("response_text", "the reasoning and text of a response", "model_call")
_APPROVER = Gap("approver", "who approved a tool call", "tool_call")

REPORTS: Mapping[Route, str] = {
    "file": "prompts, model calls with usage, tool calls and those inside them, subagents",
    "hook": "session events, permission prompts, each model request, each tool call before it runs",
    "otlp": "who approved, timings, HTTP retries, and the title call",
    "body": "trace bundles: each request as it was sent, each response, output up to 1 MiB",
    "stream": "all that the app-server shows; from `exec --json`, tools, answers and a total",
}
GAPS: Mapping[Route, tuple[Gap, ...]] = {
    "file": (
        ENCRYPTED_REASONING,
        ENCRYPTED_MESSAGE,
        _REQUEST,
        _APPROVER,
        Gap(OUTPUT_CUT, "the middle of a long output: at most 64 KiB are kept"),
        Gap("inner_calls", "inner calls that never ran"),
        Gap("side_calls", "the title call, failed attempts and ephemeral sessions"),
    ),
    "hook": (
        _REQUEST,
        _RESPONSE,
        _APPROVER,
        Gap("outcome", "a command's exit status, and the end of a call that failed", "tool_call"),
        Gap(OUTPUT_CUT, "output past about 40 KB"),
        Gap("outer_calls", "code-mode cells and hosted tools"),
        Gap("side_calls", "the title and reviewer calls, and HTTP retries"),
    ),
    "otlp": (
        _REQUEST,
        _RESPONSE,
        Gap(OUTPUT_CUT, "output past about 2 KB"),
        Gap("hosted_tools", "hosted tools, and calls that a hook blocks"),
        Gap("last_batch", "the last second before a kill or a failed `exec`"),
    ),
    "body": (
        ENCRYPTED_REASONING,
        _APPROVER,
        Gap(OUTPUT_CUT, "output past 1 MiB"),
        Gap("compaction", "compaction calls"),
        Gap("prompts", "prompts, other than inside requests"),
    ),
    "stream": (
        _REQUEST,
        _APPROVER,
        Gap(OUTPUT_CUT, "output past 1 MiB"),
        Gap("call_usage", "in `exec --json`: ids, models, times, and the usage of each call"),
        Gap(
            "side_calls",
            "reviewer calls; in `exec --json`, also the prompt, cells and subagents' usage",
        ),
    ),
}

_HOOKED_TOOLS = (
    *("exec_command", "shell", "shell_command", "apply_patch"),
    *("spawn_agent", "wait_agent"),
)


def _fires_hook(call: Fact) -> bool:
    """A call that fails may have been invalid. Cells, hosted tools and a reviewer's fire none."""
    details = call.details or {}
    began = call.parent is not None or "agent_decision" in details
    ran = call.status == "ok" or (call.status == "error" and began)
    hooked = call.name in _HOOKED_TOOLS or "mcp_server" in details
    return ran and hooked and "purpose" not in details


# Its daemon keeps the settings that it started with, and a failed `exec` sends nothing.
PROMISES = Promises(fires_hook=_fires_hook, telemetry=False)
