"""The real Codex, run with `exec` after `provevi setup`."""

import os
import secrets
import signal
import threading

import pytest

from tests.live import sandbox
from tests.live.checks import assert_recorded, paths
from tests.live.codex import (
    CLASSIC_MODEL,
    MODEL,
    SMALL_MODEL,
    add_file,
    cell,
    shell,
    spawn,
    wait_for_agent,
)
from tests.live.openai_model import cut_off, refuse, say, thinking
from tests.live.provevi_command import Provevi
from tests.live.sandbox import PROJECT, wait_for

pytestmark = pytest.mark.agents


def turn_on_bundles(provevi, codex):
    codex.environment["CODEX_ROLLOUT_TRACE_ROOT"] = str(provevi.store / "inbox/codex")


def outcomes(activities):
    return [(activity["name"], activity["status"]) for activity in activities]


def test_three_routes_give_one_activity_for_each_thing(provevi, codex, codex_model):
    prompt = codex_model.script(
        "Take notes.",
        say(thinking("The readme comes first."), "Reading.", cell(shell("cat README.md"))),
        say(cell(add_file("notes.txt", "It is short."), shell("exit 3"))),
        say("The notes are taken."),
    )

    session = codex.run(prompt)

    wait_for(lambda: b'"task_complete"' in provevi.run("log", "--raw"), "the file to be followed")
    assert_recorded(provevi, codex_model, prompts=1, nested_tool_calls=3)
    (turn,) = provevi.activities(session, "turn")
    assert (turn["summary"], turn["status"]) == (prompt, "ok")
    assert {"hook", "file"} <= set(turn["routes"])
    calls = provevi.activities(session, "model_call")
    assert [set(call["routes"]) for call in calls] == [{"hook", "file", "otlp"}] * 3
    served = [call.response["usage"]["output_tokens"] for call in codex_model.calls]
    assert [call["tokens"]["output"] for call in calls] == served
    first, cat, second, patch, failed = tools = provevi.activities(session, "tool_call")
    assert outcomes(tools) == [
        ("exec", "ok"),
        ("exec_command", "ok"),
        ("exec", "ok"),
        ("apply_patch", "ok"),
        ("exec_command", "error"),
    ]
    parents = [turn, first, turn, second, second]
    assert [tool["parent"] for tool in tools] == [parent["id"] for parent in parents]
    assert [set(tool["routes"]) for tool in (first, second)] == [{"file", "otlp"}] * 2
    assert [set(tool["routes"]) for tool in (cat, patch, failed)] == [{"hook", "file", "otlp"}] * 3


def test_a_resume_on_a_model_with_direct_calls_joins_its_session(provevi, codex, codex_model):
    """The change of model makes Codex compact, with a call of its own."""
    first = codex_model.script("List the files.", say(cell(shell("ls"))), say("Just one."))
    second = codex_model.script("Read it.", say(shell("cat README.md")), say("It is short."))

    session = codex.run(first)
    codex.run(second, "-m", CLASSIC_MODEL, "resume", session)

    assert_recorded(provevi, codex_model, prompts=2, nested_tool_calls=1)
    assert [turn["summary"] for turn in provevi.activities(session, "turn")] == [first, second]
    direct = provevi.activities(session, "tool_call")[-1]
    assert (direct["depth"], set(direct["routes"])) == (1, {"hook", "file", "otlp"})


@pytest.mark.parametrize("recorder", ["running", "stopped"])
def test_the_hook_is_on_disk_before_the_tool_runs(provevi, codex, codex_model, recorder):
    """The tool itself kills the recorder and copies the store, so nothing later can help."""
    copy = sandbox.HOME / "copy"
    # The hook that tells of the model's answer may still be writing, which `cp` takes for a fault.
    command = f"cp -a {provevi.store} {copy}; true"
    if recorder == "running":
        command = f"kill -9 {provevi.ask('status')['pid']} && {command}"
    else:
        provevi.run("stop")

    session = codex.run(codex_model.script("Copy it.", say(cell(shell(command))), say("Copied.")))

    (kept,) = [hook for hook in Provevi(copy).hooks() if "tool_use_id" in hook]
    assert (kept["hook_event_name"], kept["session_id"]) == ("PreToolUse", session)
    assert kept["tool_input"]["command"] == command
    events = [hook["hook_event_name"] for hook in provevi.hooks()]
    assert (events.count("PreToolUse"), events.count("PostToolUse")) == (1, 1)
    if recorder == "running":
        wait_for(lambda: provevi.ask("status")["running"], "a hook to restart the recorder")
    else:
        provevi.run("up", "--yes", "--no-browser")
    assert_recorded(provevi, codex_model, prompts=1, nested_tool_calls=1)


def test_subagents_nest_under_the_calls_that_spawned_them(provevi, codex, codex_model):
    """The reviewer's file starts with a copy of its parent's history."""
    # An agent that has the report before it asks to wait would wait for another.
    main_waits, reviewer_waits = say(wait_for_agent()), say(wait_for_agent())
    counted = say("Three.", after=reviewer_waits.asked_for)
    reviewed = say("It is short.", after=main_waits.asked_for)
    count = codex_model.script("Count the lines.", say(cell(shell("wc README.md"))), counted)
    counter = spawn("counter", count, fork_turns="none", model=SMALL_MODEL)
    review = codex_model.script("Review the readme.", say(counter), reviewer_waits, reviewed)
    reviewer = spawn("reviewer", review, fork_turns="all")
    prompt = codex_model.script("Get a review.", say(reviewer), main_waits, say("It is in."))

    session = codex.run(prompt)

    assert_recorded(provevi, codex_model, prompts=1, nested_tool_calls=1, subagents=2)
    main = "turn"
    outer = f"{main}/spawn_agent/subagent"
    inner = f"{outer}/spawn_agent/subagent"
    steps = ["model_call"] * 3 + ["spawn_agent", "wait_agent"]
    assert paths(provevi.activities(session)) == sorted(
        [f"{agent}/{step}" for agent in (main, outer) for step in steps]
        + [f"{inner}/{step}" for step in ("model_call", "model_call", "exec", "exec/exec_command")]
    )
    by_model = provevi.ask("usage", "--by", "model")["rows"]
    assert {row["key"]: row["model_calls"] for row in by_model} == {MODEL: 6, SMALL_MODEL: 2}


