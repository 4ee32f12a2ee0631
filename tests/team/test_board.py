"""What the board shows besides presence."""

from types import SimpleNamespace

import pytest

from provevi.api.store import Store
from provevi.home import Home
from provevi.model.sync import Conflict
from tests import feed
from tests.sync.rig import roll_back, snapshot, sync
from tests.team.rig import answer, give, lately
from tests.transcripts import Transcript


def test_a_machine_that_was_rolled_back_is_flagged(team, tmp_path):
    home = Home(tmp_path / "laptop")

    def record(session):
        with Store(home) as store:
            feed.files(store, tmp_path, Transcript(session).turn())
            sync(store, SimpleNamespace(url=team.url, token=team.issued["dev1"].token))

    record("a")
    saved = snapshot(home, tmp_path / "saved")
    record("b")
    roll_back(home, saved)
    with pytest.raises(Conflict):
        record("c")

    members = answer(team, "lead", "/api/members")["members"]
    assert [(each["name"], flag["kind"]) for each in members for flag in each["flags"]] == [
        ("dev1", "fork")
    ]
    for path in ("/", "/members/dev1/timeline"):
        assert "is refused" in team.get("lead", path).text
    assert "is refused" not in team.get("dev2", "/").text


def test_todays_cost_is_the_usage_of_the_day(team):
    give(team.hub, "dev1", lately("s1", minutes=0).turn(), lately("s2", minutes=3000).turn())
    give(team.hub, "dev2", lately("s1", minutes=0).turn())

    board = answer(team, "lead", "/api/members")

    spent = answer(team, "lead", "/api/usage", since=board["day"], until=board["day"], by="member")
    assert board["today"] == spent["totals"] and spent["totals"]["sessions"] == 2
    costs = {each["name"]: each["today"]["cost_usd"] for each in board["members"]}
    assert costs == {"lead": 0, "root": 0} | {row["key"]: row["cost_usd"] for row in spent["rows"]}
