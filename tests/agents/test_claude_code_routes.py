"""Hooks, telemetry, bodies and files tell of the same work, and it is one activity each."""

import itertools
import os
import subprocess
import time
from datetime import UTC, datetime

import pytest

from tests import feed
from tests.transcripts import MODEL, START, Transcript, hook, otlp_logs, tool_use, usage

START_MS = int(START.timestamp() * 1000)
BASH = {"tool_name": "Bash", "tool_input": {"command": "ls"}}


def api_request(request_id, **more):
    counts = {"input_tokens": 10, "output_tokens": 5, "cache_read_tokens": 0}
    return {"event.name": "api_request", "request_id": request_id, "model": MODEL} | counts | more


def by_file(store, folder):
    transcript = Transcript()
    transcript.prompt("List the files.", id="p1")
    transcript.reply(tool_use("t1"), id="m1")
    transcript.result("t1", "app.py")
    transcript.reply("Done.", id="m2")
    feed.files(store, folder, transcript)


def by_hook(store, folder, prompt_id="p1"):
    for second, event, fields in [
        (1, "UserPromptSubmit", {"prompt": "List the files."}),
        (2, "PreToolUse", {"tool_use_id": "t1", **BASH}),
        (3, "PostToolUse", {"tool_use_id": "t1", "tool_response": {"stdout": "app.py"}, **BASH}),
        (4, "Stop", {"last_assistant_message": "Done."}),
    ]:
        feed.hook(store, hook(event, prompt_id=prompt_id, **fields), START_MS + second * 1000)


def by_otlp(store, folder):
    events = [
        {"event.name": "hook_registered"},
        {"event.name": "user_prompt", "prompt": "List the files."},
        api_request("req_m1"),
        {"event.name": "tool_result", "tool_use_id": "t1", "tool_name": "Bash", "success": "true"},
        api_request("req_m2"),
        api_request("req_title", query_source="generate_session_title"),
    ]
    feed.otlp(store, otlp_logs(*({"prompt.id": "p1", **event} for event in events)))


def by_body(store, folder):
    feed.bodies(store, "s1", "req_m1", {"id": "msg_m1", "model": MODEL, "usage": usage()})


@pytest.mark.parametrize("order", [*itertools.permutations([by_file, by_hook, by_otlp, by_body])])
def test_four_routes_in_any_order_give_one_activity_for_each_thing(store, tmp_path, order):
    for route in order:
        route(store, tmp_path)
        store.refresh()
    assert sorted((a.kind, a.depth, a.status, *a.routes) for a in store.show("s1").activities) == [
        ("model_call", 1, "ok", "body", "file", "otlp"),
        ("model_call", 1, "ok", "file", "otlp"),
        ("model_call", 1, "ok", "otlp"),
        ("tool_call", 1, "ok", "file", "hook", "otlp"),
        ("turn", 0, "ok", "file", "hook", "otlp"),
    ]
    totals = feed.totals(store)
    assert (totals.prompts, totals.model_calls, totals.tool_calls) == (1, 3, 1)
    assert totals.tokens.total == 45
    assert [len(feed.search(store, word).hits) for word in ("app.py", "Done.", "List")] == [1, 1, 1]


def test_hooks_without_prompt_ids_join_by_what_was_said(store, tmp_path):
    by_hook(store, tmp_path, prompt_id=None)
    by_file(store, tmp_path)
    assert store.show("s1").activities[0].routes == ["file", "hook"]
    assert feed.totals(store).prompts == 1


@pytest.mark.parametrize("file_first", [False, True])
def test_a_prompt_that_a_hook_blocked_is_shown_but_not_counted(store, tmp_path, file_first):
    transcript = Transcript()
    transcript.add(
        "system", content="Vetoed: Go.", promptHookNotice={"kind": "blocked", "promptAt": 8}
    )
    transcript.prompt("Go.", id="p2")
    if file_first:
        feed.files(store, tmp_path, transcript)
    for at, prompt_id in enumerate(("p1", "p2")):
        feed.hook(store, hook("UserPromptSubmit", prompt_id=prompt_id, prompt="Go."), START_MS + at)
    feed.files(store, tmp_path, transcript)
    assert feed.outline(store) == ["turn blocked [denied]", "turn prompt [unfinished]"]
    assert feed.totals(store).prompts == 1


def test_a_call_that_only_began_is_kept_with_no_outcome(store):
    feed.hook(store, hook("PreToolUse", tool_use_id="t1", **BASH), START_MS)
    feed.hook(store, hook("Stop"), START_MS + 1)
    assert feed.outline(store) == ["tool_call Bash [unfinished]"]


