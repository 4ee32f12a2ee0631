"""The keys under which the routes speak of one thing, so that the index can join them."""

from provevi.agents.common import tool_key as tool

__all__ = ["AGENT", "INNER", "response", "subagent", "tool", "turn"]

AGENT = "codex"
INNER = "exec-"  # How the id of a call from inside a code-mode cell starts.


def turn(turn_id: str) -> str:
    return f"turn:{turn_id}"


def response(response_id: str) -> str:
    return f"response:{response_id}"


def subagent(thread_id: str) -> str:
    return f"agent:{thread_id}"
