"""`export --to`, and logs."""

import json
import os
from datetime import UTC, datetime

import pytest

from provevi.index import excerpts
from tests import feed
from tests.delivery.conftest import genai_span
from tests.sink import Reply
from tests.transcripts import Transcript

KEY = "ghp_" + "a1B2c3D4e5" * 3 + "f6G7h8"


@pytest.fixture
def history(store, tmp_path):
    feed.files(store, tmp_path, Transcript("s1").turn(), Transcript("s2", "/code/shop").turn())


def test_a_slice_goes_to_a_url_with_the_same_ids_each_time(history, cli, sink):
    assert (
        "Sent 4 spans of 1 session" in cli("export", "--project", "shop", "--to", sink.url).stdout
    )
    cli("export", "s2", "--to", sink.url, "--protocol", "json")
    assert sink.spans[:4] == sink.spans[4:]
    assert {span["attributes"]["gen_ai.conversation.id"] for span in sink.spans} == {"s2"}


def test_a_destination_gets_only_what_it_lacks(history, backend, cli):
    backend(history=False)
    sent = [cli.json("export", *words, "--to", "sink") for words in (["s1"], [], ["--again"])]
    assert [(each["spans"], each["known"]) for each in sent] == [(4, 0), (4, 4), (8, 0)]


def test_the_standard_variables_name_the_backend(history, cli, sink):
    variables = {"OTEL_EXPORTER_OTLP_ENDPOINT": sink.url, "OTEL_SERVICE_NAME": "ci"}
    variables["OTEL_RESOURCE_ATTRIBUTES"] = "team=a,stage=test"
    cli("export", "--resource", "team=b", env=os.environ | variables)
    found = [sink.spans[0]["resource"][name] for name in ("service.name", "team", "stage")]
    assert (len(sink.spans), found) == (8, ["ci", "b", "test"])
    assert "Give --format" in cli("export", status=2).stderr


def test_a_busy_backend_is_waited_for(history, cli, sink):
    sink.answer(Reply(503, {"Retry-After": "1"}), 413)
    assert cli.json("export", "--to", sink.url)["spans"] == len(sink.spans) == 8


def test_a_backend_that_is_down_is_named(history, cli, sink):
    sink.down()
    assert "nothing listens there" in cli("export", "--to", sink.url, status=1).stderr


def test_a_running_turn_is_held_back(store, tmp_path, cli, sink):
    transcript = Transcript(start=datetime.now(UTC)).turn()
    transcript.prompt("More.")
    feed.files(store, tmp_path, transcript)
    outcome = cli.json("export", "--to", sink.url)
    assert (outcome["spans"], outcome["held_back"]) == (4, 1)


@pytest.mark.parametrize("mode", ["omit", "mask", "redact"])
def test_each_text_has_a_log_record_on_its_span(mode, history, cli, sink):
    cli("export", "s1", "--to", sink.url, "--logs", "--content", mode)
    spans = {(span["traceId"], span["spanId"]): span["attributes"] for span in sink.spans}
    for log in sink.logs:
        about, span = log["attributes"], spans[log["traceId"], log["spanId"]]
        assert about["provevi.hash"] == span[f"provevi.hash.{about['provevi.field']}"]
        assert about.get("provevi.withheld") == (
            None if mode == "redact" else f"content_mode_{mode}"
        )
        assert about["provevi.mapping_version"] == span["provevi.mapping_version"]
    bodies = [log.get("body", {}).get("stringValue", "") for log in sink.logs]
    assert [log["attributes"]["provevi.field"] for log in sink.logs] == [
        "prompt",
        "answer",
        "input",
        "output",
        "answer",
    ]
    assert bodies[0][:10] == {"omit": "", "mask": "[masked:15", "redact": "List the f"}[mode]


@pytest.mark.parametrize("mode", ["omit", "mask"])
@pytest.mark.parametrize(
    "name",
    [
        "/home/dev1/models/q.gguf",
        "~/dev1",
        "C:\\Users\\dev1",
        "dev1/plan.txt",
        "cat /home/dev1/plan.txt",
        "dev1@example.com",
        "ft:gpt-4o:dev1::x1",
        "accounts/dev1/deployedModels/x/y",
        "arn:aws:bedrock:us-east-1:123456789012:application-inference-profile/dev1",
    ],
)
def test_a_name_that_holds_a_path_or_an_account_stays_here(name, mode, backend, store, later):
    to = backend(f'content = "{mode}"')
    for operation in ("chat", "execute_tool", "invoke_agent"):
        fields = ("request__model", "agent__name", "provider__name", "conversation__id")
        told = {f"gen_ai__{field}": name for field in fields}
        span = genai_span(f"{operation} {name}", name, gen_ai__operation__name=operation, **told)
        feed.otlp(store, span, "traces")
    later(4000)
    assert {"chat", "execute_tool", "invoke_agent"} <= set(to.look())
    assert not any(b"dev1" in request.body for request in to.sink.requests)


def test_ordinary_names_are_sent(backend, store, later):
    to = backend()
    models = ["openai/gpt-4o", "us.anthropic.claude-opus-4-v1:0", "claude-opus-4[1m]", "qwen3:8b"]
    models += ["claude-opus-4@20250514", "@cf/meta/llama-3.1-8b", "Qwen/Qwen2.5", "<synthetic>"]
    for model in models:
        told = {"gen_ai__operation__name": "chat", "gen_ai__request__model": model}
        feed.otlp(store, genai_span("chat", server__address="h:²", **told), "traces")
    tool = genai_span("execute_tool mcp__x__y", "My App", gen_ai__operation__name="execute_tool")
    feed.otlp(store, tool, "traces")
    later(4000)
    to.look()
    names = {f"chat {model}" for model in models} | {"execute_tool mcp__x__y"}
    assert names <= {span["name"] for span in to.sink.spans}
    assert {span["resource"]["service.name"] for span in to.sink.spans} == {"app", "My App"}


def test_only_raw_sends_a_secret_that_the_store_has_kept(store, tmp_path, cli, sink):
    store.home.config.write_text("[privacy]\nredact = false\n")
    feed.files(store, tmp_path, Transcript().turn(f"Use {KEY}", KEY, KEY))
    for mode in ("omit", "mask", "redact", "raw"):
        sink.requests.clear()
        cli("export", "--to", sink.url, "--logs", "--content", mode)
        assert any(KEY.encode() in request.body for request in sink.requests) == (mode == "raw")


@pytest.mark.parametrize("read_ahead", [1, 30, excerpts.READ_AHEAD])
def test_shared_texts_dont_depend_on_how_far_it_reads_ahead(
    read_ahead, backend, store, tmp_path, monkeypatch
):
    monkeypatch.setattr(excerpts, "READ_AHEAD", read_ahead)
    to = backend('preset = "phoenix"\ncontent = "raw"')
    feed.files(store, tmp_path, Transcript().turn(answer="One.").turn(answer="Two."))
    to.look()
    messages = [span["attributes"].get("gen_ai.output.messages") for span in to.sink.spans]
    last_parts = [json.loads(found)[0]["parts"][-1] for found in messages if found]
    asked = {"command": "ls"}
    expected = [asked, "One.", asked, "Two."]
    turns = [span["attributes"] for span in to.sink.spans if span["name"].startswith("invoke")]
    assert [turn["output.value"] for turn in turns] == ["One.", "Two."]
    assert [part.get("content") or part["arguments"] for part in last_parts] == expected
