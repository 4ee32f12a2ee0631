"""Who or what denied a tool call. No route tells who allowed one."""

from provevi.agents.rulings import Phrases, Said, by_phrase
from provevi.model.approvals import Ruling

REFUSALS: Phrases = {"denied by pre-tool hook": ("hook", "A PreToolUse hook denied it")}


def of(said: Said) -> Ruling:
    return by_phrase(said, REFUSALS)
