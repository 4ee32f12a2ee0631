"""What one span says of itself, whatever its place in its trace."""

from contextlib import suppress
from typing import get_args

import msgspec

from provevi.agents import common
from provevi.agents.genai import content, conventions
from provevi.agents.genai.content import Messages, Texts
from provevi.agents.genai.conventions import Role, label, text
from provevi.model import otlp
from provevi.model.facts import Detail, Fact, Field, known, summarise
from provevi.model.otlp import Json

FIELDS: tuple[Field, ...] = get_args(Field)

# The details that provevi's own spans hold under `provevi.`.
_OWN_LABELS = (
    *("request_id", "purpose", "decision", "decision_source", "decision_reason", "mcp_server"),
    *(
        "agent_decision",
        "decided_by",
        "sandbox",
        "agent_id",
        "source",
        "reason",
        "trigger",
        "command",
    ),
)
_OWN_COUNTS = ("attempts", "tokens_before", "tokens_after", "waited_ms")


def describe(span: Json, attributes: Json, role: Role, is_own: bool) -> Fact:
    """Return a fact that still lacks its kind, key, session and links."""
    fact = Fact("event", "", "", status=conventions.status(span, attributes))
    fact.started_ms = otlp.time_ms(span.get("startTimeUnixNano"))
    fact.ended_ms = otlp.time_ms(span.get("endTimeUnixNano"))
    texts: Texts = {}
    details: dict[str, Detail] = {}
    if role == "tool":
        fact.name = label(attributes, "gen_ai.tool.name") or _name(span).removeprefix(
            "execute_tool "
        )
        call_id = label(attributes, "gen_ai.tool.call.id")
        arguments = content.arguments(attributes.get("gen_ai.tool.call.arguments"))
        call = common.tool_call("", "", fact.name, arguments)
        fact.summary, texts = call.summary, dict(call.texts)
        details = known(**{**(call.details or {}), "call_id": call_id})
        if result := content.result(attributes.get("gen_ai.tool.call.result")):
            texts["output"] = result
    elif role == "other":
        fact.name, fact.incidental = _name(span) or "span", True
    else:
        texts = _messages(span, attributes)
    if role == "agent":
        fact.name = label(attributes, "gen_ai.agent.name", "gen_ai.workflow.name")
        fact.summary = content.headline(texts["prompt"]) if "prompt" in texts else None
        details = known(agent_id=label(attributes, "gen_ai.agent.id"))
    elif role == "model":
        fact.name = conventions.model(attributes) or "unknown"
        fact.usage, details = conventions.usage(attributes), _call_details(attributes)
        fact.summary = summarise(texts.get("answer", "")) or None
    if fact.status != "ok":
        details |= known(error=_error(span, attributes, is_own))
    if is_own:
        _add_own(fact, attributes, texts, details)
    fact.texts, fact.details = tuple(texts.items()), details or None
    return fact


def as_text(field: Field, body: str) -> str:
    """A tool's input is always JSON."""
    return msgspec.json.encode(content.arguments(body)).decode() if field == "input" else body


def _name(span: Json) -> str:
    return summarise(str(span.get("name") or ""))


def _messages(span: Json, attributes: Json) -> Texts:
    messages = Messages()
    messages.add_attributes(attributes)
    for event in span.get("events", ()):
        if (name := str(event.get("name"))).startswith("gen_ai."):
            messages.add_event(name, otlp.attributes(event))
    return messages.texts()


def _call_details(attributes: Json) -> dict[str, Detail]:
    wait = attributes.get("gen_ai.response.time_to_first_chunk")
    first_token_ms = None
    if wait is not None:
        with suppress(TypeError, ValueError, OverflowError):
            first_token_ms = otlp.count(round(float(wait) * 1000))
    return known(
        provider=label(attributes, "gen_ai.provider.name", "gen_ai.system"),
        server_address=conventions.server(attributes),
        response_id=label(attributes, "gen_ai.response.id"),
        stop_reason=conventions.finish_reason(attributes),
        reasoning_effort=label(attributes, "gen_ai.request.reasoning.level"),
        first_token_ms=first_token_ms,
        http_status=otlp.count(attributes.get("http.response.status_code")),
    )


def _error(span: Json, attributes: Json, is_own: bool) -> str | None:
    if is_own:  # Its status has a message even where the agent gave none.
        return text(attributes, "provevi.error")
    message = text(span.get("status", {}), "message")
    return summarise(message or text(attributes, "error.type") or "") or None


def _add_own(fact: Fact, attributes: Json, texts: Texts, details: dict[str, Detail]) -> None:
    """Read back what provevi's exporter says beyond the conventions."""
    fact.name = label(attributes, "provevi.activity.name", "provevi.name") or fact.name
    fact.summary = summarise(text(attributes, "provevi.summary") or "") or None
    fact.incidental = False
    if attributes.get("provevi.start_unknown"):
        fact.started_ms = None
    if attributes.get("provevi.end_unknown"):
        fact.ended_ms = None
    if fact.usage:
        fact.usage.cache_write_1h = otlp.count(attributes.get("provevi.usage.cache_write_1h"))
        fact.usage.web_searches = otlp.count(attributes.get("provevi.usage.web_searches"))
        fact.usage.fast = attributes.get("provevi.usage.fast") is True
    details |= known(
        **{name: label(attributes, f"provevi.{name}") for name in _OWN_LABELS},
        **{name: otlp.count(attributes.get(f"provevi.{name}")) for name in _OWN_COUNTS},
        exit_status=otlp.count(attributes.get("process.exit.code")),
    )
    for field in FIELDS:
        if found := text(attributes, f"provevi.{field}"):
            texts[field] = as_text(field, found)
