"""Targets for what agents produce. Each returns its seeds, its way to mutate, and its check."""

import gzip
import json
import re
import socket
import tempfile
import zlib
from contextlib import contextmanager, suppress
from itertools import groupby
from pathlib import Path
from unittest.mock import patch

import msgspec
import zstandard
from google.protobuf import json_format
from opentelemetry.proto.logs.v1.logs_pb2 import LogsData
from opentelemetry.proto.metrics.v1.metrics_pb2 import MetricsData
from opentelemetry.proto.trace.v1.trace_pb2 import TracesData

from provevi.agents import guard, registry
from provevi.api import activity, approvals, audit, context, documents, importing
from provevi.api.store import Store
from provevi.api.verifying import verifying
from provevi.capture import attribution, hooks, intake
from provevi.capture.gate import Gate
from provevi.capture.otlp import codec, sizing, splitting
from provevi.errors import TooLarge, Unreadable, WrongCall
from provevi.home import Home
from provevi.index import claims
from provevi.model.records import Record
from provevi.model.views import to_json
from provevi.recorder import hook_server
from tests import codex_scene, feed
from tests.fuzz import mutating, scenes
from tests.transcripts import Transcript, hook

MESSAGES = {"logs": LogsData, "traces": TracesData, "metrics": MetricsData}
SWALLOWED = re.compile(r"failed with \w+|\(\w+Error\)")  # How a caught exception is reported.


@contextmanager
def scratch_store(folder):
    with tempfile.TemporaryDirectory(dir=folder) as path, Store(Home(Path(path, "store"))) as store:
        yield store


def readers(folder):
    """A reader refuses a record or gives sound facts, and its state can be saved."""

    @patch.object(guard, "LARGEST_COUNT", 10**15)  # Readers add counts up.
    def check(data):
        reader, is_read = None, False
        for row in data.split(b"\n"):
            if not row.startswith(b'{"agent":') or b"\t" not in row:
                continue
            record = Record.from_body(row.replace(b"\t", b"\n", 1))
            origin = record.origin
            reader = reader or registry.get(origin.agent).reader(origin.format)()
            with suppress(Unreadable, WrongCall):
                if origin.route == "otlp" or origin.format == "inline":  # It has passed the codec.
                    signal = "traces" if b"resourceSpans" in record.data else "logs"
                    request = codec.decode(signal, record.data, codec.JSON, "")
                    if set(request) - {"resourceSpans", "resourceLogs"}:
                        continue
                    record.data = msgspec.json.encode(request)
                claims.encode([*map(guard._checked, reader.read(record))])
                is_read = True
            reader = msgspec.msgpack.decode(claims.encode(reader), type=type(reader))
        return is_read

    seeds = [each for seed in scenes.seeds(folder) for each in sources(folder, seed)]
    return [each for each in seeds if b"resourceMetrics" not in each], mutating.lines, check


def sources(folder, scene):
    """Return each source that a scene gives, as lines of an origin and its data."""

    def source(record):
        return record.origin.route, record.origin.source

    with scratch_store(folder) as store:
        scenes.play(store, store.home.path.parent / "files", scene)
        records = [each for each in feed.records(store) if registry.get(each.origin.agent)]
    return [
        b"\n".join(each.to_body().replace(b"\n", b"\t", 1).replace(b"\n", b"") for each in found)
        for _, found in groupby(sorted(records, key=source), source)
    ]


def sessions(folder):
    """Whatever comes by any route, each question has an answer, and no other session changes."""
    bystander = Transcript("bystander", "/code/other").turn()

    def check(data):
        with scratch_store(folder) as store:
            feed.files(store, store.home.path.parent, bystander)
            before = store.show("bystander", content=True)
            warnings = scenes.play(store, store.home.path.parent / "files", data)
            assert not (swallowed := [*filter(SWALLOWED.search, warnings)]), swallowed[0]
            question(store)
            assert store.show("bystander", content=True) == before
            return len(store.sessions().sessions) > 1

    return scenes.seeds(folder), mutating.lines, check


def question(store):
    for notice in importing.unread_entries(store)[2]:
        assert not SWALLOWED.search(notice.what), notice.what
    listed, report = store.sessions(), store.usage()
    assert sum(each.tokens.total or 0 for each in listed.sessions) <= (
        report.totals.tokens.total or 0
    )
    for answer in (listed, report, approvals.approvals(store), audit.audit(store)):
        to_json(answer)
    to_json(feed.search(store, "the"))
    for session in listed.sessions:
        with suppress(WrongCall):  # Two agents may have used one id.
            above = {None}
            for each in store.show(session.id, content=True).activities:
                assert each.parent in above and each.id not in above
                above.add(each.id)
                to_json(activity.activity(store, each.id))
                if each.kind == "model_call":
                    to_json(context.context(store, each.id))
    for format in ("markdown", "jsonl", "html"):
        b"".join(documents.export(store, format)).decode()
    for request in filter(None, b"".join(store.spans(content="raw")).split(b"\n")):
        for resource in json_format.Parse(request, TracesData()).resource_spans:
            spans = [span for scope in resource.scope_spans for span in scope.spans]
            assert all(s.start_time_unix_nano <= s.end_time_unix_nano for s in spans)
            assert len({span.span_id for span in spans}) == len(spans)
    store.sign()
    assert (found := verifying.verify(store, deep=True)).ok, found.problems


