"""The agents that provevi records."""

from provevi.agents.adapter import Adapter
from provevi.agents.claude_code.adapter import ClaudeCode
from provevi.agents.codex.adapter import Codex
from provevi.agents.gemini_cli.adapter import GeminiCli
from provevi.agents.genai.adapter import PREFIX, GenAi
from provevi.errors import WrongCall

ADAPTERS: dict[str, Adapter] = {
    adapter.id: adapter for adapter in [ClaudeCode(), Codex(), GeminiCli()]
}
GENAI = GenAi()


def get(agent: str) -> Adapter | None:
    """Return the adapter that reads an agent's records."""
    return GENAI if agent.startswith(PREFIX) else ADAPTERS.get(agent)


def find(agent: str) -> Adapter:
    if agent not in ADAPTERS:
        raise WrongCall(f"{agent!r} isn't an agent that provevi knows: {', '.join(ADAPTERS)}.")
    return ADAPTERS[agent]
