"""What a span says of its activity: GenAI attributes, and `provevi.*` ones where there are none."""

from collections.abc import Mapping
from typing import NamedTuple

from provevi import limits
from provevi.export.content import WORD, Veil
from provevi.model.delivery import Measure
from provevi.model.facts import Detail, Field, Kind
from provevi.model.views import Activity, Tokens

Value = Detail | list[str] | list[int]
Attributes = dict[str, Value | None]  # None is left out.

FAILURES = ("error", "denied", "interrupted", "unfinished")


class Style(NamedTuple):
    """How one backend gets its spans."""

    veil: Veil
    resource: dict[str, str] = {}
    old_cache_name_only: bool = False
    openinference: bool = False  # Also the attributes by which Phoenix fills its views.


def _own(*names: str) -> dict[str, str]:
    return {name: f"provevi.{name}" for name in names}


# The only details that leave the store, and their attributes.
_LABELS: dict[Kind, dict[str, str]] = {
    "turn": {},
    "model_call": {
        "response_id": "gen_ai.response.id",
        "reasoning_effort": "gen_ai.request.reasoning.level",
        "http_status": "http.response.status_code",
        "cache_write_1h": "provevi.usage.cache_write_1h",
        "web_searches": "provevi.usage.web_searches",
        "fast": "provevi.usage.fast",
        **_own("request_id", "purpose", "attempts"),
    },
    "tool_call": {
        "call_id": "gen_ai.tool.call.id",
        **_own("decision", "decided_by", "waited_ms", "agent_decision", "decision_source"),
        **_own("mcp_server", "sandbox"),
    },
    "subagent": _own("agent_id"),
    "event": {
        "exit_status": "process.exit.code",
        **_own("source", "reason", "trigger", "tokens_before", "tokens_after"),
    },
}
_TEXTS = ("error", "decision_basis", "decision_reason", "command")


def describe(
    attributes: Attributes, activity: Activity, measures: Mapping[Field, Measure], style: Style
) -> None:
    """Add the attributes that depend on nothing but the activity."""
    kind, veil, entries = activity.kind, style.veil, activity.entries
    attributes["provevi.activity.id"] = activity.id
    attributes["provevi.activity.kind"] = kind
    attributes["provevi.status"] = activity.status
    attributes["provevi.routes"] = list(map(str, activity.routes))
    attributes["provevi.entries"] = entries[: limits.SPAN_ENTRIES]
    if len(entries) > limits.SPAN_ENTRIES:
        attributes["provevi.entries_left_out"] = len(entries) - limits.SPAN_ENTRIES
    if activity.gaps:
        attributes["provevi.gaps"] = list(activity.gaps)
    if shown := shown_name(activity, veil):
        attributes["provevi.activity.name"] = shown
    else:
        add_text(attributes, "name", activity.name, veil)
    if activity.status in FAILURES:
        code = activity.details.get("http_status")
        refused = isinstance(code, int) and code >= 400
        attributes["error.type"] = str(code) if refused else activity.status
    if kind == "model_call":
        _model_call(attributes, activity, style)
    add_text(attributes, "summary", activity.summary, veil)
    labels = _LABELS[kind]
    for name, value in activity.details.items():
        # An agent can put a sentence or a path where a label belongs.
        if name in labels and (not isinstance(value, str) or WORD.fullmatch(value)):
            attributes[labels[name]] = value
        elif name in labels or name in _TEXTS:
            add_text(attributes, name, str(value), veil)
    for field, measure in measures.items():
        _add_measure(attributes, field, measure, veil)


def shown_name(activity: Activity, veil: Veil) -> str | None:
    """Another program's span can have a path or a query for a name."""
    if activity.kind == "event":
        return activity.name if WORD.fullmatch(activity.name) else None
    return veil.name(activity.name, may_be_words=activity.kind in ("turn", "subagent"))


def add_text(attributes: Attributes, name: str, text: str | None, veil: Veil) -> None:
    """Add a text as far as the content mode allows, with its length and keyed hash."""
    if text is not None:
        _add_measure(attributes, name, Measure.of(text), veil)
        if veil.shows_text:
            attributes[f"provevi.{name}"] = veil.text(text)


def _add_measure(attributes: Attributes, name: str, measure: Measure, veil: Veil) -> None:
    # Not below `provevi.NAME`: a backend that nests by dots can't hold both a text and its parts.
    attributes[f"provevi.length.{name}"] = measure.length
    attributes[f"provevi.hash.{name}"] = veil.hash(measure)


def _model_call(attributes: Attributes, call: Activity, style: Style) -> None:
    tokens = call.tokens or Tokens()
    inputs = (tokens.input_uncached, tokens.cache_read, tokens.cache_write)
    sent = None if tokens.input_uncached is None else sum(count or 0 for count in inputs)
    model = shown_name(call, style.veil)
    attributes |= {
        "gen_ai.request.model": model,
        "gen_ai.response.model": None if call.status in FAILURES else model,
        "gen_ai.usage.input_tokens": sent,
        "gen_ai.usage.cache_read.input_tokens": tokens.cache_read,
        "gen_ai.usage.cache_creation.input_tokens": tokens.cache_write,  # All that Phoenix reads.
        "gen_ai.usage.output_tokens": tokens.output,
        "gen_ai.usage.reasoning.output_tokens": tokens.reasoning,
        "provevi.cost_usd": None if call.cost_usd is None else float(call.cost_usd),
    }
    if not style.old_cache_name_only:
        attributes["gen_ai.usage.cache_write.input_tokens"] = tokens.cache_write
    if reason := finish_reason(call):
        attributes["gen_ai.response.finish_reasons"] = [reason]
    if isinstance(wait_ms := call.details.get("first_token_ms"), int | float):
        attributes["gen_ai.response.time_to_first_chunk"] = wait_ms / 1000


def finish_reason(activity: Activity) -> str | None:
    if activity.status in FAILURES:
        return "error"
    reason = activity.details.get("stop_reason")
    return reason if isinstance(reason, str) and WORD.fullmatch(reason) else None
