"""What `exec --json` and the app-server say, alone and beside the files."""

from itertools import permutations

import pytest

from provevi.api import importing
from tests import feed
from tests.rollouts import MODEL, Rollout, spawned_by, tokens, uuid7
from tests.streams.build import THREAD, Server, counts, exec_run, record, stored

AGENT = "codex"


@pytest.fixture
def rollout():
    written = Rollout().begin(10).item("function_call", name="exec_command", call_id="call_1")
    written.record("resp_1", tokens(100, output=10))
    written.item("function_call_output", call_id="call_1", output="app.py")
    return written.answer().record("resp_2", tokens(200, output=20)).event("task_complete")


def served(raw):
    server = Server().start().begin(10)
    server.item("commandExecution", "call_1", command="ls", status="completed", exitCode=0)
    server.spend(100, 10, raw and "resp_1").repeat_total().item("agentMessage", text="Done.")
    return server.spend(200, 20, raw and "resp_2").end()


@pytest.mark.parametrize("order", list(permutations(range(3))))
def test_runs_that_begin_alike_count_once_each(store, order):
    runs = [
        exec_run("make test", total=tokens(100, output=10)),
        exec_run("make test", "ls", total=tokens(300, output=30)),
        exec_run("make test", "ls", "sleep 100"),
    ]
    for number in order * 2:
        record(AGENT, runs[number])

    assert counts(store) == (3, 1, 6, 0, 300, 30)
    assert feed.outline(store, THREAD).count("turn prompt") == 2
    assert importing.unread_entries(store)[:2] == (0, 0)


@pytest.mark.parametrize("order", list(permutations(("exec", "raw", "plain", "file"))))
def test_with_the_file_totals_are_true_in_any_order(store, user, rollout, order):
    streams = {
        "exec": exec_run("ls", total=tokens(300, output=30)),
        "raw": served(raw=True).lines,
        "plain": served(raw=None).lines,
    }
    for way in order:
        if way == "file":
            feed.files(store, user / "elsewhere", rollout)
        else:
            record(AGENT, streams[way])
        store.refresh()

    assert counts(store) == (1, 2, 1, 0, 300, 30)
    assert {tuple(each.routes) for each in store.show(THREAD).activities} == {("file", "stream")}


@pytest.mark.parametrize("raw", [None, True])
def test_the_app_server_alone_has_each_call(store, raw):
    for _ in range(2):
        record(AGENT, served(raw).lines)

    assert counts(store) == (1, 2, 1, 0, 300, 30)
    last = store.show(THREAD, content=True).activities[-1]
    assert (last.name, last.content) == (MODEL, {"answer": "Done."})


def test_a_killed_run_counts_once_whatever_follows_it(store):
    for _ in range(2):
        record(AGENT, exec_run("sleep 100"), exec_run("ls", thread=uuid7(2)))

    assert counts(store)[:3] == (2, 0, 2)


def test_the_total_that_a_fork_inherits_is_no_call(store):
    fork = Server(2).start(forkedFromId=THREAD).spend(5000, 500)

    record(AGENT, fork.begin(11).spend(100, 10).end().lines)

    assert counts(store) == (1, 1, 0, 0, 100, 10)


def test_threads_on_one_stream_find_their_sessions(store):
    first = Server(1).start().begin(10)
    second = Server(2, first.lines).start().begin(20)
    child = Server(3, first.lines).tell("thread/status/changed").begin(30, "Count.", root=10)
    first.item("subAgentActivity", "call_1", kind="started", agentThreadId=child.id, model="small")
    child.spend(3, 3).end()
    second.spend(2, 2).end()
    first.spend(1, 1).end()

    record(AGENT, first.lines)

    assert feed.outline(store, first.id) == [
        "turn prompt",
        "  tool_call spawn_agent",
        "    subagent subagent",
        "      model_call small",
        f"  model_call {MODEL}",
    ]
    assert {each.id: each.tokens.output for each in store.sessions().sessions} == {
        first.id: 4,
        second.id: 2,
    }
    assert {each.origin.session for each in stored(store)} == {first.id, second.id}


def test_an_approval_says_who_decided(store):
    server = Server().start().begin(10).tell("item/fileChange/requestApproval", itemId="call_1")
    server.lines[-1]["id"] = 0
    server.tell("serverRequest/resolved", requestId=0)

    record(AGENT, server.item("fileChange", "call_1", status="declined").end().lines)

    call = store.show(THREAD).activities[-1]
    assert (call.name, call.status) == ("apply_patch", "denied")
    assert (call.details["decision"], call.details["decision_source"]) == ("denied", "User")


def test_an_interrupted_response_is_incomplete(store):
    server = Server().start().begin(10).item("reasoning", summary=["Half a thought."])

    record(AGENT, server.end("interrupted").lines)

    assert feed.outline(store, THREAD) == [
        "turn prompt [interrupted]",
        f"  model_call {MODEL} [interrupted]",
    ]


def test_the_files_of_subagents_that_no_line_names_follow_too(store, user, rollout):
    child = Rollout(2, session_id=THREAD, **spawned_by(rollout))
    for each in (rollout, child.begin(11).record("resp_3"), Rollout(3).begin(12).record("other")):
        each.write(user / ".codex/sessions/2026/09/01")

    record(AGENT, exec_run("ls", total=tokens(300, output=30)))

    assert counts(store) == (1, 3, 1, 0, 310, 30)
    assert [each.id for each in store.sessions().sessions] == [uuid7(1)]


def test_a_prompt_that_a_hook_blocks_is_a_blocked_turn(store):
    server = Server().start().begin(10)
    del server.lines[-1]
    server.tell("hook/completed", run={"eventName": "userPromptSubmit", "status": "blocked"}).end()

    record("codex", server.lines)

    (turn,) = store.show("last").activities
    assert (turn.name, turn.status) == ("blocked", "denied")
