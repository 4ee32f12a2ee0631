"""Antigravity's transcripts and hooks, alone and joined."""

import json
import subprocess
import time

import pytest

from provevi.api import importing
from provevi.capture import attribution
from tests import feed
from tests.conversations import CHILD, GRANDCHILD, PARENT, Conversation
from tests.processes import eventually

LIST = ("run_command", {"CommandLine": "ls", "Cwd": "/code/shop/src"}, "app.py")
VIEW = ("view_file", {"AbsolutePath": "/code/shop/notes"}, "buy milk")


def deliver(store, *steps):
    for step in steps:
        step(store)
        feed.totals(store)  # The index sees each by itself.


def counted(store):
    found = feed.totals(store)
    counts = found.sessions, found.prompts, found.model_calls, found.tool_calls, found.subagents
    return *counts, found.tokens.total


def activities(store, kind):
    return [each for each in store.show(PARENT, content=True).activities if each.kind == kind]


@pytest.fixture
def talk(user):
    return Conversation(user).prompt("List it")


@pytest.mark.parametrize("routes", ["file", "fire", "file fire", "fire file", "fire fire file"])
def test_routes_tell_one_story(store, talk, routes):
    talk.respond(None, LIST, injected=1).respond(None, VIEW, skipped=1).answer("Two files")
    talk.prompt("List it").answer("The same")
    deliver(store, *(getattr(talk, route) for route in routes.split()))
    call = f"  model_call {'gemini-test' if 'fire' in routes else 'unknown'}"
    assert feed.outline(store, PARENT) == [
        *("turn prompt", call, "  tool_call run_command", call, "  tool_call view_file", call),
        *("turn prompt", call),
    ]
    assert counted(store) == (1, 2, 4, 2, 0, 440 if "file" in routes else None)
    assert activities(store, "turn")[0].content["prompt"] == "List it"
    project = "/code/shop" if "fire" in routes else "/code/shop/src"
    assert [each.project for each in store.sessions().sessions] == [project]


@pytest.mark.parametrize("order", ["012345", "543210", "315042", "240513"])
def test_subagents_join_in_any_order(store, user, talk, order):
    child = talk.spawn(CHILD, user)
    talk.answer("Asked", idle=False)
    grandchild = child.spawn(GRANDCHILD, user).respond(None, VIEW).answer("Milk")
    child.answer("Milk, it says")
    talk.second += 60
    talk.message(CHILD, "Milk, it says").answer("Buy milk")
    steps = [step for each in (talk, child, grandchild) for step in (each.file, each.fire)]
    deliver(store, *(steps[int(number)] for number in order))
    assert counted(store) == (1, 1, 7, 3, 2, 770)
    assert [line for line in feed.outline(store, PARENT) if "model_call" not in line] == [
        "turn prompt",
        "  tool_call invoke_subagent",
        "    subagent research",
        "      tool_call invoke_subagent",
        "        subagent research",
        "          tool_call view_file",
        "turn notice",
    ]
    assert activities(store, "turn")[1].content == {"prompt": "Milk, it says", "answer": "Buy milk"}
    assert activities(store, "subagent")[0].tokens.total == 440


def test_hooks_alone_take_no_wakening_for_a_prompt(store, talk):
    talk.answer("Asked", idle=False).message(CHILD, "Done").answer("It is done").fire(store)
    assert [each.name for each in activities(store, "turn")] == ["prompt", "notice"]


def test_a_turn_that_began_before_the_hooks_is_counted_once(store, talk):
    del talk.answer("Done").hooks[:-1]
    talk.fire(store)
    assert [each.summary for each in activities(store, "turn")] == ["List it"]
    talk.file(store)
    assert counted(store) == (1, 1, 1, 0, 0, 110)


def test_only_invoke_subagent_adopts_a_conversation(store, talk):
    talk.respond(None, (*VIEW[:2], f'"conversationId": "{CHILD}"')).answer("Seen").file(store)
    assert feed.totals(store).subagents == 0


@pytest.mark.parametrize(
    ("usage", "tokens", "gap"),
    [
        ((), (None, None, None), "usage"),
        ((100, 0, 7), (100, 0, 7), None),
        ((100, 900, 7), (100, 900, 7), None),
        ((900, 100, 7), (900, 100, 7), None),
    ],
)
def test_no_count_is_guessed(store, talk, usage, tokens, gap):
    talk.answer("Done", usage=usage).file(store)
    found = feed.totals(store).tokens
    assert (found.input_uncached, found.cache_read, found.output) == tokens
    assert found.cache_write is found.reasoning is None
    assert set(activities(store, "model_call")[0].gaps) - {"request_body"} == {gap} - {None}


def test_each_result_goes_to_its_call(store, talk):
    denial = "Encountered error in step: tool call denied by pre-tool hook"
    failure = (*LIST[:2], "Command exited with code 2.\n\nno such file")
    talk.respond(None, VIEW, failure, (*LIST[:2], denial, "ERROR"), (*VIEW[:2], "gone", "ERROR"))
    deliver(store, talk.fire, talk.file)
    calls = activities(store, "tool_call")
    assert [each.status for each in calls] == ["ok", "error", "denied", "error"]
    assert (calls[0].content["output"], calls[1].details["exit_status"]) == ("buy milk", 2)
    assert "pairing" in calls[0].gaps


