import csv
import time
from datetime import UTC, datetime, timedelta

import pytest

from provevi.api import usage_csv
from provevi.errors import NotFound, WrongCall
from provevi.model.views import Filters, ToolUse
from tests import feed
from tests.transcripts import MODEL, Transcript, tool_use, usage


@pytest.fixture
def spend(store, tmp_path):
    def call(session, at="2026-09-01T10:00Z", cwd="/code/app", **reply):
        start = (at if isinstance(at, datetime) else datetime.fromisoformat(at)) - timedelta(
            seconds=1
        )
        transcript = Transcript(session, cwd, start)
        transcript.reply("Yes.", **reply)
        feed.files(store, tmp_path, transcript)

    return call


def keys(store, by, **filters):
    return [row.key for row in store.usage(Filters(**filters), by).rows]


def test_days_are_cut_in_the_local_zone_or_the_configured_one(store, spend, monkeypatch):
    spend("a", "2026-03-01T02:00Z")
    spend("b", "2026-03-01T18:20Z")
    assert keys(store, "day") == ["2026-03-01"]
    monkeypatch.setenv("TZ", "America/New_York")
    time.tzset()
    assert keys(store, "day") == ["2026-02-28", "2026-03-01"]
    assert keys(store, "month") == ["2026-02", "2026-03"]
    assert keys(store, "week") == ["2026-02-23"]
    assert keys(store, "session", until="2026-02-28") == ["a"]
    store.home.config.write_text('[usage]\ntimezone = "Asia/Kathmandu"')
    assert keys(store, "day") == ["2026-03-01", "2026-03-02"]


@pytest.mark.parametrize(
    ("since", "until", "found"),
    [
        ("10:02", None, "bcd"),
        ("10:01", "10:03", "a"),
        ("10:00", "10:20:00.001", "abc"),
        (None, "10:20", "ab"),
        ("10:15", "11:00", "cd"),
        ("10:51", None, ""),
    ],
)
def test_a_period_is_exact_to_the_millisecond(store, spend, since, until, found):
    for session, minute in zip("abcd", ("01", "03", "20", "50"), strict=True):
        spend(session, f"2026-09-01T10:{minute}Z")
    period = Filters(since=since and f"2026-09-01T{since}", until=until and f"2026-09-01T{until}")
    assert store.usage(period).totals.model_calls == len(found)
    assert "".join(sorted(s.id for s in store.sessions(period).sessions)) == found


@pytest.mark.parametrize("since", ["1D", "2h", "120M", "7200s", "7200000ms"])
def test_durations_count_back_from_now(store, spend, since):
    spend("recent", datetime.now(UTC) - timedelta(hours=1))
    spend("old", datetime.now(UTC) - timedelta(days=2))
    assert keys(store, "session", since=since) == ["recent"]


def test_each_cache_tier_and_a_long_context_have_their_own_rate(store, spend):
    spend("5m", used=usage(0, 0, write=100_000))
    spend(
        "1h", used=usage(0, 0, write=100_000, cache_creation={"ephemeral_1h_input_tokens": 100_000})
    )
    spend("read", used=usage(0, 0, read=100_000))
    spend("long", used=usage(300_000, 0))
    costs = {row.key: row.cost_usd for row in store.usage(by="session").rows}
    assert costs == pytest.approx({"5m": 0.375, "1h": 0.6, "read": 0.03, "long": 1.8})


def test_an_unknown_model_is_unpriced_until_the_user_prices_it(store, spend):
    spend("a", model="model-of-next-year", used=usage(0, 1000))
    assert (feed.totals(store).cost_usd, feed.totals(store).unpriced_calls) == (None, 1)
    spend("b", used=usage(0, 1000))
    report = store.usage()
    assert (report.totals.cost_usd, report.unpriced_models) == (0.015, ["model-of-next-year"])
    store.home.config.write_text("[prices.model-of-next-year]\ninput = 1\noutput = 100")
    assert (feed.totals(store).cost_usd, feed.totals(store).unpriced_calls) == (0.115, 0)


