from datetime import timedelta
from urllib.parse import quote

import pytest
from starlette.testclient import TestClient

from provevi.api import objectives
from provevi.model.views import to_json
from provevi.web.app import create_app
from provevi.web.objective_axis import Axis
from tests import feed
from tests.transcripts import START, Transcript
from tests.web.markup import Page


@pytest.fixture
def owner(home):
    signed = {"Authorization": f"Bearer {home.api_token}"}
    with TestClient(create_app(home, 80, list), "http://127.0.0.1", headers=signed) as client:
        yield client


def test_the_bar_links_to_objectives_only_once_there_are_some(owner, mark):
    assert "/objectives" not in Page(owner.get("/usage")).addresses()
    assert "No objectives yet" in Page(owner.get("/objectives")).text
    mark(0, "A")
    assert "/objectives" in Page(owner.get("/usage")).addresses()


@pytest.mark.parametrize("id", ["org/repo#12?x=1", "<b onclick=1>\"é' 目标", "a/../b", "/"])
def test_any_id_has_a_page_and_json(owner, store, tmp_path, mark, id):
    feed.files(store, tmp_path, Transcript().turn("<script>go()</script>"))
    mark(0, id, title="<img src=//x>")
    mark(60, id, "done")
    path, found = f"/objectives/{quote(id, safe='')}", objectives.show(store, id)

    listing, trace = Page(owner.get("/objectives")), Page(owner.get(path))

    turn = found.sessions[0].turns[0].id
    assert path in listing.addresses() and f"/sessions/s1?at={turn}#{turn}" in trace.addresses()
    listing.assert_inert()
    trace.assert_inert()
    assert owner.get(f"/api{path}").content == to_json(found)
    assert owner.get("/api/objectives").content == to_json(objectives.listing(store))


def test_sessions_come_in_pages_and_the_totals_are_of_all(owner, store, tmp_path, mark):
    starts = (START + timedelta(seconds=n) for n in range(23))
    feed.files(
        store, tmp_path, *(Transcript(f"s{n}", start=at).turn() for n, at in enumerate(starts))
    )
    mark(0, "A")

    later = Page(owner.get("/objectives/A?skip=20"))

    assert later.values("tbody", "data-session") == ["s20", "s21", "s22"]
    assert "Model calls 46" in later.text
    (only,) = owner.get("/api/objectives/A?activities=0&limit=1&offset=1").json()["sessions"]
    assert (only["id"], only["activities"]) == ("s1", None)
    assert owner.get("/api/objectives/B").status_code == 404
    assert owner.get("/api/objectives?agent=codex").status_code == 400


def test_the_axis_leaves_out_the_time_between_ranges(store, tmp_path, mark):
    feed.files(store, tmp_path, Transcript(start=START + timedelta(seconds=999)).turn())
    for at, result in ((0, None), (10, "done"), (1000, None), (1010, "done")):
        mark(at, "A", result)
    found = objectives.show(store, "A")
    axis = Axis(found.ranges)
    assert (axis.seams(), axis.bar(found.sessions[0].turns[0])) == ([50], (50, 20))