def test_compaction_is_one_event_and_no_subagent_or_new_start(store):
    for at, (event, fields) in enumerate(
        [
            ("PreCompact", {}),
            ("SubagentStop", {"agent_id": "a1", "agent_type": ""}),
            ("SessionStart", {"source": "compact"}),
            ("PostCompact", {}),
        ]
    ):
        feed.hook(store, hook(event, prompt_id="p1", **fields), START_MS + at)
    feed.otlp(store, otlp_logs({"event.name": "compaction", "prompt.id": "p1", "success": "true"}))
    assert feed.outline(store) == ["event compaction"]


def test_a_cancelled_request_is_incomplete(store):
    feed.otlp(store, otlp_logs(api_request("req_1", request_status="cancelled")))
    assert (feed.totals(store).model_calls, feed.totals(store).incomplete_calls) == (0, 1)


def test_a_request_with_two_sessions_is_split(store):
    request = otlp_logs(api_request("req_1"), api_request("req_2", **{"session.id": "s2"}))
    feed.otlp(store, request)
    feed.otlp(store, request)
    assert store.ledger.end() == 2
    assert {s.id: s.model_calls for s in store.sessions().sessions} == {"s1": 1, "s2": 1}


def test_bodies_leave_the_inbox_once_they_are_whole(store):
    by_body(store, None)
    inbox = store.home.inbox("claude-code")
    (inbox / "half.request.json").write_text('{"model": "')
    store.refresh()
    assert [path.name for path in inbox.glob("*.json")] == ["half.request.json"]
    for path in inbox.iterdir():
        os.utime(path, (0, 0))
    store.refresh()
    assert (list(inbox.iterdir()), store.ledger.end()) == ([], 4)


class TestLiveState:
    @pytest.fixture
    def agent(self):
        with subprocess.Popen(["sleep", "60"]) as process:
            yield process
            process.kill()

    @pytest.fixture
    def after(self, store, agent):
        clock = itertools.count(time.time_ns() // 10**6)

        def fire(event, **fields):
            feed.hook(store, hook(event, **{"prompt_id": "p1", **fields}), next(clock), agent.pid)
            return [session.state for session in store.live_sessions()]

        return fire

    def test_a_permission_prompt_blocks_until_its_own_call_goes_on(self, after):
        read = {"tool_name": "Read", "tool_use_id": "t2"}
        assert after("SessionStart") == ["idle"]
        assert after("UserPromptSubmit", prompt="Go.") == ["working"]
        assert after("PreToolUse", tool_use_id="t1", **BASH) == ["working"]
        assert after("PreToolUse", **read) == ["working"]
        assert after("PermissionRequest", **BASH) == ["blocked"]
        assert after("PostToolUse", **read) == ["blocked"]
        assert after("Notification", notification_type="permission_prompt") == ["blocked"]
        assert after("PostToolUse", tool_use_id="t1", **BASH) == ["working"]
        assert after("Stop") == ["idle"]
        assert after("SessionEnd") == []

    def test_an_answer_seen_in_telemetry_ends_the_wait(self, store, after):
        after("UserPromptSubmit", prompt="Go.")
        after("PreToolUse", tool_use_id="t1", **BASH)
        after("PermissionRequest", **BASH)
        decision = {"event.name": "tool_decision", "tool_use_id": "t1", "decision": "accept"}
        feed.otlp(store, otlp_logs(decision, at=datetime.now(UTC)))
        assert store.show("s1").state == "working"
        assert feed.outline(store) == [
            "turn prompt [running]",
            "  tool_call Bash [running]",
            "    event permission_request",
        ]

    def test_a_request_that_names_no_known_call_blocks_until_the_next_hook(self, after):
        assert after("PermissionRequest", **BASH) == ["blocked"]
        assert after("Interrupt") == ["idle"]

    def test_a_background_subagent_keeps_the_session_working(self, after):
        after("UserPromptSubmit", prompt="Go.")
        after("SubagentStart", agent_id="a1", agent_type="Explore")
        assert after("Stop") == ["working"]
        assert after("SubagentStop", agent_id="a1", agent_type="Explore") == ["idle"]

    def test_a_subagent_that_was_interrupted_doesnt_work_for_ever(self, after):
        after("UserPromptSubmit", prompt="Go.")
        after("SubagentStart", agent_id="a1", agent_type="Explore")
        assert after("Stop", background_tasks=[]) == ["idle"]

    def test_a_killed_agent_is_not_live_even_before_it_is_reaped(self, store, after, agent):
        after("UserPromptSubmit", prompt="Go.")
        agent.kill()
        os.waitid(os.P_PID, agent.pid, os.WEXITED | os.WNOWAIT)
        assert store.live_sessions() == []
        assert feed.outline(store) == ["turn prompt [unfinished]"]

    def test_a_resume_doesnt_revive_what_a_kill_left(self, after):
        after("UserPromptSubmit", prompt="Go.")
        after("PermissionRequest", **BASH)
        assert after("SessionStart", source="resume") == ["idle"]
