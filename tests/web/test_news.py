import json
import threading
from contextlib import ExitStack, contextmanager

import httpx
import pytest

from provevi.api import freshness, recording
from provevi.api.erasing.sessions import SessionErasure
from provevi.capture import address, daemon
from provevi.recorder import keeper
from tests.processes import eventually, fire, recorder
from tests.transcripts import Transcript, hook
from tests.web.markup import Page


@contextmanager
def listening(home, port, cursor=""):
    """Yield each event's name and sessions."""

    def events(lines):
        for name, data, _ in zip(lines, lines, lines, strict=False):
            yield name.removeprefix("event: "), json.loads(data.removeprefix("data: "))["sessions"]

    headers = {"Authorization": f"Bearer {home.api_token}"}
    url = f"{address.url(port)}/events?cursor={cursor}"
    with httpx.stream("GET", url, headers=headers, timeout=20, verify=False) as response:
        yield events(response.iter_lines())


@pytest.fixture
def recording_port(home):
    recording.start(home)
    return eventually(lambda: recorder(home).port)


def test_changes_name_only_the_sessions_after_the_cursor(store, record):
    record(Transcript().turn())
    cursor = freshness.changes(store, "").cursor
    record(Transcript("s2").turn())

    changes = freshness.changes(store, cursor)

    assert changes.sessions == ["s2"] and freshness.changes(store, changes.cursor).sessions == []


@pytest.mark.parametrize("cursor", ["x", "-1.0", "99.0", "0.7", "9" * 5000 + ".0"])
def test_after_a_strange_cursor_any_session_may_have_changed(store, record, cursor):
    record(Transcript().turn())

    assert freshness.changes(store, cursor).sessions is None


def test_after_an_erasure_any_session_may_have_changed(store, record):
    record(Transcript().turn())
    cursor = freshness.changes(store, "").cursor
    SessionErasure(store, "s1", "asked for").carry_out()

    assert freshness.changes(store, cursor).sessions is None


def test_a_page_hears_of_a_hook_and_of_other_processes(home, recording_port, record):
    with listening(home, recording_port) as events:
        assert next(events) == ("cursor", [])
        fire(home, hook("UserPromptSubmit", prompt="Hello."))
        assert ("changed", ["s1"]) in events
        record(Transcript("s2").turn())
        assert ("changed", ["s2"]) in events


def test_what_is_recorded_before_a_page_connects_is_not_missed(home, recording_port, record):
    headers = {"Authorization": f"Bearer {home.api_token}"}
    page = Page(httpx.get(address.url(recording_port), headers=headers))
    record(Transcript().turn())

    with listening(home, recording_port, *page.values("html", "data-cursor")) as events:
        assert next(events) == ("changed", ["s1"])


def test_the_recorder_stops_while_pages_listen(home, recording_port):
    with listening(home, recording_port) as events:
        next(events)
        daemon.stop(home)
        assert "Stopped" in home.log.read_text()


def test_listeners_hold_no_threads(home, port):
    before = threading.active_count()
    with ExitStack() as stack:
        for _ in range(45):  # More than there are threads for pages.
            next(stack.enter_context(listening(home, port)))
        assert threading.active_count() < before + 10


def test_the_recorder_tells_of_a_long_backlog_until_it_is_indexed(home, record, store, monkeypatch):
    monkeypatch.setattr(keeper, "LONG_BACKLOG_ENTRIES", 1)
    record(Transcript().turn())
    store.index.clear()
    monkeypatch.setattr(keeper.Indexer, "takes_over", lambda self, behind: bool(behind))

    housekeeping = keeper.Keeper(home, stop := threading.Event())
    assert housekeeping.bell.backlog == (0, store.ledger.end())

    store.refresh()
    (thread := threading.Thread(target=housekeeping.run)).start()
    try:
        eventually(lambda: housekeeping.bell.backlog is None)
    finally:
        stop.set()
        housekeeping.wake()
        thread.join()
