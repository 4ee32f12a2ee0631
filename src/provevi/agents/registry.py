"""The agents that provevi records."""

from provevi.agents import plugins
from provevi.agents.adapter import Adapter
from provevi.agents.antigravity.adapter import Antigravity
from provevi.agents.claude_code.adapter import ClaudeCode
from provevi.agents.codex.adapter import Codex
from provevi.agents.cursor.adapter import Cursor
from provevi.agents.gemini_cli.adapter import GeminiCli
from provevi.agents.genai.adapter import PREFIX, GenAi
from provevi.errors import WrongCall
from provevi.model.records import UNATTRIBUTED

ADAPTERS: dict[str, Adapter] = {
    adapter.id: adapter for adapter in [ClaudeCode(), Codex(), Cursor(), GeminiCli(), Antigravity()]
}
GENAI = GenAi()
_IDENTITY_FIELDS = sorted({name for each in ADAPTERS.values() for name in each.identity_fields})

PLUGINS, FAILURES = plugins.load(ADAPTERS)
ADAPTERS |= PLUGINS  # Last, so that they are asked only about what no built-in one knows.


def identity_fields(agent: str) -> list[str]:
    """What another package's adapter names is taken out of no other agent's records."""
    owners = PLUGINS.values() if agent == UNATTRIBUTED else filter(None, [ADAPTERS.get(agent)])
    return sorted({*_IDENTITY_FIELDS, *(name for each in owners for name in each.identity_fields)})


def get(agent: str) -> Adapter | None:
    """Return the adapter that reads an agent's records."""
    return GENAI if agent.startswith(PREFIX) else ADAPTERS.get(agent)


def find(agent: str) -> Adapter:
    if agent not in ADAPTERS:
        raise WrongCall(f"{agent!r} isn't an agent that provevi knows: {', '.join(ADAPTERS)}.")
    return ADAPTERS[agent]
