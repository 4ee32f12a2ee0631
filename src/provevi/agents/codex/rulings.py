"""Who or what decided about a tool call."""

from collections.abc import Sequence

from provevi.model.approvals import Ruling
from provevi.model.facts import Fact
from provevi.model.records import Route


def of(said: Sequence[tuple[Route, Fact]]) -> Ruling:
    return Ruling()
