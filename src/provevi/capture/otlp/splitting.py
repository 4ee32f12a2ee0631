"""Turn an OTLP request into records, each a valid request itself and of one session at most."""

from collections.abc import Iterator
from functools import cache

import msgspec
from msgspec import Struct

from provevi import clock
from provevi.agents.adapter import Adapter
from provevi.agents.genai import conventions, filing
from provevi.agents.genai.filing import Filing, Item
from provevi.agents.registry import ADAPTERS
from provevi.capture.gate import Gate
from provevi.capture.otlp import sizing
from provevi.capture.spool import Delivery
from provevi.home import Home
from provevi.model import otlp
from provevi.model.otlp import Json, Signal
from provevi.model.records import INLINE, Origin, Record, Route
from provevi.privacy.places import Places

_encode = msgspec.json.Encoder().encode


class _Piece(Struct, gc=False):
    """What goes into a record whole: a span, a log record, or a metric with one data point."""

    resource: Json
    scope: Json
    leaf: Json
    point: Json | None


def admit(gate: Gate, signal: Signal, request: Json) -> Delivery | None:
    records, now_ms, size = [], clock.now_ms(), 0
    for filed, pieces in _split(gate.places, signal, request).items():
        data = _encode(_request(signal, pieces))
        # Each record repeats its resource, so together they can be far larger than the request.
        sizing.check_stored(size := size + len(data))
        route: Route = "body" if filed.format == INLINE else "otlp"  # Bodies are packed as such.
        origin = Origin(filed.agent, route, filed.format, filed.source, filed.session)
        origin.received_ms = now_ms
        records.append(Record(origin, data))
    # A sender that got no answer sends the same request again.
    delivery = gate.home.digest("otlp", b"".join(record.data for record in records))
    return Delivery(delivery, [gate.clean(record) for record in records]) if records else None


def keep_out(home: Home, signal: Signal, request: Json) -> None:
    """Take a request that is off the record."""
    places = Places(home, ())
    for session in filter(None, [filed.session for filed in _split(places, signal, request)]):
        places.keep_out(session)


def _split(places: Places, signal: Signal, request: Json) -> dict[Filing, list[_Piece]]:
    """Leave out what is from an excluded folder, or off the record."""
    allows = cache(places.allows)
    parts: dict[Filing, list[_Piece]] = {}
    pieces, items = [], []
    resources, scopes, leaves = otlp.LEVELS[signal]
    for resource in request.get(resources, ()):
        about = otlp.attributes(resource.get("resource", {}))
        folder = conventions.folder(about)
        for scope in resource.get(scopes, ()):
            adapter = _owner(about, scope)
            for piece in _pieces(signal, resource, scope, scope.get(leaves, ())):
                if adapter:
                    session = adapter.telemetry_session(otlp.attributes(piece.point or piece.leaf))
                    if allows(session):
                        filed = Filing(adapter.id, "otlp", session or "", session)
                        if signal == "logs" and (body := adapter.inline_body(piece.leaf)):
                            piece.leaf, filed = body, _alone(filed, len(parts))
                        parts.setdefault(filed, []).append(piece)
                elif not folder or allows(None, (folder,)):
                    pieces.append(piece)
                    items.append(Item(about, piece.point or piece.leaf))
    # No hook tells where other programs work, so theirs is kept unless it is known to be excluded.
    may_refuse = places.may_refuse
    for filed, piece in zip(filing.file(signal, items), pieces, strict=True):
        if not may_refuse or allows(filed.session) is not False:
            parts.setdefault(filed, []).append(piece)
    return parts


def _alone(filed: Filing, number: int) -> Filing:
    """Each body is a record, in a source apart from the bodies that come as files."""
    return Filing(filed.agent, INLINE, f"{filed.source} {INLINE}", filed.session, str(number))


def _owner(resource: Json, scope: Json) -> Adapter | None:
    if otlp.is_own(scope):
        return None  # It has an agent's name, but not its format.
    name = str(scope.get("scope", {}).get("name"))
    return next((each for each in ADAPTERS.values() if each.owns_telemetry(resource, name)), None)


def _pieces(signal: Signal, resource: Json, scope: Json, leaves: list[Json]) -> Iterator[_Piece]:
    for leaf in leaves:
        points = otlp.points(leaf)[1] if signal == "metrics" else ()
        for point in points or (None,):
            yield _Piece(resource, scope, leaf, point)


def _request(signal: Signal, pieces: list[_Piece]) -> Json:
    """Put pieces together again. Those of one resource, scope or metric are next to each other."""
    resources, scopes, leaves = otlp.LEVELS[signal]
    request: Json = {resources: []}
    last: _Piece | None = None
    for piece in pieces:
        resource, scope, leaf, point = piece.resource, piece.scope, piece.leaf, piece.point
        if not last or resource is not last.resource:
            request[resources].append(resource | {scopes: (scopes_here := list[Json]())})
        if not last or scope is not last.scope:
            scopes_here.append(scope | {leaves: (leaves_here := list[Json]())})
        if point is None:
            leaves_here.append(leaf)
        else:
            if not last or leaf is not last.leaf:
                kind, points = otlp.points(leaf)[0], list[Json]()
                leaves_here.append(leaf | {kind: leaf[kind] | {"dataPoints": points}})
            points.append(point)
        last = piece
    return request
