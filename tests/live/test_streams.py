"""The real agents' streams, piped through `provevi record`."""

import json
import signal
import subprocess
from contextlib import suppress

import psutil
import pytest

from tests.live import anthropic_model, sandbox
from tests.live.checks import assert_recorded
from tests.live.claude_code import bash, delegate, read
from tests.live.codex import SMALL_MODEL, cell, shell, spawn, wait_for_agent
from tests.live.openai_model import say, thinking
from tests.live.sandbox import CHECKOUT, HOME, PROJECT

pytestmark = pytest.mark.agents

KEY = "ghp_" + "a1B2c3D4e5F6" * 3
STREAM_JSON = "--output-format stream-json --verbose"


def pipe(agent, command, *words):
    """Return what passed through `record`, which is what the agent wrote."""
    name = "codex" if command.startswith("codex") else "claude-code"
    script = f"set -o pipefail; {command} < /dev/null | tee ~/saved | provevi record {name}"
    done = subprocess.run(
        ["bash", "-c", script, "-", *words], cwd=PROJECT, env=agent.environment, capture_output=True
    )
    assert (done.returncode, b"provevi" in done.stderr) == (0, False), done.stderr.decode()
    assert done.stdout == (HOME / "saved").read_bytes()
    return done.stdout


def claude_work(model):
    reply = anthropic_model.say
    task = model.script("Review the docs.", reply(read("README.md")), reply("They are thin."))
    return model.script(
        "Look around.",
        reply(f"The key is {KEY}.", bash("ls")),
        reply(delegate(task, "haiku")),
        reply("All is well."),
    )


def codex_work(model):
    task = model.script("Count the files.", say(cell(shell("ls | wc -l"))), say("One."))
    return model.script(
        "Look around.",
        say(thinking("List them."), f"The key is {KEY}.", cell(shell("ls"))),
        say(spawn("counter", task, fork_turns="none", model=SMALL_MODEL)),
        say(wait_for_agent()),
        say("All is well."),
    )


def routes(provevi, kind):
    return {tuple(each["routes"]) for each in provevi.activities("last", kind)}


@pytest.mark.parametrize(
    "options",
    [
        STREAM_JSON,
        f"{STREAM_JSON} --include-partial-messages --include-hook-events",
        "--output-format json",
        "--output-format json --verbose",
    ],
)
def test_claude_codes_stream_brings_its_files(bare_provevi, claude, model, options):
    pipe(claude, f'claude -p "$1" {options}', claude_work(model))

    assert_recorded(bare_provevi, model, prompts=1)
    joined = ("file",) if options.endswith("json") else ("file", "stream")
    assert routes(bare_provevi, "tool_call") == {joined}
    assert not bare_provevi.ask("status")["running"]
    assert not bare_provevi.holders_of(KEY)


@pytest.mark.parametrize("options", ["", "--include-partial-messages"])
def test_claude_codes_stream_alone_adds_up(bare_provevi, claude, model, options):
    command = f'claude -p "$1" {STREAM_JSON} --no-session-persistence {options}'
    pipe(claude, command, claude_work(model))
    (HOME / "saved").rename(HOME / "copy")
    pipe(claude, "cat ~/copy")

    assert_recorded(bare_provevi, model, prompts=1)
    assert routes(bare_provevi, "model_call") == {("stream",)}


def test_claude_codes_stream_joins_every_route_of_setup(provevi, claude, model):
    command = f'claude -p "$1" {STREAM_JSON} --include-partial-messages --include-hook-events'
    pipe(claude, command, claude_work(model))

    assert_recorded(provevi, model, prompts=1)
    assert all({"file", "hook", "stream"} <= {*each} for each in routes(provevi, "tool_call"))
    assert provevi.ask("reindex")["unreadable"] == provevi.ask("reindex")["unknown"] == 0


def test_codex_exec_brings_its_files_and_those_of_its_subagents(bare_provevi, codex, codex_model):
    pipe(codex, 'codex exec --json "$1"', codex_work(codex_model))
    again = codex_model.script("Once more.", say("Still well."))
    pipe(codex, 'codex exec --json resume --last "$1"', again)

    assert_recorded(bare_provevi, codex_model, prompts=2, nested_tool_calls=2)
    assert not bare_provevi.holders_of(KEY)


