"""The adapter. Readers and settings load on first use, since every command loads this."""

import glob
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec

from provevi.agents import common
from provevi.agents.adapter import HookContext, SessionFile
from provevi.agents.built_in import BuiltIn, lazy
from provevi.agents.cursor import gaps, keys
from provevi.errors import Unreadable
from provevi.model.plans import table
from provevi.model.records import parse

TRANSCRIPTS = "agent-transcripts"
FOLDER_ARGUMENTS = ("cwd", "working_directory")  # Where a command runs.


class HookHead(msgspec.Struct):
    conversation_id: str | None = None
    cursor_version: str | None = None
    hook_event_name: str | None = None
    workspace_roots: list[str] | None = None
    cwd: str | None = None
    prompt: Any = None
    tool_input: Any = None
    transcript_path: str | None = None
    agent_transcript_path: str | None = None


class HookEvent(msgspec.Struct):
    hook_event_name: str = ""


class LineHead(msgspec.Struct, forbid_unknown_fields=True):
    role: str
    message: dict[str, msgspec.Raw]


_HOOK_HEAD, _LINE_HEAD = msgspec.json.Decoder(HookHead), msgspec.json.Decoder(LineHead)
_HOOK_EVENT = msgspec.json.Decoder(HookEvent)
# The version comes after a tool's output, so a payload that was cut has only its opening.
_OPENING = re.compile(rb'(?:\xef\xbb\xbf)?\{"conversation_id": ?"([\w-]+)", ?"generation_id"')


class Cursor(BuiltIn):
    id = keys.AGENT
    title = "Cursor"
    version = 2
    provider = "cursor"
    identity_fields = ("user_email",)
    reports = gaps.REPORTS
    promises = gaps.PROMISES
    gaps = gaps.GAPS
    maturity = "beta"
    tested_against = (
        "public hook payloads of the editor 3.7 and 3.12 and the CLI 2026.07, and one public "
        "transcript; Cursor itself was not run"
    )
    permission_hooks_of = {"claude-code": "PreToolUse"}
    readers = {
        "hook": "hooks:HookReader",
        "transcript": "transcript:TranscriptReader",
    }

    redeliverable_hooks = lazy("settings:EVENTS")
    ruling = lazy("rulings:of")
    is_present = lazy("settings:is_present")
    plans = lazy("settings:plans")

    def history_folders(self) -> list[Path]:
        from provevi.agents.cursor import settings

        return [settings.config_folder() / "projects"]

    def may_own(self, path: str) -> bool:
        return path.endswith(".jsonl") and f"/{TRANSCRIPTS}/" in path

    def identify(self, path: Path, lines: Iterator[bytes]) -> SessionFile | None:
        """No line names the conversation, so the file's name has to."""
        first = next(lines, b"")
        if not (self.may_own(str(path)) and b'"role"' in first):
            try:
                parse(_LINE_HEAD, first)
            except Unreadable:
                return None
        if path.parent.name == "subagents":
            session = path.parent.parent.name
            return SessionFile("transcript", f"{session}/{path.stem}", session)
        return SessionFile("transcript", path.stem, path.stem)

    def working_folders(self, lines: bytes) -> set[str]:
        """Only hooks say where a conversation works."""
        return set()

    def claims_hook(self, payload: bytes) -> bool:
        return _head(payload) is not None

    def hook_context(self, payload: bytes) -> HookContext:
        if not (head := _head(payload)):
            return HookContext(foreign=True)
        first, *others = head.workspace_roots or [""]
        paths = map(common.session_path, (head.transcript_path, head.agent_transcript_path))
        others += (common.text_of(table(head.tool_input).get(name)) for name in FOLDER_ARGUMENTS)
        return HookContext(
            head.conversation_id,
            first or None,
            tuple(filter(None, paths)),
            starts=head.hook_event_name == "sessionStart",
            other_folders=tuple(filter(None, (*others, head.cwd))),
            is_unique=True,
            repeats=_repeats(head) if head.hook_event_name == "beforeSubmitPrompt" else 0,
        )

    def hook_answer(self, payload: bytes, event: str) -> str:
        from provevi.agents.cursor import settings

        with suppress(Unreadable):
            event = parse(_HOOK_EVENT, payload).hook_event_name or event
        return settings.answer(event)


def _repeats(head: HookHead) -> int:
    """A chat may be older than the hooks, and only now does its transcript end before this turn."""
    from provevi.agents.cursor import settings, transcript

    name = glob.escape(head.conversation_id or "")
    usual = (settings.config_folder() / "projects").glob(f"*/{TRANSCRIPTS}/{name}/{name}.jsonl")
    with suppress(OSError, ValueError):
        path = Path(head.transcript_path or next(usual, ""))
        if path.is_file():
            with path.open("rb") as lines:
                return transcript.times_answered(lines, common.text_of(head.prompt))
    return 0


def _head(payload: bytes) -> HookHead | None:
    if b'"cursor_version"' in payload:
        with suppress(Unreadable):
            head = parse(_HOOK_HEAD, payload)
            return head if head.cursor_version else None
    opening = _OPENING.match(payload)
    return HookHead(opening[1].decode()) if opening else None
