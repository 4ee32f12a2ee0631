"""The real Codex in a terminal, and behind its app-server, after `provevi setup`."""

import pytest

from tests.live.checks import assert_recorded
from tests.live.codex import cell, shell
from tests.live.openai_model import TITLE, say
from tests.live.sandbox import PROJECT, wait_for

pytestmark = pytest.mark.agents

ASKING = {
    "sandbox_permissions": "require_escalated",
    "justification": "May I run it?",
    "yield_time_ms": 30_000,
}


def logs_have_come(provevi, session):
    return "otlp" in provevi.activities(session, "model_call")[-1]["routes"]


def test_an_approval_shows_as_blocked_and_the_title_call_counts(provevi, codex, codex_model):
    job = shell("touch started; until [ -e finish ]; do sleep 0.1; done", **ASKING)
    terminal = codex.open("-a", "on-request", "-s", "read-only")

    terminal.send(codex_model.script("Run the job, please.", say(cell(job)), say("It ran.")))
    terminal.expect("Yes, proceed")
    session = codex.session()
    provevi.wait_for_state(session, "blocked")
    terminal.press("y")
    wait_for((PROJECT / "started").exists, "the tool to start")
    provevi.wait_for_state(session, "working")
    (PROJECT / "finish").touch()
    terminal.expect("It ran.")
    provevi.wait_for_state(session, "idle")
    terminal.expect(TITLE)
    terminal.leave()

    assert len(codex_model.calls) == 3  # One is for the title, and only OTLP tells of it.
    wait_for(lambda: logs_have_come(provevi, session), "the daemon to send its logs")
    assert_recorded(provevi, codex_model, prompts=1, nested_tool_calls=1)
    _, command = provevi.activities(session, "tool_call")
    decision = command["details"]["decision"], command["details"]["decided_by"]
    assert (command["status"], decision) == ("ok", ("allowed", "person"))
    calls = provevi.activities(session, "model_call")
    assert provevi.ask("show")["session"]["title"] == TITLE
    titling = [call["routes"] for call in calls if call["details"].get("purpose") == "title"]
    assert titling == [["otlp"]]


def test_a_reverted_turn_still_counts(provevi, codex, codex_model):
    prompts = [codex_model.script(f"Say {n}.", say(cell(shell("ls"))), say(n)) for n in "ABC"]

    with codex.app_server() as server:
        session = server.start_thread()
        server.turn(session, prompts[0])
        server.request(
            "thread/revert", threadId=session, beforeTurnId=server.turn(session, prompts[1])
        )
        server.turn(session, prompts[2])

    assert len(codex_model.calls) == 6
    assert_recorded(provevi, codex_model, prompts=3, nested_tool_calls=3)
    assert [turn["summary"] for turn in provevi.activities(session, "turn")] == prompts
