"""The rules of merging.

One source's facts about an activity fold, in the source's order, into a claim. An activity is
derived from all its claims, in an order that doesn't depend on when each arrived.
"""

from collections.abc import Container, Iterator, Sequence
from hashlib import blake2b

import msgspec
from msgspec import Struct

from provevi.index import squeezing
from provevi.model.facts import SOME_CALL, UNCLAIMED, Fact, Field, Usage
from provevi.model.records import Route

ROUTES: tuple[Route, ...] = ("file", "body", "stream", "otlp", "hook", "marker")  # By trust.
FIELDS: tuple[Field, ...] = ("prompt", "answer", "input", "thinking", "output")

_ID = "\0"


class Piece(Struct, array_like=True, frozen=True, order=True, gc=False):
    """Points to a text: the `number`th of those that a reader finds in an entry."""

    entry: int
    number: int
    field: Field
    length: int
    digest: bytes
    cut: bool = False


class Claim(Struct, array_like=True, gc=False):
    agent: str
    route: Route
    source: int  # A hash of its name, which is the same in every store.
    fact: Fact
    entries: list[int]
    pieces: list[Piece]
    former: list[int]  # The ids that the activity had before an alias joined it to this one.


encode = msgspec.msgpack.Encoder().encode
from_plain = msgspec.msgpack.Decoder(list[Claim]).decode


def to_saved(claims: list[Claim]) -> bytes:
    return squeezing.squeeze(encode(claims))


def decode(saved: bytes) -> list[Claim]:
    return from_plain(squeezing.restore(saved))


def identify(agent: str, key: str) -> int:
    """Return the id of an activity, a session or a source: 63 bits of a hash of its key."""
    if key[:1] == _ID and key[1:].isdecimal() and len(key) == 20:
        return int(key[1:])
    return int.from_bytes(blake2b(f"{agent} {key}".encode(), digest_size=8).digest()) >> 1


def key_of(activity: int) -> str:
    """Return a key for an activity of which only the id is left."""
    return f"{_ID}{activity:019d}"


def add(claims: list[Claim], new: Claim) -> None:
    """Fold a claim into the one of the same source and session, or else keep it beside them."""
    for at, claim in enumerate(claims):
        if claim.source == new.source and claim.fact.session == new.fact.session:
            if new.entries[-1] < claim.entries[-1]:
                claim, new = new, claim
                claims[at] = claim
            later = new.fact
            name, status = later.name or claim.fact.name, later.status or claim.fact.status
            _fill(claim.fact, later, later_details=True)
            claim.fact.name, claim.fact.status = name, status
            if not later.supporting:
                claim.fact.kind = later.kind
            claim.entries += new.entries
            claim.pieces += new.pieces
            claim.former += new.former
            return
    claims.append(new)


def in_order(claims: Sequence[Claim], owner: str) -> list[Claim]:
    if len(claims) == 1:
        return list(claims)

    def precedence(claim: Claim) -> tuple[bool, int, bool, int, str]:
        fact = claim.fact
        route = ROUTES.index(claim.route)
        return fact.session != owner, route, fact.supporting, claim.source, fact.session

    return sorted(claims, key=precedence)


def derive(claims: Sequence[Claim], owner: str) -> Fact:
    """Each field comes from the first claim that has it, and an end beats "unfinished"."""
    if len(claims) == 1:
        return claims[0].fact
    first, *others = (claim.fact for claim in in_order(claims, owner))
    fact = msgspec.structs.replace(first)
    for other in others:
        _fill(fact, other, later_details=False)
        fact.name = fact.name or other.name
        if fact.status in (None, "unfinished"):
            fact.status = other.status or fact.status
    return fact


def holders(claims: Sequence[Claim]) -> set[str]:
    """Return the sessions that could own an activity."""
    if len(claims) == 1:
        return {claims[0].fact.session}
    sessions = {claim.fact.session for claim in claims if not claim.fact.supporting}
    return sessions or {claim.fact.session for claim in claims}


def is_visible(claims: Sequence[Claim], told: Container[str]) -> bool:
    """A text is shown and found even if nothing says what it belongs to, but it isn't counted."""
    if any(not (claim.fact.supporting or claim.fact.unless_told) for claim in claims):
        return True
    if any(topic in told for claim in claims for topic in _widened(claim.fact.unless_told)):
        return False
    return any(
        claim.pieces or not claim.fact.supporting or (claim.fact.details or {}).get(UNCLAIMED)
        for claim in claims
    )


def _widened(topic: str | None) -> Iterator[str]:
    while topic:
        yield topic
        topic = topic.rpartition(":")[0]


def best_pieces(claims: Sequence[Claim]) -> dict[Field, list[Piece]]:
    """Take each field from the most trusted route, of claims that are in order."""
    offers: dict[Field, list[tuple[Claim, Piece]]] = {}
    for claim in claims:
        for piece in claim.pieces:
            offers.setdefault(piece.field, []).append((claim, piece))
    return {field: _best(offers[field]) for field in FIELDS if field in offers}


def _best(offers: list[tuple[Claim, Piece]]) -> list[Piece]:
    first, only = offers[0]
    if len(offers) == 1:
        return [only]
    if first.fact.kind != "tool_call":
        own = sorted(piece for claim, piece in offers if claim is first)
        return sorted({piece.digest: piece for piece in reversed(own)}.values())
    # A tool's texts are versions of one another. If one was cut, another route may have more.
    best = max((piece for claim, piece in offers if claim.route == first.route), key=_length)
    return [max((piece for _, piece in offers), key=_length) if best.cut else best]


def _length(piece: Piece) -> int:
    return piece.length


def _fill(fact: Fact, other: Fact, later_details: bool) -> None:
    if other.started_ms and (not fact.started_ms or other.started_ms < fact.started_ms):
        fact.started_ms = other.started_ms
    if other.ended_ms and (not fact.ended_ms or other.ended_ms > fact.ended_ms):
        fact.ended_ms = other.ended_ms
    fact.turn = fact.turn or other.turn
    fact.thread = fact.thread or other.thread
    if fact.parent in (None, SOME_CALL):
        fact.parent = other.parent or fact.parent
    fact.summary = fact.summary or other.summary
    if fact.unless_told != other.unless_told:
        sure = any(not (each.supporting or each.unless_told) for each in (fact, other))
        fact.unless_told = None if sure else fact.unless_told or other.unless_told
    fact.supporting = fact.supporting and other.supporting
    if other.gaps:
        fact.gaps = tuple(sorted({*fact.gaps, *other.gaps}))
    if other.usage and other.usage != fact.usage:
        fact.usage = _final_usage(fact.usage, other.usage, later_details)
    if other.details and other.details != fact.details:
        own = fact.details or {}
        fact.details = own | other.details if later_details else other.details | own


def _final_usage(usage: Usage | None, other: Usage, other_wins_ties: bool) -> Usage:
    """Early copies hold a provisional output count, so the most output is the final word."""
    if usage is None:
        return other
    lead = (other.output or 0) - (usage.output or 0)
    best, rest = (other, usage) if lead > 0 or (lead == 0 and other_wins_ties) else (usage, other)
    pairs = zip(msgspec.structs.astuple(best), msgspec.structs.astuple(rest), strict=True)
    final = Usage(*(value if value is not None else spare for value, spare in pairs))
    final.provisional &= rest.provisional or rest.output != best.output
    return final
