import os
import random
from datetime import UTC, datetime, timedelta

import pytest

from provevi.api import importing
from provevi.api.erasing import plan
from provevi.api.erasing.sessions import Pruning, SessionErasure
from provevi.api.verifying import verifying
from provevi.errors import NotFound
from tests import feed
from tests.codex_scene import Scene, improvised
from tests.rollouts import Rollout
from tests.transcripts import Transcript, hook, otlp_logs


def days_ago(days):
    return datetime.now(UTC) - timedelta(days=days)


def listed(store):
    return sorted(each.id for each in store.sessions().sessions)


def test_a_session_goes_and_its_usage_stays(store, tmp_path, stored, reports):
    doomed = Transcript().turn("Zanzibar prompt", "Zanzibar output", "Zanzibar answer")
    feed.files(store, tmp_path, doomed, Transcript("other").turn("Stay."))
    feed.hook(store, hook("Notification", message="Zanzibar"), feed.now_ms())
    before = reports()
    report = SessionErasure(store, "s1", "a client asked").carry_out()
    assert report.erased == report.entries == len(doomed.lines) + 1
    assert str(doomed.write(tmp_path)) in report.copies
    assert (listed(store), reports()) == (["other"], before)
    assert feed.search(store, "Stay").hits
    with pytest.raises(NotFound, match="was erased"):
        store.show("s1")

    assert feed.files(store, tmp_path, doomed.turn("Zanzibar again")).entries == 0
    feed.hook(store, hook("Notification", message="Zanzibar"), feed.now_ms())
    assert importing.reindex(store).unreadable == 0
    assert b"zanzibar" not in stored()
    assert verifying.verify(store).ok


@pytest.mark.parametrize("seed", range(6))
def test_a_session_on_every_route_leaves_the_same_totals(store, tmp_path, reports, seed):
    scene = improvised(random.Random(seed))
    scene.feed(store, tmp_path)
    before = reports()
    SessionErasure(store, scene.main.id, "why").carry_out()
    assert (listed(store), reports()) == ([], before)
    assert {entry.source for entry in store.ledger.entries_from(0) if entry.body} == {
        store.ledger.db.execute("SELECT max(id) FROM sources").get
    }


@pytest.mark.parametrize("is_imported_first", [True, False])
def test_a_fork_stays_whole_and_doesnt_inherit_the_cost(store, tmp_path, is_imported_first):
    original = Transcript(start=days_ago(90)).turn("Shared history")
    fork = original.fork("fork")
    fork.clock = days_ago(1)
    fork.turn()
    feed.files(store, tmp_path, original, *[fork] * is_imported_first)
    if is_imported_first:
        assert "fork, which shares" in SessionErasure(store, "s1", "why").report.copies[0]
    Pruning(store, "30d").carry_out()
    feed.files(store, tmp_path, fork)
    assert listed(store) == ["fork"]
    assert (feed.totals(store).model_calls, feed.totals(store, session="fork").model_calls) == (
        4,
        2,
    )
    assert feed.search(store, "Shared history").hits
    assert [line.split()[0] for line in feed.outline(store, "fork")].count("turn") in (1, 2)


def test_pruning_goes_by_last_activity_and_gives_space_back(store, tmp_path, stored, reports):
    bulk = random.Random(1).randbytes(500_000).hex()
    old = Transcript("old", start=days_ago(90)).turn("Zanzibar", output=bulk)
    revived = Transcript("revived", start=days_ago(90)).turn()
    revived.clock = days_ago(1)
    feed.files(store, tmp_path, old, revived.turn())
    before = reports()
    planned = Pruning(store, "30d")
    assert [each.id for each in planned.report.sessions] == ["old"]
    assert listed(store) == ["old", "revived"]
    assert planned.carry_out().freed_bytes > 400_000
    assert feed.files(store, tmp_path / "subagents/projects/moved", old).entries == 0
    assert (listed(store), reports()) == (["revived"], before)
    assert b"zanzibar" not in stored()
    assert Pruning(store, "30d").carry_out().erased == 0
    assert verifying.verify(store).ok


def test_a_session_that_wakes_after_the_plan_is_spared(store, tmp_path):
    old = Transcript(start=days_ago(90)).turn()
    feed.files(store, tmp_path, old)
    planned = Pruning(store, "30d")
    feed.hook(store, hook("UserPromptSubmit", prompt="More."), feed.now_ms(), os.getpid())
    assert planned.carry_out().erased == 0


def test_a_pruned_session_that_is_resumed_counts_each_call_once(store, tmp_path):
    claude, codex = Transcript(start=days_ago(90)).turn(), Scene(start=days_ago(90))
    codex.main.begin().prompt().respond().cell().respond().end()
    for turns in (2, 3):
        feed.files(store, tmp_path, claude)
        codex.feed(store, tmp_path, "file")
        Pruning(store, "30d").carry_out()
        assert listed(store) == []
        claude.turn()
        codex.main.resume().begin().prompt().respond().cell().respond().end()
        feed.files(store, tmp_path, claude)
        codex.feed(store, tmp_path, "file")
        assert len(listed(store)) == 2
        totals = feed.totals(store)
        assert (totals.prompts, totals.model_calls) == (2 * turns, 4 * turns)
        assert feed.totals(store, agent="codex").tokens.total == codex.truth["tokens"]
        assert feed.outline(store)


def test_a_running_total_that_is_repeated_after_pruning_is_no_call(store, tmp_path):
    rollout = Rollout(start=days_ago(90))
    rollout.begin(2).answer().counter(100, 100)
    feed.files(store, tmp_path, rollout)
    Pruning(store, "30d").carry_out()
    rollout.begin(3).counter(100, 100).answer().counter(250, 150)
    feed.files(store, tmp_path, rollout)
    assert (feed.totals(store).model_calls, feed.totals(store).tokens.total) == (2, 250)


def test_telemetry_of_no_session_goes_by_when_it_was_recorded(store, stored):
    request = otlp_logs({"note": "Zanzibar"}, session="")
    request["resourceLogs"][0]["resource"] = {}
    feed.otlp(store, request)
    assert Pruning(store, "1h").carry_out().erased == 0
    assert Pruning(store, f"{days_ago(-2):%Y-%m-%d}").carry_out().erased == 1
    assert b"zanzibar" not in stored()


def test_an_erasure_that_was_killed_is_finished_later(store, tmp_path, stored, monkeypatch):
    feed.files(store, tmp_path, Transcript().turn("Zanzibar"))
    with monkeypatch.context() as patch:
        patch.setattr(plan, "_scrub", lambda store: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            SessionErasure(store, "s1", "why").carry_out()
    assert verifying.verify(store).ok
    assert b"zanzibar" in stored()
    plan.finish_interrupted(store)
    assert b"zanzibar" not in stored()
    assert not store.home.unscrubbed.exists()
