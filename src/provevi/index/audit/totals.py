"""Compare the recorded tokens with the agent's own count."""

from collections.abc import Iterable, Iterator

from provevi.index import signs
from provevi.index.audit.case import Case, Note, has
from provevi.index.nodes import Node
from provevi.model.signs import Jump, Total

SHORT = "Lines may have been removed from its file before they were recorded."
LOOK = "`provevi log --raw --session` shows what was recorded."


def check(case: Case, others: dict[int, list[signs.Found[Total]]]) -> Iterator[Note]:
    """`others` are all sessions' totals, by the time from which they count."""
    for entry, _, jump in case.load(Jump):
        what = f"The agent's own total rose by {jump.tokens:,} tokens that no line accounts for."
        yield case.finding("totals_differ", what, f"{SHORT} {LOOK}", (), [entry], (jump.at_ms,) * 2)
    for found in {each.sign.since_ms: each for each in case.load(Total)}.values():
        shared = [each.sign for each in others[found.sign.since_ms] if each.session != case.row.id]
        if note := _compare(case, found.entry, found.sign, shared):
            yield note
    calls = case.of("model_call")
    if "otlp" in case.routes and (disputed := sum(map(_is_disputed, calls))):
        what = "Telemetry and the session file give different token counts for a call."
        yield case.gap("counts_differ", what, disputed)
    if not any(node.fact.usage for node in calls) and (replies := sum(map(_is_reply, case.nodes))):
        what = "Replies came with no usage, so their tokens and cost are in no total."
        yield case.gap("no_usage", what, replies)


def _is_reply(node: Node) -> bool:
    pieces = (piece for claim in node.claims for piece in claim.pieces)
    return node.fact.kind == "model_call" and any(piece.field == "answer" for piece in pieces)


def _is_disputed(call: Node) -> bool:
    """Until a file says why a response stopped, its output count may be an early one."""
    said = {claim.route: claim.fact for claim in reversed(call.claims) if claim.fact.usage}
    file, event = (said[route].usage if route in said else None for route in ("file", "otlp"))
    if not file or not event:
        return False
    is_final = "stop_reason" in (said["file"].details or {})
    return file.context != event.context or (is_final and file.output != event.output)


def _compare(case: Case, entry: int, total: Total, shared: list[Total]) -> Note | None:
    """Only the sums are compared, since a response may name its model in another way."""
    calls = [node for node in case.of("model_call") if not 0 < node.at_ms < total.since_ms]
    least = _tokens(node for node in calls if node.status == "ok" and node.at_ms <= total.at_ms)
    most, counted = _tokens(calls), sum(total.tokens.values())
    # A fork's total goes on from its parent's.
    if any(
        least <= counted - base <= most for base in (0, *(sum(t.tokens.values()) for t in shared))
    ):
        return None
    if shared or case.state.copied_from:
        return case.gap("shared_total", "The agent's own total includes another session's tokens.")
    if counted > most:
        if excuse := _excuse(case, total, calls):
            return case.gap("own_total", f"The agent's own total is higher: {excuse}.")
        recorded, fix = most, SHORT
    elif total.skips:
        return case.gap("own_total", "The agent's own total leaves out a process that was killed.")
    else:
        recorded, fix = least, "Lines may have been added to its file, or changed."
    what = f"The agent counted {counted:,} tokens, and {recorded:,} are recorded."
    unanswered = [node for node in calls if node.status == "unfinished"]
    return case.finding("totals_differ", what, f"{fix} {LOOK}", unanswered, [entry])


def _excuse(case: Case, total: Total, calls: list[Node]) -> str | None:
    if any(node.status == "interrupted" for node in calls):
        return "it estimates the tokens of an interrupted response"
    answered = [node for node in calls if node.status == "ok"]
    if answered and all(has(node, "otlp", "body") for node in answered):
        return None if case.is_settled else "its last telemetry may be on its way"
    tools = {node.label[1] for node in case.of("tool_call")}
    if (
        total.interactive
        or tools.intersection(case.adapter.promises.side_call_tools)
        or len(total.tokens) > len({node.label[1] for node in calls})
    ):
        return "it includes side calls, such as for a title, which no session file shows"
    return None


def _tokens(calls: Iterable[Node]) -> int:
    return sum(used.context + (used.output or 0) for node in calls if (used := node.fact.usage))
