"""`/metrics`, as Prometheus reads it."""

import threading
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest
from msgspec.structs import replace
from prometheus_client.openmetrics.parser import text_string_to_metric_families as open_metrics
from prometheus_client.parser import text_string_to_metric_families

from provevi.api.store import Store
from provevi.errors import Unavailable
from provevi.home import Home
from provevi.model.sync import Choice
from provevi.sync import joining
from tests import feed
from tests.hub.rig import bearing, eventually, serving, turn
from tests.transcripts import Transcript


@pytest.fixture
def team(hub, request):
    with serving(hub, workers=getattr(request, "param", 0)) as started:
        started.issued["scraper"] = hub.members.add("scraper", ["metrics"])
        for member in hub.members.all():  # So that housekeeping has nothing to queue.
            hub.accesses(member)
        yield started


def samples(team):
    families = text_string_to_metric_families(team.get("scraper", "/metrics").text)
    return [sample for family in families for sample in family.samples]


def total(team, name, **labels):
    return sum(
        each.value
        for each in samples(team)
        if each.name == f"provevi_hub_{name}" and labels.items() <= each.labels.items()
    )


def test_it_counts_what_comes_in_by_each_way(team, tmp_path):
    def entries():
        with team.hub.store(team.member("dev1")) as store:
            return store.ledger.end()

    start = entries()
    sent = team.send("dev1", "/v1/logs", turn("Hello.")).request.content
    assert team.send("dev1", "/sync/entries", {}).status_code == 400
    assert total(team, "ingested_batches_total") == 1
    assert total(team, "ingested_bytes_total", way="otlp") == len(sent)
    assert total(team, "ingested_entries_total", way="otlp") == entries() - start > 0
    with Store(Home(tmp_path / "machine")) as machine:
        feed.files(machine, tmp_path, Transcript("s2").turn())
        joined = joining.introduce(team.url, team.issued["dev1"].token, None, None)
        joining.join(machine.home, replace(joined, choice=Choice(None, 0)))
        report = joining.sync(machine)
    assert total(team, "ingested_entries_total", way="sync") == report.bodies > 0
    assert total(team, "ingested_bytes_total", way="sync") == report.bytes
    assert total(team, "jobs_total", job="sync_entries", outcome="failed") == 1
    assert total(team, "job_last_success_timestamp_seconds", job="receive") > 1e9


def test_no_label_holds_what_a_request_said(team):
    team.work("dev1", "Hello.", session="zebrafinch")
    for path in ("api/sessions/zebrafinch", "zebrafinch", "static/zebrafinch.css"):
        team.get("dev1", f"/members/dev1/{path}")
    team.get("dev1", "/zebrafinch?zebrafinch")
    team.http.request("ZEBRAFINCH", "/sign-in")

    text = team.get("scraper", "/metrics").text
    assert "zebrafinch" not in text.lower() and "dev1" not in text
    route = "/members/{member}/api/sessions/{session}"
    assert total(team, "requests_total", route=route, method="GET", status="200") == 1
    assert total(team, "request_seconds_count", route=route) == 1
    accept = {"Accept": "application/openmetrics-text;version=1.0.0"}
    assert list(
        open_metrics(team.http.get("/metrics", headers=team.bearer("scraper") | accept).text)
    )


def test_refusals_have_their_reasons(team, monkeypatch):
    def fail(error):
        def raising(*_, **__):
            raise error

        return raising

    assert "error" in team.http.get("/metrics").json()
    team.get("root", "/metrics")
    for target, error in (
        ("provevi.hub.presence.beat", Unavailable("Away.")),
        ("provevi.hub.members.Members.holder", Unavailable("Away.")),
        ("provevi.hub.presence.beat", KeyError()),
    ):
        with monkeypatch.context() as patch:
            patch.setattr(target, fail(error))
            beat = {"machine": "m", "sessions": []}
            assert team.send("dev1", "/sync/presence", beat).status_code == 503
    with monkeypatch.context() as patch:
        patch.setattr("provevi.hub.mirror.mirror.state", fail(Unavailable("Away.")))
        team.get("dev1", "/sync/state")

    found = [each for each in samples(team) if each.name == "provevi_hub_refusals_total"]
    counts = {each.labels["reason"]: each.value for each in found if each.value}
    assert counts == {"unknown_token": 1, "forbidden": 1, "unavailable": 3, "fault": 1}


def test_streams_and_the_queue_go_up_and_down(team, monkeypatch):
    with team.http.stream("GET", "/members/dev1/events", headers=team.bearer("dev1")):
        assert total(team, "open_streams") == 1
    eventually(lambda: total(team, "open_streams") == 0)

    go = threading.Event()
    monkeypatch.setattr("provevi.hub.mirror.mirror.state", lambda *_, **__: go.wait(20) and b"{}")
    with ThreadPoolExecutor() as threads:
        for _ in range(3):
            threads.submit(team.get, "dev1", "/sync/state")
        eventually(lambda: total(team, "queue_depth", crew="ingest") == 2)
        go.set()
    assert total(team, "queue_depth", crew="ingest") == 0


@pytest.mark.parametrize("team", [1], indirect=True)
def test_a_worker_that_is_replaced_is_counted(team):
    team.work("dev1", "Hello.")
    assert total(team, "worker_restarts_total") == 0
    for child in psutil.Process().children():
        if str(team.hub.folder) in child.cmdline():
            child.kill()
    headers = bearing(team.issued["dev1"].token)
    eventually(lambda: team.http.get("/sync/state", headers=headers).status_code == 200)
    assert total(team, "worker_restarts_total", crew="ingest") == 1
