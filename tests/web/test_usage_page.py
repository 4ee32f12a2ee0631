import re
from datetime import date, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from provevi.model import wording
from provevi.model.views import Totals, UsageReport, UsageRow
from provevi.web import charts
from tests import histories
from tests.transcripts import Transcript
from tests.web.markup import Page


def report(costs):
    """`costs` has each day's cost for each model."""
    rows = [
        UsageRow(key=str(day), parts=[UsageRow(key=m, cost_usd=c) for m, c in models.items()])
        for day, models in costs.items()
    ]
    return UsageReport("day", "UTC", Totals(), rows, [], {})


def test_usage_shows_the_figures_and_what_they_leave_out(owner, record):
    record(*histories.two_projects())

    text = Page(owner.get("/usage")).text

    assert "Cost $1.30+ 1 unpriced call" in text
    assert "leaves out 1 call with no known price, to local." in text
    assert f"1 Sep 2026: $1.30 {histories.HAIKU}: $1.00" in text
    assert "3 Sep 2026: unpriced 1 unpriced call" in text
    assert "site 1 4 75% unpriced" in text
    assert "Review it. 1 1M 0% $1.00" in Page(owner.get("/usage/subagent")).text
    assert "Bash 1 1 0" in Page(owner.get("/usage/tool")).text


@pytest.mark.parametrize("filters", ["", "?project=app&by=month&show=tokens", "?model=local"])
def test_every_link_of_the_page_works(owner, record, filters):
    record(*histories.two_projects())

    addresses = set(Page(owner.get(f"/usage{filters}")).addresses())

    assert any("format=csv" in address for address in addresses)
    assert {owner.get(address).status_code for address in addresses} == {200}


@pytest.mark.parametrize("address", ["/", "/usage/session?card=1"])
def test_a_card_has_the_dearest_sessions_and_their_share_of_all(owner, record, address):
    sessions = [Transcript(f"s{calls}") for calls in range(1, 13)]
    for calls, session in enumerate(sessions, 1):
        session.prompt(f"Task {calls}.")
        for _ in range(calls):
            session.reply("Done.")
    record(*sessions)

    card = owner.get(address).text.partition('id="by-session"')[2].partition("</section>")[0]

    assert re.findall(r">Task (\d+)\.<", card) == [str(calls) for calls in range(12, 4, -1)]
    assert f"{wording.percent(12 / 78)} of the cost" in card
    assert "Show all" in card


def test_an_unpriced_call_is_never_free(owner, record):
    session = Transcript()
    session.prompt("Hello.")
    session.reply("Hello.", model="some-local-model")
    record(session)

    for path in ("/", "/usage"):
        text = Page(owner.get(path)).text
        assert "unpriced" in text and "$0.00 " not in text.replace("$0.00 $0.01", "")  # The axis.


@given(
    st.dictionaries(
        st.dates(date(1970, 1, 1), date(8999, 1, 1)) | st.dates(date(2026, 1, 1), date(2026, 3, 1)),
        st.dictionaries(st.sampled_from("abcdefghi"), st.floats(0, 1e6)),
        min_size=1,
    ),
    st.sampled_from([None, "day", "week", "month"]),
)
def test_the_bars_hold_all_the_cost_and_fit_the_chart(costs, grain):
    chart = charts.bars(report(costs), "cost", grain)

    for day in costs:
        (bar,) = (bar for bar in chart.bars if bar.first <= day <= bar.last)
        within = (models for at, models in costs.items() if bar.first <= at <= bar.last)
        drawn = sum(height for _, _, height in chart.stack(bar))
        expected = sum(sum(models.values()) for models in within)
        assert drawn * chart.ticks[-1] == pytest.approx(expected) and drawn <= 1 + 1e-9
    assert len(chart.bars) <= charts.MOST_BARS and len(chart.colours) <= charts.COLOURS
    assert 2 <= len(chart.ticks) <= 6


@pytest.mark.parametrize(("days_ago", "ends_today"), [(0, True), (300, True), (900, False)])
def test_the_calendar_has_the_latest_usage(days_ago, ends_today):
    today = date(2026, 9, 2)
    used = today - timedelta(days=days_ago)

    days = charts.calendar(report({used: {}, "undated": {}}), today)

    assert [each.day for each in days if each.shade] == [used]
    assert (days[-1].day == today) == ends_today
    assert days[0].day.weekday() == 0 and days[-1].week == charts.WEEKS - 1


def test_nearly_all_is_not_all():
    assert [wording.percent(share) for share in (None, 0, 0.996, 1)] == ["–", "0%", ">99%", "100%"]
