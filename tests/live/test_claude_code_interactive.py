"""The real Claude Code in a terminal, after `provevi setup`."""

import json
import os
import signal
import threading

import pytest

from tests.live.anthropic_model import TITLE, say
from tests.live.checks import assert_recorded
from tests.live.claude_code import PROJECT, bash
from tests.live.sandbox import is_inside, wait_for

pytestmark = pytest.mark.agents

# A tool that runs for as long as the test wants.
JOB = "touch started; until [ -e finish ]; do sleep 0.1; done\n"


@pytest.fixture
def job(claude):
    if is_inside():
        (PROJECT / "job.sh").write_text(JOB)


def wait_for_job():
    wait_for((PROJECT / "started").exists, "the tool to start")


def finish_job():
    (PROJECT / "finish").touch()


def prompts(provevi, session):
    turns = provevi.activities(session.id, "turn")
    return [turn["summary"] for turn in turns if turn["name"] == "prompt"]


def test_a_permission_prompt_shows_as_blocked(provevi, claude, model, job):
    session = claude.open()
    provevi.wait_for_state(session.id, "idle")

    # Only `sh` is allowed without asking.
    session.send(model.script("Run the job, please.", say(bash("bash job.sh")), say("It ran.")))
    session.expect("Do you want to proceed?")
    provevi.wait_for_state(session.id, "blocked")
    session.press("Enter")
    wait_for_job()
    provevi.wait_for_state(session.id, "working")
    finish_job()
    session.expect("It ran.")
    provevi.wait_for_state(session.id, "idle")
    session.leave()

    assert provevi.state(session.id) is None
    assert len(model.calls) == 3  # One is for the title, and is in no transcript.
    assert_recorded(provevi, model, prompts=1)
    assert provevi.ask("show", session.id)["session"]["title"] == TITLE


def test_a_killed_session_is_not_working(provevi, claude, model, job):
    session = claude.open()
    session.send(model.script("Run the job, please.", say(bash("sh job.sh"))))
    wait_for_job()
    assert provevi.state(session.id) == "working"

    os.kill(session.pid, signal.SIGKILL)

    provevi.wait_for_state(session.id, None)
    (call,) = provevi.activities(session.id, "tool_call")
    assert (call["status"], call["ended_at"]) == ("unfinished", None)
    assert provevi.ask("verify")["ok"]


def test_a_prompt_queued_during_a_tool_counts_once(provevi, claude, model, job):
    """The agent hands it to the model within the turn that is running."""
    first = model.script("Run the job, please.", say(bash("sh job.sh")), say("Both are done."))
    queued = "Then check the readme."
    session = claude.open()
    session.send(first)
    wait_for_job()
    session.send(queued)
    session.expect("queued message")
    finish_job()
    session.expect("Both are done.")
    session.leave()

    assert model.received(queued)
    assert_recorded(provevi, model, prompts=2)
    assert prompts(provevi, session) == [first, queued]


def test_a_prompt_queued_during_the_answer_counts_once(provevi, claude, model):
    """It waits for the turn's end, and starts the next."""
    typed = threading.Event()
    first = model.script("Think for a while.", say("I have thought.", after=typed))
    queued = model.script("Then check the readme.", say("The readme is fine."))
    session = claude.open()
    session.send(first)
    wait_for(lambda: any(call.request.get("tools") for call in model.calls), "the main call")
    session.send(queued)
    session.expect("queued message")
    typed.set()
    session.expect("The readme is fine.")
    session.leave()

    assert_recorded(provevi, model, prompts=2)
    assert prompts(provevi, session) == [first, queued]


def test_a_prompt_that_another_hook_blocks_is_not_counted(provevi, claude, model):
    guard = {"type": "command", "command": "if grep -q forbidden; then echo Vetoed >&2; exit 2; fi"}
    settings = {"hooks": {"UserPromptSubmit": [{"hooks": [guard]}]}}
    allowed = model.script("Say hello instead.", say("Hello there."))
    session = claude.open("--settings", json.dumps(settings))
    session.send("Do the forbidden thing.")
    session.expect("Vetoed")
    provevi.wait_for_state(session.id, "idle")
    session.press("C-u")  # The agent has put the blocked prompt back.
    session.send(allowed)
    session.expect("Hello there.")
    session.leave()

    assert not model.received("forbidden")
    assert_recorded(provevi, model, prompts=1)
    assert prompts(provevi, session) == [allowed]