def shards(folder):
    """A shard of Codex's payloads, plain or packed, is recorded as far as it goes."""
    (played := codex_scene.Scene()).main.begin().prompt().respond().cell().respond().end()
    (bundle,) = played.bundles
    path = bundle.write(folder) / "payloads/000001.zst"

    def check(data):
        path.write_bytes(data if data.startswith(b"\x28\xb5") else zstandard.compress(data))
        with scratch_store(folder) as store:
            notices = importing.import_files(store, [path]).notices
            assert not any(SWALLOWED.search(each.what) for each in notices), notices
            assert verifying.verify(store).ok
            return feed.records(store)

    return [b"".join(bundle.frames()), path.read_bytes()], mutating.binary, check


def hook_messages(folder):
    """A message is refused, or its payload is taken whole, and then kept and indexed."""

    def check(data):
        client, server = socket.socketpair()
        with server:
            with client:
                client.sendall(data[:100_000])
            if not (firing := hook_server._receive(server)):
                return None
        assert len(firing.payload) == firing.sent_bytes and firing.payload in data
        attribution.answer(firing.agent, firing.payload, firing.event)
        with scratch_store(folder) as store:
            if delivery := hooks.admit(Gate(store.home), firing)[0]:
                intake.deliver(store.ledger, delivery, 0)
                assert len(feed.records(store)) == 1
                question(store)
                return True
        return None

    def message(agent, payload, variables=""):
        head = (
            f"{'ab' * 16}  {variables}",
            1_788_000_000_000,
            1,
            *[len(payload)] * 2,
            agent,
            "/h.py",
        )
        return "".join(f"{field}\0" for field in head).encode() + payload

    def mutate(data, chance, shake=mutating.shake):
        fields = data.split(b"\0", hooks.HEAD_FIELDS)
        at = chance.randrange(len(fields))
        fields[at] = mutating.text(fields[at], chance, shake)
        if at == hooks.HEAD_FIELDS:
            fields[3:5] = [b"%d" % len(fields[at])] * 2
        return b"\0".join(fields)

    trace = f" TRACEPARENT=00-{'a1' * 16}-{'b2' * 8}-01 ANTHROPIC_BASE_URL=http://127.0.0.1:9/v1"
    seeds = [message("claude-code", hook("SessionStart", source="startup"), trace)]
    seeds += [message(f"{agent}:Stop", hook("Stop")) for agent in registry.ADAPTERS]
    return seeds, mutate, check


def otlp_requests(folder):
    """A request is refused, or each record that it gives is a request that decodes to itself."""
    (home := Home(folder / "store")).create()
    gate = Gate(home)

    def decoded(*given):
        with suppress(WrongCall, TooLarge):
            return codec.decode(*given)
        return None

    def check(data):
        signal, kind, encoding, body = [*data.split(b"\t", 3), b"", b"", b""][:4]
        if (signal := signal.decode(errors="replace")) not in MESSAGES:
            return None
        given = signal, body, kind.decode(), encoding.decode()
        with patch.object(sizing, "SMALL_BYTES", 0):  # As a large one, which is measured first.
            measured = decoded(*given)
        if measured is None:
            assert decoded(*given) is None
            return None
        try:
            delivery = splitting.admit(gate, signal, measured)
        except TooLarge:
            return None
        for record in delivery.records if delivery else ():
            again = codec.decode(signal, record.data, codec.JSON, "")
            assert again == json.loads(record.data)
            assert Record.from_body(record.to_body()) == record
        return True

    def mutate(data, chance, shake=mutating.shake):
        *head, body = data.split(b"\t", 3)
        change = mutating.document if body.startswith(b"{") else mutating.binary
        return b"\t".join([*head, change(body, chance, shake)])

    seeds = []
    for row in b"\n".join(scenes.seeds(folder)).split(b"\n"):
        if row.startswith(b"otlp"):
            _, signal, body = row.split(b"\t", 2)
            packed = json_format.Parse(body, MESSAGES[signal.decode()]()).SerializeToString()
            seeds.append(b"%b\tapplication/json\t\t%b" % (signal, body))
            seeds.append(b"%b\tapplication/x-protobuf\t\t%b" % (signal, packed))
    for encoding, pack in ((b"gzip", gzip.compress), (b"deflate", zlib.compress)):
        seeds.append(b"logs\tapplication/json\t%b\t%b" % (encoding, pack(b"{}")))
    return seeds, mutate, check
