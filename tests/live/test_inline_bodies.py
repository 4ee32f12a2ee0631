"""The real Claude Code sends its bodies inside log events, and nothing else is recorded."""

import json

import pytest

from provevi.api import receiving
from provevi.api.store import Store
from tests.live import sandbox
from tests.live.anthropic_model import say
from tests.live.claude_code import bash, delegate, read
from tests.live.test_context import as_read, contexts
from tests.sink import Sink

pytestmark = pytest.mark.agents

TOKEN = "ghp_" + "aB3dE5" * 6


def run_and_record(claude, prompt, **variables):
    """The batches are recorded last first."""
    with Sink() as sink, Store() as store:
        claude.environment |= {
            "CLAUDE_CODE_ENABLE_TELEMETRY": "1",
            "OTEL_LOGS_EXPORTER": "otlp",
            "OTEL_EXPORTER_OTLP_PROTOCOL": "http/protobuf",
            "OTEL_EXPORTER_OTLP_ENDPOINT": sink.url,
            "OTEL_LOGS_EXPORT_INTERVAL": "50",
            "OTEL_LOG_RAW_API_BODIES": "1",
            **variables,
        }
        session = claude.run(prompt)
        for request in reversed(sink.requests):
            receiving.receive(store, "logs", request.body, "application/x-protobuf", "")
            store.refresh()
    return session


def test_a_session_is_whole_from_its_telemetry(bare_provevi, claude, model):
    task = model.script("Count the files.", say(bash("ls | wc -l")), say("There is one."))
    prompt = model.script(
        "Look around.",
        say(read("README.md"), bash("seq 1 5500")),
        say(delegate(task, "haiku")),
        say("It is small."),
    )

    session = run_and_record(claude, prompt, CLAUDE_CODE_OTEL_CONTENT_MAX_LENGTH="8000000")

    found, totals = contexts(bare_provevi, session), bare_provevi.totals()
    assert {each["source"] for each in found.values()} == {"captured"}
    assert {name: as_read(each["request"]) for name, each in found.items()} == {
        call.response["id"]: as_read(call.request) for call in model.calls
    }
    served = model.totals()
    assert served.pop("tokens").items() <= totals["tokens"].items()
    assert served.items() <= totals.items()
    shown = bare_provevi.run("show", session, "--full")
    assert all(text in shown for text in (b"Look around.", b"Small helpers", b"It is small."))


def test_a_long_request_is_partial_and_a_secret_in_it_is_gone(bare_provevi, claude, model):
    (sandbox.PROJECT / "keys.json").write_text(json.dumps({"github": TOKEN}))
    work = say(bash("cat keys.json")), say(bash("seq 1 5500")), say("Done.")

    session = run_and_record(claude, model.script("Look around.", *work))

    sources = [each["source"] for each in contexts(bare_provevi, session).values()]
    assert (sources[0], sources[-1]) == ("captured", "partial")
    assert model.received(TOKEN) and bare_provevi.holders_of(TOKEN) == []
    assert [hit["field"] for hit in bare_provevi.ask("search", "5499")["hits"]] == ["output"]
