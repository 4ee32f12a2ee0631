"""Programs without an adapter deliver to the receiver, and show as sessions."""

import os
import subprocess
import sys
from urllib.parse import quote

import pytest

from tests.live import copilot, sandbox
from tests.live.chat_model import ChatModel
from tests.live.checks import assert_recorded, paths

pytestmark = pytest.mark.agents

PROGRAM = [sys.executable, "-m", "tests.live.genai_program"]
CONTENT = {"OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT": "true"}


def start_receiver(provevi):
    """Return the standard variables that lead to it."""
    provevi.run("up", "--no-browser")
    otlp = provevi.ask("status")["otlp"]
    headers = ",".join(f"{name}={quote(value)}" for name, value in otlp["headers"].items())
    return {"OTEL_EXPORTER_OTLP_ENDPOINT": otlp["endpoint"], "OTEL_EXPORTER_OTLP_HEADERS": headers}


def assert_planner_is_recorded(provevi):
    (session,) = provevi.ask("sessions")["sessions"]
    assert (session["agent"], session["id"]) == ("otel:planner", "trip")
    counts = ("prompts", "model_calls", "tool_calls", "subagents")
    assert [session[name] for name in counts] == [2, 8, 2, 2]
    tokens = session["tokens"]
    assert (tokens["input_uncached"], tokens["cache_read"], tokens["output"]) == (3200, 4800, 400)
    assert set(paths(provevi.activities("trip"))) == {
        "event/turn/model_call",
        "event/turn/book",
        "event/turn/book/subagent/model_call",
    }
    assert [hit["session"] for hit in provevi.ask("search", "ferry")["hits"]] == ["trip"] * 2


def test_the_python_exporter(bare_provevi):
    settings = {"OTEL_SERVICE_NAME": "planner", "OTEL_EXPORTER_OTLP_COMPRESSION": "gzip"}
    environment = os.environ | start_receiver(bare_provevi) | settings

    done = subprocess.run(PROGRAM, env=environment, capture_output=True, text=True)

    assert (done.returncode, done.stderr) == (0, "")
    assert_planner_is_recorded(bare_provevi)
    (metric,) = bare_provevi.ask("telemetry", "--signal", "metrics")["items"]
    assert (metric["service"], metric["name"], metric["value"]) == ("planner", "questions", 2)
    health = bare_provevi.ask("telemetry", "--signal", "logs")["items"][0]["trace_id"]
    shown = bare_provevi.run("telemetry", "--trace", health).decode()
    assert shown.index("GET /health") < shown.index("All is well.")
    assert bare_provevi.ask("verify")["ok"]


def test_the_python_exporter_in_a_run(bare_provevi):
    environment = os.environ | {"OTEL_SERVICE_NAME": "planner"}

    subprocess.run(["provevi", "run", "--", *PROGRAM], env=environment, check=True)

    assert_planner_is_recorded(bare_provevi)


@pytest.mark.parametrize("protocol", ["http/json", "http/protobuf"])
def test_copilot_with_a_subagent_and_a_second_prompt(bare_provevi, protocol):
    model = ChatModel()
    telemetry = start_receiver(bare_provevi) | CONTENT | {"OTEL_EXPORTER_OTLP_PROTOCOL": protocol}
    task = model.script("Count the lines.", copilot.bash("wc -l README.md"), "Three.")
    first = model.script("Look around.", copilot.bash("ls"), copilot.delegate(task), "Done.")
    second = model.script("Say hello.", 500, "Hello.")

    assert copilot.run(model, first, telemetry=telemetry) == 0
    assert copilot.run(model, second, "--continue", telemetry=telemetry) == 0

    assert_recorded(bare_provevi, model, prompts=2, incomplete_calls=1)
    (session,) = bare_provevi.ask("sessions")["sessions"]
    assert (session["agent"], session["title"]) == ("otel:github-copilot", first)
    assert (sandbox.HOME / ".copilot/session-state" / session["id"]).is_dir()
    assert set(paths(bare_provevi.activities("last"))) == {
        "turn/model_call",
        "turn/bash",
        "turn/task",
        "turn/task/subagent/model_call",
        "turn/task/subagent/bash",
    }
    assert bare_provevi.ask("search", "3 README.md")["hits"]
