"""The adapter. Codex is recorded from its files alone, so it needs no registration."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path
from urllib.parse import unquote

from provevi.agents import common
from provevi.agents.adapter import Adapter, Reader, SessionFile
from provevi.agents.codex import settings
from provevi.agents.streams import Splitter
from provevi.errors import Unreadable
from provevi.model.launches import Launch, Run
from provevi.model.plans import Plan, Scope, Wiring
from provevi.model.records import Route

LINES_TO_TRY = 200
ENVELOPES = ("session_meta", "turn_context", "response_item", "event_msg", "token_usage_record")

_TAGGED_FOLDER = re.compile(rb"<cwd>([^<]{1,4096})</cwd>")
_ROLLOUT_NAME = re.compile(r"rollout-[\dT-]{19}-([0-9a-f-]{36})[\w-]*\.jsonl")


class Codex(Adapter):
    id = "codex"
    title = "Codex"
    version = 1
    provider = "openai"
    variables = ("CODEX_HOME",)
    reports: Mapping[Route, str] = {
        "file": "prompts, model calls with usage, tool calls and those inside them, subagents",
    }
    gaps: Mapping[Route, tuple[str, ...]] = {
        "file": (
            "reasoning, but for its summary",
            "command output past 64 KiB",
            "inner calls that never ran",
            "the title call, failed attempts and ephemeral sessions",
        ),
    }

    def working_folders(self, lines: bytes) -> set[str]:
        """A command's folder is a URL, and the first format names its own inside a message."""
        tagged = {found.decode(errors="replace") for found in _TAGGED_FOLDER.findall(lines)}
        return tagged | {
            unquote(folder.removeprefix("file://")) if folder.startswith("file://") else folder
            for folder in common.working_folders(lines)
        }

    def reader(self, format: str) -> type[Reader]:
        from provevi.agents.codex import rollout, stream

        readers: dict[str, type[Reader]] = {"rollout": rollout.RolloutReader}
        return (readers | stream.READERS)[format]

    def history_folders(self) -> list[Path]:
        return [settings.home() / "sessions", settings.home() / "archived_sessions"]

    def may_own(self, path: str) -> bool:
        return path.endswith((".jsonl", ".jsonl.zst"))

    def identify(self, path: Path, lines: Iterator[bytes]) -> SessionFile | None:
        from provevi.agents.codex.lines import decode
        from provevi.agents.codex.threads import Thread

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
                    return SessionFile("rollout", name, session, continues=payload.forked_from_id)
                if line.type in ENVELOPES and not line.bare:
                    return SessionFile("rollout", name, thread)
        return found

    def plans(
        self,
        wiring: Wiring,
        scope: Scope,
        project: Path,
        events: Sequence[str] = (),
        keep_days: int | None = None,
    ) -> list[Plan]:
        return settings.plans(wiring, scope, project, events, keep_days)

    is_present = staticmethod(settings.is_present)
    obstacles = staticmethod(settings.obstacles)

    def launch(self, run: Run) -> Launch:
        from provevi.agents.codex import launch

        return launch.prepare(run)

    def splitter(self) -> Splitter:
        from provevi.agents.codex import stream

        return stream.splitter()
