"""Put records into a store by each route, in this process."""

import json
import os
import time

import msgspec

from provevi.api import importing, receiving, searching
from provevi.api.store import EVERYTHING
from provevi.capture import hooks, intake
from provevi.capture.gate import Gate
from provevi.model.records import Record
from provevi.model.search import Query
from provevi.model.views import Filters


def files(store, folder, *transcripts):
    return importing.import_files(store, [each.write(folder) for each in transcripts])


def now_ms():
    return time.time_ns() // 1_000_000


def hook(store, payload, at_ms, pid=None, agent="claude-code", event=""):
    size = len(payload)
    firing = hooks.Firing(os.urandom(16), at_ms, pid, size, size, agent, "", payload, event=event)
    if delivery := hooks.admit(Gate(store.home), firing)[0]:
        intake.deliver(store.ledger, delivery, 1000)


def otlp(store, request, signal="logs"):
    receiving.receive(store, signal, json.dumps(request).encode(), "application/json", "")


def bodies(store, session, request_id, response, request=None):
    """Write what the agent does for one answered call."""
    inbox = store.home.inbox("claude-code")
    inbox.mkdir(parents=True, exist_ok=True)
    metadata = {"user_id": json.dumps({"device_id": "d" * 64, "session_id": session})}
    names = {"request_file": f"r{request_id}.request.json"}
    names["response_file"] = f"{request_id}.response.json"
    (inbox / names["request_file"]).write_text(
        json.dumps({**(request or {}), "metadata": metadata})
    )
    (inbox / names["response_file"]).write_text(json.dumps(response))
    line = {"session_id": session, "request_id": request_id, "message_id": response["id"], **names}
    with (inbox / "index.jsonl").open("a") as index:
        index.write(json.dumps(line) + "\n")


def records(store):
    """Return what the ledger holds, without provevi's own markers."""
    entries = (Record.from_body(entry.body) for entry in store.ledger.entries_from(0))
    return [record for record in entries if record.origin.route != "marker"]


def totals(store, **filters):
    return store.usage(Filters(**filters)).totals


def outline(store, session="s1"):
    """Each activity as an indented line, with its status unless that is ok."""
    return [
        f"{'  ' * each.depth}{each.kind} {each.name}{f' [{each.status}]' * (each.status != 'ok')}"
        for each in store.show(session).activities
    ]


def every_byte(store):
    """Of the store's files or its schemas' rows, and of every block unpacked."""
    db = store.ledger.db
    blocks = db.execute("SELECT id FROM blocks").fetchall()
    parts = [bytes(body) for (block,) in blocks for _, body in store.ledger.slots(block)]
    parts += [path.read_bytes() for path in store.home.path.rglob("*") if path.is_file()]
    for each in () if store.home.is_local else (db, store.index.db):
        for table in each.tables():
            parts.append(msgspec.msgpack.encode(each.execute(f"SELECT * FROM {table}").fetchall()))
        if each.has_table("vocabulary"):
            parts += [word.encode() for word in each.words.around([""])]
    return b"\n".join(parts)


def everything_stored(home):
    """Every byte of the store's files, and of the ledger's records unpacked."""
    from provevi.ledger.ledger import Ledger

    ledger = Ledger(home)
    unpacked = [entry.body for entry in ledger.entries_from(0)]
    ledger.close()
    paths = [path for path in home.path.rglob("*") if path.is_file() and path != home.config]
    return b"".join([*unpacked, *(path.read_bytes() for path in paths)])


def search(store, words, filters=EVERYTHING, limit=20):
    return searching.search(store, Query(words), filters, limit)
