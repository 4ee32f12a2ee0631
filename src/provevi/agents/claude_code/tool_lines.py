"""What a transcript says about the fate of a tool call."""

from collections.abc import Iterator

from provevi.agents import common
from provevi.agents.claude_code import keys, lines
from provevi.agents.claude_code.lines import Line
from provevi.agents.claude_code.messages import Block
from provevi.model.facts import DECIDED_MS, OUTPUT_CUT, Fact, Status, known
from provevi.model.records import parse

REFUSAL = "The user doesn't want to proceed"  # All that older versions keep of a person's no.


def result(line: Line, block: Block, session: str, at: int | None) -> list[Fact]:
    """Return the call's end, and then the link to the subagent that it started, if any."""
    call = Fact("tool_call", common.tool_key(block.tool_use_id or ""), session, supporting=True)
    call.status, call.texts = _status(line, block), common.output_text(block.content)
    if call.status != "unfinished":  # That result is written by a resume, long after.
        call.ended_ms = at
    if decision := line.permission_decision:
        call.details = known(
            decision=decision.decision,
            decision_source=decision.source,
            decision_reason=decision.reason_type,
        )
    detail = parse(lines.TOOL_RESULT, line.tool_use_result)
    if not isinstance(detail, lines.ToolResult):
        return [call]
    if isinstance(detail.persisted_output_path, str):
        call.aliases = (keys.output_file(detail.persisted_output_path),)
        call.gaps = (OUTPUT_CUT,)
    if not isinstance(detail.agent_id, str):
        return [call]
    key = keys.subagent(session, detail.agent_id)
    subagent = Fact("subagent", key, session, parent=call.key, supporting=True)
    if detail.status == "completed":
        subagent.status, subagent.ended_ms = "ok", at
    return [call, subagent]


def decided(line: Line, session: str, at: int | None) -> Iterator[Fact]:
    if line.call:
        call = common.tool_call(line.call.id, session, line.call.name)
        at = call.ended_ms = common.time_ms(line.call.at)
        call.status = "denied"
    elif line.tool_use_id:
        call = common.tool_call(line.tool_use_id, session, str(line.name))
    else:
        return
    call.started_ms = at
    call.details = (call.details or {}) | known(**{DECIDED_MS: at})
    yield call


def _status(line: Line, block: Block) -> Status:
    if line.tool_call_ended == "end_unknown":
        return "unfinished"
    if line.tool_call_ended == "stopped_during_run":  # It is worded as a refusal, but it ran.
        return "interrupted"
    if line.tool_denial_kind:
        return "interrupted" if line.tool_denial_kind == "interrupted" else "denied"
    if not block.is_error:
        return "ok"
    return "denied" if str(block.content).startswith(REFUSAL) else "error"
