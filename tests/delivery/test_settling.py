"""When a turn is sent, and that it is sent once."""

import os
import random
import subprocess
from datetime import UTC, datetime, timedelta

import pytest

from provevi import locks
from provevi.api import importing
from provevi.capture import files
from provevi.index import nodes
from tests import feed
from tests.codex_scene import ROUTES, Scene, improvised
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


def test_a_subagent_that_never_ends_doesn_t_keep_later_turns_in_view(
    backend, store, transcript, tmp_path, monkeypatch
):
    to, helper = backend(), Transcript(start=transcript.clock + timedelta(seconds=2), agent_id="a1")
    transcript.prompt("Go.")
    transcript.reply(tool_use("t1", "Agent"))
    transcript.result("t1", "started", toolUseResult={"agentId": "a1", "status": "async_launched"})
    transcript.reply("It runs.")
    helper.prompt("Look.")
    helper.reply(tool_use("t2"))
    for _ in range(50):
        transcript.turn()
    feed.files(store, tmp_path, transcript, helper)
    to.look()
    real, loaded = nodes.load, []
    monkeypatch.setattr(nodes, "load", lambda *where: loaded.append(real(*where)) or loaded[-1])
    feed.files(store, tmp_path, transcript.turn())
    assert to.look() == TURN
    assert 0 < max(map(len, loaded)) < 20
    helper.result("t2", "done")
    helper.reply("Found.")
    feed.files(store, tmp_path, helper)
    assert to.look() == TURN
    assert len({span["traceId"] for span in to.sink.spans}) == 52
    to.assert_whole()


def test_an_old_file_that_ends_in_mid_turn_is_waited_for(backend, store, tmp_path, later):
    to, transcript = backend(), Transcript().turn()
    transcript.prompt("Go.")
    transcript.reply(tool_use("t1"))
    feed.files(store, tmp_path, transcript)
    later(2)
    assert to.look() == TURN
    transcript.result("t1", "done")
    transcript.reply("Done.")
    transcript.prompt("More.")
    feed.files(store, tmp_path, transcript)
    later(2)
    assert to.look() == TURN
    later(300)
    assert (to.look(), statuses(to.sink)) == (["invoke_agent"], [*["ok"] * 8, "unfinished"])


def test_history_waits_for_an_import_and_live_work_doesn_t(
    backend, store, transcript, tmp_path, later
):
    to = backend()
    feed.files(store, tmp_path, Transcript("old").turn(), transcript.turn())
    later(2)
    with locks.holding(store.home.lock("files"), 1):
        assert to.look() == TURN
    assert to.sink.spans[0]["attributes"]["gen_ai.conversation.id"] == "s1"
    later(2)
    assert to.look() == TURN


def test_a_file_whose_import_was_cut_off_waits_for_the_next(
    backend, store, tmp_path, later, monkeypatch
):
    to, transcript = backend(), Transcript().turn()

    def cut_off(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(files, "COMMIT_BYTES", 1)
        patch.setattr(store, "progress", cut_off)
        with pytest.raises(KeyboardInterrupt):
            feed.files(store, tmp_path, transcript)
    later(3600)
    assert (to.look(), to.progress().waiting_sessions) == ([], 1)
    importing.import_files(store, [tmp_path])
    later(2)
    assert to.look() == TURN


def test_a_subagent_s_file_waits_for_its_parent_s(backend, store, tmp_path, later):
    to, scene = backend(), Scene()
    scene.main.begin().prompt().respond().spawn().respond().end()
    scene.main.respond().end()
    for rollout in reversed(scene.rollouts):
        importing.import_files(store, [rollout.write(tmp_path)])
        later(2)
        to.look()
    assert (len(to.sink.spans), len({span["traceId"] for span in to.sink.spans})) == (6, 1)
    to.assert_whole()


def test_what_takes_the_place_of_a_stand_in_isn_t_sent_again(backend, store, tmp_path, later):
    to, scene = backend(), Scene()
    scene.main.begin().prompt().respond().cell().end("interrupted")
    scene.main.begin().prompt().fail().end("error")
    scene.feed(store, tmp_path, "otlp")
    later(400)
    assert to.look().count("invoke_agent") == 2
    scene.main.begin().prompt().respond().end()
    scene.feed(store, tmp_path, "file")
    later(2)
    assert to.look() == ["invoke_agent", "chat"]
    scene.feed(store, tmp_path, "hook", "body")
    later(400)
    assert not {"invoke_agent", "chat"} & set(to.look())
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


def test_a_request_that_overtakes_its_prompt_isnt_sent_with_the_last_turn(
    backend, store, transcript, tmp_path, later
):
    to = backend()
    transcript.prompt("Go.")
    transcript.user("[Request interrupted by user]")
    prompt = transcript.prompt("Again.")
    transcript.lines.remove(prompt)
    transcript.add("api-request", id="a")
    feed.files(store, tmp_path, transcript)
    later(2)
    assert to.look() == ["invoke_agent"]
    transcript.lines.append(prompt)
    transcript.reply("Done.", requestRef="a")
    feed.files(store, tmp_path, transcript)
    assert to.look() == ["invoke_agent", "chat"]
    assert to.sink.spans[2]["parentSpanId"] == to.sink.spans[1]["spanId"]
