"""Without an `api-request` line, follow the conversation back from the answer."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import groupby
from typing import Any

from provevi.agents import blocks
from provevi.agents.claude_code.request import splitting
from provevi.agents.claude_code.request.lines import Line, Said, decoded
from provevi.agents.requests import Kept, Request, Trail
from provevi.errors import Unreadable
from provevi.model.records import OBJECT, parse


def rebuild(trail: Trail, kept: Kept, answer: Line) -> Request:
    lines, chain, is_whole = _back_to_root(trail, kept, answer)
    body: dict[str, Any] = {"model": trail.fact.name}
    if system := _system_prompt(chain):
        body["system"] = system
    body["messages"] = [
        {"role": role, "content": [block for _, content in run for block in content]}
        for role, run in groupby(_said(lines, chain), lambda said: said[0])
    ]
    request = splitting.describe(body, "partial")
    request.lacks = [
        "the tools' definitions" if system else "the system prompt and the tools' definitions",
        "the instruction files and reminders that the agent added without writing them down",
        "the request's parameters",
    ]
    if not is_whole:
        request.lacks.append("some of the conversation, whose lines aren't in this transcript")
    if chain and "preservedSegment" in blocks.as_text(chain[-1].compact_metadata):
        request.lacks.append("the last messages before the compaction, which it kept")
    request.notes = ["The agent may have cleared old tool results, which are here in full."]
    return request


def _back_to_root(trail: Trail, kept: Kept, answer: Line) -> tuple[list[Line], list[Line], bool]:
    """Return the lines since the root or the last compaction, and the answer's ancestors."""
    lines: list[Line] = []
    wanted = answer.parent_uuid
    for line in decoded(trail.before(kept)) if wanted else ():
        lines.append(line)
        if line.uuid == wanted and not (wanted := line.parent_uuid):
            break
    return lines[::-1], list(_ancestors(answer, lines)), not wanted


def _ancestors(child: Line, newest_first: list[Line]) -> Iterator[Line]:
    """Where a parent is missing, the line before takes its place."""
    places = {line.uuid: at for at, line in enumerate(newest_first)}
    for at, line in enumerate(newest_first):
        if not child.parent_uuid:
            return
        if line.uuid and (line.uuid == child.parent_uuid or places.get(child.parent_uuid, -1) < at):
            yield (child := line)


def _said(lines: list[Line], chain: list[Line]) -> Iterator[tuple[str, list[Any]]]:
    """Parallel tool calls and their results branch off the chain, and yet belong to it."""
    ancestors = {line.uuid: line.said for line in chain}
    responses = {said.id for said in ancestors.values() if said and said.id}
    calls: set[str] = set()
    seen: set[str | None] = {None}
    for line in lines:
        if line.uuid in seen:
            continue
        seen.add(line.uuid)
        is_ancestor = line.uuid in ancestors
        if is_ancestor and (texts := _rendered(line)):
            yield "user", [{"type": "text", "text": text} for text in texts]
        said = ancestors[line.uuid] if is_ancestor else line.said
        if not said or said.model == "<synthetic>":
            continue
        if is_ancestor or said.id in responses or calls & _ids(said, "tool_use_id"):
            calls |= _ids(said, "id")
            yield line.type, list(said.content)


def _ids(said: Said, name: str) -> set[str]:
    return {str(item[name]) for item in said.content if isinstance(item, dict) and name in item}


def _rendered(line: Line) -> list[str]:
    """Return an attachment as it was put to the model, in the versions that record that."""
    found = (each.get("content") for each in blocks.listed(line.rendered) if isinstance(each, dict))
    return [text for text in found if isinstance(text, str)]


def _system_prompt(chain: list[Line]) -> list[dict[str, str]]:
    for line in chain:
        if line.attachment and b'"prompt_snapshot"' in bytes(line.attachment):
            with suppress(Unreadable):
                texts = blocks.listed(parse(OBJECT, line.attachment).get("systemPrompt"))
                return [{"type": "text", "text": blocks.as_text(text)} for text in texts]
    return []
