"""What a run has seen. It is kept in the run's folder, since hooks may come by other processes."""

import os
from collections.abc import Iterable
from contextlib import suppress
from functools import lru_cache
from itertools import count
from pathlib import Path

import msgspec
from msgspec import Struct

from provevi.home import RunHome, open_private
from provevi.model.records import Origin, Route

NOTES = "notes.jsonl"
FIRINGS = "firings"


class Session(Struct, frozen=True, tag=True):
    agent: str
    id: str
    route: Route


class File(Struct, frozen=True, tag=True):
    path: str


_NOTES = msgspec.json.Decoder(Session | File)


def note_session(home: RunHome, origin: Origin) -> None:
    if origin.session:
        _append(home.folder, Session(origin.agent, origin.session, origin.route))


def note_files(home: RunHome, paths: Iterable[Path]) -> None:
    for path in paths:
        _append(home.folder, File(str(path)))


def read(home: RunHome) -> tuple[list[Session], list[str]]:
    """Return the sessions in the order in which they came, and the files that hooks named."""
    notes: dict[Session | File, None] = {}
    with suppress(FileNotFoundError), open(home.folder / NOTES, "rb") as file:
        for line in file:
            with suppress(msgspec.DecodeError):  # It is being written.
                notes[_NOTES.decode(line)] = None
    sessions = [note for note in notes if isinstance(note, Session)]
    return sessions, [note.path for note in notes if isinstance(note, File)]


def event_id(home: RunHome, hook: str, firing: bytes, payload: bytes) -> bytes:
    """Return one id for the firings of an event, as the run's hook and `setup`'s both get it.

    Payloads repeat, so the id says how often this hook has sent this one before.
    """
    content = home.digest("payload", payload).hex()
    name = home.digest("firing", f"{hook} {content}".encode()).hex()
    with suppress(FileNotFoundError):  # The run has just ended.
        for number in count():
            mark = home.folder / FIRINGS / f"{name}.{number}"
            with suppress(FileExistsError):
                mark.symlink_to(firing.hex())
            if os.readlink(mark) == firing.hex():
                return home.digest("event", f"{home.run} {content} {number}".encode())
    return firing


@lru_cache(4096)
def _append(folder: Path, note: Session | File) -> None:
    with suppress(FileNotFoundError), open(folder / NOTES, "ab", opener=open_private) as file:
        file.write(msgspec.json.encode(note) + b"\n")
