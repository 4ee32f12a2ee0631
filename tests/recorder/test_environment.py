"""What the recorder takes from whoever starts it."""

import httpx

from provevi import config
from provevi.api import recording
from provevi.capture import daemon


def test_it_cuts_days_in_the_zone_of_whoever_started_it(store, monkeypatch):
    monkeypatch.setenv("PROVEVI_TIMEZONE", "Asia/Tokyo")
    recording.start(store.home)
    status = recording.status(store)
    headers = {"Authorization": f"Bearer {status.token}"}
    answer = httpx.get(f"{status.otlp.endpoint}/api/usage", headers=headers, trust_env=False)
    assert answer.json()["timezone"] == "Asia/Tokyo"


def test_it_gets_each_settings_variable_and_no_key(home, monkeypatch):
    for name in (*config.VARIABLES.values(), "PROVEVI_TOKEN"):
        monkeypatch.setenv(name, "1")
    given = {name for name, value in daemon.environment(home).items() if value == "1"}
    assert given == set(config.VARIABLES.values())
