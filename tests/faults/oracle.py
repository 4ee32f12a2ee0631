"""Whether a store has what the agents' books say. It reads the files without provevi's code."""

import json
import re
import sqlite3
import struct
from collections import Counter, defaultdict
from contextlib import closing, suppress

import zstandard

from tests.processes import eventually

MARK = re.compile(rb"mark\.[a-z]+\.\d+\.")
PREFIX = struct.Struct(">32sI")


def check(traffic):
    """The recorder is running, and has to get there unaided."""
    rig = traffic.rig
    check_ledger(traffic)
    check_sink(traffic)
    assert not (faults := total_faults(traffic)), faults
    verify(rig, "--deep")
    assert not (faults := secret_faults(traffic)), faults
    assert not rig.recorder.has_ended(), rig.recorder.errors


def check_ledger(traffic):
    eventually(traffic.send)
    _soon(lambda: ledger_faults(traffic))


def check_sink(traffic):
    _soon(lambda: sink_faults(traffic))


def verify(rig, *options):
    found = json.loads(rig.attempt("verify", "--json", *options).output)
    assert found["verdict"] == "intact", (found["problems"], found["unchecked"])


def ledger_faults(traffic):
    found = Counter(m.decode() for body in _bodies(traffic.rig) for m in MARK.findall(body))
    faults = [f"doubled: {mark}" for mark, times in found.items() if times > 1]
    for session in traffic.sessions:
        if session.is_erased:
            faults += [f"not erased: {mark}" for mark in session.acknowledged & found.keys()]
        else:
            faults += [f"lost: {mark}" for mark in session.acknowledged - found.keys()]
    return faults


def total_faults(traffic):
    """An erased session still counts."""
    rows = traffic.rig.json("usage", "--by", "session")["rows"]
    found = {(row["key"], row["model_calls"], row["tokens"]["output"]) for row in rows}
    served = {(s.name, len(s.calls), sum(s.calls)) for s in traffic.sessions if s.calls}
    return [f"wrong total: {each}" for each in sorted(found ^ served)]


def sink_faults(traffic):
    """A request may be repeated, but only with the same ids."""
    ids = defaultdict(set)
    for span in traffic.rig.sink.spans:
        told = span["attributes"]
        if told.get("gen_ai.operation.name") in ("chat", "execute_tool"):
            name = told.get("gen_ai.tool.call.id") or told.get("gen_ai.usage.output_tokens")
            ids[name].add(span["spanId"])
    kept = [each for each in traffic.sessions if not each.is_erased]
    due = [name for each in kept for name in (*each.calls, *each.tools)]
    return [f"{len(ids[name])} spans: {name}" for name in due if len(ids[name]) != 1]


def secret_faults(traffic):
    with closing(_connect(traffic.rig)) as db:
        rows = db.execute("SELECT id, data FROM blocks")
        places = {f"block {block}": zstandard.decompress(data) for block, data in rows}
    for path in traffic.rig.home.path.rglob("*"):
        with suppress(OSError):
            places[path.name] = path.read_bytes()
    secrets = traffic.erased_secrets
    return [
        f"{s} in {name}" for name, data in places.items() for s in secrets if s.encode() in data
    ]


def _soon(faults):
    with suppress(AssertionError):
        return eventually(lambda: not faults(), pause=0.1)
    assert not (found := faults()), found[:20]
    return None


def _bodies(rig):
    with closing(_connect(rig)) as db:
        db.execute("BEGIN")
        blocks = {id: _slots(data) for id, data in db.execute("SELECT id, data FROM blocks")}
        places = db.execute("SELECT block, slot FROM entries WHERE block IS NOT NULL")
        return [blocks[block][slot] for block, slot in places]


def _slots(block):
    plain, at, bodies = zstandard.decompress(block), 0, []
    while at < len(plain):
        length = PREFIX.unpack_from(plain, at)[1]
        at += PREFIX.size + length
        bodies.append(plain[at - length : at])
    return bodies


def _connect(rig):
    return sqlite3.connect(f"{rig.home.ledger.as_uri()}?mode=ro", 60, uri=True)
