"""Programs on the real SDKs, the examples among them."""

import shutil
import subprocess
import sys

import psutil
import pytest

from tests.live import openai_model, sandbox
from tests.live.anthropic_model import say
from tests.live.checks import assert_recorded
from tests.live.claude_code import bash, delegate, read
from tests.live.codex import cell, shell
from tests.live.provevi_command import Provevi
from tests.live.sandbox import CHECKOUT, HOME, PROJECT

pytestmark = pytest.mark.agents

WAYS = ["alone", "setup", "run"]
QUERY = """
import asyncio, sys
from claude_agent_sdk import ClaudeAgentOptions, ResultMessage
from provevi.claude_sdk import query

async def main():
    options = ClaudeAgentOptions(allowed_tools=["Bash"], {options})
    async for message in query(prompt=sys.argv[1], options=options):
        if isinstance(message, ResultMessage):
            print(message.result)
            {then}

asyncio.run(main())
"""


def run(agent, *command, way="alone", warning=None):
    if way == "setup":
        Provevi().run("setup", "--yes")
    elif way == "run":
        command = ("provevi", "run", "--", *command)
    done = subprocess.run(
        command, cwd=PROJECT, env=agent.environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    assert warning in done.stderr if warning else "n't recorded" not in done.stderr, done.stderr
    return done.stdout


def query(claude, prompt, options="", then="", **how):
    return run(
        claude, sys.executable, "-c", QUERY.format(options=options, then=then), prompt, **how
    )


def node(agent, example, *prompts, **how):
    examples = shutil.copytree(
        CHECKOUT / "examples", HOME / "examples"
    )  # Packages are found there.
    return run(agent, "node", examples / example, *prompts, **how)


def with_subagent(model):
    task = model.script("Review the docs.", say(read("README.md")), say("They are thin."))
    return model.script("Look around.", say(bash("ls")), say(delegate(task, "haiku")), say("Done."))


def events(provevi, name):
    return [hook for hook in provevi.hooks() if hook["hook_event_name"] == name]


def others():
    mine = {process.pid for process in (psutil.Process(), *psutil.Process().parents())}
    return [process.cmdline() for process in psutil.process_iter() if process.pid not in mine]


@pytest.mark.parametrize("way", WAYS)
def test_the_python_example(bare_provevi, claude, model, way):
    removal = model.script("Tidy up.", say(bash("rm README.md")), say("I may not."))
    program = CHECKOUT / "examples/claude_agent.py"

    printed = run(claude, sys.executable, program, with_subagent(model), removal, way=way)

    assert printed == "Done.\nI may not.\n"
    assert (PROJECT / "README.md").exists()
    assert way == "setup" or others() == []
    assert_recorded(bare_provevi, model, prompts=2)
    calls = bare_provevi.activities("last", "tool_call")
    assert [call["status"] for call in calls] == ["ok", "ok", "ok", "denied"]
    assert all({"file", "stream"} <= {*call["routes"]} for call in calls)
    assert all(("hook" in call["routes"]) == (way != "alone") for call in calls)
    assert len(events(bare_provevi, "PreToolUse")) == 4
    assert len(events(bare_provevi, "UserPromptSubmit")) == 2


def test_the_callback_is_on_disk_before_the_tool_runs(bare_provevi, claude, model):
    call = bash(f"cp -a {bare_provevi.store} {HOME}/copy")

    query(claude, model.script("Copy the store.", say(call), say("It is copied.")))

    assert [hook["tool_use_id"] for hook in events(Provevi(HOME / "copy"), "PreToolUse")] == [
        call["id"]
    ]
    assert_recorded(bare_provevi, model, prompts=1)


def test_a_session_without_a_transcript_adds_up(bare_provevi, claude, model):
    query(claude, with_subagent(model), "extra_args={'no-session-persistence': None}")

    assert_recorded(bare_provevi, model, prompts=1)
    (turn,) = bare_provevi.activities("last", "turn")
    assert (turn["summary"], turn["status"], turn["routes"]) == ("Look around.", "ok", ["stream"])


def test_files_are_found_in_the_programs_own_folder(bare_provevi, claude, model):
    query(claude, with_subagent(model), f"env={{'CLAUDE_CONFIG_DIR': '{HOME}/elsewhere'}}")

    assert_recorded(bare_provevi, model, prompts=1)
    assert all("file" in call["routes"] for call in bare_provevi.activities("last", "model_call"))


@pytest.mark.parametrize("then", ["break", "sys.exit()"])
def test_a_program_that_leaves_the_loop_loses_nothing(bare_provevi, claude, model, then):
    query(claude, model.script("Say hello.", say("Hello.")), then=then)

    assert_recorded(bare_provevi, model, prompts=1)


def test_a_store_that_cant_be_written_is_only_a_warning(claude, model):
    sandbox.STORE.write_text("This is no folder.")
    prompt = model.script("Make a file.", say(bash("touch made")), say("It is made."))

    assert query(claude, prompt, warning="weren't recorded") == "It is made.\n"
    assert (PROJECT / "made").exists()


@pytest.mark.parametrize("way", WAYS)
def test_the_typescript_claude_example(bare_provevi, claude, model, way):
    assert node(claude, "claude-agent.mjs", with_subagent(model), way=way) == "Done.\n"

    assert_recorded(bare_provevi, model, prompts=1)
    calls = bare_provevi.activities("last", "tool_call")
    assert all({"file", "stream"} <= {*call["routes"]} for call in calls)
    assert len(events(bare_provevi, "PreToolUse")) == 3
    assert bare_provevi.ask("reindex")["unknown"] == 0


@pytest.mark.parametrize("way", WAYS)
def test_the_typescript_codex_example(bare_provevi, codex, codex_model, way):
    reply = openai_model.say
    first = codex_model.script("List the files.", reply(cell(shell("ls"))), reply("Just one."))
    second = codex_model.script("Once more.", reply(cell(shell("ls"))), reply("Still one."))

    assert node(codex, "codex-agent.mjs", first, second, way=way) == "Just one.\nStill one.\n"

    assert_recorded(bare_provevi, codex_model, prompts=2, nested_tool_calls=2)
    assert bare_provevi.run("log", "--raw").count(b'"turn.completed"') == 2


def test_the_helper_honours_no_trace(bare_provevi, claude, model):
    program = CHECKOUT / "examples/claude_agent.py"
    prompt = model.script("Keep this.", say("It is zanzibar."))

    printed = run(claude, "provevi", "run", "--no-trace", "--", sys.executable, program, prompt)

    assert printed == "It is zanzibar.\n"
    assert not bare_provevi.holders_of("zanzibar")
