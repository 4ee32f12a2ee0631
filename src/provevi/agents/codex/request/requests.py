"""The request of a model call: from a trace bundle, or else from the rollout."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice
from typing import Any

from provevi.agents import blocks
from provevi.agents.codex import keys
from provevi.agents.codex.bundle import events, files
from provevi.agents.codex.request import rollout, splitting
from provevi.agents.requests import Kept, Request, Trail
from provevi.errors import Unreadable
from provevi.model.records import OBJECT, parse
from provevi.model.wording import count

PREVIOUS = "previous_response_id"


def of(trail: Trail) -> Request | None:
    request = _from_bundle(trail)
    if (not request or request.source == "partial") and (lines := trail.records("rollout")):
        request = rollout.rebuild(trail, lines[0])
        if (trail.fact.details or {}).get("purpose") == "compact":
            request.lacks.append("the instruction to summarise")
    return request


def _from_bundle(trail: Trail) -> Request | None:
    """Over a WebSocket, a request holds only what is new since the response that it names."""
    body = _exchange(trail)[0] or _of_failed_attempt(trail)
    if not body:
        return None
    if not (previous := body.get(PREVIOUS)):
        return splitting.describe(body, "captured")
    pieces, seen = [body["input"]], set[str]()
    while isinstance(previous, str) and previous not in seen:
        earlier = trail.call(keys.response(previous))
        sent, answer = _exchange(earlier) if earlier else (None, None)
        if not sent or answer is None:
            break
        seen.add(previous)
        pieces += (answer, sent["input"])
        previous = sent.get(PREVIOUS)
    whole = blocks.without(body, (PREVIOUS,))
    whole["input"] = [item for piece in reversed(pieces) for item in piece]
    request = splitting.describe(whole, "partial" if previous else "rebuilt")
    request.notes = [
        f"Only the last {count(len(body['input']), 'item')} went over the wire. The others are "
        f"from the captured bodies of {count(len(seen), 'earlier call')}."
    ]
    if previous:
        request.lacks = [f"all up to the response {previous}, which is in no bundle"]
    return request


def _of_failed_attempt(trail: Trail) -> dict[str, Any] | None:
    """Such a call is only told of as the next attempt ends, and that one has its payload."""
    own = trail.records("bundle-events")
    ends = list(_events(own))
    if trail.fact.status == "ok" or len(ends) != 1 or ends[0].payload.request_payload:
        return None
    earlier = (
        each for each in _events(trail.before(own[0])) if each.thread_id == ends[0].thread_id
    )
    sent = filter(None, (each.payload.request_payload for each in earlier))
    for failed in islice(sent, 1, 2):
        if holder := trail.call(files.payload_key(own[0].record.origin, failed.raw_payload_id)):
            return _exchange(holder, failed.raw_payload_id)[0]
    return None


def _events(records: Iterable[Kept]) -> Iterator[events.Event]:
    for kept in records:
        with suppress(Unreadable):
            yield parse(events.EVENT, kept.record.data)


def _exchange(
    trail: Trail, only: str | None = None
) -> tuple[dict[str, Any] | None, list[Any] | None]:
    """Return the body that a call sent, and the items that it got."""
    body = items = None
    for kept in trail.records("bundle-payloads"):
        if only and kept.record.origin.name != only:
            continue
        with suppress(Unreadable):
            match parse(OBJECT, kept.record.data):
                case {"model": _, "input": list()} as found:
                    body = dict(found)
                case {"output_items": list(found_items)}:
                    items = found_items
    return body, items
