"""An erasure waits for whatever has passed the earlier rules, on each route."""

import json
import os
import socket

import pytest

from provevi import locks
from provevi.agents import registry
from provevi.api import receiving
from provevi.api.erasing.secret import SecretErasure
from provevi.api.erasing.sessions import Pruning, SessionErasure
from provevi.api.store import Store
from provevi.capture import hooks, intake, markers, spool
from provevi.capture.gate import Gate
from provevi.capture.streams import StreamRecorder
from provevi.database.sqlite import Sqlite
from provevi.home import Home
from provevi.model.signs import Lost
from provevi.recorder.hook_server import HookServer
from tests import feed
from tests.transcripts import Transcript, hook, otlp_logs

PAYLOAD = hook("Notification", message="Zanzibar")
SIZE = len(PAYLOAD)
FIRING = hooks.Firing(os.urandom(16), feed.now_ms(), None, SIZE, SIZE, "claude-code", "", PAYLOAD)


def through_the_recorder(store):
    with socket.socket(socket.AF_UNIX) as listener:
        HookServer(store.home, listener, print)._record(FIRING)


def through_the_spool(store):
    hooks._spool(store.home, FIRING, named=True)


def over_http(store):
    receiving.receive_hook(store, "claude-code", PAYLOAD, "")


def as_telemetry(store):
    feed.otlp(store, otlp_logs({"event.name": "user_prompt"}))


def in_a_stream(store):
    splitter = registry.find("claude-code").splitter()
    stream = StreamRecorder(store.home, "claude-code", splitter, 0, None, print)
    stream.take(json.dumps({"type": "result", "session_id": "s1"}).encode(), None, feed.now_ms())
    stream.finish(feed.now_ms())


def as_a_marker(store):
    markers.put(store.ledger, Lost(0, "Zanzibar"))


@pytest.mark.parametrize(
    "send",
    [through_the_recorder, through_the_spool, over_http, as_telemetry, in_a_stream, as_a_marker],
)
def test_no_erasure_begins_between_the_rules_and_the_disk(tmp_path, monkeypatch, send):
    def watch(owner, name):
        def watched(*arguments, **options):
            with locks.holding(store.home.lock("admitting"), 0) as turn:
                could_begin.append(turn is not None)
            return real(*arguments, **options)

        real = getattr(owner, name)
        monkeypatch.setattr(owner, name, watched)

    could_begin = []
    for step in ((Gate, "clean"), (intake, "deliver"), (spool, "put")):
        watch(*step)
    with Store(Home(tmp_path)) as store:
        send(store)
    assert len(could_begin) >= 2 and not any(could_begin)


@pytest.mark.parametrize(
    "plan",
    [
        lambda store: SecretErasure(store, "why", {b"Zanzibar-Zanzibar": 0}),
        lambda store: SessionErasure(store, "s1", "why"),
        lambda store: Pruning(store, "1d"),
    ],
)
def test_what_a_killed_writer_left_in_the_spool_goes_too(tmp_path, plan):
    with Store(Home(tmp_path / "store")) as store:
        feed.files(store, tmp_path, Transcript().turn())
        for session, message in (("s1", "Zanzibar-Zanzibar"), ("s11", "Timbuktu")):
            payload = hook("Notification", session, message=message)
            firing = FIRING._replace(payload=payload, at_ms=len(session))
            spool.put(store.home, hooks.admit(Gate(store.home), firing)[0])
        for path in spool.waiting(store.home):
            path.rename(path.with_name(f".{path.name}.draft"))
        plan(store).carry_out()
        assert b"Zanzibar" not in (left := feed.every_byte(store)) and b"Timbuktu" in left


def test_an_index_that_is_made_again_meanwhile_inherits_nothing(tmp_path, monkeypatch):
    def scrub_late(db, *tables):
        other.refresh()
        scrub(db, *tables)

    home, scrub = Home(tmp_path / "store"), Sqlite.scrub
    with Store(home) as store, Store(home) as other:
        feed.files(store, tmp_path, Transcript().turn("Zanzibar"))
        store.index.db.scrub()  # Its pages are in the file now, and not only in the log.
        monkeypatch.setattr(Sqlite, "scrub", scrub_late)
        SessionErasure(store, "s1", "why").carry_out()
        assert b"zanzibar" not in feed.every_byte(store).lower()
