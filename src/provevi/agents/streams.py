"""What `record` needs from an agent to take its JSON stream apart."""

import re
from collections.abc import Collection, Hashable, Iterable, Iterator, Sequence
from pathlib import Path

import msgspec
from msgspec import Struct

from provevi import limits
from provevi.model.records import OBJECT, parse


class Line(Struct, gc=False):
    """A record to be. One that names no session or format gets those of the stream around it."""

    data: bytes
    session: str | None = None
    format: str | None = None
    folders: tuple[str, ...] = ()  # Where it says that the agent works.
    continues: str | None = None  # A session whose context this one starts with.
    placeless: bool = False  # It may tell of any session, an excluded one too.
    is_hook: bool = False  # The input of a hook callback, which a registered hook gets as well.
    full_bytes: int | None = None

    @property
    def size(self) -> int:
        """About what it costs in memory."""
        return len(self.data) + 200


class Splitter:
    """Sorts the lines of one stream into sessions. It may hold lines back, but loses none."""

    format = ""  # Of the lines that name none.

    def __init__(self) -> None:
        self.session: str | None = None  # The last to be named.
        self._early: list[Line] = []
        self._early_bytes = 0

    def take(self, data: bytes, full_bytes: int | None = None) -> Iterator[Line]:
        """Must cope with any bytes. `full_bytes` is the length of a line that was cut."""
        return self._place(self.sort(Line(data, full_bytes=full_bytes)))

    def finish(self) -> Iterator[Line]:
        yield from self._place(self.held())
        yield from self._release()

    def sort(self, line: Line) -> Iterable[Line]:
        """Fill in what a line says of itself, and return the lines that are ready."""
        raise NotImplementedError

    def held(self) -> Iterable[Line]:
        """Give up the lines that `sort` has kept back."""
        return ()

    def files(self, sessions: Collection[str]) -> list[Path]:
        """The files and folders in which the agent keeps these sessions."""
        return []

    def is_two_way(self, command: Sequence[str]) -> bool:
        """Whether what this command reads is a stream to record too."""
        return False

    def encode(self, message: object) -> bytes:
        """Turn what the agent's Python SDK hands a program back into a line of the stream."""
        return msgspec.json.encode(message, enc_hook=str)

    def _place(self, lines: Iterable[Line]) -> Iterator[Line]:
        for line in lines:
            self.session, self.format = line.session or self.session, line.format or self.format
            self._early.append(line)
            self._early_bytes += line.size
            if self.session or self._early_bytes > limits.STREAM_WAITING_BYTES:
                yield from self._release()

    def _release(self) -> list[Line]:
        lines, self._early, self._early_bytes = self._early, [], 0
        for line in lines:
            line.session, line.format = self.session, self.format
        return lines


class _Run(Struct):
    first: Line
    path: tuple[str, ...]
    text: bytearray
    full_bytes: int = 0


class Deltas:
    """Pieces of texts, held until each text is whole: half a secret matches no pattern.

    A whole text is recorded as the line of its first piece, with all the text in that one's place.
    """

    def __init__(self) -> None:
        self._runs: dict[tuple[Hashable, ...], _Run] = {}

    def add(self, key: tuple[Hashable, ...], line: Line, path: tuple[str, ...], text: str) -> None:
        """`key` names the whole text, and `path` leads to this piece of it in the line."""
        if not (run := self._runs.get(key)):
            run = self._runs[key] = _Run(line, path, bytearray())
        piece = text.encode()
        run.full_bytes += len(piece)
        if len(run.text) < limits.RECORD_BYTES:
            run.text += piece

    def close(self, *start: Hashable) -> list[Line]:
        """Return the texts whose keys start like this."""
        keys = [key for key in self._runs if key[: len(start)] == start]
        return [_joined(self._runs.pop(key)) for key in keys]


def _joined(run: _Run) -> Line:
    holder = whole = parse(OBJECT, run.first.data)
    for name in run.path[:-1]:
        holder = holder[name]
    if (text := run.text.decode()) != holder[run.path[-1]]:
        holder[run.path[-1]] = text
        run.first.data = msgspec.json.encode(whole)
    if run.full_bytes > len(run.text):
        run.first.full_bytes = run.full_bytes
    return run.first


def members_named(*names: str) -> re.Pattern[bytes]:
    """A pattern for `withhold`. It finds a string even if the line ends inside it."""
    return re.compile(rb'("(?:%b)"\s*:\s*")(?:[^"\\]|\\.)++' % "|".join(names).encode())


def withhold(members: re.Pattern[bytes], line: Line) -> None:
    line.data = members.sub(rb"\1[WITHHELD]", line.data)


def text_or_none(value: object) -> str | None:
    return value if value and isinstance(value, str) else None
