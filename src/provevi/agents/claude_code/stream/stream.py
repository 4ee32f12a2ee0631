"""Take apart `stream-json`, which is also what both SDKs hand a program."""

from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Raw, Struct

from provevi.agents import common, streams
from provevi.agents.claude_code import settings
from provevi.agents.claude_code.stream import sdk
from provevi.agents.streams import Deltas, Line, Splitter, text_or_none
from provevi.errors import Unreadable
from provevi.model.records import parse

# What a program puts into the messages that it sends, before it knows the session.
NO_SESSION = ("", "default")

_ACCOUNT = streams.members_named("email", "organization", "accessToken")


class Head(Struct, gc=False):
    """Any type will do, since a delta that isn't recognised isn't joined."""

    type: Any = None
    session_id: Any = None
    cwd: Any = None
    parent_tool_use_id: Any = None
    event: Any = None
    hook_event_name: Any = None
    transcript_path: Any = None


_HEAD = msgspec.json.Decoder(Head | list[Raw])


class StreamSplitter(Splitter):
    format = "stream"

    def __init__(self) -> None:
        super().__init__()
        self._deltas = Deltas()
        self._transcripts: dict[str, Path] = {}  # A program may keep them in a folder of its own.

    def sort(self, line: Line) -> Iterator[Line]:
        try:
            head = parse(_HEAD, line.data)
        except Unreadable:
            head = Head()
        if isinstance(head, Head):
            yield from self._sort(line, head)
        elif head and all(bytes(message)[:1] == b"{" for message in head):
            for message in head:  # `--output-format json --verbose` prints them as one list.
                yield from self.sort(Line(bytes(message)))
        else:
            yield line

    def held(self) -> list[Line]:
        return self._deltas.close()

    def files(self, sessions: Collection[str]) -> list[Path]:
        found = {self._transcripts[name] for name in sessions if name in self._transcripts}
        names = [f"{session}.jsonl" for session in sessions if session.replace("-", "").isalnum()]
        with suppress(OSError):
            for project in (settings.config_folder() / "projects").iterdir():
                found.update(project / name for name in names)
        return [path for file in sorted(found) for path in (file, file.with_suffix(""))]

    def encode(self, message: object) -> bytes:
        return super().encode(sdk.as_sent(message))

    def _sort(self, line: Line, head: Head) -> Iterator[Line]:
        if head.session_id not in NO_SESSION:
            line.session = text_or_none(head.session_id)
        if folder := text_or_none(head.cwd):
            line.folders = (folder,)
        if head.hook_event_name and not head.type:
            line.is_hook = True
            if line.session and (path := common.session_path(text_or_none(head.transcript_path))):
                self._transcripts[line.session] = path
        elif head.type in (None, "control_response"):
            streams.withhold(_ACCOUNT, line)
        if isinstance(head.event, dict):
            yield from self._event(line, str(head.parent_tool_use_id), head.event)
        else:
            yield line

    def _event(self, line: Line, thread: str, event: dict[str, Any]) -> Iterator[Line]:
        line.session = line.session or self.session
        kind, delta = event.get("type"), event.get("delta")
        block = line.session, thread, str(event.get("index"))
        if kind == "content_block_delta" and isinstance(delta, dict):
            for name, text in delta.items():
                if name != "type" and isinstance(text, str):
                    self._deltas.add((*block, name), line, ("event", "delta", name), text)
                    return
        elif kind == "content_block_stop":
            yield from self._deltas.close(*block)
        elif kind in ("message_start", "message_stop"):
            yield from self._deltas.close(line.session, thread)
        yield line
