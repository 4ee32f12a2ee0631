"""Both real agents, delivered to a real Phoenix."""

import subprocess
from collections import Counter

import pytest

from tests.live import anthropic_model, delivered
from tests.live.claude_code import delegate, read
from tests.live.codex import cell, shell, spawn, wait_for_agent
from tests.live.openai_model import say
from tests.live.phoenix import Phoenix
from tests.live.sandbox import PROJECT, wait_for
from tests.sink import Sink

pytestmark = pytest.mark.agents


def under(parent, *steps):
    return [parent, *(f"{parent}/{step}" for step in steps)]


READER = under("invoke_agent", "chat", "chat", "Read")
REVIEWER = under("invoke_agent", "chat", "chat", *under("Agent", *READER))
CLAUDE_TURN = under("invoke_agent", "chat", "chat", *under("Agent", *REVIEWER))
COUNTER = under("invoke_agent", "chat", "chat", *under("exec", "exec_command"))
CODEX_TURN = under("invoke_agent", *["chat"] * 3, "wait_agent", *under("spawn_agent", *COUNTER))
TURNS = "{projects {edges {node {sessions(first: 9) {edges {node {numTraces}}}}}}}"
KINDS = {"invoke_agent": "AGENT", "chat": "LLM", "execute_tool": "TOOL"}


def claude_prompt(model, word):
    say = anthropic_model.say
    reading = model.script(f"Read the {word} notes.", say(read("README.md")), say("Read."))
    review = model.script(f"Check the {word} notes.", say(delegate(reading, "haiku")), say("Fine."))
    return model.script(f"Get the {word} review.", say(delegate(review, "sonnet")), say("Done."))


def codex_prompt(model, word):
    waits = say(wait_for_agent())
    counted = say("Three.", after=waits.asked_for)
    count = model.script(f"Count the {word} lines.", say(cell(shell("wc README.md"))), counted)
    counter = spawn(word, count, fork_turns="none")
    return model.script(f"Get the {word} count.", say(counter), waits, say("Done."))


def test_each_turn_shows_once_across_an_outage(provevi, claude, model, codex, codex_model):
    """Phoenix drops a second copy silently, so a sink is sent the same and counts them."""
    phoenix, sink = Phoenix(), Sink()
    phoenix.start()
    provevi.run("destination", "add", sink.url)
    phoenix.wait_until_ready()
    provevi.run("destination", "add", "phoenix")

    def wait_for_phoenix():
        delivered.wait_until_level(provevi)
        wait_for(lambda: phoenix.count() >= len(sink.spans), "Phoenix to store the spans")

    claude_session = claude.run(claude_prompt(model, "first"))
    codex_session = codex.run(codex_prompt(codex_model, "first"))
    wait_for_phoenix()
    phoenix.kill()
    resume = ["claude", "-p", claude_prompt(model, "second"), "--resume", claude_session]
    subprocess.run(resume, cwd=PROJECT, env=claude.environment, check=True)
    codex.run(codex_prompt(codex_model, "second"), "resume", codex_session)
    both_turns = sorted((CLAUDE_TURN + CODEX_TURN) * 2)
    wait_for(lambda: len(delivered.paths(delivered.in_sink(sink))) >= len(both_turns), "the sink")
    phoenix.start()
    phoenix.wait_until_ready()
    wait_for_phoenix()

    shown, sessions = delivered.in_phoenix(phoenix), phoenix.tokens_by_session()
    assert sorted(s.id for s in shown) == sorted(s.id for s in delivered.in_sink(sink))
    assert sessions.keys() == {claude_session, codex_session}
    for session, turn, mock in (
        (claude_session, CLAUDE_TURN, model),
        (codex_session, CODEX_TURN, codex_model),
    ):
        spans = [span for span in shown if span.session == session]
        assert delivered.paths(spans) == sorted(turn * 2)
        assert list(Counter(s.trace for s in spans if s.operation).values()) == [len(turn)] * 2
        prompt, cached, completion = delivered.served(mock)
        assert sessions[session] == {"prompt": prompt, "completion": completion}
        reads = (s.attributes.get("llm.token_count.prompt_details.cache_read", 0) for s in spans)
        assert sum(reads) == cached
    kinds = {(s["name"].split()[0], s["span_kind"]) for s in phoenix.spans()}
    assert {each for each in kinds if each[0] in KINDS} == set(KINDS.items())
    assert {kind for name, kind in kinds if name not in KINDS} == {"CHAIN"}
    (project,) = phoenix.query(TURNS)["projects"]["edges"]
    assert [each["node"]["numTraces"] for each in project["node"]["sessions"]["edges"]] == [2, 2]
