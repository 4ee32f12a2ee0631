"""What the agents' rulings have in common."""

from collections.abc import Iterable, Mapping, Sequence

from provevi.model.approvals import DECIDERS, DECISIONS, Decider, Ruling
from provevi.model.facts import Detail, Fact
from provevi.model.records import Route

Said = Sequence[tuple[Route, Fact]]  # What each source says of one call, most trusted first.
Phrases = Mapping[str, tuple[Decider, str]]  # Stock refusals, with who gives each and why.

REFUSAL = "refusal"  # A tool call's detail: the agent's stock phrase, in a result that denies it.
LONGEST_LABEL = 40
PHRASE_WITHIN = 300


def first(said: Said, name: str) -> tuple[Route, Mapping[str, Detail]] | None:
    """Return the first route that has this detail, with all its details."""
    for route, fact in said:
        if fact.details and name in fact.details:
            return route, fact.details
    return None


def detail(said: Said, name: str) -> Detail | None:
    found = first(said, name)
    return found[1][name] if found else None


def refusal(said: Said) -> tuple[Route, str] | None:
    """A tool can print such a phrase too, so it counts only where the call was denied."""
    for route, fact in said:
        if fact.status == "denied" and fact.details and REFUSAL in fact.details:
            return route, str(fact.details[REFUSAL])
    return None


def note_refusal(call: Fact, result: str, phrases: Iterable[str]) -> None:
    """Keep the first of these phrases that the start of a denied call's result has."""
    start = result[:PHRASE_WITHIN]
    if phrase := min((each for each in phrases if each in start), key=start.index, default=None):
        call.add(**{REFUSAL: phrase})


def by_phrase(said: Said, phrases: Phrases) -> Ruling:
    if not (refused := refusal(said)):
        return Ruling()
    route, phrase = refused
    decider, why = phrases[phrase]
    return Ruling("denied", decider, f"{why} ({quote(route, phrase)})")


def stated(said: Said) -> Ruling:
    """Take a record's word if it has the details `decision` and `decided_by`, in our own terms."""
    route, details = first(said, "decided_by") or ("file", {})
    decision = next((each for each in DECISIONS if each == details.get("decision")), None)
    decider = next((each for each in DECIDERS if each == details.get("decided_by")), None)
    if not decision or not decider:
        return Ruling()
    basis = f"The record says so ({cite(route, decision=decision, decided_by=decider)})"
    return Ruling(decision, decider, basis, between(0, details.get("waited_ms")))


def quote(route: Route, phrase: str, **labels: Detail | None) -> str:
    return cite(route, result=f'"{phrase}"', **labels)


def cite(route: Route, **labels: Detail | None) -> str:
    """Return a route's labels, as `file: decision=accept, source=config`."""
    shown = (f"{name}={_label(value)}" for name, value in labels.items() if value is not None)
    return f"{route}: {', '.join(shown)}"


def between(start_ms: Detail | None, end_ms: Detail | None) -> int | None:
    """Times out of order come from clocks that can't be compared."""
    if isinstance(start_ms, int) and isinstance(end_ms, int) and start_ms <= end_ms:
        return end_ms - start_ms
    return None


def _label(value: Detail) -> str:
    return text if len(text := str(value)) <= LONGEST_LABEL else "…"
