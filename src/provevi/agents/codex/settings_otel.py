"""Codex's `[otel]` table."""

from typing import Any

from provevi.model.plans import Wiring


def values(wiring: Wiring) -> dict[str, Any]:
    """Logs alone. Spans trace Codex's internals, at about a thousand for three model calls."""
    logs = {
        "endpoint": f"{wiring.otlp_endpoint}/v1/logs",
        "protocol": "json",
        "headers": {"Authorization": f"Bearer {wiring.otlp_token}"},
    }
    return {
        "exporter": {"otlp-http": logs},
        "log_user_prompt": True,
        "log_agent_responses": True,
        "log_sse_deltas": False,
    }
