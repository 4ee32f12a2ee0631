"""Destinations that are removed, replaced or moved while a courier is at work."""

import time
from datetime import UTC, datetime

import pytest

from provevi.api import delivery, destinations
from provevi.api.destinations import Addition
from provevi.errors import ProveviError
from provevi.export.client import Unavailable
from provevi.export.destinations import Options, configured
from provevi.model.views import Filters
from provevi.recorder.courier import Courier
from tests import feed
from tests.sink import Sink
from tests.transcripts import Transcript


@pytest.fixture
def to(backend, store, tmp_path, later):
    """It was added after a session that it must never get."""
    feed.files(store, tmp_path, Transcript("old").turn())
    later(5)
    found = backend(history=False)
    assert found.look() == []
    return found


@pytest.fixture
def work(store, tmp_path):
    def work(session):
        now = datetime.fromtimestamp(time.time(), UTC)
        feed.files(store, tmp_path, Transcript(session, start=now).turn())

    return work


def add(store, url, content=None, **addition):
    how = Addition(target=url, name="sink", **addition)
    return destinations.add(store.home, how, Options(content=content), check=False)


def deliver(store):
    return Courier(store.home, configured(store.home)).finish(20)


def sessions(sink):
    return [span["attributes"]["gen_ai.conversation.id"] for span in sink.spans]


def test_a_removed_destination_gets_nothing_and_comes_back_without_history(to, store, work, later):
    destinations.remove(store.home, "sink")
    work("between")
    assert to.look() == []
    later(60)
    assert add(store, to.sink.url).is_new
    assert (to.look(), deliver(store), to.sink.spans) == ([], [], [])


@pytest.mark.parametrize("change", ["remove", "edit", "replace"])
def test_a_courier_with_old_settings_sends_nothing(change, to, store, work):
    courier = Courier(store.home, [to.destination])
    if change == "remove":
        destinations.remove(store.home, "sink")
    elif change == "edit":
        store.home.config.write_text("")
    else:
        add(store, to.sink.url, "mask", replace=True, history=True)
    work("new")
    assert courier.finish(20) == [(to.destination, "It was changed or removed meanwhile.")]
    assert to.sink.requests == []


@pytest.mark.parametrize("by_hand", [True, False])
def test_a_name_takes_its_backlog_to_its_new_address(by_hand, to, store, work):
    to.sink.down()
    work("tried")
    with pytest.raises(Unavailable):
        to.look()
    work("untried")
    with Sink() as right:
        if by_hand:
            store.home.config.write_text(f'[destinations.sink]\nurl = "{right.url}"\n')
        else:
            assert not add(store, right.url, replace=True).is_new
        assert deliver(store) == []
        assert sorted(sessions(right)) == ["tried"] * 4 + ["untried"] * 4
    to.sink.up()
    assert to.look() == []


@pytest.mark.parametrize("by_hand", [True, False])
def test_a_name_that_was_removed_has_no_backlog(by_hand, to, store, work, later):
    work("before")
    store.home.config.write_text("") if by_hand else destinations.remove(store.home, "sink")
    later(60)
    with Sink() as other:
        add(store, other.url)
        assert (deliver(store), other.spans) == ([], [])


def test_history_isn_t_sent_out_of_turn(to, store, monkeypatch):
    monkeypatch.setattr(delivery, "ADD_TURN_SECONDS", 0)
    monkeypatch.setattr(delivery, "EXPORT_TURN_SECONDS", 0)
    with delivery.turn(store.home, to.destination, "spans", 1):
        with pytest.raises(ProveviError, match="still sending"):
            delivery.send_history(store, to.destination, Filters())
        with pytest.raises(ProveviError, match="still sending"):
            delivery.register(store.home, to.destination, history=True)
    assert to.look() == []
