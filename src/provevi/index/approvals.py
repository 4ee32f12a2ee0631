"""Who or what allowed each tool call."""

from provevi.index.claims import Claim
from provevi.model.facts import Fact


def columns(call: Fact, found: list[Claim]) -> tuple[int | None, ...]:
    """Return `decision`, `decided_by`, `basis` and `waited_ms`."""
    return None, None, None, None
