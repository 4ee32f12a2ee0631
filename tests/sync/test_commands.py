import json
import stat
import sys
from datetime import UTC, datetime

import pytest
from click.testing import CliRunner

from provevi.api import membership, objectives, recording
from provevi.api.backup import backup, zipping
from provevi.cli import joining as commands
from provevi.cli import main, output
from tests import feed, processes
from tests.run.test_recording import agent  # noqa: F401
from tests.sync.rig import share
from tests.transcripts import Transcript, hook


@pytest.fixture
def run(store, hub, tmp_path, monkeypatch):
    feed.files(store, tmp_path, Transcript("work").turn(), Transcript("own", "/code/own").turn())
    monkeypatch.setenv("PROVEVI_TOKEN", hub.token)

    def invoke(*words, status=0, answers=None):
        result = CliRunner().invoke(main.cli, words, input=answers, catch_exceptions=False)
        assert result.exit_code == status, result.output
        assert hub.token not in result.output
        return result

    return invoke


def test_by_default_every_project_is_shared_from_now_on(run, hub, store, tmp_path):
    told = run("join", hub.url, "--yes").output
    assert "every project on this machine" in told and "shares 0 and keeps 2" in told
    feed.files(store, tmp_path, Transcript("new", "/code/new", datetime.now(UTC)).turn())
    run("sync")
    assert hub.sessions() == ["new"]


def test_joining_again_never_widens_the_choice_by_default(run, hub, home, monkeypatch):
    run("join", hub.url, "--project", "/code/app", "--since", "all", "--yes")
    monkeypatch.setenv("PROVEVI_TOKEN", hub.real.members.add("other", ()).token)
    choice = json.loads(run("join", hub.url, "--yes", "--json").stdout)["hub"]
    assert choice["projects"] == ["/code/app"] and choice["since"]
    home.membership.write_text("{")
    assert "Give --project" in run("join", hub.url, "--yes", status=2).output


def test_a_run_is_on_the_hub_when_it_exits(run, hub, cli, agent):  # noqa: F811
    run("join", hub.url, "--yes")
    assert "hub" not in cli("run", "--objective", "ship", "--", *agent("ci")).stderr
    assert hub.sessions() == ["ci"]
    assert [each.result for each in hub.ask(objectives.listing).objectives] == ["done"]
    hub.faults.append("drop")
    assert "The hub may lack this run" in cli("run", "--", *agent("next")).stderr


def test_with_no_project_only_the_timing_is_shared(run, hub):
    told = run("join", hub.url, "--no-projects", "--yes").output
    assert "No session is shared" in told and "sees the timing" in told
    assert json.loads(run("sync", "--json").stdout)["entries"] == 10
    assert hub.sessions() == []


def test_joining_again_changes_the_choice_and_needs_no_token(run, hub, monkeypatch):
    run("join", hub.url, "--project", "/code/app", "--yes")
    monkeypatch.delenv("PROVEVI_TOKEN")
    assert "shares 1 and keeps 1" in run("join", hub.url, "--since", "all", "--yes").output
    assert run("sync").output == "Sent 10 headers and 5 bodies.\n"
    assert hub.sessions() == ["work"]
    found = json.loads(run("status", "--json").stdout)["hub"]
    assert (found["member"], found["projects"], found["waiting"]) == ("member", ["/code/app"], 0)
    assert "PROVEVI_TOKEN" in run("join", f"{hub.url}/other", "--yes", status=2).output


def test_a_terminal_is_asked(run, hub, home, monkeypatch):
    terminal = type(
        "Sys", (), {"stdin": type("In", (), {"isatty": lambda: True}), "stderr": sys.stderr}
    )
    monkeypatch.delenv("PROVEVI_TOKEN")
    for module in (commands, output):
        monkeypatch.setattr(module, "sys", terminal)
    told = run("join", hub.url, answers=f"{hub.token}\n7\n/code/new, 1\nall\ny\n").output
    assert "1  /code/" in told and "neither one of the numbers" in told
    choice = membership.load(home).choice
    assert (len(choice.projects), choice.projects[0], choice.since_ms) == (2, "/code/new", 0)
    run("join", hub.url, answers="all\n\n\n", status=1)
    assert membership.load(home).choice == choice


def test_the_token_is_kept_privately_and_leaving_forgets_it(run, hub, home, tmp_path):
    run("join", hub.url, "--yes")
    run("sync")
    holders = [
        p for p in home.path.iterdir() if p.is_file() and hub.token.encode() in p.read_bytes()
    ]
    assert holders == [home.membership]
    assert stat.S_IMODE(home.membership.stat().st_mode) == 0o600
    backup.make(home, tmp_path / "backup")
    with zipping.opened(tmp_path / "backup") as archive:
        assert home.membership.name not in archive.names
    run("leave", "--yes")
    assert not home.membership.exists()
    assert "hasn't joined" in run("sync", status=1).output
    assert "cosigned it" in run("verify").output


def test_nothing_is_joined_without_consent_a_good_token_or_tls(run, hub, home, monkeypatch):
    assert "--yes" in run("join", hub.url, status=1).output
    assert "Plain HTTP" in run("join", "http://hub.invalid", "--yes", status=2).output
    monkeypatch.setenv("PROVEVI_TOKEN", "wrong")
    assert "take the token" in run("join", hub.url, "--yes", status=1).output
    assert not home.membership.exists()


def test_the_recorder_sends_events_and_states_and_outlasts_an_outage(store, home, hub):
    def states():
        return hub.beats and [(each.id, each.state) for each in hub.beats[-1].sessions]

    recording.start(home)
    share(store, hub, ["/code/app"])
    hub.faults += ["drop", "lose", (503, {"Retry-After": "0"})]
    processes.fire(home, hook("UserPromptSubmit", "own", "/code/own", prompt="Zanzibar"))
    processes.fire(home, hook("UserPromptSubmit", prompt="Quokka", prompt_id="p"))
    processes.eventually(lambda: hub.sessions() == ["s1"] and states() == [("s1", "working")])
    processes.fire(home, hook("Stop", prompt_id="p"))
    processes.eventually(lambda: states() == [("s1", "idle")] and len(hub.ask(feed.records)) == 2)
    assert not hub.holds("Zanzibar")
    assert hub.token not in home.log.read_text()
    hub.check()
