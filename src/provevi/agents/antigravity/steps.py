"""The steps of a transcript, and what their texts say."""

import re
from contextlib import suppress
from typing import Any

import msgspec
from msgspec import Struct

from provevi.agents import common
from provevi.agents.common import Position
from provevi.errors import Unreadable
from provevi.model.facts import Fact, Status, summarise
from provevi.model.records import ANY, parse

# The argument that says most about a call, in order of preference.
HEADLINES = (
    *("CommandLine", "TargetFile", "AbsolutePath", "DirectoryPath", "Query", "Pattern", "Url"),
    *("query", "Role", "Message", "toolSummary"),
)

_MESSAGE = re.compile(r"^\[Message\] timestamp=\S+ sender=(\S+) [^\n]*?\bcontent=", re.MULTILINE)
_TIMES = re.compile(r"Created At: \S+\n?(?:Completed At: (\S+)\n?)?")
_EXIT = re.compile(r"\s*(?:The c|C)ommand (?:exited with code|failed with exit code:) (-?\d{1,10})")
_DENIAL = re.compile(r"Encountered error in step[^\n]*\bdenied (?:by pre-tool hook|permission)")
_CHILD = re.compile(rf'"conversationId":\s*"({common.UUID.pattern})"')
_SETTING = re.compile(r"`Model Selection` from [^\n]{1,80}? to ([^\n]{1,80}?)\.(?:\s|$)")


class Call(Struct):
    name: str | None = None
    args: Any = None

    def to_fact(self, key: str, session: str) -> Fact:
        fact = common.tool_call("", session, self.name, self.args)
        fact.key, fact.details = key, None
        if headline := next(filter(None, map(self.argument, HEADLINES)), None):
            fact.summary = summarise(headline)
        return fact

    def argument(self, name: str) -> str | None:
        value = self.args.get(name) if isinstance(self.args, dict) else None
        return value if isinstance(value, str) else None

    def decode_arguments(self) -> None:
        """The short transcript encodes each a second time, and may cut it."""
        for name in self.args if isinstance(self.args, dict) else ():
            with suppress(Unreadable):
                if text := self.argument(name):
                    self.args[name] = parse(ANY, text.encode())


class Step(Struct):
    step_index: Position
    type: str
    source: str | None = None
    status: str | None = None
    created_at: str | None = None
    content: str | None = None
    thinking: str | None = None
    error: Any = None
    tool_calls: list[Call] | None = None
    model: str | None = None
    input_tokens: common.Count = None
    cache_read_tokens: common.Count = None
    output_tokens: common.Count = None

    @property
    def text(self) -> str:
        return self.content or common.text_of(self.error)

    @property
    def at_ms(self) -> int | None:
        return common.time_ms(self.created_at)

    @property
    def outcome(self) -> Status | None:
        if self.status == "ERROR":
            return "denied" if _DENIAL.match(self.result[0]) else "error"
        if self.status == "CANCELED":
            return "interrupted"
        return "ok" if self.status in ("DONE", None) else None

    @property
    def request(self) -> tuple[str, str | None]:
        """What the user wrote, and the model that they have just chosen, by its label."""
        request, end, metadata = self.text.rpartition("</USER_REQUEST>")
        if not end:
            return self.text, None
        setting = _SETTING.search(metadata)
        return request.split("<USER_REQUEST>", 1)[-1].strip(), setting and setting[1]

    @property
    def message(self) -> tuple[str, str] | None:
        """Its sender and its text, if it is a message from another conversation or a task."""
        if self.type != "SYSTEM_MESSAGE" or not (found := _MESSAGE.search(self.text)):
            return None
        return found[1], self.text[found.end() :].rstrip().removesuffix("</SYSTEM_MESSAGE>").strip()

    @property
    def parent(self) -> str | None:
        """A subagent's conversation opens with a message from the one that started it."""
        message = self.message if self.step_index == 0 else None
        return message[0] if message and common.UUID.fullmatch(message[0]) else None

    @property
    def result(self) -> tuple[str, int | None]:
        """A tool's output, and when it ended."""
        times = _TIMES.match(self.text)
        return (self.text[times.end() :], common.time_ms(times[1])) if times else (self.text, None)

    @property
    def exit_status(self) -> int | None:
        found = _EXIT.match(self.result[0])
        return int(found[1]) if found else None

    @property
    def children(self) -> list[str]:
        return _CHILD.findall(self.text)


_STEP = msgspec.json.Decoder(Step, strict=False)


def decode(data: bytes) -> Step:
    return parse(_STEP, data)
