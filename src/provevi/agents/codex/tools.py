"""Tool calls: those that the model issued, and those made from inside a code-mode cell."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import msgspec

from provevi.agents import common
from provevi.agents.codex.lines import Payload
from provevi.agents.codex.threads import subagent_key
from provevi.errors import Unreadable
from provevi.model.facts import Fact, Status
from provevi.model.records import parse

INNER = "exec-"  # How the id of a call from inside a cell starts.

# The model's name for each tool, by the type of the item or event that reports its end.
NAMES = {
    "CommandExecution": "exec_command",
    "exec_command_end": "exec_command",
    "FileChange": "apply_patch",
    "patch_apply_end": "apply_patch",
    "WebSearch": "web_search",
}

# A call that never ran has no item, so only the start of its output tells how it went.
_OUTCOMES: dict[Status, re.Pattern[str]] = {
    "denied": re.compile(r"[\w ]* (blocked by PreToolUse hook|rejected by user)"),
    "interrupted": re.compile(r"(Wall time: .*\n)?aborted( by user|$)"),
    "error": re.compile(
        r"Script failed|unsupported (custom tool )?call|\w+ (verification )?failed\b"
        r"|failed to parse|Exit code: -?[1-9]"
        r"|Chunk ID: \w+\nWall time: .*\nProcess exited with code -?[1-9]"
    ),
}
_EXIT_IN_JSON = re.compile(r'"metadata":\{"exit_code":-?[1-9][^}]*\}\}$')
_ANY = msgspec.json.Decoder(Any)


def issued(item: Payload, call_id: str, session: str) -> Fact:
    name = item.name or (item.type or "").removesuffix("_call")
    if item.namespace and item.namespace.startswith("mcp__"):
        name = f"{item.namespace.removesuffix('__')}__{name}"
    arguments = item.input if item.input is not None else item.arguments or item.action
    if isinstance(item.arguments, str):
        with suppress(Unreadable):
            arguments = parse(_ANY, item.arguments.encode())
    call = common.tool_call(call_id, session, name, arguments)
    if not item.call_id:  # The provider ran it, and no output follows.
        call.status = _status(item)
    return call


def answered(item: Payload, session: str) -> Fact:
    call = Fact("tool_call", common.tool_key(item.call_id or ""), session, supporting=True)
    call.texts = common.output_text(item.output)
    text = call.texts[0][1] if call.texts else ""
    call.status = next((s for s, start in _OUTCOMES.items() if start.match(text[:300])), "ok")
    if _EXIT_IN_JSON.search(text[-200:]):
        call.status = "error"
    return call


def completed(item: Payload, call_id: str, session: str) -> Iterator[Fact]:
    """Yield the call's end, and then a link to each subagent that it started."""
    if call_id.startswith(INNER):
        name = f"mcp__{item.server}__{item.tool}" if item.server else item.tool
        arguments = item.arguments or item.changes or item.action or {"command": item.command}
        name = name or NAMES.get(item.type or "", item.type)
        call = common.tool_call(call_id, session, name, arguments)
        call.texts += common.output_text(item.aggregated_output or item.result)
    else:
        call = Fact("tool_call", common.tool_key(call_id), session, supporting=True)
    call.status = _status(item)
    yield call
    started = [item.new_thread_id, item.agent_thread_id if item.kind == "started" else None]
    started += item.receiver_thread_ids or () if item.tool == "spawn_agent" else ()
    for thread in filter(None, started):
        yield Fact("subagent", subagent_key(thread), session, parent=call.key, supporting=True)


def _status(item: Payload) -> Status:
    if item.status == "declined":
        return "denied"
    return "error" if item.status == "failed" or item.success is False or item.exit_code else "ok"
