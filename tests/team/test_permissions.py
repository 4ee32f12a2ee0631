"""Each team answer covers exactly those whom its caller may read."""

import re

import pytest

from provevi.api import objectives
from tests.team.rig import answer, beat, give, lately

PATHS = (
    *("/api/sessions", "/api/sessions/last", "/api/members", "/api/objectives"),
    *(f"/api/usage?by={by}" for by in ("member", "session", "project", "model")),
    *("/api/search?q=mend", "/api/search?kind=turn", "/api/usage?by=session&format=csv"),
    *("/", "/sessions", "/objectives", "/usage", "/usage/session", "/usage/member?card=1"),
    *("/search", "/search?q=mend", "/search/hits", "/search/hits?q=mend", "/search/controls"),
)


@pytest.fixture(autouse=True)
def work(team):
    for minutes, name in ((2, "dev1"), (1, "dev2")):
        transcript = lately(f"{name}-session", minutes, cwd=f"/code/{name}-project")
        transcript.prompt(f"Mend {name}'s parser.")
        transcript.reply("Done.", model=f"{name}-model")
        give(team.hub, name, transcript)
        with team.hub.store(team.member(name)) as store:
            objectives.open(store, f"{name}-aim")
        beat(team, name, f"{name}-laptop", **{f"{name}-session": "working"})


def test_a_member_sees_nothing_of_another_and_a_reader_sees_all(team):
    for path in PATHS:
        own, admins, readers = (team.get(name, path) for name in ("dev1", "root", "lead"))
        assert own.status_code == readers.status_code == 200, path
        shown = [set(re.findall(r"\b(dev1|dev2)\b", each.text)) for each in (own, admins, readers)]
        assert shown[:2] == [{"dev1"}, set()] and "dev2" in shown[2], path
    sessions = {
        name: answer(team, name, "/api/usage")["totals"]["sessions"] for name in team.issued
    }
    assert sessions == {"dev1": 1, "dev2": 1, "lead": 2, "root": 0}


def test_the_member_filter_narrows_and_never_widens(team):
    for path in PATHS:
        asked = path + ("&" if "?" in path else "?") + "member="
        assert [team.get("dev1", asked + name).status_code for name in ("dev2", "nobody")] == [
            403
        ] * 2
        assert team.get("lead", asked + "nobody").status_code == 404, path
        narrowed = team.get("lead", asked + "dev1")
        assert narrowed.status_code == 200 and "dev2-" not in narrowed.text, path


def test_anothers_session_is_as_unknown_as_none(team):
    found = [team.get("dev1", f"/api/sessions/{name}-session") for name in ("dev2", "nobody")]

    assert [each.status_code for each in found] == [404, 404]
    assert found[0].text.replace("dev2", "nobody") == found[1].text


def test_reads_are_recorded_for_those_who_were_read(team):
    answer(team, "lead", "/api/usage", member="dev1")
    answer(team, "lead", "/api/sessions/dev2")
    answer(team, "lead", "/api/members/dev1/activity")
    answer(team, "dev1", "/api/members")

    listed = ("lead", "the list of sessions")
    assert set(team.reads("dev1")) == {("lead", "usage"), listed, ("lead", "the timeline")}
    assert set(team.reads("dev2")) == {listed, ("lead", "session dev2-session")}


def test_a_stream_tells_only_of_those_whom_its_caller_may_read(team, monkeypatch):
    monkeypatch.setattr("provevi.web.hub.team_news.TICK_MS", 10**12)
    monkeypatch.setattr("provevi.web.hub.team_news.QUIET_SECONDS", 0.3)

    with team.http.stream("GET", "/events", headers=team.bearer("root")) as response:
        events = (line for line in response.iter_lines() if line.startswith("event"))
        while next(events) != "event: cursor":
            pass
        beat(team, "dev2", **{"dev2-session": "blocked"})
        team.work("dev2", "More.")
        assert [next(events), next(events)] == ["event: cursor"] * 2
        beat(team, "root", s1="blocked")
        assert "event: changed" in [next(events) for _ in range(3)]


@pytest.mark.parametrize(
    "path",
    [
        "/api/usage?memberr=dev1",
        "/api/usage?by=tool&model=x",
        "/api/usage?since=soon",
        "/api/sessions?agent=none",
        "/api/search?q=(&regex=1",
        "/api/search",
        "/api/members/dev1/activity?from=soon",
        "/api/members/dev1/activity?from=1h&to=2h",
    ],
)
def test_a_wrong_question_is_refused_and_blames_no_store(team, path):
    assert team.get("lead", path).status_code == 400


def test_a_page_says_whose_it_is(team):
    own, anothers = (team.get(name, "/members/dev1/usage").text for name in ("dev1", "lead"))

    assert "Your own activity" in own and "records that you read" not in own
    assert "records that you read" in anothers and "Your own activity" not in anothers
