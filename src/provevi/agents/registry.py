"""The agents that provevi records."""

from provevi.agents.adapter import Adapter
from provevi.agents.claude_code.adapter import ClaudeCode
from provevi.agents.codex.adapter import Codex
from provevi.errors import WrongCall

ADAPTERS: dict[str, Adapter] = {adapter.id: adapter for adapter in [ClaudeCode(), Codex()]}


def find(agent: str) -> Adapter:
    if agent not in ADAPTERS:
        raise WrongCall(f"{agent!r} isn't an agent that provevi knows: {', '.join(ADAPTERS)}.")
    return ADAPTERS[agent]
