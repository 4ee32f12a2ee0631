"""An inbound TRACEPARENT, with `setup` alone."""

import json

import pytest

from tests.live import anthropic_model, openai_model
from tests.live.codex import cell, shell

pytestmark = pytest.mark.agents

TRACE, PARENT = "0af7651916cd43dd8448eb211c80319c", "b7ad6b7169203331"
CONTEXT = {"TRACEPARENT": f"00-{TRACE}-{PARENT}-01", "TRACESTATE": "job=7, team=a"}


def assert_under_the_caller(provevi):
    request = json.loads(provevi.run("export", "--format", "otlp-json"))
    spans = request["resourceSpans"][0]["scopeSpans"][0]["spans"]
    (turn,) = [span for span in spans if span["name"].startswith("invoke_agent")]
    assert (turn["parentSpanId"], turn["traceState"]) == (PARENT, "job=7,team=a")
    assert {span["traceId"] for span in spans} == {TRACE}


def test_claude_codes_turn_joins_its_callers_trace(provevi, claude, model):
    claude.environment |= CONTEXT
    listing = anthropic_model.say(anthropic_model.tool("Bash", command="ls"))
    claude.run(model.script("List.", listing, anthropic_model.say("Done.")))
    assert_under_the_caller(provevi)


def test_codexs_turn_joins_its_callers_trace(provevi, codex, codex_model):
    codex.environment |= CONTEXT
    listing = openai_model.say(cell(shell("ls")))
    codex.run(codex_model.script("List.", listing, openai_model.say("Done.")))
    assert_under_the_caller(provevi)
