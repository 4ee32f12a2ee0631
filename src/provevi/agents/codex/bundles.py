"""The files of a trace bundle: a log of events, and shards with the payloads that those name."""

import os
import re
import struct
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

import msgspec

from provevi import limits
from provevi.agents.adapter import Frame, SessionFile
from provevi.errors import Unreadable
from provevi.model.records import Origin, parse

EVENTS = "trace.jsonl"
LAST_EVENT = b'"type":"recording_completed"'

_OWN_NAME = re.compile(rf"/({EVENTS}|payloads/\d+\.zst)$")
_LENGTHS = struct.Struct("<HQ")  # Of a payload's id, and of its body.


class Manifest(msgspec.Struct):
    trace_id: str
    root_thread_id: str


_MANIFEST = msgspec.json.Decoder(Manifest)


def may_own(path: str) -> bool:
    return bool(_OWN_NAME.search(path))


def identify(path: Path) -> SessionFile | None:
    is_shard = path.name != EVENTS
    with (
        suppress(OSError, Unreadable),
        open(path.parents[is_shard] / "manifest.json", "rb") as file,
    ):
        manifest = parse(_MANIFEST, file.read(limits.MIB))
        name, session = f"{manifest.trace_id}/{path.name}", manifest.root_thread_id
        if is_shard:
            return SessionFile("bundle-payloads", name, session, route="body", frames=_frames)
        return SessionFile("bundle-events", name, session, route="body")
    return None


def payload_key(origin: Origin, payload_id: str) -> str:
    return f"{origin.source.partition('/')[0]}:{payload_id}"


def folders(inbox: Path) -> Iterator[tuple[Path, bool]]:
    for folder in sorted(inbox.glob("trace-*/")):
        end = b""
        with suppress(OSError), open(folder / EVENTS, "rb") as file:
            file.seek(max(0, file.seek(0, os.SEEK_END) - 100))
            end = file.read()
        yield folder, LAST_EVENT in end


def _frames(file: BinaryIO) -> Iterator[Frame]:
    while len(head := file.read(_LENGTHS.size)) == _LENGTHS.size:
        id_bytes, body_bytes = _LENGTHS.unpack(head)
        name, end = file.read(id_bytes).decode(errors="replace"), file.tell() + body_bytes
        data = file.read(min(body_bytes, limits.RECORD_BYTES))
        if file.seek(min(end, 2**62)) < end:
            return
        yield Frame(name, data, body_bytes if body_bytes > len(data) else None)
