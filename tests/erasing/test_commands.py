import subprocess
import time
from contextlib import suppress
from datetime import UTC, datetime, timedelta

import pytest

from provevi.capture import daemon, intake
from tests import feed
from tests.transcripts import Transcript, otlp_logs

ERASE = ("erase", "--session", "s1", "--reason", "a client asked")
PRUNE = ("prune", "--older-than", "30d")


@pytest.fixture(autouse=True)
def history(store, tmp_path):
    start = datetime.now(UTC) - timedelta(days=90)
    feed.files(store, tmp_path, Transcript(start=start).turn("Zanzibar"))


@pytest.mark.parametrize("words", [ERASE, PRUNE])
def test_it_shows_what_will_go_and_needs_a_yes(cli, words):
    refused = cli(*words, status=1).stderr
    assert "To be erased: 5 entries" in refused
    assert "Zanzibar" in refused
    assert "pass --yes" in refused
    assert cli.json(*words, "--dry-run", "--yes")["erased"] == 0
    assert cli.json(*words, "--yes")["erased"] == 5
    assert "(erased by 5)" in cli("log").stdout
    assert "accounts for 5 entries" in cli("verify").stdout


def test_exactly_one_thing_is_erased(cli):
    assert "Choose one" in cli(*ERASE, "--secret", "0123456789ab", status=2).stderr
    assert "--reason" in cli(*ERASE[:-1], "\udcff", "--yes", status=2).stderr
    assert "--older-than" in cli("prune", "--older-than", "6 months", status=2).stderr


def test_the_recorder_applies_a_retention(store, stored):
    store.home.config.write_text("[retention]\ndays = 30\n")
    daemon.start(store.home)
    deadline = time.monotonic() + 30
    while store.ledger.last_erasure() is None or store.home.unscrubbed.exists():
        assert time.monotonic() < deadline
        time.sleep(0.05)
    assert b"zanzibar" not in stored()
    assert feed.totals(store).model_calls == 2


def test_an_erasure_waits_for_telemetry_that_has_passed_the_old_rules(
    cli, store, tmp_path, stored, monkeypatch
):
    feed.files(store, tmp_path, Transcript().turn())
    deliver, erasures = intake.deliver, []

    def deliver_late(*arguments):
        erasures.append(cli.start("erase", "--session", "s1", "--reason", "why", "--yes"))
        with suppress(subprocess.TimeoutExpired):
            erasures[0].wait(1.5)
        deliver(*arguments)

    monkeypatch.setattr(intake, "deliver", deliver_late)
    feed.otlp(store, otlp_logs({"event.name": "user_prompt", "prompt": "Zanzibar"}))
    erasures[0].communicate(timeout=60)
    assert erasures[0].returncode == 0
    assert b"zanzibar" not in stored()