def test_an_ephemeral_session_is_recorded_without_a_file(provevi, codex, codex_model):
    prompt = codex_model.script("List the files.", say(cell(shell("ls"))), say("Just one."))

    session = codex.run(prompt, "--ephemeral")

    assert_recorded(provevi, codex_model, prompts=1, nested_tool_calls=1)
    activities = provevi.activities(session)
    assert {route for each in activities for route in each["routes"]} == {"hook", "otlp"}
    assert paths(activities) == ["turn/exec", "turn/exec/exec_command", *["turn/model_call"] * 2]


@pytest.mark.parametrize("bundles", [False, True], ids=["plain", "bundles"])
def test_failed_attempts_count_apart(provevi, codex, codex_model, bundles):
    if bundles:
        turn_on_bundles(provevi, codex)
    retried = codex_model.script(
        "List the files.",
        refuse(500),
        say(cell(shell("ls"))),
        cut_off(thinking("Half a thought.")),
        say("Just one."),
    )

    session = codex.run(retried)
    codex.run(codex_model.script("Read it.", refuse(400)), "resume", session, status=1)

    assert_recorded(provevi, codex_model, prompts=2, incomplete_calls=3)
    assert [turn["status"] for turn in provevi.activities(session, "turn")] == ["ok", "error"]
    statuses = [call["status"] for call in provevi.activities(session, "model_call")]
    assert statuses == ["error", "ok", "error", "ok", "error"]


@pytest.mark.parametrize("during", ["tool_call", "model_call"])
def test_a_killed_session_shows_what_it_left_unfinished(provevi, codex, codex_model, during):
    in_tool = during == "tool_call"
    last = say(cell(shell("touch started; sleep 60"))) if in_tool else say(after=threading.Event())
    agent = codex.start(codex_model.script("Run the job.", say(cell(shell("ls"))), last))
    wait_for((PROJECT / "started").exists if in_tool else lambda: codex_model.calls[1:], during)
    session = codex.session()
    wait_for(lambda: provevi.totals()["model_calls"] == 1 + in_tool, "the answered calls")
    assert provevi.state(session) == "working"

    os.killpg(agent.pid, signal.SIGKILL)
    agent.wait()

    provevi.wait_for_state(session, None)
    if not in_tool:
        codex_model.calls.pop()  # It was never answered.
    assert_recorded(provevi, codex_model, prompts=1, incomplete_calls=int(not in_tool))
    unfinished = [each for each in provevi.activities(session) if each["status"] == "unfinished"]
    expected = ["turn/exec", "turn/exec/exec_command"] if in_tool else ["turn/model_call"]
    assert paths(unfinished) == expected


def test_bundles_give_each_request_byte_for_byte(provevi, codex, codex_model):
    turn_on_bundles(provevi, codex)
    odd = shell(r"printf 'caf\303\251 \342\200\250 \"quoted\"\n'")
    prompt = codex_model.script("Print it, señor.", say(cell(odd)), say("It is printed."))

    session = codex.run(prompt)

    assert_recorded(provevi, codex_model, prompts=1, nested_tool_calls=1)
    log = provevi.run("log", "--raw")
    assert [log.count(call.body) for call in codex_model.calls] == [1, 1]
    calls = provevi.activities(session, "model_call")
    assert [set(call["routes"]) for call in calls] == [{"hook", "file", "otlp", "body"}] * 2
    assert list((provevi.store / "inbox/codex").iterdir()) == []


def test_a_secret_is_nowhere_in_the_store(provevi, codex, codex_model):
    turn_on_bundles(provevi, codex)
    random_part = secrets.token_hex(18)
    secret = f"ghp_{random_part}"
    work = cell(add_file("notes.txt", secret), shell("seq 30000; cat notes.txt"))
    replies = say(thinking(f"It is {secret}."), work), say(f"I used {secret}.")

    codex.run(codex_model.script(f"Deploy with {secret}.", *replies))

    assert_recorded(provevi, codex_model, prompts=1, nested_tool_calls=2)
    routes = {entry["route"] for entry in provevi.ask("log")["entries"]}
    assert routes == {"hook", "file", "otlp", "body", "marker"}
    assert b"Deploy with [REDACTED:github:" in provevi.run("log", "--raw")
    assert provevi.holders_of(random_part) == []


def test_a_session_in_an_excluded_folder_leaves_nothing(provevi, codex, codex_model):
    turn_on_bundles(provevi, codex)
    private = sandbox.HOME / "private"
    private.mkdir()
    (provevi.store / "config.toml").write_text(f'[privacy]\nexclude = ["{private}"]\n')
    word = "zqunrecorded"
    prompt = codex_model.script(f"Say {word}.", say(cell(shell(f"echo {word}"))), say(word))

    hidden = codex.run(prompt, "--skip-git-repo-check", folder=private)
    codex_model.calls.clear()
    # This one shows that the recorder was at work all along.
    codex.run(codex_model.script("Say hello.", say("Hello.")))

    provevi.run("import")
    assert_recorded(provevi, codex_model, prompts=1)
    assert provevi.holders_of(word) == provevi.holders_of(hidden) == []
