"""Read a transcript: a session's file, a subagent's, or the record of side calls."""

from collections.abc import Callable, Iterator
from itertools import takewhile
from zlib import crc32

from msgspec import field

from provevi.agents import common
from provevi.agents.adapter import Reader
from provevi.agents.claude_code import keys, lines, messages, tool_lines
from provevi.agents.claude_code.lines import Line
from provevi.agents.claude_code.meter import Meter
from provevi.errors import UnknownRecord, Unreadable
from provevi.model.facts import (
    PROMPT,
    Fact,
    Kind,
    SessionFact,
    Status,
    Topic,
    known,
    strings_in,
    summarise,
)
from provevi.model.records import Record, parse

Facts = Iterator[Fact | SessionFact]

TOLD: tuple[Topic, ...] = ("turns", "model_calls", "tool_calls", "failed_calls")
OWN_API, API_HOST = ("anthropic", "firstParty"), "api.anthropic.com"
SIDE_CALLS = "model-calls"  # Stands where a subagent's id does, but is none.
INTERRUPTED = "[Request interrupted by user"
COMMAND_OUTPUT = ("<local-command-std", "<bash-stdout>", "<bash-stderr>")


class TranscriptReader(Reader):
    setting: tuple[str | None, ...] = ()  # The session, folder, version and branch last stated.
    turn: str | None = None
    opened: str | None = None  # The last turn to begin, which a command's output belongs to.
    prompt_id: str | None = None
    closed: set[str] = set()  # The turn and the subagents that have ended, for now.
    threads: set[str] = set()
    inline_threads: dict[str, str] = {}  # Version 1 has no agent ids: each line's subagent.
    tasks: dict[int, str] = {}  # A checksum of a subagent's task, and the call that gave it.
    unanswered: dict[str, int] = {}  # When each request was sent, until its fate is known.
    asked_ms: dict[str, int | None] = {}  # For each thread, the line that its next call follows.
    last_request_id: str | None = None
    compaction: str | None = None
    mode: str | None = None  # The permission mode at the last prompt.
    counts: dict[str, int] = {}
    meter: Meter = field(default_factory=Meter)
    # Where the current line belongs.
    session: str = ""
    thread: str | None = None
    at: int | None = None
    line_id: str = ""

    def read(self, record: Record) -> list[Fact | SessionFact]:
        line = _decode(record.data)
        if line is None:
            return []
        self.session = line.session_id or self.session or record.origin.session or "unknown"
        self.line_id = line.uuid or f"{self.session}:{record.origin.line}"
        return list(self._line(line))

    def _line(self, line: Line) -> Facts:
        self.at = common.time_ms(line.timestamp)
        setting = (self.session, line.cwd, line.version, line.git_branch)
        if line.cwd and setting != self.setting:
            self.setting = setting
            branch = None if line.git_branch == "HEAD" else line.git_branch or None
            yield SessionFact(self.session, self.at, line.cwd, line.version, branch, tells=TOLD)
        if line.entrypoint and not str(line.entrypoint).startswith("sdk"):
            self.meter.interactive = True
        self.thread = self._thread_of(line)
        if line.is_sidechain:
            self.turn = self.turn if self.prompt_id else keys.prompt(line.prompt_id) or self.turn
            if self.thread and self.thread not in self.threads:
                self.threads.add(self.thread)
                subagent = self._fact("subagent", self.thread)
                subagent.thread, subagent.details = None, known(agent_id=line.agent_id)
                yield subagent
        yield from HANDLERS[line.type](self, line)

    def _thread_of(self, line: Line) -> str | None:
        if line.agent_id:
            side = line.agent_id == SIDE_CALLS
            return None if side else keys.subagent(self.session, line.agent_id)
        if not line.is_sidechain:
            return None
        thread = self.inline_threads.get(line.parent_uuid or "") or f"agent:{self.line_id}"
        self.inline_threads[self.line_id] = thread
        return thread

    def _fact(self, kind: Kind, key: str, name: str | None = None) -> Fact:
        return Fact(kind, key, self.session, name, self.at, turn=self.turn, thread=self.thread)

    def _place(self, fact: Fact) -> Fact:
        fact.turn, fact.thread = self.turn, self.thread
        return fact

    def _take_unanswered(self) -> list[str]:
        """Return the requests that were sent before this line, which later ones can overtake."""
        sent = [key for key, at in self.unanswered.items() if not self.at or at <= self.at]
        self.unanswered = {key: at for key, at in self.unanswered.items() if key not in sent}
        return sent

    def _end_requests(self, sent: list[str], status: Status) -> Facts:
        for key in sent:
            yield self._place(Fact("model_call", key, self.session, status=status))

    def _progress(self, status: Status) -> Facts:
        """Say that the current subagent, or else the turn, has ended or goes on after all."""
        key = self.thread or self.turn
        if not key or (status == "unfinished" and key not in self.closed):
            return
        (self.closed.discard if status == "unfinished" else self.closed.add)(key)
        kind: Kind = "subagent" if self.thread else "turn"
        yield Fact(kind, key, self.session, ended_ms=self.at, status=status, supporting=True)

    def _user(self, line: Line) -> Facts:
        blocks = line.message.blocks if line.message else []
        before_ms = self.asked_ms.get(self.thread or "")
        self.asked_ms[self.thread or ""] = self.at
        self.mode = line.permission_mode or self.mode
        if results := [block for block in blocks if block.tool_use_id]:
            for block in results:
                call, *linked = tool_lines.result(line, block, self.session, self.at)
                tool_lines.add_setting(call, self.mode, before_ms)
                yield from (self._place(call), *linked)
            return
        parts = [block.text or f"[{block.type}]" for block in blocks]
        if line.is_compact_summary:
            yield self._compaction_summary(line, "\n".join(parts))
        elif parts and not line.is_meta:
            left = self._take_unanswered()  # Unless a person stopped them, their process died.
            if parts[0].startswith(INTERRUPTED):
                yield from self._end_requests(left, "interrupted")
            yield from self._said(line, parts)

    def _said(self, line: Line, parts: list[str]) -> Facts:
        text = "\n".join(parts)
        if text.startswith(INTERRUPTED):
            yield from self._progress("interrupted")
        elif text.startswith(COMMAND_OUTPUT):
            fact = Fact(
                "turn", self.opened or f"turn:{self.line_id}", self.session, supporting=True
            )
            fact.texts = (("output", text),)
            yield fact
        elif self.thread:
            fact = Fact("subagent", self.thread, self.session, summary=summarise(text))
            fact.parent, fact.texts = (
                self.tasks.pop(crc32(text.encode()), None),
                (("prompt", text),),
            )
            yield fact
        elif not line.is_sidechain:
            # An editor puts blocks of its own in front of what was typed.
            typed = next((part for part in parts if not part.startswith(("<", "["))), text)
            name, summary = messages.sort_of_prompt(text)
            if name == PROMPT:
                name, summary = "notice" if _is_notice(line) else PROMPT, summarise(typed)
            yield self._open_turn(name, summary, text, line.turn_prompt_id or line.prompt_id)

    def _open_turn(self, name: str, summary: str, text: str, prompt_id: str | None) -> Fact:
        fact = Fact("turn", f"turn:{self.line_id}", self.session, texts=(("prompt", text),))
        if name != PROMPT and self.turn and prompt_id and prompt_id == self.prompt_id:
            fact.key = self.turn  # Notices that arrive together share a turn.
            return fact
        fact.name, fact.summary, fact.started_ms = name, summary, self.at
        typed = summary if name == "command" else text
        aliases = keys.prompt(prompt_id), keys.said(self.counts, self.session, typed)
        fact.aliases = tuple(filter(None, aliases))
        self.turn, self.opened, self.prompt_id = fact.key, fact.key, prompt_id
        self.closed = set()
        if name == PROMPT:
            self.inline_threads, self.tasks = {}, {}
        if name in ("command", "shell"):  # Most never reach the model.
            fact.status, fact.ended_ms = "ok", self.at
            self.closed.add(fact.key)
        return fact

    def _assistant(self, line: Line) -> Facts:
        message = line.message
        if not message:
            return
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

    def _request(self, line: Line) -> Facts:
        self.meter.request(line, self.at)
        model = line.params.model if line.params else None
        call = self._fact("model_call", f"sent:{line.id}", model)
        call.details, self.unanswered[call.key] = known(purpose=line.query_source), self.at or 0
        call.turn = None  # This line can come before its prompt's. Its answer names the turn.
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

    def _system(self, line: Line) -> Facts:
        if line.subtype == "api_error":
            error = line.error if isinstance(line.error, dict) else {}
            text = str(error.get("formatted") or " ".join(strings_in(line.error, ("headers",))))
            request_id = error.get("requestId") or error.get("requestID")
            yield from self._failure(request_id, error.get("status"), text)
        elif line.subtype == "compact_boundary":
            self.compaction = f"event:{self.line_id}"
            found = line.compact_metadata or lines.Compaction()
            event = self._fact("event", self.compaction, "compaction")
            event.status, event.ended_ms, event.turn = "ok", self.at, None  # The summary names it.
            if self.at and 0 < (found.duration_ms or 0) < self.at:
                event.started_ms = self.at - (found.duration_ms or 0)
            event.summary = found.trigger
            event.details = known(
                trigger=found.trigger,
                tokens_before=found.pre_tokens,
                tokens_after=found.post_tokens,
            )
            yield event
        elif line.subtype == "local_command" and isinstance(line.content, str):
            # Such a command is over at once, and the turn that it broke into may go on.
            turn = self.turn, self.prompt_id, self.closed
            yield from self._said(line, [line.content])
            self.turn, self.prompt_id, self.closed = turn
        elif (notice := line.prompt_hook_notice) and notice.kind == "blocked":
            yield self._blocked(str(line.content)[notice.prompt_at or 0 :])
        elif line.subtype == "turn_duration" and self.turn not in self.closed:
            yield from self._progress("ok")

    def _blocked(self, text: str) -> Fact:
        """Hooks and telemetry report a prompt that another hook then kept from the model."""
        key = keys.said(self.counts, self.session, text)
        fact = Fact("turn", key, self.session, "blocked", self.at, self.at, "denied")
        fact.summary, fact.texts = summarise(text), (("prompt", text),)
        return fact

    def _compaction_summary(self, line: Line, text: str) -> Fact:
        event = self._fact("event", self.compaction or f"event:{self.line_id}", "compaction")
        prompt_id, self.compaction = line.turn_prompt_id or line.prompt_id, None
        event.turn = keys.prompt(prompt_id) or self.turn
        event.status, event.texts = "ok", (("answer", text),)
        if not self.thread:
            event.aliases = (keys.compaction(self.counts, self.session, prompt_id),)
        return event

    def _attachment(self, line: Line) -> Facts:
        typed = parse(lines.TYPED, line.attachment)
        if not typed or typed.type not in ("model_call", "queued_command"):
            return
        attachment = parse(lines.ATTACHMENT, line.attachment)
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
        elif attachment.command_mode == "prompt" and not self.thread:
            # Typed while the agent worked, and handed to the model between two calls.
            text = common.text_of(attachment.prompt)
            yield from self._progress("ok")
            yield self._open_turn(*messages.sort_of_prompt(text), text, None)

    def _wrapped(self, line: Line) -> Facts:
        """Some versions repeat a subagent's lines inside the parent's progress lines."""
        typed = parse(lines.TYPED, line.data)
        if not typed or typed.type not in ("agent_progress", "skill_progress"):
            return
        progress = parse(lines.AGENT_PROGRESS, line.data)
        if (inner := progress.message) and inner.type in ("user", "assistant"):
            inner.is_sidechain, inner.agent_id = True, progress.agent_id or line.spawned_by
            yield from self._line(inner)
            if self.thread and line.spawned_by:
                yield Fact(
                    "subagent", self.thread, self.session, parent=common.tool_key(line.spawned_by)
                )

    def _tool_decided(self, line: Line) -> Facts:
        for call in tool_lines.decided(line, self.session, self.at):
            call.thread = self.thread  # Not the turn: this line can come before its prompt's.
            yield call

    def _route(self, line: Line) -> Facts:
        if isinstance(line.provider, str):
            servers = {line.provider: API_HOST} if line.provider in OWN_API else None
            yield SessionFact(self.session, provider=line.provider, servers=servers)

    def _total(self, line: Line) -> Facts:
        yield SessionFact(self.session, sign=self.meter.total(line))

    def _title(self, line: Line) -> Facts:
        if title := line.custom_title or line.ai_title:
            by_user = bool(line.custom_title)
            yield SessionFact(self.session, title=summarise(title), titled_by_user=by_user)


