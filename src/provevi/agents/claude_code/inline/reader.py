"""Read the bodies that come inside log events. Of a request, only what is new in it is indexed."""

import re
from collections.abc import Iterator
from typing import Any

import msgspec

from provevi.agents import blocks, common
from provevi.agents.adapter import Reader
from provevi.agents.claude_code import keys, messages, meter, rulings
from provevi.agents.claude_code.gaps import BODY_CUT
from provevi.agents.claude_code.inline import log_events
from provevi.agents.claude_code.inline.order import Lane, Sent
from provevi.agents.claude_code.messages import Message
from provevi.agents.claude_code.request import splitting
from provevi.errors import Unreadable
from provevi.model.facts import UNCLAIMED, Fact, SessionFact, known
from provevi.model.otlp import Item
from provevi.model.records import Record

Facts = Iterator[Fact | SessionFact]

BY_ORDER = "request_bodies"  # A call's detail: those that may be its own, the likeliest first.
MAIN_THREAD = ("sdk", "repl_main_thread")
INTERRUPTION = "[Request interrupted by user"
NOT_TYPED = (
    *("<system-reminder>", "<local-command-", "Stop hook feedback:"),
    *(INTERRUPTION, splitting.SUMMARY),
)
INVALID = "<tool_use_error>"

_FOLDER = re.compile(r"^ ?-? ?(?:Primary w|W)orking directory: (.{1,4096})$", re.MULTILINE)


class InlineReader(Reader):
    lanes: dict[str, Lane] = {}

    def read(self, record: Record) -> list[Fact | SessionFact]:
        if not (session := record.origin.session):
            return []
        events = log_events.events(record)
        facts: list[Fact | SessionFact] = [
            SessionFact(session, sign=run) for run in meter.numbers(events)
        ]
        for event in events:
            is_request = log_events.name_of(event.attributes) == log_events.REQUEST
            body, is_cut = log_events.body_of(event)
            found = list((_request if is_request else _response)(event, session, body, is_cut))
            agent_id = event.text("agent_id")
            for fact in found:
                if isinstance(fact, Fact) and fact.kind != "turn":
                    fact.turn = keys.prompt(event.text("prompt.id"))
                    fact.thread = keys.subagent(session, agent_id) if agent_id else None
            facts += found
            if not event.text("request_body_id"):
                call = "" if is_request else _call_key(event, body) or _body_key(event, session)
                facts += self._by_order(event, session, Sent.of(event, call, is_cut))
        return facts

    def _by_order(self, event: Item, session: str, sent: Sent) -> Facts:
        """An alias is for good, so details say this: a late batch may correct them."""
        lane = " ".join(event.text(name) or "" for name in ("model", "query_source", "agent_id"))
        requests, calls = self.lanes.setdefault(lane, Lane()).add(sent)
        for request, is_claimed in requests.items():
            key = keys.ordered_body(session, request.name)
            yield Fact(
                "model_call", key, session, details={UNCLAIMED: not is_claimed}, supporting=True
            )
        for key, offered in calls.items():
            call = Fact("model_call", key, session, supporting=True)
            call.add(
                request_truncated=bool(offered) and offered[0].is_cut,
                **{BY_ORDER: " ".join(each.name for each in offered)},
            )
            yield call


def _request(event: Item, session: str, body: dict[str, Any], is_cut: bool) -> Facts:
    request = _unclaimed(event, session)
    if is_cut:
        request.gaps = (BODY_CUT,)
        request.add(request_truncated=True)
    yield request
    if is_cut and list(body)[-1:] == ["messages"]:
        return  # Those that are left are old ones.
    said = blocks.listed(body.get("messages"))
    roles = [each.get("role") if isinstance(each, dict) else None for each in said]
    start = len(roles) - roles[::-1].index("assistant") if "assistant" in roles else 0
    new = [
        block
        for role, each in zip(roles[start:], said[start:], strict=True)
        if role == "user"
        for block in _message(each).blocks
    ]
    yield from (_result(block, session) for block in new if block.tool_use_id)
    if _purpose(event).startswith(MAIN_THREAD):
        yield from _prompt(event, session, new)
        if not start and (folder := _FOLDER.search(common.text_of([body.get("system"), said]))):
            yield SessionFact(session, event.started_ms, folder[1])


