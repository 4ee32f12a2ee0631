"""Tool calls: those that the model issued, and those made from inside a code-mode cell."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import msgspec

from provevi.agents import common
from provevi.agents.codex import edits, keys, rulings
from provevi.agents.codex.lines import Payload
from provevi.agents.rulings import note_refusal
from provevi.errors import Unreadable
from provevi.model.edits import Edit, Rewrite
from provevi.model.facts import OUTPUT_CUT, SOME_CALL, Fact, Status, summarise
from provevi.model.records import parse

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
    "denied": re.compile(
        r"[\w ]* (blocked by PreToolUse hook|rejected by user)|approval policy is \w+; reject"
        r'|\w+ failed: CreateProcess \{ message: "Rejected'
    ),
    "interrupted": re.compile(r"(Wall time: .*\n)?aborted( by user|$)"),
    "error": re.compile(
        r"Script failed|unsupported (custom tool )?call|\w+ (verification )?failed\b"
        r"|failed to parse|Exit code: -?[1-9]"
        r"|Chunk ID: \w+\nWall time: .*\nProcess exited with code -?[1-9]"
    ),
}
_EXIT_IN_JSON = re.compile(r'"metadata":\{"exit_code":-?[1-9][^}]*\}\}$')
_CUT = re.compile(
    r" (?:tokens|chars) truncated…| (?:bytes omitted|truncated for persistence) \.\.\."
)
_ANY = msgspec.json.Decoder(Any)


def called(call_id: str, session: str, name: str | None, arguments: object = None) -> Fact:
    call = _call(call_id, session, name, arguments)
    call.parent = SOME_CALL if call_id.startswith(keys.INNER) else None
    return call


def _call(call_id: str, session: str, name: str | None, arguments: object) -> Fact:
    """A patch is summed up by its files."""
    call = common.tool_call(call_id, session, name, arguments)
    if name == "apply_patch":
        edited = (each for each in edits.TOOLS[name](arguments) if isinstance(each, Edit | Rewrite))
        files = dict.fromkeys(filter(None, (each.path for each in edited)))
        call.summary = summarise(", ".join(files)) or call.summary
    return call


def full_name(namespace: str | None, name: str | None) -> str | None:
    if name and namespace and namespace.startswith("mcp__"):
        return f"{namespace.removesuffix('__')}__{name}"
    return name


def decoded(arguments: object) -> object:
    """A function's arguments are JSON inside a string."""
    if isinstance(arguments, str):
        with suppress(Unreadable):
            return parse(_ANY, arguments.encode())
    return arguments


def add_output(call: Fact, output: object) -> str:
    text = common.text_of(output)
    call.texts += common.output_text(text)
    if _OUTCOMES["denied"].match(text[:300]):
        note_refusal(call, text, rulings.REFUSALS)
    if ("truncated" in text or "omitted" in text) and _CUT.search(text):
        call.gaps = (OUTPUT_CUT,)
    return text


def outcome(output: str, failed: bool = False) -> Status:
    failed = failed or bool(_EXIT_IN_JSON.search(output[-200:]))
    told = (status for status, start in _OUTCOMES.items() if start.match(output[:300]))
    return next(told, "error" if failed else "ok")


def issued(item: Payload, call_id: str, session: str) -> Fact:
    name = full_name(item.namespace, item.name or (item.type or "").removesuffix("_call"))
    arguments = item.input if item.input is not None else decoded(item.arguments or item.action)
    call = _call(call_id, session, name, arguments)
    if not item.call_id:  # The provider ran it, and no output follows.
        call.status = status_of(item)
    return call


def answered(item: Payload, session: str) -> Fact:
    call = Fact("tool_call", common.tool_key(item.call_id or ""), session, supporting=True)
    call.status = outcome(add_output(call, item.output))
    return call


def completed(item: Payload, call_id: str, session: str) -> Iterator[Fact]:
    """Yield the call's end, and then a link to each subagent that it started."""
    if call_id.startswith(keys.INNER):
        name = f"mcp__{item.server}__{item.tool}" if item.server else item.tool
        arguments = item.arguments or item.changes or item.action or {"command": item.command}
        name = name or NAMES.get(item.type or "", item.type)
        call = called(call_id, session, name, arguments)
        add_output(call, item.aggregated_output or item.result)
    else:
        call = Fact("tool_call", common.tool_key(call_id), session, supporting=True)
    call.status = status_of(item)
    if call.status == "error" and (item.exit_code or 0) > 0:
        call.add(exit_code=item.exit_code)
    yield call
    started = [item.new_thread_id, item.agent_thread_id if item.kind == "started" else None]
    started += item.receiver_thread_ids or () if item.tool == "spawn_agent" else ()
    for thread in filter(None, started):
        yield Fact("subagent", keys.subagent(thread), session, parent=call.key, supporting=True)


def status_of(item: Payload) -> Status:
    if item.status == "declined":
        return "denied"
    return "error" if item.status == "failed" or item.success is False or item.exit_code else "ok"
