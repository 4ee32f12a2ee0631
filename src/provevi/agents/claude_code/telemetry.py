"""Read Claude Code's OTLP logs and spans. Metrics only repeat them, and are just kept."""

from collections.abc import Iterator

from provevi.agents import common
from provevi.agents.adapter import Reader
from provevi.agents.claude_code import keys, messages, meter
from provevi.model import otlp
from provevi.model.facts import (
    DECIDED_MS,
    Fact,
    Kind,
    SessionFact,
    Status,
    Topic,
    Usage,
    known,
    summarise,
)
from provevi.model.otlp import Item
from provevi.model.records import OBJECT, Record, parse

Facts = Iterator[Fact]

TOPICS: dict[Kind, Topic] = {"turn": "turns", "model_call": "model_calls"}
WITHHELD = "<REDACTED>"  # What the agent sends for content that it was told to leave out.


class TelemetryReader(Reader):
    counts: dict[str, int] = {}

    def read(self, record: Record) -> list[Fact | SessionFact]:
        session = record.origin.session
        if not session:
            return []
        items = list(otlp.items(parse(OBJECT, record.data)))
        facts: list[Fact | SessionFact] = [
            SessionFact(session, sign=run) for run in meter.numbers(items)
        ]
        for item in items:
            for fact in self._facts(item, session):
                if fact.kind != "turn":
                    fact.turn = keys.prompt(item.text("prompt.id"))
                    by = item.text("parent_agent_id" if fact.kind == "subagent" else "agent_id")
                    fact.thread = keys.subagent(session, by) if by else None
                facts.append(fact)
        kinds = {fact.kind for fact in facts if isinstance(fact, Fact) and not fact.supporting}
        return [*facts, SessionFact(session, tells=tuple(TOPICS[k] for k in TOPICS if k in kinds))]

    def _facts(self, item: Item, session: str) -> Facts:
        name = (item.text("event.name") or item.name).removeprefix("claude_code.")
        if name in ("api_request", "api_error", "llm_request", "assistant_response"):
            yield from _model_call(name, item, session)
        elif name.startswith("tool") and (tool_use_id := item.text("tool_use_id")):
            yield _tool_call(name, item, session, tool_use_id)
        elif name == "user_prompt" and (key := keys.prompt(item.text("prompt.id"))):
            yield _prompt(item, session, key)
        elif name == "interaction":
            turn = Fact("turn", f"span:{item.span_id}", session, ended_ms=item.ended_ms)
            turn.status, turn.supporting = "error" if item.failed else "ok", True
            yield turn
        elif name == "subagent_completed" and (agent_id := item.text("agent_id")):
            key, kind = keys.subagent(session, agent_id), item.text("agent_type")
            yield Fact("subagent", key, session, kind, *_times(item), "ok", supporting=not kind)
        elif name == "compaction":
            key = keys.compaction(self.counts, session, item.text("prompt.id"))
            yield Fact("event", key, session, name, *_times(item), _outcome(item))


def _prompt(item: Item, session: str, key: str) -> Fact:
    text = item.text("prompt") or WITHHELD
    name, summary = messages.sort_of_input(text)
    turn = Fact("turn", key, session, name, item.started_ms)
    if item.text("command_name"):
        turn.name = "command"
    if text != WITHHELD:
        turn.summary, turn.texts = summary, (("prompt", text),)
    if item.span_id:
        turn.aliases = (f"span:{item.span_id}",)
    return turn


def _model_call(name: str, item: Item, session: str) -> Facts:
    request_id, message_id = item.text("request_id"), item.text("gen_ai.response.id")
    if not request_id and not message_id:
        return  # It can't be joined to the transcript, and would be counted twice.
    request = keys.request(request_id or "")
    # Older versions put the request id where the response's belongs.
    key = keys.message(message_id) if message_id and message_id != request_id else request
    call = Fact("model_call", key, session, item.text("model"))
    call.aliases = (request,) if request_id else ()
    if name == "assistant_response":
        if (text := item.text("response")) and text != WITHHELD:
            call.supporting, call.summary, call.texts = True, summarise(text), (("answer", text),)
            yield call
        return
    call.started_ms, call.ended_ms = _times(item)
    if name == "llm_request" and (item.count("attempt") or 1) > 1:
        call.started_ms = call.ended_ms  # The span covers the failed attempts too.
    call.status = "error" if name == "api_error" else _outcome(item)
    if {"input_tokens", "output_tokens"} & item.attributes.keys():
        call.usage = Usage(
            item.count("input_tokens"),
            item.count("cache_read_tokens"),
            item.count("cache_creation_tokens"),
            item.count("output_tokens"),
            cache_write_1h=item.count("cache_creation_1h_tokens"),
            fast=item.text("speed") == "fast",
        )
    call.details = known(
        request_id=request_id,
        response_id=message_id,
        purpose=item.text("query_source"),
        stop_reason=item.text("stop_reason"),
        first_token_ms=item.count("ttft_ms"),
        attempts=item.count("attempt"),
        http_status=item.count("status_code"),
        error=summarise(item.text("error") or "") or None,
    )
    yield call


def _tool_call(name: str, item: Item, session: str, tool_use_id: str) -> Fact:
    tool = item.text("tool_name")
    call = common.tool_call(tool_use_id, session, None if tool == "mcp_tool" else tool)
    call.started_ms, ended_ms = _times(item)
    if name in ("tool_decision", "tool.blocked_on_user"):
        decision = item.text("decision")
        if decision in ("accept", "reject"):
            call.add(
                agent_decision=decision,
                decision_source=item.text("source"),
                blocked_ms=item.count("duration_ms") if name != "tool_decision" else None,
                **{DECIDED_MS: ended_ms},
            )
        if decision == "reject":
            call.status, call.ended_ms = "denied", ended_ms
    elif name in ("tool_result", "tool.execution"):
        rejected = item.text("decision_type") == "reject"
        call.status, call.ended_ms = "denied" if rejected else _outcome(item), ended_ms
    return call


def _times(item: Item) -> tuple[int | None, int | None]:
    """A span has both. A log record is written at the end, and says how long it took."""
    if item.ended_ms or not item.started_ms:
        return item.started_ms, item.ended_ms
    return max(1, item.started_ms - (item.count("duration_ms") or 0)), item.started_ms


def _outcome(item: Item) -> Status:
    if item.text("request_status") == "cancelled" or item.text("error_class") == "aborted":
        return "interrupted"
    return "error" if item.failed or item.attributes.get("success") in (False, "false") else "ok"
