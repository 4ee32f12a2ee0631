"""Presence, by a clock that the test moves."""

from datetime import UTC, datetime

import pytest

from provevi import clock, limits
from tests.team.rig import answer, beat, give, lately
from tests.transcripts import otlp_logs, tool_use


@pytest.fixture
def wait(monkeypatch):
    now = [clock.now_ms()]
    monkeypatch.setattr(clock, "now_ms", lambda: now[0])
    return lambda seconds: now.append(now.pop() + round(seconds * 1000))


@pytest.fixture
def mid_call(team):
    transcript = lately("s1")
    transcript.prompt("Run the long job.")
    transcript.reply(tool_use("toolu_1"))
    give(team.hub, "dev1", transcript)


def standing(team, name="dev1"):
    return answer(team, "lead", "/api/members", member=name)["members"][0]


def states(team):
    """On the board, on the timeline, and on the session's own page."""
    return {
        standing(team)["state"],
        answer(team, "lead", "/api/members/dev1/activity")["state"],
        answer(team, "dev1", "/members/dev1/api/sessions/s1")["state"] or "idle",
    }


def test_a_long_silent_call_stays_working_until_the_heartbeats_stop(team, wait, mid_call):
    beat(team, "dev1", s1="working")
    since = standing(team)["since"]
    for _ in range(40):
        wait(10)
        beat(team, "dev1", s1="working")
    assert states(team) == {"working"} and standing(team)["since"] == since

    wait(29.9)
    assert states(team) == {"working"}
    wait(0.2)
    assert states(team) == {"idle"} and not standing(team)["is_connected"]


def test_the_longest_blocked_come_first(team, wait, mid_call):
    beat(team, "root", s1="blocked")
    beat(team, "dev2", s1="working")
    beat(team, "dev1", s1="working")
    wait(5)
    beat(team, "dev1", s1="blocked", s2="idle")
    beat(team, "dev1", "desktop", s3="working")

    members = answer(team, "lead", "/api/members")["members"]

    assert [each["name"] for each in members] == ["root", "dev1", "dev2", "lead"]
    assert datetime.fromisoformat(members[1]["since"]).timestamp() == clock.now_ms() / 1000
    assert [(each["state"], each["title"]) for each in members[1]["sessions"]] == [
        ("blocked", "Run the long job."),
        ("working", None),
        ("idle", None),
    ]
    assert states(team) == {"blocked"}


def test_a_member_who_only_sends_telemetry_works_while_it_comes(team, wait):
    def send(event):
        logs = otlp_logs(event | {"prompt.id": "p1"}, at=datetime.now(UTC))
        assert team.send("dev1", "/v1/logs", logs).status_code == 200

    send({"event.name": "user_prompt", "prompt": "Mend the parser."})

    assert states(team) == {"working"}
    assert standing(team)["sessions"][0]["machine"] is None
    wait(31)
    assert states(team) == {"idle"}


def test_old_history_that_arrives_now_is_nobodys_work(team):
    team.work("dev1", "Long ago.")

    assert standing(team)["sessions"] == []


def test_a_flood_of_heartbeats_takes_bounded_room(team, wait, monkeypatch):
    monkeypatch.setattr(limits, "PRESENT_MACHINES", 3)
    many = {f"s{number}": "idle" for number in range(1000)} | {"x" * 9000: "working"}
    for number in range(6):
        wait(0.01)
        beat(team, "dev1", f"m{number}", **many, **{f"last{number}": "blocked"})

    sessions = standing(team)["sessions"]
    assert [each["id"] for each in sessions[:3]] == ["last3", "last4", "last5"]
    assert len(sessions) == limits.PRESENT_SESSIONS + 2
    for machine in ("m" * 9000, "two\nlines"):
        refused = team.send("dev1", "/sync/presence", {"machine": machine, "sessions": []})
        assert refused.status_code == 400


@pytest.mark.parametrize(
    "at", ["0001-01-01T00:00:00Z", "9999-12-31T23:59:59Z", "2027-01-01T00:00:00"]
)
def test_a_heartbeat_leaves_no_text_and_no_wild_time(team, at):
    session = {"id": "s1", "agent": "a", "state": "blocked", "project": None, "title": "zebrafinch"}
    body = {"machine": "m", "sessions": [session | {"last_active_at": at}]}

    assert team.send("dev1", "/sync/presence", body).status_code == 200

    assert datetime.fromisoformat(standing(team)["since"]) <= datetime.now(UTC)
    assert team.get("lead", "/").status_code == 200
    assert not [path for path in team.hub.folder.glob("hub.db*") if b"zebra" in path.read_bytes()]
