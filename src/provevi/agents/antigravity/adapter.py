"""The adapter. Readers and settings load on first use, since every command loads this."""

import re
from collections.abc import Iterator
from contextlib import suppress
from hashlib import blake2b
from pathlib import Path
from typing import Any

import msgspec

from provevi.agents import common
from provevi.agents.adapter import HookContext, SessionFile
from provevi.agents.antigravity import gaps, keys
from provevi.agents.built_in import BuiltIn, lazy
from provevi.errors import Unreadable
from provevi.model.plans import table
from provevi.model.records import parse

FULL, SHORT = "transcript_full.jsonl", "transcript.jsonl"
LOGS = (".system_generated", "logs")


class HookHead(msgspec.Struct, rename="camel"):
    conversation_id: str | None = None
    workspace_paths: list[str] | None = None
    transcript_path: str | None = None
    artifact_directory_path: str | None = None
    last_user_input: str | None = None
    tool_call: Any = None


_HOOK_HEAD = msgspec.json.Decoder(HookHead)
_CONVERSATION = re.compile(rb'"conversationId"\s*:\s*"([\w-]+)"')


class Antigravity(BuiltIn):
    id = keys.AGENT
    title = "Antigravity"
    version = 4
    provider = "gcp.gen_ai"
    reports = gaps.REPORTS
    promises = gaps.PROMISES
    gaps = gaps.GAPS
    maturity = "beta"
    tested_against = (
        "Never run. Replayed: five transcripts and ten hook payloads that users of its CLI "
        "published, June to November 2026. Nothing from the app or the IDE."
    )
    redeliverable_hooks = ("PreInvocation", "PostInvocation", "PostToolUse")
    readers = {
        "transcript": "transcript:TranscriptReader",
        "short-transcript": "transcript:ShortReader",
        "hook": "hooks:HookReader",
    }

    ruling = lazy("rulings:of")
    is_present = lazy("settings:is_present")
    plans = lazy("settings:plans")

    def history_folders(self) -> list[Path]:
        from provevi.agents.antigravity import settings

        return [folder / "brain" for folder in settings.data_folders()]

    def may_own(self, path: str) -> bool:
        return path.endswith((FULL, SHORT))

    def identify(self, path: Path, lines: Iterator[bytes]) -> SessionFile | None:
        """Only its place names a conversation. A copy elsewhere is known by its lines."""
        from provevi.agents.antigravity import steps

        is_short = path.name.endswith(SHORT)
        if is_short and path.with_name(path.name.removesuffix(SHORT) + FULL).exists():
            return None
        format, first = "short-transcript" if is_short else "transcript", next(lines, b"")
        if path.parts[-3:-1] == LOGS and path.name in (FULL, SHORT) and len(path.parts) > 4:
            session = path.parts[-4]
        else:
            try:
                step = steps.decode(first)
            except Unreadable:
                return None
            opening = blake2b(f"{step.at_ms} {step.text}".encode(), digest_size=8).hexdigest()
            original = self._original(SHORT if is_short else FULL, [first, *lines])
            session = original or f"{opening}-copy"
        return SessionFile(format, f"{session}/{format}", session)

    def _original(self, name: str, copy: list[bytes]) -> str | None:
        """The one conversation of this user's whose transcript begins with all of these lines."""
        pattern = "/".join(("*", *LOGS, name))
        paths = (path for folder in self.history_folders() for path in folder.glob(pattern))
        found = {path.parts[-4] for path in paths if _begins_with(path, copy)}
        return found.pop() if len(found) == 1 else None

    def working_folders(self, lines: bytes) -> set[str]:
        """Only hooks tell. A command's folder may lie outside an excluded workspace."""
        return set()

    def parents_in(self, lines: bytes) -> set[str]:
        from provevi.agents.antigravity import steps

        with suppress(Unreadable):
            if parent := steps.decode(lines.partition(b"\n")[0]).parent:
                return {parent}
        return set()

    def hook_context(self, payload: bytes) -> HookContext:
        head = _head(payload)
        path = common.session_path(head.transcript_path)
        folder, *others = head.workspace_paths or [""]
        if folder and isinstance(cwd := table(head.tool_call, "args").get("Cwd"), str):
            others.append(cwd)
        return HookContext(
            head.conversation_id,
            folder or None,
            (path.with_name(FULL), path.with_name(SHORT)) if path else (),
            other_folders=tuple(others),
            alone=not head.last_user_input,  # It may be a subagent, whose file names its parent.
        )

    def claims_hook(self, payload: bytes) -> bool:
        head = _head(payload) if b'"conversationId"' in payload else HookHead()
        is_placed = head.workspace_paths is not None or head.artifact_directory_path
        return bool(head.conversation_id and is_placed)

    def hook_answer(self, payload: bytes, event: str) -> str:
        """Every answer to `PreToolUse` is a decision, so what may be that one gets none."""
        from provevi.agents.antigravity import hooks, settings

        return "" if hooks.may_ask_permission(payload, event) else settings.ANSWER


def _begins_with(path: Path, lines: list[bytes]) -> bool:
    with suppress(OSError):
        if path.is_file():
            with path.open("rb") as file:
                own = filter(None, map(bytes.strip, file))
                return all(next(own, None) == line.strip() for line in lines)
    return False


def _head(payload: bytes) -> HookHead:
    try:
        return parse(_HOOK_HEAD, payload)
    except Unreadable:
        found = _CONVERSATION.search(payload[:16384])
        return HookHead(found[1].decode() if found else None)
