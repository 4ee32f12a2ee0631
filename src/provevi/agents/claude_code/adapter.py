"""The adapter. Readers load on first use, since a hook's slow path needs none of them."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec

from provevi.agents import common
from provevi.agents.adapter import Adapter, HookContext, Parcel, Reader
from provevi.agents.claude_code import files, keys, settings
from provevi.agents.streams import Splitter
from provevi.errors import Unreadable
from provevi.model.launches import Launch, Run
from provevi.model.plans import Plan, Scope, Wiring
from provevi.model.records import Route, parse


class HookHead(msgspec.Struct):
    session_id: str | None = None
    cwd: str | None = None
    transcript_path: str | None = None
    cursor_version: str | None = None


_HOOK_HEAD = msgspec.json.Decoder(HookHead)


class ClaudeCode(Adapter):
    id = keys.AGENT
    title = "Claude Code"
    version = 1
    provider = "anthropic"
    variables = ("CLAUDE_CONFIG_DIR",)
    identity_fields = (
        "user.email",
        "user.id",
        "user.account_id",
        "user.account_uuid",
        "organization.id",
        "account_uuid",
        "device_id",
        "user_email",
    )
    reports: Mapping[Route, str] = {
        "file": "prompts, model calls with usage and thinking, tool calls, subagents, compactions",
        "hook": "session events, permission prompts, and each tool call before it runs",
        "otlp": "timings, permission decisions, and the title and web search calls",
        "body": "each request and response as it went over the wire",
    }
    gaps: Mapping[Route, tuple[str, ...]] = {
        "file": ("title and web search calls", "the response that a kill cut short"),
        "hook": ("model calls", "the answer to a permission prompt"),
        "otlp": ("thinking", "tool calls that fail validation", "the last second before a kill"),
        "body": ("thinking", "the response of a failed attempt"),
    }

    def reader(self, format: str) -> type[Reader]:
        from provevi.agents.claude_code import bodies, hooks, stream, telemetry, transcript

        readers: dict[str, type[Reader]] = {
            "transcript": transcript.TranscriptReader,
            "subagent": files.SubagentReader,
            "tool-output": files.ToolOutputReader,
            "hook": hooks.HookReader,
            "otlp": telemetry.TelemetryReader,
            "body": bodies.BodyReader,
        }
        return (readers | stream.READERS)[format]

    def history_folders(self) -> list[Path]:
        return [settings.config_folder() / "projects"]

    may_own = staticmethod(files.may_own)
    identify = staticmethod(files.identify)
    working_folders = staticmethod(common.working_folders)

    def hook_context(self, payload: bytes) -> HookContext:
        head = _hook_head(payload)
        session, folder, path = head.session_id, head.cwd, head.transcript_path
        if head.cursor_version:
            return HookContext(session, folder, foreign=True)
        if not path or not path.startswith("/") or not path.endswith(".jsonl") or "\0" in path:
            return HookContext(session, folder)
        return HookContext(session, folder, (Path(path), Path(path.removesuffix(".jsonl"))))

    def owns_telemetry(self, resource: Mapping[str, Any], scope: str) -> bool:
        own_scope = scope.startswith("com.anthropic.claude_code")
        return own_scope or resource.get("service.name") == "claude-code"

    def telemetry_session(self, attributes: Mapping[str, Any]) -> str | None:
        session = attributes.get("session.id")
        return session if isinstance(session, str) else None

    def unpack_inbox(self, inbox: Path) -> Iterator[Parcel]:
        from provevi.agents.claude_code import bodies

        return bodies.unpack(inbox)

    def plans(
        self,
        wiring: Wiring,
        scope: Scope,
        project: Path,
        events: Sequence[str] = (),
        keep_days: int | None = None,
    ) -> list[Plan]:
        return [settings.plan(wiring, scope, project, events, keep_days)]

    is_present = staticmethod(settings.is_present)
    obstacles = staticmethod(settings.obstacles)

    def launch(self, run: Run) -> Launch:
        from provevi.agents.claude_code import launch

        return launch.prepare(run)

    def splitter(self) -> Splitter:
        from provevi.agents.claude_code import stream

        return stream.splitter()


def _hook_head(payload: bytes) -> HookHead:
    with suppress(Unreadable):
        return parse(_HOOK_HEAD, payload)
    # The agent writes these fields first, so a payload that was cut still has them.
    member = rb'"(?:session_id|cwd|transcript_path)"\s*:\s*"(?:[^"\\]|\\.)*+"'
    with suppress(Unreadable):
        return parse(_HOOK_HEAD, b"{%b}" % b",".join(re.findall(member, payload[:16384])[::-1]))
    return HookHead()
