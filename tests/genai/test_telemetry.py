"""All that was received can be listed, whether or not it is in a session."""

import random

import pytest

from provevi.api import importing
from provevi.api.telemetry import catalog, unpacking
from provevi.api.telemetry.telemetry import telemetry
from provevi.model.telemetry import TelemetryFilters
from tests import feed
from tests.genai.program import START_NS, TRACE, chat, log, pairs, send, span
from tests.transcripts import START, Transcript, otlp_logs

OTHER = "b2" * 16


def point(at, **fields):
    return {"timeUnixNano": str(START_NS + at * 10**9), **fields}


@pytest.fixture
def received(store, tmp_path):
    transcript = Transcript()
    transcript.turn()
    feed.files(store, tmp_path, transcript)
    root = span("GET /cart", attributes={"http.status": 500, "tags": ["a", 1]}, at=10, seconds=9)
    query = span("SELECT", root, at=11, status={"code": 2, "message": "No such table."})
    query["events"] = [{"name": "exception", "attributes": pairs({"exception.type": "Missing"})}]
    send(store, query, root, chat(traceId=OTHER, at=3600))
    send(store, log(query, None, "It broke.", at=12, severityNumber=17), signal="logs")
    send(store, log(body={"tick": 1}, at=5), signal="logs", service="cron")
    histogram = {"dataPoints": [point(21, count="2", sum=0.5, bucketCounts=["2", "0"])]}
    metrics = [
        {"name": "orders", "sum": {"dataPoints": [point(20, asInt="7"), point(22, asInt="9")]}},
        {"name": "latency", "unit": "s", "histogram": histogram},
    ]
    send(store, *metrics, signal="metrics")


def names(store, limit=None, **filters):
    found = telemetry(store, TelemetryFilters(**filters), limit).items
    return [item.name or item.message for item in found]


@pytest.mark.parametrize(
    ("filters", "expected"),
    [
        ({"signal": "traces"}, ["chat gpt-4o", "SELECT", "GET /cart"]),
        ({"signal": "metrics"}, ["orders", "latency", "orders"]),
        ({"service": "cron"}, [{"tick": 1}]),
        ({"trace": "A1A1"}, ["It broke.", "SELECT", "GET /cart"]),
        ({"trace": TRACE, "signal": "logs"}, ["It broke."]),
        ({"trace": "c"}, []),
        ({"since": f"{START:%FT%H}:30"}, ["chat gpt-4o"]),
        ({"until": f"{START:%FT%H:%M}:11"}, ["GET /cart", {"tick": 1}]),
    ],
)
def test_filters(store, received, filters, expected):
    assert names(store, **filters) == expected


def test_items_are_plain_json(cli, received):
    answer = cli.json("telemetry")

    _, orders, latency, _, broke, query, root, _ = answer["items"]
    assert (orders["value"], latency["unit"], answer["more"]) == (9, "s", False)
    assert latency["value"] == {"count": 2, "sum": 0.5, "bucketCounts": [2, 0]}
    assert (broke["status"], broke["span_id"]) == ("error", query["span_id"])
    assert (query["parent_span_id"], query["message"]) == (root["span_id"], "No such table.")
    assert query["events"][0]["attributes"] == {"exception.type": "Missing"}
    assert root["attributes"] == {"http.status": 500, "tags": ["a", 1]}
    assert (root["duration_ms"], root["resource"]) == (9000, {"service.name": "shop"})


def test_a_trace_is_shown_as_a_tree(cli, received):
    header, *rows = cli("telemetry", "--trace", "a1").stdout.splitlines()

    assert [row[header.index("WHAT") :] for row in rows] == [
        'GET /cart 9.0s http.status=500 tags=["a",1]',
        "  SELECT 1.0s error No such table.",
        "    error It broke.",
    ]
    assert "exception.type" in cli("telemetry", "--trace", "a1", "--full").stdout
    assert "older ones" in cli("telemetry", "-n", "1").stdout


@pytest.mark.parametrize("options", [[], ["--full"], ["--trace", "a1"]])
def test_recorded_text_stays_text(cli, store, options):
    hostile = "\x1b]0;x\x07[red]a\rb\nforged"
    looped = span(hostile, attributes={hostile: hostile})
    looped["parentSpanId"] = looped["spanId"]
    send(store, looped, service=hostile)
    send(store, log(looped, hostile, hostile, severityText=hostile), signal="logs")

    shown = cli("telemetry", *options).stdout

    assert "[red]" in shown and not {"\x1b", "\x07", "\r"} & set(shown)
    assert not any(line.startswith("forged") for line in shown.splitlines())


def test_an_empty_store_says_so(cli):
    assert "Nothing has been received" in cli("telemetry").stdout
    assert "--since" in cli("telemetry", "--since", "soon", status=2).stderr


def test_an_agents_own_telemetry_and_later_arrivals_are_listed(store):
    assert names(store) == []
    feed.otlp(store, otlp_logs({"event.name": "api_request"}))
    assert names(store, service="claude-code") == ["api_request"]

    importing.reindex(store)
    assert names(store) == ["api_request"]


def test_the_newest_are_found_in_any_order_of_arrival_and_few_entries_are_read(store, monkeypatch):
    monkeypatch.setattr(catalog, "STEP_ENTRIES", 70)
    spans = [span(f"s{at}", at=at, traceId=f"{at // 2 + 1:032x}") for at in range(1000)]
    spans += spans[-9:]  # Sent again.
    random.Random(1).shuffle(spans)
    for start in range(0, len(spans), 100):
        send(store, *spans[start : start + 100])
    assert len(names(store)) == 1000

    read, unpack = [], unpacking.unpack
    monkeypatch.setattr(unpacking, "unpack", lambda entry: read.append(1) or unpack(entry))
    assert names(store, limit=20) == [f"s{at}" for at in range(999, 979, -1)]
    assert len(read) < 100
