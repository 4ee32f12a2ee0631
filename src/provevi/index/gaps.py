"""What the routes of one activity couldn't report."""

from collections.abc import Sequence

from provevi.agents import registry
from provevi.index import claims
from provevi.index.claims import Claim
from provevi.model.facts import OUTPUT_CUT, Fact


def of(fact: Fact, found: Sequence[Claim]) -> dict[str, str]:
    """Return the gaps that all its routes have for its kind, and those that its records show."""
    adapter = registry.get(found[0].agent)
    declared = [adapter.gaps.get(claim.route, ()) if adapter else () for claim in found]
    if len(found) == 1 and not found[0].fact.gaps:  # As most are, so it is worth a short cut.
        return {gap.name: gap.text for gap in declared[0] if gap.of_each == fact.kind}
    common = [{gap.name for gap in gaps if gap.of_each == fact.kind} for gaps in declared]
    shared = set.intersection(*common)
    # An output that one route has cut may be whole on another.
    cut = (
        [piece for piece in claims.best_pieces(found).get("output", ()) if piece.cut]
        if fact.gaps
        else []
    )
    named: dict[str, str] = {}
    for claim, gaps in zip(found, declared, strict=True):
        shown = {name for name in claim.fact.gaps if name != OUTPUT_CUT or {*cut} & {*claim.pieces}}
        named = {
            gap.name: gap.text for gap in gaps if gap.name in shared or gap.name in shown
        } | named
    return named
