"""Read hook payloads. The time of receipt stands in for theirs."""

from collections.abc import Iterator
from zlib import crc32

import msgspec
from msgspec import Struct

from provevi.agents import common
from provevi.agents.adapter import Reader
from provevi.agents.antigravity import keys, settings
from provevi.agents.antigravity.steps import Call
from provevi.errors import Unreadable
from provevi.model.facts import PROMPT, Fact, SessionFact, Status, known, summarise
from provevi.model.records import Record, parse

Facts = Iterator[Fact]


class Payload(Struct, rename="camel"):
    hook_event_name: str | None = None
    workspace_paths: list[str] | None = None
    model_name: str | None = None
    last_user_input: str | None = None  # Empty in a subagent.
    invocation_num: int | None = None
    initial_num_steps: int | None = None
    step_idx: int | None = None
    tool_call: Call | None = None
    error: str | None = None
    termination_reason: str | None = None
    fully_idle: bool | None = None

    @property
    def evident_event(self) -> str:
        """For a hook that was registered without its name. Only the invocations look alike."""
        if self.termination_reason is not None:
            return "Stop"
        if self.step_idx is not None or self.tool_call:
            return "PreToolUse" if self.error is None else "PostToolUse"
        return "SessionStart" if self.initial_num_steps is None else "Invocation"


_PAYLOAD = msgspec.json.Decoder(Payload)


def may_ask_permission(payload: bytes, event: str) -> bool:
    is_known = event in settings.EVENTS
    try:
        hook = parse(_PAYLOAD, payload)
    except Unreadable:
        return not is_known
    evident = event if is_known else hook.evident_event
    return "PreToolUse" in (event, hook.hook_event_name or evident)


class HookReader(Reader):
    """Its turns and model calls stand in for the transcript's, and join those by their steps."""

    session: str = ""
    at: int | None = None
    turn: str | None = None
    prompt: tuple[int, str] | None = None  # The last one's checksum and turn.
    woken: dict[str, str] = {}  # Turns that no prompt began, each with the one before that did.
    waiting: bool = False  # The last turn has left work running, which will begin the next.
    answered: tuple[str, int | None] | None = None  # The last invocation, and when it ended.
    unnamed: str | None = None  # The last invocation whose hook didn't say which of the two it is.

    def read(self, record: Record) -> list[Fact | SessionFact]:
        hook, origin = parse(_PAYLOAD, record.data), record.origin
        if not origin.session:
            raise Unreadable("a hook payload without a conversationId")
        self.session, self.at = origin.session, origin.received_ms
        event = origin.name or hook.hook_event_name or hook.evident_event
        folder = next(iter(hook.workspace_paths or ()), None)
        session = SessionFact(self.session, self.at, folder, pid=origin.pid, process="running")
        if event.endswith("Invocation") and hook.initial_num_steps is not None:
            return [session, *self._invocation(event, hook, hook.initial_num_steps)]
        if event.endswith("ToolUse") and hook.step_idx is not None:
            return [session, self._tool(event, hook, hook.step_idx)]
        if event == "Stop":
            return [session, *self._stop(hook)]
        key = f"hook:{self.session}:{event}:{self.at}"
        return [session, common.hook_event(key, self.session, event, self.at)]

    def _invocation(self, event: str, hook: Payload, step: int) -> Facts:
        if not hook.invocation_num and hook.last_user_input != "":
            yield from self._open_turn(keys.turn(self.session, step), hook.last_user_input)
        key = keys.model_call(self.session, step)
        call = Fact("model_call", key, self.session, hook.model_name, self.at, turn=self.turn)
        call.unless_told = "model_calls"
        if event == "Invocation":
            if key == self.unnamed:
                event = "PostInvocation"
            elif hook.invocation_num:
                yield from self._settle_unnamed()
            self.unnamed = key
        if event == "PostInvocation":  # It comes after the call's tools, so it needn't be its end.
            call.status, self.answered = "ok", (key, self.at)
        yield call

    def _settle_unnamed(self) -> Facts:
        """The turn has gone on, or ended well, so that call was answered."""
        if self.unnamed:
            call = Fact("model_call", self.unnamed, self.session, status="ok")
            call.supporting, call.unless_told = True, "model_calls"
            yield call

    def _open_turn(self, key: str, text: str | None) -> Facts:
        """Every turn's hooks repeat the last prompt, whether or not that began it."""
        checksum = crc32((text or "").encode())
        if key != self.turn:
            if self.waiting and self.prompt and self.prompt[0] == checksum:
                self.woken[key] = self.prompt[1]
            else:
                self.prompt = checksum, key
            self.turn, self.waiting = key, False
        name = "notice" if key in self.woken else PROMPT
        yield Fact("turn", key, self.session, name, self.at, unless_told="turns")
        if text:
            yield self._said(self.woken.get(key, key), text)

    def _said(self, turn: str, text: str) -> Fact:
        said = Fact("turn", turn, self.session, supporting=True, unless_told="turns")
        said.summary, said.texts = summarise(text), (("prompt", text),)
        return said

    def _tool(self, event: str, hook: Payload, step: int) -> Fact:
        call = (hook.tool_call or Call()).to_fact(keys.result(self.session, step), self.session)
        call.turn = self.turn
        if not call.name:  # Then nothing shows that the step was a tool call.
            call.unless_told = "tool_calls"
        if event == "PreToolUse":
            call.started_ms = self.at
        else:
            call.ended_ms, call.status = self.at, "error" if hook.error else "ok"
            call.details = known(error=summarise(hook.error or "") or None) or None
        return call

    def _stop(self, hook: Payload) -> Facts:
        reason, text = hook.termination_reason or "", hook.last_user_input
        status: Status = "interrupted" if "CANCEL" in reason.upper() else "ok"
        if status == "ok" and (hook.error or reason.upper() == "ERROR"):
            status = "error"
        if self.answered and reason == "NO_TOOL_CALL":
            call = Fact("model_call", self.answered[0], self.session, ended_ms=self.answered[1])
            call.supporting, call.unless_told = True, "model_calls"
            yield call
        elif reason == "NO_TOOL_CALL":
            yield from self._settle_unnamed()
        self.answered, self.unnamed, self.waiting = None, None, hook.fully_idle is False
        ended = Fact("subagent", keys.subagent(self.session), self.session, supporting=True)
        if self.turn:
            ended.kind, ended.key, ended.unless_told = "turn", self.turn, "turns"
        elif text:  # The turn began before the hooks did.
            key = f"stopped:{self.session}:{self.at}"
            ended = Fact("turn", key, self.session, PROMPT, unless_told="turns")
        if text:
            yield self._said(self.woken.get(ended.key, ended.key), text)
        ended.ended_ms, ended.status = self.at, status
        error = summarise(hook.error or "") or None
        ended.details = known(stop_reason=summarise(reason) or None, error=error)
        yield ended