def test_projects_are_the_recorded_folders(store, spend):
    for session, cwd in enumerate(["/srv/a-b", "/srv/a/b", "/srv/a", "C:\\src\\shop"]):
        spend(str(session), cwd=cwd)
    assert len(keys(store, "project")) == 4
    assert keys(store, "project", project="/srv/a") == ["/srv/a", "/srv/a/b"]
    assert keys(store, "project", project="b") == ["/srv/a/b"]
    assert keys(store, "project", project="shop") == ["C:\\src\\shop"]


def test_a_session_is_named_by_a_unique_prefix_or_as_last(store, spend):
    spend("abc", "2026-09-02T10:00Z")
    spend("abd")
    spend("ab")
    assert [store.show(name).session.id for name in ("last", "abd", "ab")] == ["abc", "abd", "ab"]
    with pytest.raises(WrongCall, match="3 sessions start with 'a'"):
        store.show("a")
    with pytest.raises(NotFound):
        store.show("x")


def test_the_cache_hit_rate_is_the_share_of_the_input_that_was_read_from_it(store, spend):
    assert store.usage().totals.cache_hit_rate is None
    spend("a", used=usage(input=10, read=60, write=30, output=1000))
    spend("b", used=usage(input=100))
    report = store.usage(by="session")
    assert {row.key: row.cache_hit_rate for row in report.rows} == {"a": 0.6, "b": 0}
    assert report.totals.cache_hit_rate == 0.3


def test_usage_by_tool_counts_each_call_once(store, tmp_path):
    transcript = Transcript().turn(output="12345").turn(output="123")
    transcript.reply(tool_use("t1", "=Edit"))
    transcript.result("t1", "No such file.", error=True)
    feed.files(store, tmp_path, transcript, transcript.fork("fork"))
    report = store.usage(by="tool")
    assert [(row.key, row.tool_calls, row.cost_usd) for row in report.rows] == [
        ("Bash", 2, None),
        ("=Edit", 1, None),
    ]
    assert report.rows[0].tool == ToolUse(errors=0, denied=0, took_ms=2000, output_characters=8)
    assert usage_csv.write(report).splitlines()[2] == "'=Edit,,1,1,0,1,0,1000,13"
    assert store.usage(Filters(since="2026-09-02"), "tool").rows == []
    with pytest.raises(WrongCall, match="no model"):
        store.usage(Filters(model="m"), "tool")
    with pytest.raises(WrongCall, match="no model"):
        store.usage(by="tool", split="model")


@pytest.mark.parametrize("name", Filters.__struct_fields__)
def test_a_filter_that_is_not_text_is_refused(store, name):
    with pytest.raises(WrongCall, match=f"The {name} isn't UTF-8"):
        store.usage(Filters(**{name: "\udcff"}))


def test_a_split_adds_up_to_its_row(store, spend):
    spend("a", model="claude-haiku-4-5")
    spend("b")
    report = store.usage(split="model")
    (day,) = report.rows
    assert [part.key for part in day.parts] == [MODEL, "claude-haiku-4-5"]
    assert sum(part.cost_usd for part in day.parts) == pytest.approx(day.cost_usd)
    lines = list(csv.DictReader(usage_csv.write(report).splitlines()))
    assert [(line["key"], line["model"], line["output"]) for line in lines] == [
        ("2026-09-01", MODEL, "5"),
        ("2026-09-01", "claude-haiku-4-5", "5"),
    ]


def test_a_budget_is_for_the_period_and_admits_unpriced_calls(cli, store, spend):
    spend("a", used=usage(input=0, output=100_000))
    spend("b", "2026-09-02T10:00Z", model="unheard-of")
    assert "$1.50+ is over" in cli("usage", "--budget", "1.49", status=1).stderr
    assert "but for 1 unpriced call" in cli("usage", "--budget", "1.5").stderr
    assert store.usage(Filters(until="2026-09-01"), budget_usd=1.5).budget.certain
    assert not store.usage(Filters(since="2026-09-02"), budget_usd=0).budget.exceeded
    for wrong in (-1, float("nan"), float("inf")):
        with pytest.raises(WrongCall, match="A budget is"):
            store.usage(budget_usd=wrong)
