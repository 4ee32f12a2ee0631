"""When a turn is sent, and that it is sent once."""

import os
import random
import subprocess
from datetime import UTC, datetime, timedelta

import pytest

from provevi.api import importing
from tests import feed
from tests.codex_scene import ROUTES, improvised
from tests.transcripts import Transcript, hook, otlp_logs, tool_use

TURN = ["invoke_agent", "chat", "execute_tool", "chat"]


@pytest.fixture
def transcript():
    return Transcript(start=datetime.now(UTC) - timedelta(seconds=20))


@pytest.fixture
def fire(store):
    def fire(event, pid=None, ago_ms=0, **fields):
        feed.hook(store, hook(event, **fields), feed.now_ms() - ago_ms, pid or os.getpid())

    return fire


def statuses(sink):
    return [span["attributes"]["provevi.status"] for span in sink.spans]


def test_a_turn_goes_when_it_has_ended_and_not_before(backend, store, transcript, tmp_path, later):
    to = backend()
    transcript.prompt("Go.")
    transcript.reply(tool_use("t1"))
    feed.files(store, tmp_path, transcript)
    later(600)
    assert (to.look(), to.progress().waiting_sessions) == ([], 1)
    transcript.result("t1", "done")
    transcript.reply("Done.")
    feed.files(store, tmp_path, transcript)
    assert (to.look(), to.look()) == (TURN, [])
    assert (to.progress().sent, to.progress().waiting_sessions) == (4, 0)


@pytest.mark.parametrize("telemetry", [True, False])
def test_a_turn_waits_a_moment_for_its_other_routes(
    telemetry, backend, store, transcript, tmp_path, fire, later
):
    to = backend()
    transcript.turn()
    fire("UserPromptSubmit", prompt_id=transcript.prompt_id, prompt="List the files.")
    fire("Stop", prompt_id=transcript.prompt_id)
    assert to.look() == []
    feed.files(store, tmp_path, transcript)
    assert to.look() == []
    if telemetry:
        logs = otlp_logs(
            {"event.name": "user_prompt", "prompt.id": transcript.prompt_id},
            {"event.name": "interaction"},
            at=transcript.clock,
        )
        for record in logs["resourceLogs"][0]["scopeLogs"][0]["logRecords"]:
            record["spanId"] = "ab" * 8
        feed.otlp(store, logs)
    else:
        later(2)
    assert to.look() == TURN


def test_a_late_fact_sends_no_second_copy_and_late_work_joins_the_first(
    backend, store, transcript, tmp_path, fire, later
):
    to = backend()
    transcript.turn()
    fire("UserPromptSubmit", prompt_id=transcript.prompt_id, prompt="List the files.")
    fire("Stop", prompt_id=transcript.prompt_id)
    later(2)
    assert to.look() == ["invoke_agent"]
    feed.files(store, tmp_path, transcript)  # It gives the turn another id.
    assert to.look() == TURN[1:]
    assert (
        store.show("s1").activities[0].id != to.sink.spans[0]["attributes"]["provevi.activity.id"]
    )
    importing.reindex(store)
    assert to.look() == []
    to.assert_whole()


def test_a_killed_turn_goes_as_unfinished(backend, store, transcript, tmp_path, fire, later):
    to, agent = backend(), subprocess.Popen(["sleep", "60"])
    transcript.prompt("Go.")
    transcript.reply(tool_use("t1"))
    fire("UserPromptSubmit", agent.pid, prompt_id=transcript.prompt_id, prompt="Go.")
    feed.files(store, tmp_path, transcript)
    later(7200)
    assert to.look() == []
    agent.kill()
    agent.wait()
    assert to.look() == TURN[:3]
    assert statuses(to.sink) == ["unfinished", "ok", "unfinished"]
    assert to.sink.spans[0]["status"]["code"] == 2


def test_a_turn_without_a_process_is_given_up_after_a_long_silence(
    backend, store, transcript, tmp_path, later
):
    to = backend()
    transcript.prompt("Go.")
    feed.files(store, tmp_path, transcript)
    assert to.look() == []
    later(1900)
    assert (to.look(), statuses(to.sink)) == (["invoke_agent"], ["unfinished"])


def test_the_next_prompt_shows_that_a_turn_was_left(backend, store, transcript, tmp_path, later):
    to = backend()
    transcript.prompt("One.")
    transcript.prompt("Two.")
    feed.files(store, tmp_path, transcript)
    later(2)
    assert (to.look(), statuses(to.sink)) == (["invoke_agent"], ["unfinished"])


def test_a_background_subagent_follows_its_turn_into_its_trace(
    backend, store, transcript, tmp_path
):
    to, helper = backend(), Transcript(start=transcript.clock + timedelta(seconds=2), agent_id="a1")
    transcript.prompt("Go.")
    transcript.reply(tool_use("t1", "Agent"))
    transcript.result("t1", "started", toolUseResult={"agentId": "a1", "status": "async_launched"})
    transcript.reply("It runs.")
    helper.prompt("Look.")
    feed.files(store, tmp_path, transcript, helper)
    assert to.look() == TURN
    feed.files(store, tmp_path, transcript.turn())
    assert to.look() == TURN
    helper.reply("Found.")
    feed.files(store, tmp_path, helper)
    assert to.look() == ["invoke_agent", "chat"]
    assert to.sink.spans[-2]["parentSpanId"] == to.sink.spans[2]["spanId"]
    to.assert_whole()


def test_a_new_destination_gets_no_history(backend, store, transcript, tmp_path, later):
    feed.files(store, tmp_path, transcript.turn())
    to = backend(history=False)
    feed.files(store, tmp_path, Transcript("old").turn())
    assert to.look() == []
    transcript.clock = datetime.now(UTC)
    feed.files(store, tmp_path, transcript.turn())
    assert to.look() == TURN


def test_a_fork_and_its_original_send_what_they_share_once(backend, store, tmp_path, later):
    to, original = backend(), Transcript().turn()
    for each in (original.fork("s2").turn(), original):
        feed.files(store, tmp_path, each)
        later(2)
        to.look()
    assert len(to.sink.spans) == 8
    to.assert_whole()


@pytest.mark.parametrize("seed", range(6))
def test_each_call_is_sent_once_however_the_routes_interleave(
    seed, backend, store, tmp_path, later
):
    chance, to = random.Random(seed), backend()
    scene = improvised(chance, start=datetime.now(UTC))
    queues = [scene.steps(store, tmp_path, route) for route in ROUTES]
    while queues := [queue for queue in queues if queue]:
        queue = chance.choice(queues)
        for _ in range(min(len(queue), chance.randint(1, 25))):
            queue.pop(0)()
        later(chance.choice([0, 0, 2]))
        to.look()
    later(7200)
    to.look()
    to.assert_whole()
    used = [span["attributes"] for span in to.sink.spans if span["name"].startswith("chat")]
    counts = ("gen_ai.usage.input_tokens", "gen_ai.usage.output_tokens")
    assert sum(call.get(name, 0) for call in used for name in counts) == scene.truth["tokens"]
    tools = [span for span in to.sink.spans if span["name"].startswith("execute_tool")]
    assert len(tools) == scene.truth["tool_calls"] + scene.truth["nested_tool_calls"]
