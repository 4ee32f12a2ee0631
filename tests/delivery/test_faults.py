"""Backends that are down, busy or choosy."""

import os
import signal
from contextlib import suppress

import psutil
import pytest

from provevi.api import recording
from provevi.export import spans, wire
from provevi.export.client import Unavailable
from tests import feed
from tests.processes import eventually, fire, recorder
from tests.sink import DROP, HANG, Reply, Sink
from tests.transcripts import Transcript, hook


@pytest.fixture
def history(store, tmp_path, later):
    """Forty spans."""
    transcript = Transcript()
    for _ in range(10):
        transcript.turn()
    feed.files(store, tmp_path, transcript)
    later(2)


def is_poisoned(request):
    return any(
        span["attributes"].get("gen_ai.response.id") == "msg_s1-13" for span in request.records
    )


@pytest.mark.parametrize("fault", [429, 503, 500, 401, 404, DROP])
def test_a_fault_loses_nothing(fault, backend, history):
    to = backend()
    to.sink.rule = lambda request: fault
    for _ in range(5):
        with pytest.raises(Unavailable):
            to.look()
    to.sink.rule = lambda request: 200
    assert (len(to.look()), to.progress().set_aside) == (40, 0)
    to.assert_whole()


def test_a_request_that_is_too_big_is_split(backend, history):
    to = backend()
    to.sink.rule = lambda request: 413 if len(request.records) > 3 else 200
    assert (len(to.look()), to.progress().set_aside) == (40, 0)


def test_an_outage_in_the_midst_of_a_split_repeats_nothing(backend, history):
    to = backend()
    to.sink.answer(413, 200, 200, 503)  # The second is for the empty request.
    with pytest.raises(Unavailable):
        to.look()
    assert len(to.look()) == 20
    to.assert_whole()


@pytest.mark.parametrize("status", [400, 413, 500])
def test_a_span_that_is_never_taken_is_set_aside(status, backend, history, cli):
    to = backend()
    to.sink.rule = lambda request: status if is_poisoned(request) else 200
    for _ in range(2 if status == 500 else 0):
        with pytest.raises(Unavailable):
            to.look()
    to.look()
    assert (len(to.sink.spans), to.progress().set_aside, to.look()) == (39, 1, [])
    assert f"answered {status}" in cli("doctor", status=1).stdout
    to.sink.rule = lambda request: 200
    assert cli.json("export", "--to", "sink")["spans"] == 1
    assert to.progress().set_aside == 0


def test_a_backend_that_refuses_everything_gets_nothing_set_aside(backend, history):
    to = backend()
    to.sink.rule = lambda request: 400
    with pytest.raises(Unavailable, match="refuses every request"):
        to.look()
    assert len(to.sink.requests) < 40
    assert to.progress().set_aside == 0


def test_a_backend_that_begins_to_refuse_everything_has_an_outage(
    backend, history, store, tmp_path
):
    to = backend()
    to.look()
    to.sink.rule = lambda request: 400
    feed.files(store, tmp_path, Transcript("s2").turn().turn())
    with pytest.raises(Unavailable):
        to.look()
    to.sink.rule = lambda request: 200
    assert (len(to.look()), to.progress().set_aside) == (8, 0)


def test_a_backend_that_dislikes_empty_requests_still_has_a_span_set_aside(backend, history):
    to = backend()
    to.sink.rule = lambda request: 400 if is_poisoned(request) or not request.records else 200
    assert (len(to.look()), to.progress().set_aside) == (39, 1)


def test_an_outage_sets_no_log_aside(backend, history, store):
    feed.hook(store, hook("SessionStart", "s2"), feed.now_ms() - 9_000_000)  # It has no text.
    to = backend("logs = true")
    to.sink.rule = lambda request: 500
    for _ in range(5):
        with pytest.raises(Unavailable):
            to.look("logs")
    to.sink.rule = lambda request: 200
    to.look("logs")
    assert len(to.sink.logs) == 50