def test_a_call_without_a_result_is_unfinished(store, talk):
    talk.respond(None, LIST).steps.pop()
    talk.prompt("Never mind").respond(None, VIEW).answer("Done").file(store)
    found = [(each.name, each.status) for each in activities(store, "tool_call")]
    assert found == [("run_command", "unfinished"), ("view_file", "ok")]


def test_a_cancelled_turn_is_interrupted(store, talk):
    talk.respond(None, LIST).hook("Stop", terminationReason="USER_CANCELED", fullyIdle=True)
    deliver(store, talk.file, talk.fire)
    assert activities(store, "turn")[0].status == "interrupted"


def test_the_short_transcript_serves_only_without_the_full_one(store, talk):
    encoded = {name: json.dumps(value) for name, value in LIST[1].items()}
    talk.respond(None, (LIST[0], encoded, LIST[2])).write(talk.path.with_name("transcript.jsonl"))
    assert importing.import_files(store, []).entries == 3
    assert activities(store, "tool_call")[0].summary == "ls"
    talk.answer("Done").write(talk.path.with_name("transcript.jsonl"))
    talk.write()
    assert importing.import_files(store, []).entries == 4
    assert counted(store) == (1, 1, 2, 1, 0, 220)


def test_a_bad_line_costs_only_itself(store, talk):
    talk.steps.append({"step_index": "one"})
    assert talk.answer("Done").file(store).unreadable == 1
    assert counted(store) == (1, 1, 1, 0, 0, 110)


def test_exclusions_cover_each_workspace_and_what_no_hook_has_placed(store, user, talk):
    store.home.config.write_text('[privacy]\nexclude = ["/code/private"]\n')
    talk.folders.append("/code/private")
    child = talk.spawn(CHILD, user)
    child.folders = ["/code/worktree"]
    child.respond(None, LIST).write()
    unplaced = Conversation(user, GRANDCHILD).prompt("Hello").respond(None, LIST)
    deliver(store, talk.fire, talk.file, child.fire, child.file, unplaced.file)
    assert feed.records(store) == []
    deliver(store, unplaced.fire, unplaced.file)
    assert counted(store) == (1, 1, 1, 1, 0, 110)


def test_a_session_is_followed_live(cli, store, user):
    cli("setup", "--agent", "antigravity", "--yes")
    block = json.loads((user / ".gemini/config/hooks.json").read_text())["provevi"]
    talk = Conversation(user, second=int(time.time())).prompt("List it").respond(None, LIST)
    talk.answer("One file").write()
    for event, payload, _ in talk.hooks:
        command = block[event][0].get("hooks", block[event])[0]["command"]
        assert subprocess.check_output(["/bin/sh", "-c", command], input=payload) == b"{}\n"
    eventually(lambda: len(feed.records(store)) == len(talk.steps) + len(talk.hooks))
    assert counted(store) == (1, 1, 2, 1, 0, 220)
    assert all(each.routes == ["file", "hook"] for each in store.show(PARENT).activities)
    assert cli.json("audit")["findings"] == []


@pytest.mark.parametrize(
    ("event", "fields", "answer"),
    [
        ("PreToolUse", {}, ""),
        ("", {"stepIdx": 2}, ""),
        ("", {"toolCall": {"name": "view_file"}}, ""),
        ("", {"stepIdx": "two"}, ""),
        ("pretooluse", {"stepIdx": 2}, ""),
        ("PostToolUse", {"hookEventName": "PreToolUse"}, ""),
        ("PostToolUse", {"stepIdx": 2}, "{}"),
        ("Stop", {"stepIdx": "two"}, "{}"),
        ("", {"stepIdx": 2, "error": ""}, "{}"),
        ("", {"initialNumSteps": 1}, "{}"),
    ],
)
def test_what_may_be_a_permission_hook_gets_no_answer(talk, event, fields, answer):
    payload = talk.hook(event, **fields).hooks[-1][1]
    assert attribution.answer("antigravity", payload, event) == answer


@pytest.mark.parametrize("missing", [None, "PreInvocation", "PostInvocation"])
def test_hooks_without_names_count_calls_of_unknown_cost(store, talk, missing):
    talk.respond(None, LIST).answer("Done")
    talk.hooks = [("", *rest) for event, *rest in talk.hooks if event != missing]
    talk.fire(store)
    assert counted(store) == (1, 1, 2, 1, 0, None)
    assert (feed.totals(store).cost_usd, feed.totals(store).incomplete_calls) == (None, 0)


@pytest.mark.parametrize("order", [1, -1])
def test_a_copy_counts_once_while_its_original_is_there(store, talk, tmp_path, order):
    copy = talk.respond(None, LIST).write(tmp_path / "saved/transcript_full.jsonl")
    for path in [copy, talk.answer("Done").write()][::order]:
        importing.import_files(store, [path])
    assert counted(store) == (1, 1, 2, 1, 0, 220)


def test_copies_without_an_original_differ_in_their_short_ids(store, user, tmp_path):
    for text in ("One", "Two"):
        talk = Conversation(user).prompt(text).answer("Done")
        importing.import_files(store, [talk.write(tmp_path / text / "transcript_full.jsonl")])
    assert len({each.id[:8] for each in store.sessions().sessions}) == 2
