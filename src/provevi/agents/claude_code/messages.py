"""Messages of the Anthropic API, and what prompts and tool calls look like on every route."""

import re
from typing import Any

from msgspec import Struct

from provevi.agents.claude_code import keys
from provevi.agents.common import Count
from provevi.model.facts import PROMPT, Fact, Field, Usage, known, summarise

NOTICES = ("<task-notification>", "<teammate-message")


class CacheCreation(Struct, gc=False):
    ephemeral_1h_input_tokens: Count = None


class OutputDetails(Struct, gc=False):
    thinking_tokens: Count = None


class ServerToolUse(Struct, gc=False):
    web_search_requests: Count = None


class ApiUsage(Struct, gc=False):
    input_tokens: Count = None
    cache_read_input_tokens: Count = None
    cache_creation_input_tokens: Count = None
    output_tokens: Count = None
    cache_creation: CacheCreation | None = None
    output_tokens_details: OutputDetails | None = None
    server_tool_use: ServerToolUse | None = None
    speed: str | None = None
    iterations: "list[ApiUsage] | None" = None
    type: str | None = None  # This and `model` are an iteration's.
    model: str | None = None

    def to_usage(self) -> Usage:
        return Usage(
            self.input_tokens,
            self.cache_read_input_tokens,
            self.cache_creation_input_tokens,
            self.output_tokens,
            self.output_tokens_details.thinking_tokens if self.output_tokens_details else None,
            self.cache_creation.ephemeral_1h_input_tokens if self.cache_creation else None,
            self.server_tool_use.web_search_requests if self.server_tool_use else None,
            self.speed == "fast",
        )


class Block(Struct, gc=False):
    type: str = ""
    text: str | None = None
    thinking: str | None = None
    id: str | None = None
    name: str | None = None
    input: Any = None
    tool_use_id: str | None = None
    content: Any = None
    is_error: bool | None = None


class Message(Struct, gc=False):
    id: str | None = None
    model: str | None = None
    content: str | list[Block] | None = None
    stop_reason: str | None = None
    usage: ApiUsage | None = None

    @property
    def blocks(self) -> list[Block]:
        if isinstance(self.content, str):
            return [Block("text", self.content)]
        return self.content or []


def model_calls(message: Message, key: str, session: str, request_id: str | None) -> list[Fact]:
    """Return the call that gave a response, and then any advisor calls made inside it."""
    texts: list[tuple[Field, str]] = []
    summary = None
    for block in message.blocks:
        if block.text:
            texts.append(("answer", block.text))
            summary = summary or summarise(block.text)
        elif block.thinking and block.thinking != "<REDACTED>":
            texts.append(("thinking", block.thinking))
    usage = message.usage
    call = Fact(
        "model_call",
        key,
        session,
        message.model,
        status="ok",
        summary=summary,
        usage=usage.to_usage() if usage else None,
        details=known(
            response_id=message.id, request_id=request_id, stop_reason=message.stop_reason
        ),
        aliases=(keys.request(request_id),) if request_id else (),
        texts=tuple(texts),
    )
    if not usage or not usage.iterations:
        return [call]
    return [call] + [
        Fact(
            "model_call",
            f"{key}:{number}",
            session,
            step.model,
            status="ok",
            usage=step.to_usage(),
            details={"purpose": "advisor"},
        )
        for number, step in enumerate(usage.iterations)
        if step.type == "advisor_message"  # The other steps are inside the response's own usage.
    ]


def sort_of_prompt(text: str) -> tuple[str, str]:
    """Return the name of the turn that a text opens, and its summary."""
    text = text.lstrip()
    if text.startswith(("<command-name>", "<command-message>")):
        return "command", summarise(f"{_tag('command-name', text)} {_tag('command-args', text)}")
    if text.startswith("<bash-input>"):
        return "shell", summarise(_tag("bash-input", text))
    reminder = text.startswith("<system-reminder>") and text.rstrip().endswith("</system-reminder>")
    if text.startswith(NOTICES) or (reminder and text.count("</system-reminder>") == 1):
        return "notice", summarise(_tag("summary", text) or text)
    return PROMPT, summarise(text)


def sort_of_input(text: str) -> tuple[str, str]:
    """The same for text as it was typed, where a command is still a slash and a word."""
    if re.match(r"/[\w:.-]+(\s|$)", text):
        return "command", summarise(text)
    return sort_of_prompt(text)


def _tag(name: str, text: str) -> str:
    return text.partition(f"<{name}>")[2].partition(f"</{name}>")[0]
