"""Find and recognise session files."""

import glob
import os
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from provevi.agents import common
from provevi.agents.adapter import SessionFile

LINES, DOCUMENT = "chat", "chat-document"

_WORKSPACE = re.compile(r"\*\*Workspace Directories:\*\*((?:\n +- [^\n]+)+)")


def config_folder() -> Path:
    return Path(os.path.abspath(os.environ.get("GEMINI_CLI_HOME") or Path.home()), ".gemini")


def may_own(path: str) -> bool:
    likely = "/chats/" in path or os.path.basename(path).startswith("session-")
    return likely and path.endswith((".jsonl", ".json"))


def identify(path: Path, lines: Iterator[bytes]) -> SessionFile | None:
    first = next(lines, b"")
    is_spread = first.strip(b"\xef\xbb\xbf \r\n") == b"{"
    head = b"".join((first, *islice(lines, 8 * is_spread)))[:4096]
    head, has_messages, _ = head.partition(b'"messages"')
    ids = common.ids_in(head, b"sessionId")
    # Where the agent keeps chats, the name is enough: a new format must be kept too.
    in_place = path.parent.name == "chats" and path.name.startswith("session-")
    if (len(ids) != 1 or b'"projectHash"' not in head) and not (in_place and first[-1:] == b"\n"):
        return None
    session = own = ids.pop() if len(ids) == 1 else path.stem
    chats = path.parent
    if b'"subagent"' in head and (chats.parent.name == "chats" or common.UUID.match(chats.name)):
        session, chats = chats.name, chats.parent
    whole = is_spread or bool(has_messages and path.suffix == ".json")
    return SessionFile(DOCUMENT if whole else LINES, own, session, whole, folder=_project(chats))


def of_sessions(sessions: Collection[str]) -> list[Path]:
    """Their files, and the folders of their subagents."""
    found = []
    for session in filter(common.UUID.fullmatch, sessions):
        for name in (f"session-*-{session[:8]}.json*", session):
            found += glob.glob(f"{glob.escape(str(config_folder()))}/tmp/*/chats/{name}")
    return list(map(Path, found))


def workspace(text: str) -> list[str]:
    """The folders that a session's preamble names, the project first."""
    lists = _WORKSPACE.findall(text)
    return [line.strip()[2:] for found in lists for line in found.split("\n")[1:]]


def working_folders(lines: bytes) -> set[str]:
    preambles = (line for line in lines.split(b"\n") if b'"text":"<session_context>' in line)
    texts = (line.decode(errors="replace").replace("\\n", "\n") for line in preambles)
    return {folder for text in texts for folder in workspace(text)}


def _project(chats: Path) -> str | None:
    marker = chats.parent / ".project_root"
    with suppress(OSError):
        if marker.is_file():
            with marker.open(errors="replace") as file:
                return file.read(4096).strip() or None
    return None
