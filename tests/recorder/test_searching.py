"""`search` asks a running recorder, and answers the same without one."""

import os
import signal
import threading

import pytest

from provevi.api import recording, searching, shortcut
from provevi.api.erasing.sessions import SessionErasure
from provevi.api.serving import Served
from provevi.api.store import EVERYTHING
from provevi.model.search import Query
from provevi.model.views import Filters
from provevi.recorder.keeper import Keeper
from tests import feed
from tests.processes import eventually, recorder
from tests.transcripts import Transcript


@pytest.fixture
def recorded(store, tmp_path):
    feed.files(store, tmp_path, Transcript().turn("Feed the finch & the Ärmel.", "goldfinch"))


@pytest.mark.usefixtures("recorded")
def test_the_recorder_gives_the_same_hits(store, monkeypatch):
    monkeypatch.setattr(shortcut, "PATIENCE_SECONDS", 60)
    assert shortcut.search(store.home, Query("finch"), EVERYTHING, 20) is None
    recording.start(store.home)

    for query in (
        Query("finch"),
        Query("FINCH the", order="recency"),
        Query("inch", field="output"),
        Query(kind="tool_call", tool="bash"),
        Query(error=True),
        Query("absent"),
    ):
        for limit in (1, 20):
            asked = query, EVERYTHING, limit
            assert shortcut.search(store.home, *asked) == searching.search(store, *asked)


@pytest.mark.usefixtures("recorded")
def test_the_command_searches_itself_where_the_recorder_cant(store, cli):
    recording.start(store.home)
    for query, filters in (
        (Query("finch"), Filters(project=".")),
        (Query("finch"), Filters(since="2020-01-01")),
        (Query(file="app.py"), EVERYTHING),
        (Query('"the finch"'), EVERYTHING),
        (Query("&"), EVERYTHING),
        (Query(tool="a \udcff"), EVERYTHING),
    ):
        assert shortcut.search(store.home, query, filters, 20) is None
    assert "needs a filter" in cli("search", status=2).stderr
    hits, pid = cli.json("search", "finch"), recorder(store.home).pid

    os.kill(pid, signal.SIGSTOP)

    assert cli.json("search", "finch") == hits and hits["hits"]


@pytest.mark.usefixtures("recorded")
def test_the_recorder_forgets_what_another_process_erases(store):
    keeper = Keeper(store.home, stop := threading.Event())
    Served(store, keeper.memory).search(Query("absent"), EVERYTHING, 20)
    (thread := threading.Thread(target=keeper.run)).start()
    try:
        assert keeper.memory.memos()
        SessionErasure(store, "s1", "Asked").carry_out()
        eventually(lambda: keeper.look_for_other_writers() or not keeper.memory.memos())
    finally:
        stop.set()
        keeper.wake()
        thread.join()
        keeper.follower.watcher.close()
