"""Read hook payloads. They have times, but no ids, and don't say which subagent is at work."""

from collections.abc import Iterator
from typing import Any
from zlib import crc32

import msgspec
from msgspec import Struct

from provevi.agents import common
from provevi.agents.adapter import Reader
from provevi.agents.gemini_cli import keys
from provevi.errors import Unreadable
from provevi.model.facts import PERMISSION_REQUEST, PROMPT, Fact, SessionFact, summarise
from provevi.model.plans import table
from provevi.model.records import Record, parse

Facts = Iterator[Fact]

# These fire around every model call, PreCompress too, and add nothing to the other routes.
SILENT = ("BeforeModel", "AfterModel", "BeforeToolSelection", "PreCompress")
REMEMBERED = 64  # Payloads, to tell a second copy; and tool calls, as a denied one never ends.


class Payload(Struct):
    hook_event_name: str | None = None
    timestamp: str | None = None
    cwd: str | None = None
    prompt: str | None = None
    tool_name: str | None = None
    tool_input: Any = None
    tool_response: Any = None
    notification_type: str | None = None
    source: Any = None
    reason: Any = None
    message: Any = None


_PAYLOAD = msgspec.json.Decoder(Payload)


class HookReader(Reader):
    recent: list[int] = []
    from_start: bool = False  # So its count of prompts is the session file's.
    ended: bool = False
    turn: str | None = None
    wait: str | None = None
    pending: list[tuple[int, str]] = []  # Tool calls that haven't ended: a signature and a key.
    counts: dict[str, int] = {}
    session: str = ""

    def read(self, record: Record) -> list[Fact | SessionFact]:
        hook, origin = parse(_PAYLOAD, record.data), record.origin
        event, checksum = hook.hook_event_name, crc32(record.data)
        if not event or not origin.session:
            raise Unreadable("a hook payload without a session_id or a hook_event_name")
        if checksum in self.recent or (self.ended and event == "SessionEnd"):  # /quit sends three.
            return []
        self.recent = [*self.recent[-REMEMBERED:], checksum]
        self.session, self.ended = origin.session, event == "SessionEnd"
        at = common.time_ms(hook.timestamp) or origin.received_ms
        session = SessionFact(self.session, at, hook.cwd, pid=origin.pid, servers=origin.servers)
        session.process = "started" if event == "SessionStart" else "running"
        session.tells = ("turn_ids",) if event == "BeforeAgent" else ()
        if self.ended:
            session.process = "ended"
        key = f"hook:{self.session}:{at}:{checksum}"
        return [session, *self._end_wait(event), *self._facts(event, hook, key, at)]

    def _facts(self, event: str, hook: Payload, key: str, at: int | None) -> Facts:
        if event == "BeforeAgent":
            text = hook.prompt or ""
            self.turn, self.pending = keys.said(self.counts, self.session, text), []
            turn = Fact("turn", self.turn, self.session, PROMPT, at, unless_told="turns")
            turn.summary, turn.texts = summarise(keys.typed(text)), (("prompt", text),)
            yield turn
        elif event == "AfterAgent":  # Its copy of the answer is garbled.
            if self.turn:
                turn = Fact("turn", self.turn, self.session, status="ok", supporting=True)
                turn.ended_ms = at if self.from_start else None
                yield turn
        elif event in ("BeforeTool", "AfterTool"):
            yield self._tool(event, hook, key, at)
        elif hook.notification_type == "ToolPermission":
            self.wait = key
            wait = Fact("event", key, self.session, PERMISSION_REQUEST, at)
            wait.turn, wait.summary = self._sure_turn, summarise(str(hook.message or "")) or None
            yield wait
        elif event not in SILENT:
            self.from_start |= event == "SessionStart" and hook.source != "resume"
            said = {"source": hook.source, "reason": hook.reason, "message": hook.message}
            yield common.hook_event(key, self.session, event, at, **said)

    def _tool(self, event: str, hook: Payload, key: str, at: int | None) -> Fact:
        call = common.tool_call("", self.session, hook.tool_name, hook.tool_input)
        call.key, call.details, call.started_ms, call.unless_told = key, None, at, "tool_calls"
        signature = crc32(msgspec.json.encode((hook.tool_name, hook.tool_input), order="sorted"))
        if event == "BeforeTool":
            self.pending = [*self.pending[-REMEMBERED:], (signature, key)]
            return call
        if begun := next((each for each in self.pending if each[0] == signature), None):
            self.pending.remove(begun)
            call.key = begun[1]
        response = table(hook.tool_response)
        call.ended_ms, call.status = at, "error" if response.get("error") else "ok"
        call.texts += common.output_text(response.get("llmContent"))
        return call

    def _end_wait(self, event: str) -> Facts:
        """No hook reports the answer, but the next one shows that there has been one."""
        if self.wait and event not in SILENT:
            yield Fact("event", self.wait, self.session, status="ok", supporting=True)
            self.wait = None

    @property
    def _sure_turn(self) -> str | None:
        return self.turn if self.from_start else None