def test_an_ephemeral_exec_has_its_tokens_as_one_call(bare_provevi, codex, codex_model):
    prompt = codex_model.script("List the files.", say(cell(shell("ls"))), say("Just one."))
    pipe(codex, 'codex exec --json --ephemeral "$1"', prompt)

    assert_recorded(bare_provevi, codex_model, prompts=1, model_calls=1)
    assert bare_provevi.ask("search", "README")["hits"]


def test_an_ephemeral_exec_counts_once_beside_setup(provevi, codex, codex_model):
    pipe(codex, 'codex exec --json --ephemeral "$1"', codex_model.script("Hello.", say("Hi.")))

    assert_recorded(provevi, codex_model, prompts=1)


@pytest.mark.parametrize("ephemeral", [False, True])
def test_both_directions_of_the_app_server(bare_provevi, codex, codex_model, ephemeral):
    command = ["provevi", "record", "codex", "--", "codex", "app-server"]
    with codex.app_server(command) as server:
        first = server.start_thread(ephemeral=ephemeral, experimentalRawEvents=True)
        second = server.start_thread(ephemeral=ephemeral)
        server.turn(first, codex_work(codex_model))
        server.turn(second, codex_model.script("Say hello.", say("Hello.")))
        server.request("account/login/start", type="apiKey", apiKey="plain-words-of-a-login")

    assert_recorded(bare_provevi, codex_model, prompts=2, sessions=2, nested_tool_calls=2)
    expected = ["stream"] if ephemeral else ["file", "stream"]
    assert all(call["routes"] == expected for call in bare_provevi.activities(first, "model_call"))
    assert b'"account/login/start"' in bare_provevi.run("log", "--raw")
    assert not bare_provevi.holders_of("plain-words") + bare_provevi.holders_of(KEY)


def test_a_client_sees_the_app_server_die(bare_provevi, codex):
    server = codex.app_server(["provevi", "record", "codex", "--", "codex", "app-server"])
    for process in psutil.Process(server.process.pid).children(recursive=True):
        with suppress(psutil.NoSuchProcess):  # It may have gone with another.
            if "app-server" in process.cmdline():
                process.kill()

    server.process.stdout.read()

    assert server.process.wait() == -signal.SIGKILL


def test_the_app_server_joins_every_route_of_setup(provevi, codex, codex_model):
    with codex.app_server(["sh", "-c", "codex app-server | provevi record codex"]) as server:
        server.turn(server.start_thread(), codex_work(codex_model))

    assert_recorded(provevi, codex_model, prompts=1, nested_tool_calls=2)
    assert all({"file", "hook", "stream"} <= {*each} for each in routes(provevi, "model_call"))


def test_a_run_in_an_excluded_folder_is_known_by_its_file(bare_provevi, codex, codex_model):
    private = HOME / "private"
    private.mkdir()
    sandbox.STORE.mkdir()
    (sandbox.STORE / "config.toml").write_text(f'[privacy]\nexclude = ["{private}"]\n')
    hidden = codex_model.script("Keep this.", say("The plan is zanzibar."))

    pipe(codex, 'codex exec --json --skip-git-repo-check -C ~/private "$1"', hidden)
    pipe(codex, 'codex exec --json "$1"', codex_model.script("Say hello.", say("Hello.")))

    assert bare_provevi.totals()["sessions"] == 1
    assert b'"turn.completed"' in bare_provevi.run("log", "--raw")
    assert not bare_provevi.holders_of("zanzibar")


@pytest.mark.parametrize("name", ["claude-code", "codex"])
def test_the_ci_example(bare_provevi, claude, model, codex, codex_model, name):
    agent, served, work = (
        (codex, codex_model, codex_work) if name == "codex" else (claude, model, claude_work)
    )
    command = [CHECKOUT / "examples/ci.sh", name, work(served)]

    shown = subprocess.check_output(command, cwd=PROJECT, env=agent.environment, text=True)

    assert "Look around." in shown
    assert KEY not in shown
    totals = json.loads((PROJECT / "provevi-record/usage.json").read_text())["totals"]
    assert totals["tokens"]["output"] == served.totals()["tokens"]["output"]
    assert json.loads((PROJECT / "provevi-record/spans.json").read_text())["resourceSpans"]
    assert_recorded(bare_provevi, served, prompts=1)
