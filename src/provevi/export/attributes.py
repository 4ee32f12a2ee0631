"""What a span says of its activity: GenAI attributes, and `provevi.*` ones where there are none."""

from collections.abc import Mapping

import msgspec

from provevi.export.content import WORD, Veil
from provevi.model.facts import Detail, Field, Kind
from provevi.model.views import Activity, Tokens

Value = Detail | list[str] | list[int]
Attributes = dict[str, Value | None]  # None is left out.

FAILURES = ("error", "denied", "interrupted", "unfinished")


def _own(*names: str) -> dict[str, str]:
    return {name: f"provevi.{name}" for name in names}


# The only details that leave the store, and their attributes.
_DETAILS: dict[Kind, dict[str, str]] = {
    "turn": {},
    "model_call": {
        "response_id": "gen_ai.response.id",
        "http_status": "http.response.status_code",
        **_own("request_id", "purpose", "attempts"),
    },
    "tool_call": {
        "call_id": "gen_ai.tool.call.id",
        **_own("decision", "decision_source", "mcp_server"),
    },
    "subagent": _own("agent_id"),
    "event": {
        "exit_status": "process.exit.code",
        **_own("source", "reason", "trigger", "tokens_before", "tokens_after"),
    },
}
_TEXT_DETAILS = ("error", "decision_reason")


def describe(activity: Activity, veil: Veil) -> Attributes:
    """Return the attributes that depend on nothing but the activity."""
    attributes: Attributes = {
        "provevi.activity.id": activity.id,
        "provevi.activity.kind": activity.kind,
        "provevi.activity.name": activity.name,
        "provevi.status": activity.status,
        "provevi.routes": [str(route) for route in activity.routes],
        "provevi.entries": activity.entries,
    }
    if activity.status in FAILURES:
        code = activity.details.get("http_status")
        refused = isinstance(code, int) and code >= 400
        attributes["error.type"] = str(code) if refused else activity.status
    if activity.kind == "model_call":
        attributes |= _model_call(activity)
    return attributes | _details(activity, veil) | _content(activity, veil)


def texts(named: Mapping[str, Detail | None], veil: Veil) -> Attributes:
    """Return each text as far as the content mode allows, with its length and keyed hash."""
    attributes: Attributes = {}
    for name, value in named.items():
        if value is not None:
            attributes[f"provevi.{name}"] = veil.text(str(value))
            attributes |= _measures(name, str(value), veil)
    return attributes


def _measures(name: str, text: str, veil: Veil) -> Attributes:
    # Not below `provevi.NAME`: a backend that nests by dots can't hold both a text and its parts.
    return {f"provevi.length.{name}": len(text), f"provevi.hash.{name}": veil.hash(text)}


def _details(activity: Activity, veil: Veil) -> Attributes:
    attributes: Attributes = {}
    prose = {"summary": activity.summary} | {n: activity.details.get(n) for n in _TEXT_DETAILS}
    if activity.kind == "event":
        prose["command"] = activity.details.get("command")
    for name, attribute in _DETAILS[activity.kind].items():
        value = activity.details.get(name)
        if isinstance(value, str) and not WORD.fullmatch(value):
            prose[name] = value  # An agent can put a sentence or a path where a label belongs.
        else:
            attributes[attribute] = value
    return attributes | texts(prose, veil)


def _model_call(call: Activity) -> Attributes:
    tokens = call.tokens or Tokens()
    inputs = (tokens.input_uncached, tokens.cache_read, tokens.cache_write)
    known = [count for count in inputs if count is not None]
    wait_ms = call.details.get("first_token_ms")
    reason = _finish_reason(call)
    return {
        "gen_ai.request.model": call.name,
        "gen_ai.response.model": None if call.status in FAILURES else call.name,
        "gen_ai.response.finish_reasons": [reason] if reason else None,
        "gen_ai.response.time_to_first_chunk": (
            wait_ms / 1000 if isinstance(wait_ms, int | float) else None
        ),
        "gen_ai.usage.input_tokens": sum(known) if known else None,
        "gen_ai.usage.cache_read.input_tokens": tokens.cache_read,
        "gen_ai.usage.cache_write.input_tokens": tokens.cache_write,
        "gen_ai.usage.cache_creation.input_tokens": tokens.cache_write,  # All that Phoenix reads.
        "gen_ai.usage.output_tokens": tokens.output,
        "gen_ai.usage.reasoning.output_tokens": tokens.reasoning,
        "provevi.cost_usd": None if call.cost_usd is None else float(call.cost_usd),
    }


def _finish_reason(activity: Activity) -> str | None:
    if activity.status in FAILURES:
        return "error"
    reason = activity.details.get("stop_reason")
    return reason if isinstance(reason, str) and WORD.fullmatch(reason) else None


def _content(activity: Activity, veil: Veil) -> Attributes:
    attributes: Attributes = {}
    shown: dict[Field, str] = {}
    for field, text in (activity.content or {}).items():
        attributes |= _measures(field, text, veil)
        if (veiled := veil.json(text) if field == "input" else veil.text(text)) is not None:
            shown[field] = veiled

    if activity.kind == "tool_call":
        attributes["gen_ai.tool.call.arguments"] = shown.pop("input", None)
        if activity.status == "ok":
            attributes["gen_ai.tool.call.result"] = shown.pop("output", None)
    elif activity.kind != "event":
        if parts := _take_parts(shown, {"prompt": "text"}):
            attributes["gen_ai.input.messages"] = _message(role="user", parts=parts)
        if parts := _take_parts(shown, {"thinking": "reasoning", "answer": "text"}):
            # Phoenix shows no output message that lacks a finish reason.
            attributes["gen_ai.output.messages"] = _message(
                role="assistant", parts=parts, finish_reason=_finish_reason(activity) or "unknown"
            )
    return attributes | {f"provevi.{field}": text for field, text in shown.items()}


def _take_parts(shown: dict[Field, str], types: dict[Field, str]) -> list[dict[str, str]]:
    return [{"type": type, "content": shown.pop(f)} for f, type in types.items() if f in shown]


def _message(**message: object) -> str:
    # A string, because backends don't show structured values.
    return msgspec.json.encode([message]).decode()
