"""Read a conversation's transcript, which has a line for each step."""

from collections.abc import Iterator
from typing import ClassVar

from msgspec import Struct

from provevi.agents.adapter import Reader
from provevi.agents.antigravity import gaps, keys, rulings, steps
from provevi.agents.antigravity.steps import Call, Step
from provevi.agents.rulings import note_refusal
from provevi.model.facts import PROMPT, Fact, Field, SessionFact, Usage, known, summarise
from provevi.model.records import Record

Facts = Iterator[Fact | SessionFact]

MOST_INJECTED = 8  # Steps between a hook that announces a response and that response.


class Awaited(Struct):
    """A tool call without a result."""

    key: str
    name: str | None
    response: int
    subagent_type: str | None


class TranscriptReader(Reader):
    outlives_pruning: ClassVar[bool] = True

    session: str = ""
    is_subagent: bool = False
    turn: str | None = None  # Until it is answered.
    responded: bool = False  # In that turn.
    response: int = -1  # The last one's step.
    last_step: int = -1  # Of those that the agent hasn't injected.
    awaited: dict[int, Awaited] = {}  # By the step at which each result is due.
    has_folder: bool = False

    def read(self, record: Record) -> list[Fact | SessionFact]:
        step, self.session = self._decode(record.data), record.origin.session or ""
        session = SessionFact(self.session, step.at_ms)
        session.tells = ("turns", "model_calls", "tool_calls")
        if step.type == "USER_INPUT":
            facts = self._prompt(step)
        elif step.type == "PLANNER_RESPONSE":
            facts = self._response(step)
        elif message := step.message:
            facts = self._message(step, *message)
        elif step.source == "MODEL" and step.type != "ERROR_MESSAGE":
            facts = self._result(step)
        else:
            return [session, *self._event(step, step.type.lower(), "output", step.text)]
        found = [session, *facts]
        if not step.message:
            self.last_step = max(self.last_step, step.step_index)
        return found

    def _decode(self, data: bytes) -> Step:
        return steps.decode(data)

    def _prompt(self, step: Step) -> Facts:
        text, setting = step.request
        turn = self._open_turn(step, PROMPT, text)
        turn.details = known(model_setting=setting) or None
        yield turn

    def _message(self, step: Step, sender: str, text: str) -> Facts:
        if parent := step.parent:
            self.is_subagent = True
            yield SessionFact(self.session, part_of=parent, thread=keys.subagent(self.session))
            subagent = Fact("subagent", keys.subagent(self.session), self.session, None, step.at_ms)
            subagent.summary, subagent.texts = summarise(text), (("prompt", text),)
            subagent.details = known(agent_id=self.session)
            yield subagent
        elif self.turn or self.is_subagent:
            yield from self._event(step, "message", "prompt", text)
        else:
            turn = self._open_turn(step, "notice", text)
            # It may not wake the agent, so it is whole until a response shows otherwise.
            turn.status, turn.details = "ok", known(sender=summarise(sender))
            yield turn

    def _open_turn(self, step: Step, name: str, text: str) -> Fact:
        self.turn, self.responded = f"opening:{self.session}:{step.step_index}", False
        turn = Fact("turn", self.turn, self.session, name, step.at_ms, summary=summarise(text))
        turn.texts = (("prompt", text),)
        return turn

    def _response(self, step: Step) -> Facts:
        number, session = step.step_index, self.session
        # Hooks number a response before the agent injects steps in front of it.
        earlier = range(max(self.last_step + 1, number - MOST_INJECTED), number)
        call = Fact("model_call", keys.model_call(session, number), session, step.model, step.at_ms)
        call.aliases = tuple(keys.model_call(session, each) for each in earlier)
        call.status, call.turn = step.outcome, self.turn
        call.summary = summarise(step.content or "") or None
        texts: tuple[tuple[Field, str | None], ...]
        texts = (("thinking", step.thinking), ("output", step.text))
        call.texts = tuple((field, text) for field, text in texts if text)
        _add_usage(call, step)
        yield call
        whole = Fact("turn", self.turn or call.key, session, supporting=True, status="unfinished")
        if self.is_subagent:
            whole.kind, whole.key = "subagent", keys.subagent(session)
        elif self.turn and not self.responded:
            whole.aliases = tuple(keys.turn(session, each) for each in (*earlier, number))
        elif not self.turn:  # A `Stop` hook has had it go on.
            self.turn = call.turn = whole.key = keys.turn(session, number)
            whole.name, whole.started_ms, whole.supporting = "continuation", step.at_ms, False
        if not step.tool_calls and step.outcome:
            whole.status, whole.ended_ms, self.turn = step.outcome, step.at_ms, None
            whole.texts = (("answer", step.content),) if step.content else ()
        yield whole
        self.responded, self.response = True, number
        for position, asked in enumerate(step.tool_calls or ()):
            yield from self._call(step, position, asked)

    def _call(self, step: Step, position: int, asked: Call) -> Facts:
        number, due = step.step_index, step.step_index + 1 + position
        call = asked.to_fact(f"tool:{self.session}:{number}:{position}", self.session)
        # Only its result tells when it began. Until then, this places it.
        call.ended_ms, call.turn = step.at_ms, self.turn
        call.gaps = (gaps.PAIRING.name,) if len(step.tool_calls or ()) > 1 else ()
        call.aliases = () if position else (keys.result(self.session, due),)
        self.awaited[due] = Awaited(call.key, asked.name, number, asked.argument("TypeName"))
        yield call
        if not self.has_folder and (folder := asked.argument("Cwd") or "").startswith("/"):
            self.has_folder = True
            yield SessionFact(self.session, project=folder)  # With no time, it yields to a hook's.

    def _result(self, step: Step) -> Facts:
        output, ended_ms = step.result
        call = Fact("tool_call", keys.result(self.session, step.step_index), self.session)
        call.started_ms, call.status, call.supporting = step.at_ms, step.outcome, True
        call.ended_ms = ended_ms or step.at_ms
        call.texts = (("output", output),) if output else ()
        if call.status == "denied":
            note_refusal(call, output, rulings.REFUSALS)
        if not (due := self._due(step.step_index)):
            yield call
            return
        asked = self.awaited.pop(due) if step.outcome else self.awaited[due]
        call.key, call.aliases = asked.key, (call.key,)
        if asked.name == "run_command" and (status := step.exit_status):
            call.status, call.details = "error", known(exit_status=status)
        yield call
        if due == asked.response + 1:  # By then the model had answered.
            response = keys.model_call(self.session, asked.response)
            yield Fact("model_call", response, self.session, ended_ms=step.at_ms, supporting=True)
        for child in step.children if asked.name == "invoke_subagent" else ():
            key = keys.subagent(child)
            yield SessionFact(child, part_of=self.session, thread=key)
            subagent = Fact("subagent", key, self.session, asked.subagent_type, step.at_ms)
            subagent.parent, subagent.details = asked.key, known(agent_id=child)
            yield subagent

    def _due(self, number: int) -> int | None:
        """Results follow their response in order, but numbers may be skipped."""
        if number in self.awaited:
            return number
        own = (due for due, asked in self.awaited.items() if asked.response == self.response)
        return next(own, None) if number > self.last_step else None

    def _event(self, step: Step, name: str, field: Field, text: str) -> Facts:
        if not text:
            return
        key, at_ms = f"step:{self.session}:{step.step_index}", step.at_ms
        event = Fact("event", key, self.session, summarise(name), at_ms, at_ms, turn=self.turn)
        event.status = "error" if step.type == "ERROR_MESSAGE" else "ok"
        event.summary, event.texts = summarise(text), ((field, text),)
        yield event


class ShortReader(TranscriptReader):
    def _decode(self, data: bytes) -> Step:
        step = steps.decode(data)
        for call in step.tool_calls or ():
            call.decode_arguments()
        return step


def _add_usage(call: Fact, step: Step) -> None:
    sent, cached = step.input_tokens, step.cache_read_tokens
    if (sent, cached, step.output_tokens) == (None, None, None):
        call.gaps = (gaps.NO_USAGE.name,)
        return
    call.usage = Usage(sent, cached, output=step.output_tokens)  # Input leaves out cache reads.
