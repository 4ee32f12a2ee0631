"""The model calls of a transcript: requests, their responses, and failures."""

from itertools import takewhile
from zlib import crc32

from msgspec import field

from provevi.agents import common
from provevi.agents.claude_code import keys, lines, messages, tool_lines
from provevi.agents.claude_code.lines import Line
from provevi.agents.claude_code.meter import Meter
from provevi.agents.claude_code.transcript.place import Facts, Place
from provevi.errors import UnknownRecord
from provevi.model.facts import Fact, SessionFact, Status, known, summarise

# A line may be written with the count that its response opened with, and never again. Many
# versions give no stop reason even with the final count, so a larger one is taken to be that.
OPENING_TOKENS = 64


class CallReader(Place):
    unanswered: dict[str, int] = {}  # When each request was sent, until its fate is known.
    asked_ms: dict[str, int | None] = {}  # For each thread, the line that its next call follows.
    last_request_id: str | None = None
    tasks: dict[int, str] = {}  # A checksum of a subagent's task, and the call that gave it.
    meter: Meter = field(default_factory=Meter)

    def _request(self, line: Line) -> Facts:
        self.meter.request(line, self.at)
        model = line.params.model if line.params else None
        call = self._fact("model_call", f"sent:{line.id}", model)
        call.details, self.unanswered[call.key] = known(purpose=line.query_source), self.at or 0
        call.turn = None  # This line can come before its prompt's. Its answer names the turn.
        yield call

    def _assistant(self, line: Line) -> Facts:
        message = line.message
        if not message:
            raise UnknownRecord("an assistant's line without a message")
        if message.model == "<synthetic>":
            if line.is_api_error_message:
                text = "\n".join(block.text or "" for block in message.blocks)
                yield from self._failure(line.request_id, line.api_error_status, text)
                yield from self._progress("error")
            else:
                self._take_unanswered()  # A resume pads what a dead process has left.
            return
        if line.request_session_id and line.request_session_id != self.session:
            yield SessionFact(self.session, copied_from=line.request_session_id)
        self.last_request_id = line.request_id
        if message.id:
            key = keys.message(message.id)
        else:
            key = keys.request(line.request_id or self.line_id)
        calls = messages.model_calls(message, key, self.session, line.request_id)
        if (used := calls[0].usage) and not message.stop_reason:
            used.provisional = (used.output or 0) <= OPENING_TOKENS
        asked_ms = self.asked_ms.pop(self.thread or "", None)
        if line.request_ref:
            calls[0].aliases += (sent := f"sent:{line.request_ref}",)
            yield from self._answered(sent)
        else:
            self._take_unanswered()
        if line.is_aborted_mid_stream:
            calls[0].status = "interrupted"
        for call in calls:
            call.started_ms = call.ended_ms = self.at
            yield self._place(call)
        if asked_ms and self.at and not line.request_ref:  # Older versions record no request.
            yield Fact("model_call", key, self.session, started_ms=asked_ms, supporting=True)
        for block in message.blocks:
            if block.id and block.type in ("tool_use", "server_tool_use", "mcp_tool_use"):
                call = common.tool_call(block.id, self.session, block.name, block.input)
                call.started_ms = self.at
                if block.name == "Task" and isinstance(block.input, dict):
                    self.tasks[crc32(str(block.input.get("prompt")).encode())] = call.key
                yield self._place(call)
            elif block.tool_use_id:  # The provider ran the tool.
                yield from tool_lines.result(line, block, self.session, self.at)
        yield from self._progress("ok" if _is_final(line, message) else "unfinished")

    def _side_call(self, attachment: lines.Attachment) -> Facts:
        if attachment.sent:
            call = self._fact("model_call", f"sent:{self.line_id}", attachment.sent.model)
            self.unanswered = {call.key: 0}
            call.turn, call.details = None, known(purpose=attachment.source)
            yield call
        elif came := attachment.came:
            *_, sent = self._take_unanswered() or [f"sent:{self.line_id}"]
            call = self._fact("model_call", keys.request(came.request_id or self.line_id))
            call.aliases, call.ended_ms = (sent,), self.at
            call.status = "ok" if came.stop_reason else "error"
            call.usage = came.usage.to_usage() if came.usage else None
            call.details = known(request_id=came.request_id, stop_reason=came.stop_reason)
            yield call

    def _answered(self, sent: str) -> Facts:
        """Some refusals get no line: the agent just tries another request, or another model."""
        if sent in self.unanswered:
            failed = list(takewhile(lambda key: key != sent, self.unanswered))
            for key in (*failed, sent):
                del self.unanswered[key]
            yield from self._end_requests(failed, "error")

    def _failure(self, request_id: object, status: object, text: str) -> Facts:
        """A failed attempt is a call of its own, if there is any sign that one was sent."""
        *earlier, sent = self._take_unanswered() or [""]
        yield from self._end_requests(earlier, "error")
        self.asked_ms[self.thread or ""] = self.at
        if isinstance(request_id, str) and request_id != self.last_request_id:
            fact = self._fact("model_call", keys.request(request_id))
            fact.aliases = (sent,) if sent else ()
        elif sent:
            fact = self._fact("model_call", sent)
        else:
            fact = self._fact("event", f"event:{self.line_id}", "api_error")
        fact.status, fact.ended_ms, fact.summary = "error", self.at, summarise(text)
        fact.details = known(
            error=fact.summary, http_status=status if isinstance(status, int) else None
        )
        yield fact

    def _take_unanswered(self) -> list[str]:
        """Return the requests that were sent before this line, which later ones can overtake."""
        sent = [key for key, at in self.unanswered.items() if not self.at or at <= self.at]
        self.unanswered = {key: at for key, at in self.unanswered.items() if key not in sent}
        return sent

    def _end_requests(self, sent: list[str], status: Status) -> Facts:
        for key in sent:
            yield self._place(Fact("model_call", key, self.session, status=status))


def _is_final(line: Line, message: messages.Message) -> bool:
    if message.stop_reason:
        return message.stop_reason not in ("tool_use", "pause_turn")
    # Many versions write no stop reason. There, text ends the turn until a tool call follows.
    blocks = message.blocks
    return bool(blocks) and blocks[-1].type == "text" and not line.is_aborted_mid_stream
