"""A clock that is wrong for a while destroys nothing."""

from datetime import UTC, datetime

import pytest

from provevi import clock
from provevi.api.erasing import steady_time
from provevi.api.erasing.sessions import Pruning
from provevi.api.erasing.steady_time import SteadyTime
from tests import feed
from tests.transcripts import Transcript, otlp_logs

HOUR, DAY, YEAR = 3600, 86_400, 365 * 86_400


@pytest.fixture
def run_for(later, monkeypatch):
    """Let some seconds pass on a machine that is on."""
    running_ms = [0]
    monkeypatch.setattr(steady_time, "_running_ms", lambda: running_ms[0])

    def run(seconds):
        later(seconds)
        running_ms[0] += seconds * 1000

    return run


def lag_seconds(time):
    return pytest.approx((clock.now_ms() - time.now_ms()) / 1000, abs=60)


def test_a_jump_ahead_counts_after_a_day_of_running_however_it_is_split(store, later, run_for):
    assert lag_seconds(SteadyTime(store.home)) == 0
    later(YEAR)
    for lag in (YEAR, YEAR, YEAR, 0):
        assert lag_seconds(restarted := SteadyTime(store.home)) == YEAR
        run_for(6 * HOUR)
        assert lag_seconds(restarted) == lag


def test_a_jump_that_is_taken_back_never_counts(store, later, run_for):
    time = SteadyTime(store.home)
    for jump, lag in ((YEAR, YEAR), (-YEAR, 0), (YEAR, YEAR)):
        later(jump)
        run_for(DAY - HOUR)
        assert lag_seconds(time) == lag


def test_what_was_recorded_with_the_clock_set_back_is_not_old(store, tmp_path, later):
    def work(session):
        now = datetime.fromtimestamp(clock.now_ms() / 1000, UTC)
        feed.files(store, tmp_path, Transcript(session, start=now).turn())

    work("before")
    later(-YEAR)
    work("misdated")
    request = otlp_logs({"note": "of no session"}, session="")
    request["resourceLogs"][0]["resource"] = {}
    feed.otlp(store, request)
    later(YEAR)
    assert Pruning(store, "30d").carry_out().erased == 0
    later(31 * DAY)
    assert Pruning(store, "30d").carry_out().erased == len(Transcript().turn().lines) * 2 + 1
