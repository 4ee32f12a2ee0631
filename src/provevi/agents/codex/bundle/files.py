"""The files of a trace bundle: a manifest, a log of events, and the payloads that those name.

Payloads lie in compressed shards or, in other versions, each in a file of its own.
"""

import os
import re
import struct
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import BinaryIO

import msgspec

from provevi import limits
from provevi.agents.adapter import Frame, Reader, SessionFile
from provevi.errors import UnknownRecord, Unreadable
from provevi.model.facts import Fact, SessionFact
from provevi.model.records import Origin, Record, parse

EVENTS = "trace.jsonl"
MANIFEST = "manifest.json"
NEWEST_SCHEMA = 3
LAST_EVENT = b'"type":"recording_completed"'

_OWN_NAME = re.compile(rf"/({EVENTS}|trace-[^/]+/{MANIFEST}|payloads/\d+\.(zst|json))$")
_PAYLOAD_ID = re.compile(rb"[\w:.-]+")
_LENGTHS = struct.Struct("<HQ")  # Of a payload's id, and of its body.


class Manifest(msgspec.Struct):
    trace_id: str
    root_thread_id: str
    schema_version: int = 0


_MANIFEST = msgspec.json.Decoder(Manifest)
_ANY = msgspec.json.Decoder(msgspec.Raw)


class ManifestReader(Reader):
    def read(self, record: Record) -> list[Fact | SessionFact]:
        if (version := parse(_MANIFEST, record.data).schema_version) > NEWEST_SCHEMA:
            raise UnknownRecord(f"unknown version of trace bundle: {version}")
        return []


def may_own(path: str) -> bool:
    return bool(_OWN_NAME.search(path))


def identify(path: Path) -> SessionFile | None:
    is_payload = path.name not in (EVENTS, MANIFEST)
    with (
        suppress(OSError, Unreadable),
        open(path.parents[is_payload] / MANIFEST, "rb") as file,
    ):
        manifest = parse(_MANIFEST, file.read(limits.MIB))
        name, session = f"{manifest.trace_id}/{path.name}", manifest.root_thread_id
        if is_payload:
            frames = _frames if path.suffix == ".zst" else partial(_single, path.stem)
            return SessionFile("bundle-payloads", name, session, route="body", frames=frames)
        if path.name == MANIFEST:
            return SessionFile("bundle-manifest", name, session, whole=True, route="body")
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
        name, end = file.read(id_bytes), file.tell() + body_bytes
        if not _PAYLOAD_ID.fullmatch(name):
            return  # It is framed in some other way.
        data = file.read(min(body_bytes, limits.RECORD_BYTES))
        if file.seek(min(end, 2**62)) < end:
            return
        yield Frame(name.decode(), data, body_bytes if body_bytes > len(data) else None)


def _single(number: str, file: BinaryIO) -> Iterator[Frame]:
    """Yield the payload that fills a file, once it is all there."""
    data = file.read(limits.RECORD_BYTES)
    if len(data) == limits.RECORD_BYTES and (size := file.seek(0, os.SEEK_END)) > len(data):
        yield Frame(f"raw_payload:{number}", data, size)
        return
    with suppress(Unreadable):
        parse(_ANY, data)
        yield Frame(f"raw_payload:{number}", data)
