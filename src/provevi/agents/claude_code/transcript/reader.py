"""Read a transcript: a session's file, a subagent's, or the record of side calls."""

from collections.abc import Callable

from provevi.agents import common
from provevi.agents.claude_code import keys, lines, messages, tool_lines
from provevi.agents.claude_code.lines import Line
from provevi.agents.claude_code.transcript.place import Facts
from provevi.agents.claude_code.transcript.turns import TurnReader
from provevi.errors import UnknownRecord, Unreadable
from provevi.model.facts import Fact, SessionFact, Topic, known, strings_in, summarise
from provevi.model.records import Record, parse

TOLD: tuple[Topic, ...] = ("turns", "model_calls", "tool_calls", "failed_calls")
OWN_API, API_HOST = ("anthropic", "firstParty"), "api.anthropic.com"
SIDE_CALLS = "model-calls"  # Stands where a subagent's id does, but is none.


class TranscriptReader(TurnReader):
    setting: tuple[str | None, ...] = ()  # The session, folder, version and branch last stated.
    threads: set[str] = set()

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

    def _system(self, line: Line) -> Facts:
        if line.subtype == "api_error":
            error = line.error if isinstance(line.error, dict) else {}
            text = str(error.get("formatted") or " ".join(strings_in(line.error, ("headers",))))
            request_id = error.get("requestId") or error.get("requestID")
            yield from self._failure(request_id, error.get("status"), text)
        elif line.subtype == "compact_boundary":
            yield self._compaction(line)
        elif line.subtype == "local_command" and isinstance(line.content, str):
            # Such a command is over at once, and the turn that it broke into may go on.
            turn = self.turn, self.prompt_id, self.closed
            yield from self._said(line, [line.content])
            self.turn, self.prompt_id, self.closed = turn
        elif (notice := line.prompt_hook_notice) and notice.kind == "blocked":
            yield self._blocked(str(line.content)[notice.prompt_at or 0 :])
        elif line.subtype == "turn_duration" and self.turn not in self.closed:
            yield from self._progress("ok")

    def _attachment(self, line: Line) -> Facts:
        typed = parse(lines.TYPED, line.attachment)
        if not typed or typed.type not in ("model_call", "queued_command"):
            return
        attachment = parse(lines.ATTACHMENT, line.attachment)
        if attachment.sent or attachment.came:
            yield from self._side_call(attachment)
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
