"""What a span's attributes mean by the GenAI conventions, under their current and older names."""

from hashlib import sha256
from typing import Literal

from provevi.model import otlp
from provevi.model.facts import Status, Usage
from provevi.model.otlp import Json

Role = Literal["agent", "model", "tool", "other"]

ROLES: dict[str, Role] = {
    "invoke_agent": "agent",
    "invoke_workflow": "agent",
    "chat": "model",
    "generate_content": "model",
    "text_completion": "model",
    "completion": "model",
    "execute_tool": "tool",
}
STATUSES: dict[str, Status] = {
    "denied": "denied",
    "interrupted": "interrupted",
    "unfinished": "unfinished",
    **dict.fromkeys(("cancelled", "CancelledError", "AbortError"), "interrupted"),
}
NAME_CHARACTERS = 200


def _usage(*names: str) -> tuple[str, ...]:
    return tuple(f"gen_ai.usage.{name}" for name in names)


_INPUT = _usage("input_tokens", "prompt_tokens")
_OUTPUT = _usage("output_tokens", "completion_tokens")
_CACHE_READ = _usage("cache_read.input_tokens", "cache_read_input_tokens")
_CACHE_WRITE = _usage(
    "cache_write.input_tokens", "cache_creation.input_tokens", "cache_creation_input_tokens"
)
_REASONING = _usage("reasoning.output_tokens", "reasoning_tokens")


def text(attributes: Json, *names: str) -> str | None:
    """Return the first of these attributes that is a text."""
    for name in names:
        if (value := attributes.get(name)) and isinstance(value, str):
            return value
    return None


def label(attributes: Json, *names: str) -> str | None:
    found = text(attributes, *names)
    return found and found[:NAME_CHARACTERS]


def session(attributes: Json) -> str | None:
    for name in ("gen_ai.conversation.id", "session.id"):
        value = attributes.get(name)
        if type(value) in (str, int) and (found := str(value)):
            too_long = len(found) > NAME_CHARACTERS
            return sha256(found.encode()).hexdigest() if too_long else found
    return None


def folder(resource: Json) -> str | None:
    """Where a program says that it works."""
    return text(resource, "process.working_directory", "provevi.project")


def model(attributes: Json) -> str | None:
    return label(attributes, "gen_ai.response.model", "gen_ai.request.model")


def role(span: Json, attributes: Json) -> Role:
    if operation := text(attributes, "gen_ai.operation.name", "llm.request.type"):
        return ROLES.get(operation, "other")
    if text(attributes, "gen_ai.tool.name"):
        return "tool"
    # Before there were operation names, only its name told an embedding from a model call.
    if model(attributes) and "embed" not in str(span.get("name")).lower():
        return "model" if usage(attributes) or status(span, attributes) != "ok" else "other"
    return "other"


def status(span: Json, attributes: Json) -> Status:
    if error := attributes.get("error.type"):
        return STATUSES.get(str(error).rpartition(".")[2], "error")
    return "error" if otlp.has_failed(span) or finish_reason(attributes) == "error" else "ok"


def finish_reason(attributes: Json) -> str | None:
    match attributes.get("gen_ai.response.finish_reasons"):
        case str(reason) | {"values": [{"stringValue": str(reason)}, *_]}:
            return reason[:NAME_CHARACTERS]
    return label(attributes, "gen_ai.completion.0.finish_reason")


def server(attributes: Json) -> str | None:
    host, port = label(attributes, "server.address"), otlp.count(attributes.get("server.port"))
    return f"{f'[{host}]' if ':' in host else host}:{port}" if host and port else host


def usage(attributes: Json) -> Usage | None:
    counts = [
        _count(attributes, names)
        for names in (_INPUT, _CACHE_READ, _CACHE_WRITE, _OUTPUT, _REASONING)
    ]
    if counts.count(None) == len(counts):
        return None
    uncached, cache_read, cache_write, output, reasoning = counts
    # A whole that is less than its parts is from a sender that leaves them out of it.
    if uncached is not None and (cached := (cache_read or 0) + (cache_write or 0)) <= uncached:
        uncached -= cached
    if reasoning and reasoning > (output or 0):
        output = (output or 0) + reasoning
    return Usage(uncached, cache_read, cache_write, output, reasoning)


def _count(attributes: Json, names: tuple[str, ...]) -> int | None:
    for name in names:
        if name in attributes and (count := otlp.count(attributes[name])) is not None:
            return count
    return None
