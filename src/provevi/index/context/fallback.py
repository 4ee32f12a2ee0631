"""Piece a request together from a thread's texts, for an agent that records nothing better."""

from collections.abc import Iterator
from typing import Any

from provevi.agents import blocks
from provevi.agents.requests import Block, Request
from provevi.index import claims, texts
from provevi.index.context import calls
from provevi.index.context.calls import Threads
from provevi.index.index import Index
from provevi.index.nodes import KINDS, Node
from provevi.index.tree import SEPARATOR
from provevi.model.context import PartKind
from provevi.model.facts import Field

LACKS = (
    "the system prompt, the tools' definitions and the instruction files",
    "whatever else the agent added, shortened or dropped",
)
NOTE = "It is pieced together from the session's texts, and isn't in the provider's format."

_ROLES: dict[PartKind, str] = {"answer": "assistant", "tool_call": "assistant"}
_ROLES |= {"tool_result": "tool"}


def request(index: Index, threads: Threads, call: Node) -> Request:
    body: dict[str, Any] = {"model": call.fact.name} if call.label[0] == "model_call" else {}
    if threads.purpose(call) == "aside":
        lacks = ["everything: this call is beside the conversation, and no record has its input"]
        return Request(body | {"messages": []}, "partial", [], body, lacks)
    earlier, is_compacted = _conversation(index, threads, call)
    pieces = [claims.best_pieces(each.claims) for each in earlier]
    entries = {piece.entry for fields in pieces for some in fields.values() for piece in some}
    fetched = dict(texts.fetch(index.ledger, entries))
    found: list[Block] = []
    for each, fields in zip(earlier, pieces, strict=True):
        said = {
            field: SEPARATOR.join(
                text
                for piece in some
                for _, text in fetched.get(piece.entry, [])[piece.number :][:1]
            )
            for field, some in fields.items()
        }
        found += _blocks(each, said, threads.is_compaction(each))
    lacks = list(LACKS)
    if is_compacted:
        lacks.append("what the last compaction kept of the conversation before it")
    messages = [_message(block) for block in found]
    return Request(body | {"messages": messages}, "partial", found, body, lacks, [NOTE])


def _conversation(index: Index, threads: Threads, call: Node) -> tuple[list[Node], bool]:
    """Return what its thread did before it, since the last compaction if there was one."""
    thread = threads.thread(call)
    found = [call] if call.label[0] == "turn" else []
    is_compacting = threads.purpose(call) == "compaction"
    end: Node | None = call
    if call.fact.usage and call.fact.usage.summed:  # The last of them saw all of its turn.
        end = next(threads.within(thread, threads.after(call, "turn")), None)
    earlier = threads.within(thread, threads.before(end, *set(KINDS) - {"subagent"}))
    for each in (each for each in earlier if each.id != call.id):
        if threads.is_compaction(each) and not is_compacting:
            return [each, *found[::-1]], True
        is_own = each.label[0] == "tool_call" and not each.fact.parent  # Not one inside another.
        if is_own or each.label[0] == "turn" or threads.is_step(each):
            found.append(each)
            is_compacting &= not threads.is_step(each)  # Its own event may begin before it.
    subagent = calls.node(index.db, thread) if thread else None
    return [*filter(None, [subagent]), *found[::-1]], False


def _blocks(each: Node, said: dict[Field, str], is_compaction: bool) -> Iterator[Block]:
    kind, name = each.label
    if kind == "tool_call":
        key = claims.key_of(each.id)
        yield Block("tool_call", said.get("input", ""), name, each.fact.summary, key)
        if "output" in said:
            yield Block("tool_result", said["output"], name, call=key)
        return
    if kind in ("turn", "subagent"):
        if prompt := said.get("prompt"):
            yield blocks.said("prompt", prompt)
    elif answer := said.get("answer"):
        yield Block("summary" if is_compaction else "answer", answer)


def _message(block: Block) -> dict[str, str]:
    tool = {"tool": block.name} if block.call else {}
    return {"role": _ROLES.get(block.kind, "user"), **tool, "content": block.text}
