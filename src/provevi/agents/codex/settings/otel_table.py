"""Codex's `[otel]` table."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from provevi.agents import planning
from provevi.agents.planning import SIGNATURE, endpoint_digest
from provevi.model.plans import Key, Review, Seen, Settings, Telemetry, Wiring, table

OTEL, EXPORTER = "otel", "exporter"
CONTENT_SWITCHES = {"log_user_prompt": True, "log_agent_responses": True}
SWITCHES = CONTENT_SWITCHES | {"log_sse_deltas": False}
OTHER_EXPORTERS = ("trace_exporter", "metrics_exporter")


def values(wiring: Wiring) -> dict[str, Any]:
    """Logs alone. Spans trace Codex's internals, at about a thousand for three model calls."""
    logs = {
        "endpoint": f"{wiring.otlp_endpoint}/v1/logs",
        "protocol": "json",
        "headers": {"Authorization": f"Bearer {wiring.otlp_token}"},
    }
    return {EXPORTER: {"otlp-http": logs}, **SWITCHES}


def is_foreign(otel: Settings) -> bool:
    """Whether someone other than `setup` has decided where logs go, if anywhere."""
    digest = endpoint_digest(table(otel, EXPORTER, "otlp-http").get("endpoint"))
    return EXPORTER in otel and digest not in _signature(otel)


def review(wiring: Wiring, seen: Seen, others: Mapping[Path, Settings]) -> Review:
    """`others` are the files that Codex merges with this one, key by key."""
    otel = table(seen.settings, OTEL)
    ours = [
        name
        for name, value in SWITCHES.items()
        if otel.get(name) is value and (name in _signature(otel) or (OTEL, name) in seen.overridden)
    ]
    if EXPORTER in otel and not is_foreign(otel):
        ours.append(EXPORTER)
    theirs = {"this file": {name: otel[name] for name in otel if name not in ours}}
    theirs |= {str(path): dict(table(settings, OTEL)) for path, settings in others.items()}
    offer, state, notes = _choose(wiring, theirs, seen.committed)
    if ours:
        state = "stale" if offer != {name: otel[name] for name in ours} else "current"
    keys: dict[Key, Any] = {(OTEL, name): value for name, value in offer.items()}
    return Review(
        ours=tuple((OTEL, name) for name in ours),
        wanted={key: value for key, value in keys.items() if key[1] == EXPORTER},
        # The receipt still knows these if the user replaces the exporter, signature and all.
        overrides={key: value for key, value in keys.items() if key[1] != EXPORTER},
        telemetry=state,
        notes=tuple(notes),
    )


def _choose(
    wiring: Wiring, theirs: Mapping[str, Settings], committed: bool
) -> tuple[dict[str, Any], Telemetry, list[str]]:
    if place := next((place for place, otel in theirs.items() if EXPORTER in otel), None):
        note = (
            f"Your own otel.exporter in {place} stays as it is, and no content is switched on. "
            "Hooks and session files are still recorded. To record telemetry too, remove it and "
            "run `provevi setup` again."
        )
        return {}, "foreign", [note]
    if committed:
        return {}, "unavailable", [planning.COMMITTED]

    offer, notes = values(wiring), []
    kept = {name: otel[name] for otel in theirs.values() for name in SWITCHES if name in otel}
    if differing := [name for name in kept if kept[name] != SWITCHES[name]]:
        notes.append(f"Your own value stays in effect for otel.{', otel.'.join(differing)}.")
    exporters = (otel.get(name) for otel in theirs.values() for name in OTHER_EXPORTERS)
    if any(isinstance(exporter, Mapping) for exporter in exporters):
        kept |= CONTENT_SWITCHES
        notes.append("You export traces or metrics yourself, so no content is switched on.")
    offer = {name: value for name, value in offer.items() if name not in kept}
    logs = offer[EXPORTER]["otlp-http"]
    switches = [name for name in offer if name != EXPORTER]
    logs["headers"][SIGNATURE] = " ".join([endpoint_digest(logs["endpoint"]), *switches])
    return offer, "absent", notes


def _signature(otel: Settings) -> list[str]:
    return str(table(otel, EXPORTER, "otlp-http", "headers").get(SIGNATURE, "")).split()
