"""Take apart `exec --json`, which is also what the SDK hands a program, and app-server traffic."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from provevi import limits
from provevi.agents import streams
from provevi.agents.codex import lines
from provevi.agents.codex.lines import member
from provevi.agents.codex.settings import settings
from provevi.agents.codex.threads import Thread
from provevi.agents.streams import Deltas, Line, Splitter, text_or_none
from provevi.errors import Unreadable
from provevi.model.records import parse

EXEC, SERVER = "exec", "app-server"

MOST_REMEMBERED = 1000
LIFETIMES = ("turn", "command", "realtime")

# In messages about no thread. Nothing can tell which secrets are in the ones with Base64.
_PRIVATE = streams.members_named(
    r"\w*(?:[aA]ccountId|[uU]serId|[eE]mail|[tT]oken|[aA]piKey|[aA]ccessKey(?:Id)?|Base64)",
    r"\w*(?:account_id|workspace_id|[pP]airingCode)",
    *("authUrl", "authorizationUrl", "userCode", "installationId", "workspaceName", "credentialId"),
)


class Head(Struct, gc=False):
    type: Any = None
    thread_id: Any = None
    method: Any = None
    id: Any = None
    params: Any = None
    result: Any = None


_HEAD = msgspec.json.Decoder(Head)


class StreamSplitter(Splitter):
    format = EXEC

    def __init__(self) -> None:
        super().__init__()
        self._deltas = Deltas()
        self._in_turn = False
        self._sessions: dict[str, str] = {}  # Of each thread.
        self._turns: dict[str, str] = {}  # The session of each turn that a subagent may serve.
        self._asked: dict[str, str] = {}  # The session of each request, by its id.
        self._strays: dict[
            str, list[Line]
        ] = {}  # Of threads that may yet turn out to be subagents.

    def sort(self, line: Line) -> Iterator[Line]:
        try:
            head = parse(_HEAD, line.data)
        except Unreadable:
            head = Head()
        if head.method or head.id is not None:
            line.format = SERVER
            yield from self._message(line, head)
        elif head.type:
            line.format, line.session = EXEC, text_or_none(head.thread_id)
            if line.session:
                yield from self._cut_turn()
            elif str(head.type).startswith("turn."):
                self._in_turn = head.type == "turn.started"
            yield line
        else:
            streams.withhold(_PRIVATE, line)
            line.placeless = self.format == SERVER
            yield line

    def held(self) -> Iterator[Line]:
        yield from self._cut_turn()
        for thread in list(self._strays):
            yield from self._settle(thread, thread)
        yield from self._deltas.close()

    def files(self, sessions: Collection[str]) -> list[Path]:
        folders = (settings.home() / name for name in ("sessions", "archived_sessions"))
        rollouts = [path for folder in folders for path in folder.rglob("rollout-*")]
        own = {path for path in rollouts if any(session in path.name for session in sessions)}
        # A name starts with its time, and a subagent's holds only its own id.
        first = min((path.name for path in own), default="~")
        later = (path for path in rollouts if path.name > first and path not in own)
        return sorted(own) + [path for path in later if _session_of(path) in sessions]

    def is_two_way(self, command: Sequence[str]) -> bool:
        return SERVER in command

    def _cut_turn(self) -> Iterator[Line]:
        """An empty record tells the reader that a run was killed in its turn."""
        if self._in_turn:
            self._in_turn = False
            yield Line(b"", format=EXEC)

    def _message(self, line: Line, head: Head) -> Iterator[Line]:
        method, body = str(head.method or ""), head.params or head.result
        about = member(body, "thread")
        thread = text_or_none(member(body, "threadId") or member(about, "id"))
        if not thread:
            streams.withhold(_PRIVATE, line)
            line.placeless = True
            line.session = None if method else self._asked.pop(str(head.id), None)
        else:
            places = (body, about, member(body, "item"), member(body, "threadSettings"))
            line.folders = tuple(filter(None, (text_or_none(member(at, "cwd")) for at in places)))
            line.continues = text_or_none(member(about, "forkedFromId"))
            yield from self._learn(thread, method, body)
            line.session = self._sessions.get(thread)
            if method and head.id is not None and line.session:
                _remember(self._asked, str(head.id), line.session)
        if method.endswith("elta") and isinstance(member(body, "delta"), str):
            owner = body.get("itemId") or body.get("requestId")
            part = body.get("summaryIndex"), body.get("contentIndex"), body.get("role")
            line.session = line.session or thread
            key = thread, _lifetime(method), str(owner), method, str(part)
            self._deltas.add(key, line, ("params", "delta"), body["delta"])
            return
        yield from self._ended_texts(thread, method, head, body)
        if thread and not line.session:
            strays = self._strays.setdefault(thread, [])
            strays.append(line)
            if len(strays) > MOST_REMEMBERED:
                yield from self._settle(thread, thread)
        else:
            yield line

    def _learn(self, thread: str, method: str, body: Any) -> Iterator[Line]:
        """Only a root thread announces itself. A subagent's is known by who started it."""
        turn, item = member(body, "turn"), member(body, "item")
        if thread not in self._sessions:
            if about := member(body, "thread"):
                yield from self._settle(thread, text_or_none(member(about, "sessionId")) or thread)
            elif turn or item or method == "turn/start":
                root = self._turns.get(str(member(turn, "rootTurnId")))
                yield from self._settle(thread, root or thread)
        if method == "turn/started" and (session := self._sessions.get(thread)):
            _remember(self._turns, str(member(turn, "id")), session)
        if member(item, "kind") == "started":
            children = [member(item, "agentThreadId")]
        else:
            children = member(item, "tool") == "spawnAgent" and member(item, "receiverThreadIds")
        for child in filter(text_or_none, children if isinstance(children, list) else ()):
            if child not in self._sessions:
                yield from self._settle(child, self._sessions[thread])

    def _settle(self, thread: str, session: str) -> Iterator[Line]:
        self._sessions[thread] = session
        for line in self._strays.pop(thread, ()):
            line.session = session
            yield line

    def _ended_texts(self, thread: str | None, method: str, head: Head, body: Any) -> list[Line]:
        if method.endswith("item/completed"):
            item = str(member(body, "item", "id"))
            return [line for span in LIFETIMES for line in self._deltas.close(thread, span, item)]
        if method == "turn/completed":
            return self._deltas.close(thread, "turn")
        if method == "thread/realtime/closed":
            return self._deltas.close(thread, "realtime")
        return [] if method else self._deltas.close(None, "turn", str(head.id))


def _lifetime(method: str) -> str:
    """A text ends with its turn at the latest, but for these two sorts."""
    if "realtime" in method:
        return "realtime"
    return "command" if method.endswith("outputDelta") else "turn"


def _remember(recent: dict[str, str], key: str, value: str) -> None:
    recent[key] = value
    if len(recent) > MOST_REMEMBERED:
        del recent[next(iter(recent))]


def _session_of(rollout: Path) -> str | None:
    with suppress(OSError, Unreadable), open(rollout, "rb") as file:
        return Thread.from_meta(lines.decode(file.readline(limits.RECORD_BYTES))[1], "").session
    return None