def sessions_of(records):
    return {span["attributes"]["gen_ai.conversation.id"] for span in records}


@pytest.mark.parametrize(("bad", "turns"), [(1, 1), (1, 10), (1, 260), (5, 1)])
def test_sessions_that_always_get_500_hold_up_no_other(bad, turns, backend, store, tmp_path):
    to = backend()
    feed.files(store, tmp_path, Transcript("good").turn())
    for number in range(bad):
        transcript = Transcript(f"bad{number}")
        for _ in range(turns):
            transcript.turn()
        store.refresh()
        feed.files(store, tmp_path, transcript)
    to.sink.rule = lambda request: 500 if sessions_of(request.records) - {"good"} else 200
    for _ in range(5):
        with suppress(Unavailable):
            to.look()
    assert (len(to.sink.spans), sessions_of(to.sink.spans)) == (4, {"good"})
    assert to.progress().set_aside >= min(4 * turns, 900)


def test_a_session_that_provevi_fails_on_is_reported_and_kept(
    backend, history, store, tmp_path, monkeypatch, later, cli
):
    to, real, broken = backend(), spans.spans, {"s2"}
    feed.files(store, tmp_path, Transcript("s2").turn())
    monkeypatch.setattr(
        spans,
        "spans",
        lambda part, style: 1 / 0 if part.session.id in broken else real(part, style),
    )
    assert (len(to.look()), to.look()) == (40, [])
    assert "ZeroDivisionError on the session s2" in cli("doctor", status=1).stdout
    broken.clear()
    later(61)
    assert (len(to.look()), to.progress().error) == (4, None)


def test_a_span_that_can_t_be_encoded_is_set_aside(backend, history, monkeypatch):
    to, real = backend(), wire.to_protobuf

    def encode(groups):
        found = (span.attributes for _, records in groups for span in records)
        if any(each.get("gen_ai.response.id") == "msg_s1-13" for each in found):
            raise OverflowError
        return real(groups)

    monkeypatch.setattr(wire, "to_protobuf", encode)
    assert (len(to.look()), to.progress().set_aside) == (39, 1)


def test_what_a_backend_drops_is_reported(backend, history):
    to = backend('protocol = "json"')
    to.sink.answer(Reply(body={"partialSuccess": {"rejectedSpans": 2, "errorMessage": "too old"}}))
    to.look()
    assert (to.progress().set_aside, to.progress().set_aside_because) == (2, "too old")


def test_the_recorder_delivers_past_a_hanging_backend_and_through_kills(store, user, sink, cli):
    home = store.home
    with Sink() as hanging:
        hanging.rule = lambda request: HANG
        sink.rule = lambda request: 503 if request.signal == "logs" else 200
        recording.start(home)
        Transcript().turn().write(user / ".claude/projects/-code-app")
        cli("destination", "add", sink.url, "--name", "well", "--logs", "--history")
        hanging.answer(200)
        cli("destination", "add", hanging.url, "--name", "hung", "--history")
        sink.wait_for(lambda: len(sink.spans) == 4)
        hanging.wait_for(lambda: any(request.records for request in hanging.requests))
        fire(home, hook("SessionStart", "s2"))
        sink.wait_for(lambda: len(sink.spans) == 5)
        eventually(lambda: "answered 503" in cli("doctor", status=None).stdout)

        running = psutil.Process(recorder(home).pid)
        for process in (*running.children(), running):
            os.kill(process.pid, signal.SIGKILL)
        running.wait(10) if running.status() != psutil.STATUS_ZOMBIE else None
        hanging.rule = sink.rule = lambda request: 200
        recording.start(home)
        hanging.wait_for(lambda: len(hanging.spans) == 5 and len(sink.logs) == 5)
        assert {span["spanId"] for span in hanging.spans} == {span["spanId"] for span in sink.spans}
        assert len(sink.spans) == 5
        (courier,) = psutil.Process(recorder(home).pid).children()
        cli("stop")
        assert not courier.is_running()
