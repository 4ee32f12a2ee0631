"""The sample has to show what the docs promise, to today's readers."""

from datetime import UTC, datetime, timedelta

import pytest

from provevi.api import audit, context, importing, overview, secrets
from provevi.api.verifying import verifying
from provevi.demo import history


@pytest.fixture
def sample(store, user):
    history.record(store, user)
    return store


@pytest.fixture
def showcase(sample):
    (session,) = (each for each in sample.sessions().sessions if "refunds" in each.title)
    return sample.show(session.id).activities


def stored(store):
    return b"".join(entry.body or b"" for entry in store.ledger.entries_from(0))


def test_it_is_three_weeks_of_two_agents_all_understood_and_intact(sample):
    sessions, now = sample.sessions().sessions, datetime.now(UTC)
    assert len(sessions) == 14
    assert {each.agent for each in sessions} == {"claude-code", "codex"}
    assert len({each.project for each in sessions}) == 3
    assert all(now - timedelta(21) < each.last_active_at <= now for each in sessions)
    assert sample.usage().unpriced_models == ["local-coder-32b"]
    assert importing.unread_entries(sample) == (0, 0, [])
    assert audit.audit(sample).findings == []
    assert verifying.verify(sample, deep=True).ok


def test_one_session_waits_for_a_person_and_one_was_erased(sample):
    assert [each.state for each in sample.live_sessions()] == ["blocked"]
    found = overview.overview(sample)
    assert [each.reason for each in found.erasures] == [
        "A customer export was pasted into the prompt"
    ]
    assert found.last.result.ok and found.entries_since > 0
    assert b"Sample Street" not in stored(sample)


def test_the_showcase_has_one_of_everything(sample, showcase):
    tools = [each for each in showcase if each.kind == "tool_call"]
    assert [each.status for each in tools if each.summary.startswith("pytest")] == ["error", "ok"]
    by_hand = [each.details for each in tools if each.details["decided_by"] == "person"]
    assert [each["decision"] for each in by_hand] == ["denied", "allowed", "allowed"]
    assert all(each.routes == ["file", "hook"] for each in tools)
    assert [each.name for each in showcase].count("compaction") == 1
    assert [each.cost_usd > 0 for each in showcase if each.kind == "subagent"] == [True]
    assert [each.seen_by_model for each in secrets.secrets(sample).secrets] == [True]
    assert history.SECRET.encode() not in stored(sample)


def test_each_request_of_the_showcase_can_be_rebuilt(sample, showcase):
    seen = [context.context(sample, each.id) for each in showcase if each.kind == "model_call"]
    assert {each.source for each in seen} == {"rebuilt"}
    assert "other" not in {part.kind for each in seen for part in each.parts}
    states = [each.changes.cache.state for each in seen if each.changes]
    assert [state for state in states if state != "held"] == ["missed", "broke"]