def _prompt(event: Item, session: str, new: list[messages.Block]) -> Facts:
    """A text beside a tool's result is that tool's doing, unless a person broke in."""
    typed, follows_tool = "", False
    for block in new:
        text = (block.text or "").lstrip()
        follows_tool = bool(block.tool_use_id) or (
            follows_tool and not text.startswith(INTERRUPTION)
        )
        if text and not follows_tool and not text.startswith(NOT_TYPED):
            typed = block.text or ""
            if messages.sort_of_prompt(typed)[0] == "command":
                break  # What follows is its expansion.
    if typed and (key := keys.prompt(event.text("prompt.id"))):
        summary = messages.sort_of_prompt(typed)[1]
        yield Fact(
            "turn", key, session, summary=summary, supporting=True, texts=(("prompt", typed),)
        )


def _result(block: messages.Block, session: str) -> Fact:
    """Whether an error was a refusal is left to the call's own events. An invalid call has none."""
    call = Fact("tool_call", common.tool_key(block.tool_use_id or ""), session, supporting=True)
    call.texts = common.output_text(block.content)
    text = call.texts[0][1] if call.texts else ""
    if not block.is_error:
        call.status = "ok"
    elif text.startswith(INVALID) and not rulings.refusal_in(text):
        call.status = "error"
    return call


def _response(event: Item, session: str, body: dict[str, Any], is_cut: bool) -> Facts:
    message = _message(body)
    if not (key := _call_key(event, body)):
        yield _unclaimed(event, session)
        return
    calls = messages.model_calls(message, key, session, event.text("request_id"))
    for each in calls:
        each.ended_ms = event.started_ms
    call = calls[0]
    call.name = call.name or event.text("model")
    call.add(purpose=event.text("query_source"), response_truncated=is_cut or None)
    call.gaps = (BODY_CUT,) * is_cut
    if is_cut:
        call.usage = None  # Its last count may have lost digits or classes.
    if event.text("request_body_id"):
        call.aliases += (_body_key(event, session),)
    yield from calls
    yield SessionFact(session, tells=("model_calls",))
    if _purpose(event).startswith((*MAIN_THREAD, "agent:")):
        for block in message.blocks:
            if block.type == "tool_use" and block.id and not (is_cut and block.input is None):
                tool = common.tool_call(block.id, session, block.name, block.input)
                tool.started_ms = event.started_ms
                yield tool


def _unclaimed(event: Item, session: str) -> Fact:
    """It is shown by itself until a call claims it. Its name and summary are left to that call."""
    fact = Fact("model_call", _body_key(event, session), session, supporting=True)
    fact.started_ms = event.started_ms
    fact.details = known(purpose=event.text("query_source"), **{UNCLAIMED: True})
    return fact


def _call_key(event: Item, body: dict[str, Any]) -> str | None:
    message_id, request_id = event.text("message.id") or body.get("id"), event.text("request_id")
    if message_id and isinstance(message_id, str):
        return keys.message(message_id)
    return keys.request(request_id) if request_id else None


def _body_key(event: Item, session: str) -> str:
    if name := event.text("request_body_id"):
        return f"inline:{name}"
    return keys.ordered_body(session, Sent.of(event).name)


def _purpose(event: Item) -> str:
    return event.text("query_source") or MAIN_THREAD[0]


def _message(found: object) -> Message:
    try:
        return msgspec.convert(found, Message)
    except msgspec.ValidationError as error:
        raise Unreadable(str(error)) from error
