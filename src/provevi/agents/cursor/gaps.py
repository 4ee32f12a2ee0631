"""What each of Cursor's routes reports, and what it can't."""

from collections.abc import Mapping

from provevi.agents.promises import Promises
from provevi.model.facts import Gap
from provevi.model.records import Route

_CALLS = Gap("model_calls", "single model calls, their number and their cost", "model_call")

REPORTS: Mapping[Route, str] = {
    "hook": "prompts, answers, thinking, tool calls once they end, and each turn's usage",
    "file": "prompts, answers and the input of tool calls",
}
GAPS: Mapping[Route, tuple[Gap, ...]] = {
    "hook": (
        _CALLS,
        Gap("print_mode", "the prompt, the answer and the usage of `agent -p`"),
        Gap("tool_output", "what a read or a search found"),
        Gap("running_tools", "a tool call that never ended"),
        Gap("approver", "who allowed a tool call", "tool_call"),
    ),
    "file": (
        _CALLS,
        Gap("usage", "tokens and the model"),
        Gap("times", "any time, and the project's folder"),
        Gap("tool_result", "a tool call's output and outcome", "tool_call"),
    ),
}
# `agent -p` fires no hook for its prompt, so none is promised.
PROMISES = Promises(
    tool_event="postToolUse", prompt_event="", end_event="sessionEnd", rewrites_files=True
)
