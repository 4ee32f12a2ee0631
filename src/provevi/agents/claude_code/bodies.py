"""Raw request and response bodies, which the agent writes into the store's inbox.

`index.jsonl` gets a line for each answered call. It alone says whose a response is, and which
request it answers.
"""

import os
import re
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec import Struct

from provevi import limits
from provevi.agents import common
from provevi.agents.adapter import Parcel, Reader
from provevi.agents.claude_code import keys, messages
from provevi.errors import Unreadable
from provevi.model.facts import Fact, SessionFact, known
from provevi.model.records import Origin, Record, is_json_object, parse

INDEX = "index.jsonl"
SETTLE_SECONDS = 1  # For a write that began before the index was taken.
ABANDONED_SECONDS = 30  # After this, a file that is unfinished or unclaimed is recorded as it is.


class IndexLine(Struct):
    timestamp: str | None = None
    session_id: str | None = None
    query_source: str | None = None
    model: str | None = None
    request_id: str | None = None
    message_id: str | None = None
    request_file: str | None = None
    response_file: str | None = None


class Metadata(Struct):
    user_id: str = ""


class Request(Struct):
    metadata: Metadata | None = None


_INDEX_LINE = msgspec.json.Decoder(IndexLine)
_REQUEST = msgspec.json.Decoder(Request)
_RESPONSE = msgspec.json.Decoder(messages.Message)


def unpack(inbox: Path) -> Iterator[Parcel]:
    with suppress(FileNotFoundError):
        (inbox / INDEX).rename(inbox / f"{INDEX}.{os.urandom(6).hex()}")  # The agent starts anew.
    files = {path.name: path for path in inbox.iterdir() if path.is_file()}
    changed = {name: path.stat().st_mtime for name, path in files.items()}
    claimed: dict[str | None, str | None] = {}
    for name in sorted(files, key=lambda name: (not name.startswith(INDEX), changed[name])):
        if name == INDEX:
            continue
        with files[name].open("rb") as file:
            size, age = os.fstat(file.fileno()).st_size, time.time() - changed[name]
            data = file.read(size if name.startswith(INDEX) else min(size, limits.RECORD_BYTES))
        if name.startswith(INDEX):
            lines = [(line, _index_line(line)) for line in data.splitlines() if line]
            claimed |= {entry.response_file: entry.session_id for _, entry in lines}
            awaited = age < ABANDONED_SECONDS and any(e.response_file in files for _, e in lines)
            records = [_record(INDEX, line, entry.session_id) for line, entry in lines]
            yield Parcel(records, [] if awaited or age < SETTLE_SECONDS else [files[name]])
            continue
        session = claimed.get(name) or _request_session(data)
        if age > ABANDONED_SECONDS or (session and is_json_object(data)):
            record = _record(name, data, session)
            record.origin.full_bytes = size if size > len(data) else None
            yield Parcel([record], [files[name]])


class BodyReader(Reader):
    def read(self, record: Record) -> list[Fact | SessionFact]:
        name, session = record.origin.name or "", record.origin.session
        if not session:
            return []
        if name == INDEX:
            return list(_link(parse(_INDEX_LINE, record.data), session))
        if name.endswith(".response.json"):
            message = parse(_RESPONSE, record.data)
            key = keys.message(message.id) if message.id else f"body:{name}"
            told = SessionFact(session, tells=("model_calls",))
            return [told, *messages.model_calls(message, key, session, None)]
        # A request that failed is never linked, and the transcript has it already.
        return [Fact("model_call", f"body:{name}", session, supporting=True)]


def _link(line: IndexLine, session: str) -> Iterator[Fact]:
    if line.message_id:
        call = Fact("model_call", keys.message(line.message_id), session, supporting=True)
        call.ended_ms = common.time_ms(line.timestamp)
        call.details = known(purpose=line.query_source, request_id=line.request_id)
        request = line.request_id and keys.request(line.request_id)
        call.aliases = tuple(
            filter(None, (request, line.request_file and f"body:{line.request_file}"))
        )
        yield call


def _index_line(line: bytes) -> IndexLine:
    try:
        return parse(_INDEX_LINE, line)
    except Unreadable:
        return IndexLine()


def _request_session(data: bytes) -> str | None:
    with suppress(Unreadable):
        if metadata := parse(_REQUEST, data).metadata:
            found = re.search(r'(?:"session_id": ?"|_session_)([^"]+)', metadata.user_id)
            return found and found[1]
    return None


def _record(name: str, data: bytes, session: str | None) -> Record:
    return Record(Origin(keys.AGENT, "body", "body", session or "", session, name), data)
