"""The adapter. Readers and settings load on first use, since every command loads this."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import msgspec

from provevi.agents import common
from provevi.agents.adapter import HookContext, SessionFile
from provevi.agents.built_in import BuiltIn, lazy
from provevi.agents.codex import gaps, keys
from provevi.agents.codex.bundle import files
from provevi.agents.requests import Purpose
from provevi.errors import Unreadable
from provevi.model.plans import table

LINES_TO_TRY = 200
ENVELOPES = ("session_meta", "turn_context", "response_item", "event_msg", "token_usage_record")

_TAGGED_FOLDER = re.compile(rb"<cwd>([^<]{1,4096})</cwd>")
_ROLLOUT_NAME = re.compile(r"rollout-[\dT-]{19}-([0-9a-f-]{36})[\w-]*\.jsonl")
_SERVICE = re.compile(r"codex([-_ ](exec|sdk|app|cli|tui|vscode|desktop|mcp)|$)")


class HookHead(msgspec.Struct):
    session_id: str | None = None
    notified: str | None = msgspec.field(name="thread-id", default=None)
    hook_event_name: str | None = None
    source: Any = None
    agent_id: str | None = None
    cwd: str | None = None
    transcript_path: str | None = None
    agent_transcript_path: str | None = None


_HOOK_HEAD = msgspec.json.Decoder(HookHead)


class Codex(BuiltIn):
    id = keys.AGENT
    title = "Codex"
    version = 10
    provider = "openai"
    providers = {"azure": "azure.ai.openai", "amazon-bedrock": "aws.bedrock"}
    variables = ("CODEX_HOME",)
    identity_fields = ("user.email", "user.account_id")
    reports = gaps.REPORTS
    promises = gaps.PROMISES
    gaps = gaps.GAPS
    resume_command = ("codex", "resume", "{session}")
    purposes: Mapping[str, Purpose] = {"compact": "compaction"}
    failed_edits = (
        "apply_patch verification failed",
        "Failed to find expected lines",
        "Failed to find context",
        "Invalid patch",
        "invalid patch",
        "patch rejected",
        "rejected by user",
        "blocked by PreToolUse hook",
    )
    maturity = "stable"
    tested_against = "0.177.4, run with a mock model; rollouts from 0.29 on"
    stream_examples = (
        "codex exec --json PROMPT | provevi record codex",
        "provevi record codex -- codex app-server",
    )
    cumulative_usage = ("file", "stream")
    redeliverable_hooks = ("PreToolUse", "PostToolUse")

    def working_folders(self, lines: bytes) -> set[str]:
        """A command's folder is a URL, and the first format names its own inside a message."""
        tagged = {found.decode(errors="replace") for found in _TAGGED_FOLDER.findall(lines)}
        return tagged | {
            unquote(folder.removeprefix("file://")) if folder.startswith("file://") else folder
            for folder in common.working_folders(lines)
        }

    def parents_in(self, lines: bytes) -> set[str]:
        return common.ids_in(lines, b"forked_from_id")

    def parents_in_command(self, words: Sequence[str]) -> set[str]:
        """Only `exec` is sure to make no other fork."""
        if not {"exec", "e"} & set(words) or "fork" not in words:
            return set()
        return set(islice(filter(common.UUID.fullmatch, words[words.index("fork") :]), 1))

    readers = {
        "rollout": "rollout:RolloutReader",
        "hook": "hooks:HookReader",
        "otlp": "telemetry:TelemetryReader",
        "bundle-manifest": "bundle.files:ManifestReader",
        "bundle-events": "bundle.events:EventReader",
        "bundle-payloads": "bundle.payloads:PayloadReader",
        "exec": "stream.exec:ExecReader",
        "app-server": "stream.server:ServerReader",
    }

    ruling = lazy("rulings:of")
    is_present = lazy("settings.settings:is_present")
    plans = lazy("settings.settings:plans")
    obstacles = lazy("settings.settings:obstacles")
    launch = lazy("launch:prepare")
    request = lazy("request.requests:of")
    splitter = lazy("stream.stream:StreamSplitter")

    def history_folders(self) -> list[Path]:
        from provevi.agents.codex.settings import settings

        return [settings.home() / "sessions", settings.home() / "archived_sessions"]

    def may_own(self, path: str) -> bool:
        return path.endswith((".jsonl", ".jsonl.zst")) or files.may_own(path)

    def identify(self, path: Path, lines: Iterator[bytes]) -> SessionFile | None:
        from provevi.agents.codex.lines import decode
        from provevi.agents.codex.threads import Thread

        if files.may_own(str(path)):
            return files.identify(path)
        name = path.name.removesuffix(".zst")
        named = _ROLLOUT_NAME.fullmatch(name)
        thread, found = named[1] if named else name.removesuffix(".jsonl"), None
        for data in islice(lines, LINES_TO_TRY if name.startswith("rollout-") else 1):
            if named:  # The name is enough, since a new format must be kept too.
                found = SessionFile("rollout", name, thread)
            with suppress(Unreadable):
                line, payload = decode(data)
                if line.type == "session_meta" and (named or not line.bare or payload.git):
                    session = Thread.from_meta(payload, thread).session
                    return SessionFile("rollout", name, session)
                if line.type in ENVELOPES and not line.bare:
                    return SessionFile("rollout", name, thread)
        return found

    def claims_hook(self, payload: bytes) -> bool:
        head = common.hook_head(_HOOK_HEAD, payload)
        path = common.session_path(head.transcript_path)
        return bool(head.notified or (path and path.name.startswith("rollout-")))

    def hook_context(self, payload: bytes) -> HookContext:
        head = common.hook_head(_HOOK_HEAD, payload)
        session, thread = head.session_id or head.notified, head.agent_id
        paths = map(common.session_path, (head.transcript_path, head.agent_transcript_path))
        return HookContext(
            session,
            head.cwd,
            tuple(filter(None, paths)),
            thread=thread,
            starts=head.hook_event_name == "SessionStart",
            forked=head.source == "fork",
            alone=bool(head.notified),
        )

    def model_urls(self, variables: Mapping[str, str]) -> dict[str, str]:
        from provevi.agents.codex.settings import places

        urls: dict[str, Any] = {"openai": variables.get("OPENAI_BASE_URL")}
        for layer in places.layers().values():
            urls["openai"] = layer.get("openai_base_url", urls["openai"])
            for name in table(layer, "model_providers"):
                urls[name] = table(layer, "model_providers", name).get("base_url", urls.get(name))
        return {name: url for name, url in urls.items() if isinstance(url, str)}

    def owns_telemetry(self, resource: Mapping[str, Any], scope: str) -> bool:
        service = str(resource.get("service.name")).lower()
        return scope.startswith("codex_otel") or bool(_SERVICE.match(service))

    def telemetry_session(self, attributes: Mapping[str, Any]) -> str | None:
        """This is a thread, which may be a part of another's session."""
        named = map(attributes.get, ("conversation.id", "sender_thread_id", "thread_id"))
        return next((thread for thread in named if thread and isinstance(thread, str)), None)

    inbox_folders = staticmethod(files.folders)