HANDLERS: dict[str | None, Callable[[TranscriptReader, Line], Facts]] = {
    "user": TranscriptReader._user,
    "assistant": TranscriptReader._assistant,
    "system": TranscriptReader._system,
    "attachment": TranscriptReader._attachment,
    "progress": TranscriptReader._wrapped,
    "api-request": TranscriptReader._request,
    "api-request-route": TranscriptReader._route,
    "call-started": TranscriptReader._tool_decided,
    "declined-call": TranscriptReader._tool_decided,
    "cost-state": TranscriptReader._total,
    "ai-title": TranscriptReader._title,
    "custom-title": TranscriptReader._title,
}


def _decode(data: bytes) -> Line | None:
    """Return None for bookkeeping."""
    try:
        line = lines.decode(data)
        if line.type in HANDLERS:
            return line
        kind = line.type
    except Unreadable:
        # Another type of line may use one of the names for something else.
        typed = parse(lines.TYPED, data)
        if not typed or typed.type in HANDLERS:
            raise
        kind = typed.type
    if kind not in lines.BOOKKEEPING:
        raise UnknownRecord(f"unknown type of line: {summarise(str(kind))}")
    return None


def _is_notice(line: Line) -> bool:
    if line.prompt_source:
        return line.prompt_source == "system"
    origin = line.origin.get("kind") if isinstance(line.origin, dict) else "human"
    return origin != "human" or line.row_source == "harness"


def _is_final(line: Line, message: messages.Message) -> bool:
    if message.stop_reason:
        return message.stop_reason not in ("tool_use", "pause_turn")
    # Many versions write no stop reason. There, text ends the turn until a tool call follows.
    blocks = message.blocks
    return bool(blocks) and blocks[-1].type == "text" and not line.is_aborted_mid_stream
