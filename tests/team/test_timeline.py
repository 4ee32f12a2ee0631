"""A member's activity over a period."""

from datetime import timedelta

import pytest

from tests.team.rig import answer, beat, give, lately
from tests.transcripts import START, Transcript, tool_use

PATH = "/api/members/dev1/activity"


def at(**after):
    return (START + timedelta(**after)).isoformat()


def test_a_period_has_its_own_turns_and_totals(team):
    transcript = Transcript("s1").turn("First.")
    transcript.clock += timedelta(hours=2)
    later = Transcript("s2", start=START + timedelta(days=2)).turn()
    give(team.hub, "dev1", transcript.turn("Second."), later)
    period = {"from": at(hours=1), "to": at(days=1)}

    found = answer(team, "lead", PATH, **period)

    (lane,) = found["sessions"]
    assert [turn["summary"] for turn in lane["turns"]] == ["Second."]
    spent = answer(team, "lead", "/api/usage", since=period["from"], until=period["to"])["totals"]
    assert found["totals"] == spent and lane["model_calls"] == spent["model_calls"] == 2
    assert [each["id"] for each in answer(team, "dev1", PATH)["sessions"]] == ["s2", "s1"]
    assert team.get("dev2", PATH).status_code == 403


def test_a_turn_that_runs_through_the_period_is_in_it(team):
    transcript = lately("s1", minutes=180)
    transcript.prompt("Run the long job.")
    transcript.reply(tool_use("toolu_1"))
    give(team.hub, "dev1", transcript)
    assert answer(team, "dev1", PATH, **{"from": "1h"})["sessions"] == []

    beat(team, "dev1", s1="working")

    (lane,) = answer(team, "dev1", PATH, **{"from": "1h"})["sessions"]
    assert (lane["state"], lane["turns"][0]["ended_at"]) == ("working", None)


@pytest.mark.parametrize(
    "period",
    [
        "from=0001-01-02",
        "to=9999-12-30",
        "from=9000-01-01",
        "to=1970-01-01T00:00",
        "to=1900-01-01",
        "from=999999999999w",
        "from=2026-09-01T10:00:02&to=2026-09-01T10:00:02.001",
    ],
)
def test_any_period_can_be_drawn(team, period):
    give(team.hub, "dev1", Transcript("s1").turn())

    assert team.get("dev1", f"/members/dev1/timeline?{period}").status_code == 200
