"""Recognise Claude Code's files, and read the two kinds that aren't transcripts."""

import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice, takewhile
from pathlib import Path, PurePosixPath
from typing import Any

import msgspec
from msgspec import Struct

from provevi.agents import common
from provevi.agents.adapter import Reader, SessionFile
from provevi.agents.claude_code import keys
from provevi.errors import Unreadable
from provevi.model.facts import Fact, SessionFact
from provevi.model.records import Record, parse

LINES_TO_TRY = 200

_OWN_NAME = re.compile(r"\.jsonl(\.record)?$|/agent-[^/]+\.meta\.json$|/tool-results/[^.][^/]*$")
_TRANSCRIPT_NAME = re.compile(r"([0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|agent-[\w-]+)\.jsonl")


class Sample(Struct, rename={"session": "sessionId", "parent": "parentUuid", "leaf": "leafUuid"}):
    type: Any = None
    session: Any = None
    session_id: Any = None
    parent: msgspec.Raw = msgspec.Raw()
    leaf: Any = None
    message: msgspec.Raw = msgspec.Raw()

    def is_transcript(self) -> bool:
        if self.session_id and not self.session:
            return False  # The JSON stream has the same messages, with other counts.
        if self.type in ("user", "assistant"):
            return bytes(self.message)[:1] == b"{"
        opening = ("queue-operation", "file-history-snapshot", "permission-mode")
        return bool(self.type and (self.parent or self.leaf or self.type in opening))


_SAMPLE = msgspec.json.Decoder(Sample)


def may_own(path: str) -> bool:
    return bool(_OWN_NAME.search(path))


def identify(path: Path, lines: Iterator[bytes]) -> SessionFile | None:
    above = takewhile(lambda up: up.name != "projects", path.parents)
    session = next(
        (up.parent.name for up in above if up.name in ("subagents", "tool-results")), None
    )
    if path.parent.name == "tool-results":
        return SessionFile("tool-output", f"{session}/{path.name}", session, whole=True)
    if path.name.endswith(".meta.json") and session:
        return SessionFile("subagent", f"{session}/{path.name}", session, whole=True)
    name, recognised = f"{session}/{path.name}" if session else path.name, False
    # Where the agent keeps transcripts, the name is enough: a new format must be kept too.
    in_place = bool(session) or path.parent.parent.name == "projects"
    for line in islice(lines, LINES_TO_TRY):
        recognised = recognised or bool(in_place and _TRANSCRIPT_NAME.fullmatch(path.name))
        with suppress(Unreadable):
            sample = parse(_SAMPLE, line)
            is_named = bool(sample.type) and sample.session == path.stem
            recognised = recognised or sample.is_transcript() or is_named
            if recognised and isinstance(sample.session, str):
                return SessionFile("transcript", name, sample.session)
    return SessionFile("transcript", name, session or path.stem) if recognised else None


class SubagentNote(Struct, rename="camel"):
    agent_type: str | None = None
    tool_use_id: str | None = None
    parent_agent_id: str | None = None


_NOTE = msgspec.json.Decoder(SubagentNote)


class SubagentReader(Reader):
    def read(self, record: Record) -> list[Fact | SessionFact]:
        note, session = parse(_NOTE, record.data), record.origin.session or ""
        name = PurePosixPath(record.origin.source).name
        agent_id = name.removeprefix("agent-").removesuffix(".meta.json")
        fact = Fact("subagent", keys.subagent(session, agent_id), session, supporting=True)
        fact.name = note.agent_type
        fact.parent = note.tool_use_id and common.tool_key(note.tool_use_id)
        fact.thread = note.parent_agent_id and keys.subagent(session, note.parent_agent_id)
        return [fact]


class ToolOutputReader(Reader):
    def read(self, record: Record) -> list[Fact | SessionFact]:
        key, session = keys.output_file(record.origin.name or ""), record.origin.session or ""
        text = record.data.decode(errors="replace")
        return [Fact("tool_call", key, session, supporting=True, texts=(("output", text),))]
