"""The adapter. Readers and settings load on first use, since every command loads this."""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any

import msgspec

from provevi.agents import common
from provevi.agents.adapter import HookContext
from provevi.agents.built_in import BuiltIn, lazy
from provevi.agents.claude_code import files, gaps, keys
from provevi.agents.requests import Purpose


class HookHead(msgspec.Struct):
    session_id: str | None = None
    cwd: str | None = None
    transcript_path: str | None = None
    hook_event_name: str | None = None
    source: Any = None
    timestamp: Any = None

    @property
    def names_own_file(self) -> bool:
        path = common.session_path(self.transcript_path)
        return bool(path and path.parent.parent.name == "projects" and path.stem == self.session_id)


_URLS = {
    "customEndpoint": "ANTHROPIC_BASE_URL",
    "bedrock": "ANTHROPIC_BEDROCK_BASE_URL",
    "vertex": "ANTHROPIC_VERTEX_BASE_URL",
    "foundry": "ANTHROPIC_FOUNDRY_BASE_URL",
}
_HOOK_HEAD = msgspec.json.Decoder(HookHead)


class ClaudeCode(BuiltIn):
    id = keys.AGENT
    title = "Claude Code"
    version = 9
    provider = "anthropic"
    providers = {
        "bedrock": "aws.bedrock",
        "vertex": "gcp.vertex_ai",
        "foundry": "azure.ai.inference",
    }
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
    reports = gaps.REPORTS
    promises = gaps.PROMISES
    gaps = gaps.GAPS
    resume_command = ("claude", "--resume", "{session}")
    purposes: Mapping[str, Purpose] = {
        "sdk": "conversation",
        "repl_main_thread": "conversation",
        "agent:": "conversation",
        "compact": "compaction",
    }
    maturity = "stable"
    tested_against = "2.1.358, run with a mock model; transcripts from 1.0.24 on"
    stream_examples = (
        "claude -p PROMPT --output-format stream-json --verbose | provevi record claude-code",
    )
    cumulative_usage = ("stream",)
    redeliverable_hooks = ("PreToolUse", "PostToolUse", "PostToolUseFailure")
    readers = {
        "transcript": "transcript.reader:TranscriptReader",
        "subagent": "files:SubagentReader",
        "tool-output": "files:ToolOutputReader",
        "hook": "hooks:HookReader",
        "otlp": "telemetry:TelemetryReader",
        "body": "bodies:BodyReader",
        "inline": "inline.reader:InlineReader",
        "stream": "stream.reader:StreamReader",
    }

    ruling = lazy("rulings:of")
    is_present = lazy("settings:is_present")
    plans = lazy("settings:plans")
    obstacles = lazy("settings:obstacles")
    launch = lazy("launch:prepare")
    request = lazy("request.requests:of")
    splitter = lazy("stream.stream:StreamSplitter")
    unhasher = lazy("hashes:TranscriptUnhasher")
    inline_body = lazy("inline.log_events:to_keep")
    unpack_inbox = lazy("bodies:unpack")

    def history_folders(self) -> list[Path]:
        from provevi.agents.claude_code import settings

        return [settings.config_folder() / "projects"]

    may_own = staticmethod(files.may_own)
    identify = staticmethod(files.identify)
    working_folders = staticmethod(common.working_folders)

    def claims_hook(self, payload: bytes) -> bool:
        return common.hook_head(_HOOK_HEAD, payload).names_own_file

    def hook_context(self, payload: bytes) -> HookContext:
        head = common.hook_head(_HOOK_HEAD, payload)
        session, folder = head.session_id, head.cwd
        # Other agents run these hooks and copy the payloads, but Claude Code's have no time.
        if head.timestamp and not head.names_own_file:
            return HookContext(session, folder, foreign=True)
        path = common.session_path(head.transcript_path)
        named = (path, path.with_suffix("")) if path else ()
        starts = head.hook_event_name == "SessionStart"
        return HookContext(session, folder, named, starts=starts, forked=head.source == "fork")

    def parents_in(self, lines: bytes) -> set[str]:
        """Only a response that was copied names a session besides its file's."""
        return common.ids_in(lines, b"requestSessionId")

    def parents_in_command(self, words: Sequence[str]) -> set[str]:
        parts = [part for word in words for part in word.split("=", 1)]
        named = {value for option, value in pairwise(parts) if option in ("-r", "--resume")}
        return set(filter(common.UUID.fullmatch, named)) if "--fork-session" in words else set()

    def model_urls(self, variables: Mapping[str, str]) -> dict[str, str]:
        return {provider: variables[name] for provider, name in _URLS.items() if name in variables}

    def owns_telemetry(self, resource: Mapping[str, Any], scope: str) -> bool:
        own_scope = scope.startswith("com.anthropic.claude_code")
        return own_scope or resource.get("service.name") == "claude-code"

    def telemetry_session(self, attributes: Mapping[str, Any]) -> str | None:
        session = attributes.get("session.id")
        return session if isinstance(session, str) else None
