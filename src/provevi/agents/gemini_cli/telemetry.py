"""Read Gemini CLI's OTLP logs. Its spans and metrics only repeat them, and are just kept."""

from collections.abc import Iterator

from provevi.agents import common
from provevi.agents.adapter import Reader
from provevi.agents.gemini_cli import keys
from provevi.model import otlp
from provevi.model.facts import PROMPT, RETRIED_MS, Fact, SessionFact, Status, known, summarise
from provevi.model.otlp import Item
from provevi.model.records import OBJECT, Record, parse

Facts = Iterator[Fact | SessionFact]

COUNTS = ("input", "cached_content", "output", "thoughts", "tool")
AGENT_ENDS: dict[str | None, Status] = {"GOAL": "ok", "ABORTED": "interrupted"}


class TelemetryReader(Reader):
    counts: dict[str, int] = {}

    def read(self, record: Record) -> list[Fact | SessionFact]:
        if not (session := record.origin.session):
            return []
        items = otlp.items(parse(OBJECT, record.data))
        return [fact for item in items for fact in self._facts(item, session)]

    def _facts(self, item: Item, session: str) -> Facts:
        name = (item.text("event.name") or "").removeprefix("gemini_cli.")
        at = common.time_ms(item.text("event.timestamp")) or item.started_ms
        if name == "api_response":
            yield self._answered(item, _model_call(item, session, at))
            yield SessionFact(session, tells=("model_calls",))
        elif name == "api_error":
            yield _failed(item, _model_call(item, session, at))
        elif name == "user_prompt":  # The router runs before the prompt is in the session file.
            key = keys.sized(self.counts, session, item.count("prompt_length") or 0)
            yield Fact("turn", key, session, PROMPT, at, unless_told="turn_ids")
        elif name in ("agent.start", "agent.finish") and (agent_id := item.text("agent_id")):
            agent = Fact("subagent", keys.subagent(agent_id), session, item.text("agent_name"), at)
            if name == "agent.finish":
                reason = item.text("terminate_reason")
                agent.ended_ms, agent.status = at, AGENT_ENDS.get(reason, "error")
            yield agent

    def _answered(self, item: Item, call: Fact) -> Fact:
        call.status = "ok"
        call.usage = keys.usage(*(item.count(f"{name}_token_count") for name in COUNTS))
        if not (item.text("role") or "").startswith("utility"):  # Those are in no file.
            call.key = keys.served(self.counts, call.thread or call.session, call.usage)
            # The file's start takes in the router and failed attempts.
            call.add(**{RETRIED_MS: call.started_ms})
        return call


def _model_call(item: Item, session: str, at: int | None) -> Fact:
    prompt_id, role = item.text("prompt_id") or "", item.text("role")
    took_ms = item.count("duration_ms") or 0
    key = f"call:{session}:{prompt_id}:{role}:{at}:{took_ms}:{item.count('total_token_count')}"
    call = Fact("model_call", key, session, item.text("model"), at and max(1, at - took_ms), at)
    by, is_numbered, _ = prompt_id.partition("#")
    if is_numbered and by != session and common.UUID.fullmatch(by) and "##" not in prompt_id:
        call.thread = keys.subagent(by)
    call.details = known(purpose=role and role.removeprefix("utility_"))
    return call


def _failed(item: Item, call: Fact) -> Fact:
    call.status = "interrupted" if item.text("error.type") == "AbortError" else "error"
    error = summarise(item.text("error") or "") or None
    call.add(error=error, http_status=item.count("status_code"))
    return call
