"""Rebuild a request from its `api-request` line, which names each message by a hash.

A message is in a blob line, or else is a run of ordinary lines of one role. A run from which a
secret was removed no longer has its hash, and is found by its place among the others.
"""

from collections.abc import Iterator
from contextlib import suppress
from copy import copy
from itertools import islice
from typing import Any

from msgspec import Struct

from provevi.agents import blocks
from provevi.agents.claude_code import hashes
from provevi.agents.claude_code.request import splitting
from provevi.agents.claude_code.request.lines import Line, decode, decoded
from provevi.agents.requests import Kept, Request, Trail
from provevi.model.records import OBJECT, parse
from provevi.model.wording import count

FIRST_LINES = 2000
LATE_LINES = 200  # A request's line can overtake those of its last messages.
PLACEHOLDER = b"[REDACTED:"

Message = dict[str, Any]


class Run(Struct):
    message: Message
    is_redacted: bool = False
    follows_secret: bool = False  # Erasing one also hides the hashes that it can't vouch for.


def rebuild(trail: Trail, kept: Kept) -> Request | None:
    """Read back only as far as it takes, which is rarely past a compaction."""
    sent, earlier = decode(kept), decoded(trail.before(kept))
    lines, wanted = [sent, *_late(trail, kept)], FIRST_LINES
    while True:
        more = list(islice(earlier, wanted))
        lines, is_all = more[::-1] + lines, len(more) < wanted
        names, shape = _names(sent, lines), _shape(sent, lines)
        if names is not None and (shape or is_all):
            found = Messages(lines, is_all)
            if is_all or all(name in found.named for name in names):
                return _request(sent, shape, names, found)
        if is_all:
            return None
        wanted *= 4


class Messages:
    """The messages that some lines hold, by their hashes."""

    def __init__(self, lines: list[Line], from_start: bool) -> None:
        self._runs: list[Run] = []
        self._ends: dict[str | None, int] = {}  # For each request, how many runs came before it.
        self._join(lines)
        if self._runs and not from_start:
            self._runs[0] = Run({"role": None, "content": []})  # It may have begun earlier.
        digests = [hashes.digest(run.message) for run in self._runs]
        self.named: dict[str | None, Message] = {
            name: run.message for name, run in zip(digests, self._runs, strict=True)
        }
        for line in lines:
            if line.type == "api-request-blob":
                self.named[line.hash] = parse(OBJECT, line.message)
        self.guessed: set[str] = set()
        for line in lines:
            if line.type == "api-request" and not self.named.keys() >= set(line.tail):
                self._place(line)

    def _join(self, lines: list[Line]) -> None:
        runs, is_sent, has_secret = self._runs, False, False
        answered: set[str] = set()
        for line in lines:
            is_redacted = PLACEHOLDER in bytes(line.message)
            has_secret |= is_redacted
            if line.type == "api-request":
                self._ends[line.id], is_sent = len(runs), True
            if not (said := line.said):
                continue
            if line.request_ref and line.request_ref not in answered:
                answered.add(line.request_ref)
                self._ends[line.request_ref] = len(runs)
            if not runs or runs[-1].message["role"] != line.type:
                runs.append(Run({"role": line.type, "content": []}))
            elif is_sent:  # It may have gone out as it was, too.
                content = list(runs[-1].message["content"])
                runs.append(Run({"role": line.type, "content": content}, runs[-1].is_redacted))
            runs[-1].message["content"] += said.content
            runs[-1].is_redacted |= is_redacted
            runs[-1].follows_secret, is_sent = has_secret, False

    def _place(self, request: Line) -> None:
        """Walk back through a request's new messages, and the runs before it, in step."""
        runs, end, role = self._runs, self._ends[request.id], "assistant"
        for name in reversed(request.tail):
            if message := self.named.get(name):
                if message.get("role") in ("user", "assistant"):
                    role, end = message["role"], self._start_of(message, end)
                continue
            while end and runs[end - 1].message["role"] == role:
                end -= 1
            if not end or not (run := runs[end - 1]).message["role"]:
                return
            self.named[name], role, end = run.message, run.message["role"], end - 1
            if not run.follows_secret:
                self.guessed.add(name)

    def _start_of(self, message: Message, end: int) -> int:
        """A blob is a run with additions, so they share a tool call or a text, if it is one."""
        own = _marks(message)
        for at in range(end - 1, max(-1, end - LATE_LINES), -1):
            run = self._runs[at].message
            if run is message or (run["role"] == message["role"] and own & _marks(run)):
                return at
        return end


def _marks(message: Message) -> set[str]:
    marks = set()
    for block in blocks.listed(message.get("content")):
        match block:
            case {"id": str(mark)} | {"tool_use_id": str(mark)} | {"text": str(mark)} | str(mark):
                marks.add(mark.strip())
    return marks


def _late(trail: Trail, kept: Kept) -> Iterator[Line]:
    """Yield the lines up to the answer, or the next request."""
    sent = decode(kept).id
    for line in islice(decoded(trail.after(kept)), LATE_LINES):
        if line.type == "api-request":
            return
        yield line
        if line.request_ref == sent:
            return


def _names(sent: Line, lines: list[Line]) -> list[str] | None:
    """Each request keeps the first hashes of its base. Return None if a base isn't here."""
    requests = {line.id: line for line in lines if line.type == "api-request"}
    pieces, keep, base = [sent.tail], sent.keep, sent.base
    while keep > 0:
        if not (line := requests.pop(base, None)):
            return None
        pieces.append(line.tail[: max(0, keep - line.keep)])
        keep, base = min(keep, line.keep), line.base
    return [name for piece in reversed(pieces) for name in piece]


def _shape(sent: Line, lines: list[Line]) -> Message | None:
    found = (line for line in lines if line.shape and line.shape_hash == sent.shape_hash)
    return next((parse(OBJECT, line.shape) for line in found), None)


def _request(sent: Line, shape: Message | None, names: list[str], found: Messages) -> Request:
    body = (parse(OBJECT, sent.params) if sent.params else {}) | (shape or {})
    body["messages"] = [found.named.get(name) for name in names]
    for mark in sent.cache_control:
        with suppress(LookupError, TypeError):
            target: Any = body
            for step in mark.path:
                target[step] = copy(target[step])  # A message may also be in another place.
                target = target[step]
            if mark.path:
                target["cache_control"] = mark.value
    lacks = [] if shape else ["the system prompt and the tools, whose line is missing"]
    if missing := body["messages"].count(None):
        body["messages"] = list(filter(None, body["messages"]))
        lacks.append(f"{count(missing, 'message')} that the transcript names but doesn't hold")
    if guessed := len(found.guessed.intersection(names)):
        lacks.append(f"proof of {count(guessed, 'message')}, found by place as no hash fits")
    request = splitting.describe(body, "partial" if lacks else "rebuilt")
    request.lacks = lacks
    return request
