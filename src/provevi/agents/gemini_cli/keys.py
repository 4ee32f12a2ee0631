"""Keys. The routes share few ids, so most joins count things that look alike."""

import re
from zlib import crc32

from provevi.agents import common
from provevi.model.facts import Fact, Usage, summarise
from provevi.model.plans import table

AGENT = "gemini-cli"
HEADLINES = ("prompt", "absolute_path")  # Besides those that all agents have.

_ADDED = re.compile(r"<hook_context>.*?(?:</hook_context>|\Z)|--- Content from refer.*", re.DOTALL)


def subagent(agent_id: str) -> str:
    return f"agent:{agent_id}"


def tool_call(call_id: str, session: str, name: str | None, arguments: object = None) -> Fact:
    """A model may give the same id in two sessions."""
    call = common.tool_call(call_id, session, name, arguments)
    call.key = common.tool_key(f"{session}:{call_id}")
    if headline := next(filter(None, map(table(arguments).get, HEADLINES)), None):
        call.summary = summarise(str(headline))
    return call


def use(message_id: str | None, call_id: str) -> str:
    """A tool call in a file. Its copy in another session keeps the message's id."""
    return f"use:{message_id}:{call_id}"


def typed(text: str) -> str:
    """Return a prompt without what hooks and `@file` have added."""
    return _ADDED.sub("", text).strip()


def said(counts: dict[str, int], session: str, text: str) -> str:
    """Joins a prompt's hook to its message."""
    return f"said:{session}:" + common.nth(counts, f"{crc32(typed(text).encode()):x}")


def sized(counts: dict[str, int], session: str, length: int) -> str:
    """Joins a prompt's telemetry, which holds only its length, to its message."""
    return f"sized:{session}:" + common.nth(counts, f"#{length}")


def served(counts: dict[str, int], thread: str, usage: Usage) -> str:
    """Joins a model call's telemetry to its message. `thread` is a session or a subagent."""
    tokens = usage.input_uncached, usage.cache_read, usage.output, usage.reasoning
    return "served:" + common.nth(counts, f"{thread[-12:]}:{':'.join(map(str, tokens))}")


def usage(
    input: int | None,
    cached: int | None,
    output: int | None,
    thoughts: int | None,
    tool: int | None,
) -> Usage:
    """The agent's `input` includes `cached` but not `tool`, and its `output` lacks `thoughts`."""
    used = Usage()
    if input is not None:
        used.input_uncached = max(0, input - (cached or 0)) + (tool or 0)
        used.cache_read = cached or 0
    if output is not None or thoughts:
        used.output, used.reasoning = (output or 0) + (thoughts or 0), thoughts or 0
    return used
