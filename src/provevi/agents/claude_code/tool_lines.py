"""What a transcript says about the fate of a tool call."""

import re
from collections.abc import Iterator

from provevi.agents import common
from provevi.agents.claude_code import keys, lines, rulings
from provevi.agents.claude_code.lines import Line
from provevi.agents.claude_code.messages import Block
from provevi.agents.rulings import REFUSAL
from provevi.model.facts import DECIDED_MS, OUTPUT_CUT, Detail, Fact, Status, known
from provevi.model.records import parse

_EXIT = re.compile(r"Exit code (\d{1,3})\b")


def result(line: Line, block: Block, session: str, at: int | None) -> list[Fact]:
    """Return the call's end, and then the link to the subagent that it started, if any."""
    call = Fact("tool_call", common.tool_key(block.tool_use_id or ""), session, supporting=True)
    call.texts = common.output_text(block.content)
    failure = call.texts[0][1] if block.is_error and call.texts else ""
    refusal = rulings.refusal_in(failure) if failure else None
    call.status = _status(line, block, refusal)
    if call.status != "unfinished":  # That result is written by a resume, long after.
        call.ended_ms = at
    call.details = _labels(line, call.status == "denied", refusal)
    if exited := _EXIT.match(failure):
        call.details["exit_code"] = int(exited[1])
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


def add_setting(call: Fact, mode: str | None, last_result_ms: int | None) -> None:
    """Add the permission mode, and for a call that was put to someone, when its turn came."""
    if call.details and mode and mode != "default":
        call.details["permission_mode"] = mode
    if call.details and last_result_ms and "entrypoint" in call.details:
        call.details["queued_until_ms"] = last_result_ms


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
    call.add(**{DECIDED_MS: at})
    yield call


def _labels(line: Line, denied: bool, refusal: str | None) -> dict[str, Detail]:
    labels: dict[str, Detail] = {}
    if decision := line.permission_decision:
        labels = known(
            agent_decision=decision.decision,
            decision_source=decision.source,
            decision_reason=decision.reason_type,
            rule_source=decision.rule_source,
        )
    if denied:
        by_person = line.tool_denial_by_person or None
        labels |= known(denial_kind=line.tool_denial_kind, denied_by_person=by_person)
        labels |= known(**{REFUSAL: refusal})
    answered = denied or (decision and (decision.source or "").startswith("user"))
    if answered and isinstance(line.entrypoint, str):
        labels["entrypoint"] = line.entrypoint
    return labels


def _status(line: Line, block: Block, refusal: str | None) -> Status:
    if line.tool_call_ended == "end_unknown":
        return "unfinished"
    if line.tool_call_ended == "stopped_during_run":  # It is worded as a refusal, but it ran.
        return "interrupted"
    if line.tool_denial_kind:
        return "interrupted" if line.tool_denial_kind == "interrupted" else "denied"
    if not block.is_error:
        return "ok"
    accepted = line.permission_decision and line.permission_decision.decision == "accept"
    return "denied" if refusal and not accepted else "error"
