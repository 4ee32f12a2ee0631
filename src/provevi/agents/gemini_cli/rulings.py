"""Who or what denied a tool call. Telemetry tells who allowed one, but not which call it means."""

from provevi.agents.rulings import Phrases, Said, by_phrase
from provevi.model.approvals import Ruling

REFUSALS: Phrases = {
    "Tool execution blocked": ("hook", "A BeforeTool hook blocked it"),
    "denied by policy": ("rule", "A rule of the policy engine denied it"),
    "Reason: User denied": ("person", "A person answered the prompt"),
    "Reason: User did not allow": ("person", "A person answered the prompt"),
}


def of(said: Said) -> Ruling:
    return by_phrase(said, REFUSALS)
