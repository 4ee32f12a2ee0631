"""The adapter. Readers load on first use, since a hook's slow path needs none of them."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import msgspec

from provevi.agents import common
from provevi.agents.adapter import HookContext
from provevi.agents.built_in import BuiltIn, lazy
from provevi.agents.gemini_cli import files, keys
from provevi.agents.promises import Promises
from provevi.agents.requests import Purpose
from provevi.model.facts import Gap


class HookHead(msgspec.Struct):
    session_id: str | None = None
    cwd: str | None = None
    transcript_path: str | None = None
    hook_event_name: str | None = None


_HOOK_HEAD = msgspec.json.Decoder(HookHead)
_OWN_EVENTS = ("BeforeAgent", "AfterAgent", "BeforeTool", "AfterTool", "PreCompress")
_MODEL_EVENTS = ("BeforeModel", "AfterModel", "BeforeToolSelection")
_REQUEST = Gap("request_body", "the request as it was sent", "model_call")
_APPROVER = Gap("approver", "who allowed a tool call", "tool_call")


class GeminiCli(BuiltIn):
    id = keys.AGENT
    title = "Gemini CLI"
    version = 3
    provider = "gcp.gemini"
    variables = ("GEMINI_CLI_HOME",)
    identity_fields = ("user.email", "installation.id")
    reports = {
        "file": "prompts, model calls with usage and thinking, tool calls, subagents, compactions",
        "hook": "session events, permission prompts, and each tool call before it runs",
        "otlp": "timings, failed calls, and the router and compression calls",
        "stream": "the prompt, the answer, tool calls and each model's total, from a pipe",
    }
    gaps = {
        "file": (
            _REQUEST,
            _APPROVER,
            Gap("side_calls", "router and compression calls"),
            Gap("failed_calls", "failed model calls"),
        ),
        "hook": (
            _APPROVER,
            Gap("model_calls", "model calls"),
            Gap("tool_ids", "which call or subagent a tool's hook is about"),
        ),
        "otlp": (
            _REQUEST,
            Gap("content", "prompts, answers and tool calls"),
            Gap("last_batch", "the last seconds before a kill"),
        ),
        "stream": (
            _REQUEST,
            Gap("call_usage", "each call's own usage, as it has only each model's total"),
            Gap("subagents", "what a subagent does"),
        ),
    }
    promises = Promises(tool_event="BeforeTool", prompt_event="BeforeAgent")
    resume_command = ("gemini", "--resume", "{session}")
    purposes: Mapping[str, Purpose] = {
        "main": "conversation",
        "subagent": "conversation",
        "compressor": "compaction",
    }
    maturity = "stable"
    tested_against = "0.72.0, run with a mock model; session files from October 2025 on"
    cumulative_usage = ("stream",)
    redeliverable_hooks = ("SessionStart", "SessionEnd", "Notification", *_OWN_EVENTS)
    readers = {
        files.LINES: "chat:ChatReader",
        files.DOCUMENT: "chat:DocumentReader",
        "hook": "hooks:HookReader",
        "otlp": "telemetry:TelemetryReader",
        "stream-json": "stream:StreamReader",
    }

    ruling = lazy("rulings:of")
    is_present = lazy("settings:is_present")
    plans = lazy("settings:plans")
    obstacles = lazy("settings:obstacles")
    launch = lazy("launch:prepare")
    request = lazy("requests:of")
    splitter = lazy("stream:StreamSplitter")

    def history_folders(self) -> list[Path]:
        return [files.config_folder() / "tmp"]

    may_own = staticmethod(files.may_own)
    identify = staticmethod(files.identify)
    working_folders = staticmethod(files.working_folders)

    def hook_context(self, payload: bytes) -> HookContext:
        head = common.hook_head(_HOOK_HEAD, payload)
        session, path = head.session_id, common.session_path(head.transcript_path)
        named: tuple[Path, ...] = (path,) if path else ()
        if path and session and common.UUID.fullmatch(session):
            named += (path.with_name(session),)  # Its subagents' folder.
        return HookContext(session, head.cwd, named, starts=head.hook_event_name == "SessionStart")

    def claims_hook(self, payload: bytes) -> bool:
        head = common.hook_head(_HOOK_HEAD, payload)
        is_own_file = "/chats/session-" in (head.transcript_path or "")
        return is_own_file or head.hook_event_name in (*_OWN_EVENTS, *_MODEL_EVENTS)

    def owns_telemetry(self, resource: Mapping[str, Any], scope: str) -> bool:
        return resource.get("service.name") == "gemini-cli"

    def telemetry_session(self, attributes: Mapping[str, Any]) -> str | None:
        session = attributes.get("session.id") or attributes.get("gen_ai.conversation.id")
        return session if isinstance(session, str) else None
