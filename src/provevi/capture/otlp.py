"""Turn an OTLP request into one record for each session in it, each a valid request itself."""

import time
from typing import Any

import msgspec

from provevi.agents.adapter import Adapter
from provevi.agents.registry import ADAPTERS
from provevi.capture.gate import Gate
from provevi.capture.otlp_codec import Signal
from provevi.capture.spool import Delivery
from provevi.model import otlp
from provevi.model.otlp import Json
from provevi.model.records import UNATTRIBUTED, Origin, Record

Owner = tuple[str, str | None]  # An agent and a session.


def admit(gate: Gate, signal: Signal, request: Json) -> Delivery | None:
    records, now_ms = [], time.time_ns() // 1_000_000
    for (agent, session), part in _split(signal, request).items():
        if agent == UNATTRIBUTED or gate.places.allows(session):
            origin = Origin(agent, "otlp", "otlp", session or "", session, received_ms=now_ms)
            records.append(gate.clean(Record(origin, msgspec.json.encode(part))))
    # A sender that got no answer sends the same request again.
    delivery = gate.home.digest("otlp", msgspec.json.encode(request))
    return Delivery(delivery, records) if records else None


def _split(signal: Signal, request: Json) -> dict[Owner, Json]:
    resources, scopes, leaves = otlp.LEVELS[signal]
    parts: dict[Owner, Json] = {}
    for resource in request.get(resources, ()):
        attributes = otlp.attributes(resource.get("resource", {}))
        for scope in resource.get(scopes, ()):
            name = str(scope.get("scope", {}).get("name"))
            adapter = next(
                (a for a in ADAPTERS.values() if a.owns_telemetry(attributes, name)), None
            )
            owned: dict[Owner, list[Json]] = {}
            for item in scope.get(leaves, ()):
                owned.setdefault(_owner(adapter, item), []).append(item)
            for owner, items in owned.items():
                part = parts.setdefault(owner, {resources: []})
                part[resources].append(resource | {scopes: [scope | {leaves: items}]})
    return parts


def _owner(adapter: Adapter | None, item: Json) -> Owner:
    if not adapter:
        return UNATTRIBUTED, None
    return adapter.id, adapter.telemetry_session(_attributes(item))


def _attributes(item: Json) -> dict[str, Any]:
    """A metric has its attributes on its data points."""
    try:
        points = (item[kind]["dataPoints"][0] for kind in otlp.METRIC_TYPES if kind in item)
        return otlp.attributes(next(points, item))
    except (LookupError, TypeError, AttributeError):
        return {}
