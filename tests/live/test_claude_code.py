"""The real Claude Code, run with `-p` after `provevi setup`."""

import os
import secrets
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import provevi as package
from tests.live import sandbox
from tests.live.anthropic_model import say, thinking
from tests.live.checks import assert_recorded, paths
from tests.live.claude_code import PROJECT, bash, delegate, read
from tests.live.provevi_command import Provevi

pytestmark = pytest.mark.agents


@pytest.mark.parametrize("recorder", ["running", "stopped"])
def test_the_hook_is_on_disk_before_the_tool_runs(provevi, claude, model, recorder):
    """The tool itself kills the recorder and copies the store, so nothing later can help."""
    copy = sandbox.HOME / "copy"
    command = f"cp -a {provevi.store} {copy}"
    if recorder == "running":
        command = f"kill -9 {provevi.ask('status')['pid']} && {command}"
    else:
        provevi.run("stop")
    call = bash(command)

    session = claude.run(model.script("Copy the store.", say(call), say("It is copied.")))

    last = Provevi(copy).hooks()[-1]
    assert (last["hook_event_name"], last["session_id"]) == ("PreToolUse", session)
    assert (last["tool_use_id"], last["tool_input"]["command"]) == (call["id"], command)
    events = [hook["hook_event_name"] for hook in provevi.hooks()]
    assert (events.count("PreToolUse"), events.count("PostToolUse")) == (1, 1)
    if recorder == "running":
        sandbox.wait_for(lambda: provevi.ask("status")["running"], "a hook to restart the recorder")
    else:
        assert not provevi.ask("status")["running"]
        provevi.run("up", "--yes", "--no-browser")
    assert_recorded(provevi, model, prompts=1)


def test_four_routes_give_one_activity_for_each_thing(provevi, claude, model):
    prompt = model.script(
        "Look around.",
        say(thinking("The readme comes first."), "Looking.", read("README.md"), bash("ls")),
        say(bash("exit 3")),
        say("There is only a readme."),
    )

    session = claude.run(prompt)

    assert_recorded(provevi, model, prompts=1)
    (turn,) = provevi.activities(session, "turn")
    assert (turn["summary"], turn["status"]) == (prompt, "ok")
    assert {"hook", "file", "otlp"} <= set(turn["routes"])
    calls = provevi.activities(session, "model_call")
    assert [set(call["routes"]) for call in calls] == [{"file", "otlp", "body"}] * 3
    served = [call.response["usage"]["output_tokens"] for call in model.calls]
    assert [call["tokens"]["output"] for call in calls] == served
    tools = provevi.activities(session, "tool_call")
    outcomes = sorted((tool["name"], tool["status"]) for tool in tools)
    assert outcomes == [("Bash", "error"), ("Bash", "ok"), ("Read", "ok")]
    assert all({"hook", "file", "otlp"} <= set(tool["routes"]) for tool in tools)
    assert {activity["parent"] for activity in calls + tools} == {turn["id"]}


def test_subagents_nest_under_the_calls_that_started_them(provevi, claude, model):
    count = model.script("Count the lines.", say(bash("wc -l README.md")), say("Three."))
    code = model.script("Review the code.", say(delegate(count, "haiku")), say("It is short."))
    docs = model.script("Review the docs.", say(read("README.md")), say("They are thin."))
    both = say(delegate(code, "sonnet"), delegate(docs, "haiku"))

    session = claude.run(model.script("Review this project.", both, say("Both are in.")))

    assert_recorded(provevi, model, prompts=1)
    main, outer, inner = "turn", "turn/Agent/subagent", "turn/Agent/subagent/Agent/subagent"
    assert paths(provevi.activities(session)) == sorted(
        [f"{main}/model_call", f"{main}/Agent"] * 2
        + [f"{outer}/model_call"] * 4
        + [f"{outer}/Read", f"{outer}/Agent", f"{inner}/Bash"]
        + [f"{inner}/model_call"] * 2
    )


def test_a_secret_is_nowhere_in_the_store(provevi, claude, model):
    random_part = secrets.token_hex(18)
    secret = f"ghp_{random_part}"
    (PROJECT / "notes.txt").write_text(f"Deploy with {secret}\n")
    # An output this long goes to a file of its own.
    tools = say(read("notes.txt"), bash(f"echo {secret}"), bash("seq 30000; cat notes.txt"))

    claude.run(model.script(f"Deploy with {secret}.", tools, say(f"I used {secret}.")))

    assert_recorded(provevi, model, prompts=1)
    routes = {entry["route"] for entry in provevi.ask("log")["entries"]}
    assert routes == {"hook", "file", "otlp", "body", "marker"}
    assert b"Deploy with [REDACTED:github:" in provevi.run("log", "--raw")
    assert provevi.holders_of(random_part) == []


def test_a_session_in_an_excluded_folder_leaves_nothing(provevi, claude, model):
    private = sandbox.HOME / "private"
    private.mkdir()
    config = provevi.store / "config.toml"
    config.write_text(f'[privacy]\nexclude = ["{private}"]\n')
    word = "zqunrecorded"

    hidden = claude.run(model.script(f"Say {word}.", say(bash(f"echo {word}")), say(word)), private)
    assert model.received(word)
    model.calls.clear()
    # This one shows that the recorder was at work all along.
    claude.run(model.script("Say hello.", say(bash("echo hello")), say("Hello.")))

    provevi.run("import")
    assert_recorded(provevi, model, prompts=1)
    assert provevi.holders_of(word) == provevi.holders_of(hidden) == []
    assert provevi.holders_of(str(private)) == [str(config)]


@pytest.mark.parametrize("part", [sys.executable, package.__file__], ids=["python", "package"])
def test_the_agent_carries_on_without(provevi, claude, model, part):
    os.kill(provevi.ask("status")["pid"], signal.SIGKILL)
    subprocess.run(["mount", "-n", "-t", "tmpfs", "none", Path(part).parent], check=True)

    claude.run(model.script("Leave a mark.", say(bash("touch mark")), say("It is there.")))

    assert (PROJECT / "mark").exists()
    (transcript,) = sandbox.HOME.glob(".claude/projects/*/*.jsonl")
    assert "hook_non_blocking_error" not in transcript.read_text()
