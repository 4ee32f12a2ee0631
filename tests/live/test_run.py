"""The real agents and their SDKs, through `provevi run`."""

import json
import os
import re
import signal
import subprocess
import sys
import threading
from collections import Counter
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import psutil
import pytest

from provevi.agents.codex.settings import handlers
from tests.live import anthropic_model, sandbox
from tests.live.checks import assert_recorded
from tests.live.claude_code import bash
from tests.live.codex import CODEX_HOME, cell, shell, spawn, wait_for_agent
from tests.live.openai_model import say
from tests.live.sandbox import HOME, PROJECT
from tests.live.terminal import Terminal

pytestmark = pytest.mark.agents

RUN = ["provevi", "run", "--"]
OFF = ["provevi", "run", "--no-trace", "--"]
TRACE, PARENT = "0af7651916cd43dd8448eb211c80319c", "b7ad6b7169203331"
ALL_ROUTES = {"hook", "file", "otlp", "body"}
CLAUDE_SETTINGS = HOME / ".claude/settings.json"


class Agent:
    """Either agent, with a prompt that leads to one command."""

    def __init__(self, name, request):
        self.name, self.is_codex = name, name == "codex"
        self.driver = request.getfixturevalue(name)
        self.model = request.getfixturevalue("codex_model" if self.is_codex else "model")

    def command(self, prompt, tool="ls"):
        if self.is_codex:
            return ["codex", "exec", self.model.script(prompt, say(cell(shell(tool))), say("Ok."))]
        replies = anthropic_model.say(bash(tool)), anthropic_model.say("Ok.")
        return ["claude", "-p", self.model.script(prompt, *replies), "--allowedTools=Bash"]

    def call(self, *command, **variables):
        return call(self.driver, *command, **variables)


@pytest.fixture(params=["claude", "codex"])
def agent(request):
    return Agent(request.param, request) if sandbox.is_inside() else None


def call(driver, *command, status=0, **variables):
    done = subprocess.run(
        command,
        cwd=PROJECT,
        env=driver.environment | variables,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
    )
    assert done.returncode == status, done.stdout + done.stderr
    return done


def settings():
    paths = [CLAUDE_SETTINGS, *CODEX_HOME.glob("*.toml"), *CODEX_HOME.glob("hooks.json")]
    return {path: path.read_bytes() for path in paths if path.exists()}


def others():
    """The command lines of the sandbox's processes, but for the test's own."""
    own = {os.getpid(), *(process.pid for process in psutil.Process().parents())}
    found = psutil.process_iter(["cmdline"])
    return [p.info["cmdline"] for p in found if p.pid not in own and p.info["cmdline"]]


def assert_finished(provevi):
    """Before any other command could take something in."""
    assert provevi.files("inbox/**/*") == provevi.files("spool/*") == []
    assert list(provevi.store.glob("runs/*")) == []


def sessions(provevi):
    return [session["id"] for session in provevi.ask("sessions")["sessions"]]


def routes(provevi, session="last"):
    work = [activity for activity in provevi.activities(session) if activity["kind"] != "event"]
    return {route for activity in work for route in activity["routes"]}


def spans(provevi):
    request = json.loads(provevi.run("export", "--format", "otlp-json"))
    return [span for part in request["resourceSpans"] for span in part["scopeSpans"][0]["spans"]]


def turns_under_the_run(provevi):
    found = spans(provevi)
    (run,) = (span for span in found if span["name"] == "run")
    turns = [span for span in found if span["name"].startswith("invoke_agent")]
    return [turn.get("parentSpanId") == run["spanId"] for turn in turns]


def test_every_route_is_recorded_and_nothing_is_left(bare_provevi, agent):
    agent.call(*agent.command("From before."))
    agent.model.calls.clear()
    before = settings()

    command = agent.command("List the files.", f"echo $TRACEPARENT > {HOME}/context")
    done = agent.call(*RUN, *command, TRACEPARENT=f"00-{TRACE}-{PARENT}-01", TRACESTATE="a=1")

    assert (others(), settings(), done.stdout) == ([], before, "Ok.\n")
    assert_finished(bare_provevi)
    assert_recorded(bare_provevi, agent.model, prompts=1)
    assert routes(bare_provevi) == ALL_ROUTES
    assert done.stderr.endswith(f" {sessions(bare_provevi)[0]}.\n")
    assert TRACE in (HOME / "context").read_text()
    assert {(span["traceId"], span["traceState"]) for span in spans(bare_provevi)[1:]} == {
        (TRACE, "a=1")
    }
    assert spans(bare_provevi)[0]["parentSpanId"] == PARENT
    assert turns_under_the_run(bare_provevi) == [True]


@pytest.mark.parametrize("state", ["running", "stopped", "killed", "project", "managed"])
def test_with_setup_in_place_each_thing_is_recorded_once(bare_provevi, agent, state):
    provevi = bare_provevi
    scope = state if state in ("project", "managed") else "user"
    agent.call("provevi", "setup", "--yes", "--scope", scope)
    if state == "stopped":
        provevi.run("stop")
    elif state != "running" and (pid := provevi.ask("status")["pid"]):
        os.kill(pid, signal.SIGKILL)
        sandbox.wait_for(lambda: not others(), "the recorder to end")

    agent.call(*RUN, *agent.command("List the files."))

    assert len(others()) == (state == "running")
    assert_finished(provevi)
    assert_recorded(provevi, agent.model, prompts=1)
    assert routes(provevi) == ALL_ROUTES
    events = Counter(hook["hook_event_name"] for hook in provevi.hooks())
    assert {events[name] for name in ("SessionStart", "PreToolUse", "Stop", "SessionEnd")} == {1}
    assert (
        len(re.findall(rb'"stringValue":"(?:codex\.)?user_prompt"', provevi.run("log", "--raw")))
        == 1
    )


@pytest.mark.parametrize("set_up", [True, False])
def test_off_the_record_nothing_enters_the_store(bare_provevi, agent, set_up):
    if set_up:
        bare_provevi.run("setup", "--yes")

    agent.call(*OFF, *agent.command("A private matter.", "sleep 2"))

    assert_finished(bare_provevi)
    bare_provevi.run("import")
    assert agent.model.received("A private matter.")
    entries = bare_provevi.ask("log")["entries"]
    assert [each for each in entries if each["route"] != "marker" or each["session"]] == []
    agent.call(*RUN, *agent.command("A public one."))
    assert len(sessions(bare_provevi)) == 1
    assert bare_provevi.holders_of("private matter") == []


def test_only_the_turns_of_the_run_are_under_it(bare_provevi, agent):
    def again(prompt):
        program, *words = agent.command(prompt)
        return (
            [program, "exec", "resume", "--last", prompt]
            if agent.is_codex
            else [program, "-c", *words]
        )

    agent.call(*agent.command("The first."))
    agent.call(*RUN, *again("The second."))
    agent.call(*again("The third."))

    bare_provevi.run("import")
    assert turns_under_the_run(bare_provevi) == [False, True, False]


def test_a_killed_run_is_finished_by_the_next(bare_provevi, agent):
    before = settings()
    command = agent.command("Wait.", f"touch {HOME}/began; sleep 5")
    process = subprocess.Popen(
        [*RUN, *command],
        cwd=PROJECT,
        env=agent.driver.environment,
        stdin=subprocess.DEVNULL,
        process_group=0,
    )
    sandbox.wait_for((HOME / "began").exists, "the tool")
    os.killpg(process.pid, signal.SIGKILL)
    process.wait()

    agent.call(*RUN, "true")

    assert_finished(bare_provevi)
    assert settings() == before
    assert {"hook", "body"} <= routes(bare_provevi)
    assert bare_provevi.hooks()[-1]["hook_event_name"] in ("PreToolUse", "PostModelRequest")


class Backend(BaseHTTPRequestHandler):
    received = []

    def do_POST(self):
        self.received.append((self.headers, self.rfile.read(int(self.headers["content-length"]))))
        self.send_response(200)
        self.end_headers()

    def log_message(self, *_):
        pass


@pytest.mark.parametrize("place", ["settings", "script"])
def test_the_users_own_telemetry_stays_theirs_and_gets_no_prompt(bare_provevi, agent, place):
    server = ThreadingHTTPServer(("127.0.0.1", 0), Backend)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    url, command = f"http://127.0.0.1:{server.server_port}", agent.command("A private matter.")
    exporter = f'{{otlp-http={{endpoint="{url}",protocol="json",headers={{authorization="own"}}}}}}'
    env = {
        "CLAUDE_CODE_ENABLE_TELEMETRY": "1",
        "OTEL_LOGS_EXPORTER": "otlp",
        "OTEL_EXPORTER_OTLP_PROTOCOL": "http/json",
        "OTEL_EXPORTER_OTLP_ENDPOINT": url,
        "OTEL_EXPORTER_OTLP_HEADERS": "authorization=own",
    }
    if place == "script":
        command += ["-c", f"otel.exporter={exporter}"] if agent.is_codex else []
        command = ["env", *map("=".join, env.items()), *command]
    elif agent.is_codex:
        agent.driver.config.write_text(
            f"otel.exporter={exporter}\n{agent.driver.config.read_text()}"
        )
    else:
        CLAUDE_SETTINGS.write_text(json.dumps({"env": env}))

    agent.call(*RUN, *command)

    assert {headers["authorization"] for headers, _ in Backend.received} == {"own"}
    assert not any(b"private matter" in body for _, body in Backend.received)
    assert routes(bare_provevi) == ALL_ROUTES - {"otlp"}


def test_a_script_may_start_both_agents_at_once(bare_provevi, claude, model, codex, codex_model):
    task = codex_model.script("Count the files.", say("One."))
    codex_model.script("Delegate.", say(spawn("counter", task)), say(wait_for_agent()), say("Ok."))
    script = "codex exec Delegate. & $(command -v claude) -p One. & claude --bare -p Two. & wait"

    call(claude, *RUN, "sh", "-c", script)

    assert_finished(bare_provevi)
    totals = bare_provevi.totals()
    assert (totals["sessions"], totals["prompts"], totals["subagents"]) == (3, 3, 1)
    assert totals["model_calls"] == len(model.calls) + len(codex_model.calls)
    assert sorted(turns_under_the_run(bare_provevi)) == [False, True, True, True]  # One is nested.


def test_the_python_sdk_is_recorded_with_its_bundled_agent(bare_provevi, claude, model):
    model.script("List.", anthropic_model.say(bash("ls")), anthropic_model.say("Ok."))
    program = """
import asyncio
from claude_agent_sdk import ClaudeAgentOptions, query

async def main():
    options = ClaudeAgentOptions(allowed_tools=["Bash"], setting_sources=[])
    async for message in query(prompt="List.", options=options):
        pass

asyncio.run(main())
"""
    call(claude, *RUN, sys.executable, "-c", program)

    assert_finished(bare_provevi)
    assert_recorded(bare_provevi, model, prompts=1)
    assert routes(bare_provevi) == ALL_ROUTES
    assert turns_under_the_run(bare_provevi) == [True]


@pytest.mark.parametrize("way", ["sdk", "sdk with its own environment", "npm", "native"])
def test_codex_is_recorded_when_started_by_its_path(bare_provevi, codex, codex_model, way):
    codex_model.script("List.", say(cell(shell("ls"))), say("Ok."))
    packages = sandbox.CACHE / "agents/node_modules/@openai"
    options = "{env: {HOME: process.env.HOME, PATH: '/usr/bin:/bin'}}" if "own" in way else ""
    (PROJECT / "bot.mjs").write_text(
        "import { Codex } from '@openai/codex-sdk';"
        f"await new Codex({options}).startThread().run('List.');"
    )
    native = next(packages.glob("codex-*/vendor/*/bin/codex"))
    path = {"npm": packages / "codex/bin/codex.js", "native": native}.get(way)

    call(codex, *RUN, *(["sh", "-c", f"{path} exec List."] if path else ["node", "bot.mjs"]))

    assert_finished(bare_provevi)
    assert_recorded(bare_provevi, codex_model, prompts=1)
    assert routes(bare_provevi) == ({"file", "body"} if way == "native" else ALL_ROUTES)
    assert turns_under_the_run(bare_provevi) == [True]


def test_codex_keeps_the_users_overrides_hooks_and_trust(bare_provevi, codex, codex_model):
    def hook(name, source, position):
        handler = handlers.handler("Stop", f"touch {HOME}/{name}.fired")
        key = handlers.trust_key(source, "Stop", position)
        group = f'{{hooks=[{{type="command",command="{handler["command"]}",timeout=10}}]}}'
        return group, f'{{"{key}"={{trusted_hash="{handlers.trust_hash("Stop", handler)}"}}}}'

    trusted, trust = hook("trusted", codex.config, 0)
    untrusted, _ = hook("untrusted", codex.config, 1)
    codex.config.write_text(
        f"{codex.config.read_text()}\n[hooks]\nStop=[{trusted},{untrusted}]\nstate={trust}\n"
    )
    flagged, trust = hook("flagged", "/<session-flags>/config.toml", 0)
    flags = [
        "-c",
        f"hooks.Stop=[{flagged}]",
        f"--config=hooks.state={trust}",
        "-c",
        "model=gpt-5.5",
    ]

    codex.run("Hello.", *flags, under=RUN)

    assert {path.stem for path in HOME.glob("*.fired")} == {"trusted", "flagged"}
    assert codex_model.calls[0].request["model"] == "gpt-5.5"
    assert [hook["hook_event_name"] for hook in bare_provevi.hooks()].count("Stop") == 1


def test_claude_code_keeps_the_users_settings_flag(bare_provevi, claude):
    hooks = {"Stop": [{"hooks": [{"type": "command", "command": f"touch {HOME}/fired"}]}]}

    call(claude, *RUN, "claude", "-p", "Hello.", "--settings", json.dumps({"hooks": hooks}))

    assert (HOME / "fired").exists()
    assert routes(bare_provevi) == ALL_ROUTES


def test_a_policy_against_plugins_doesnt_keep_claude_code_from_starting(bare_provevi, claude):
    Path("/etc/claude-code/managed-settings.json").write_text('{"disableSideloadFlags": true}')

    assert "disableSideloadFlags" in call(claude, *RUN, "claude", "-p", "Hello.").stderr
    assert routes(bare_provevi) == ALL_ROUTES - {"hook"}


def test_a_policy_against_hooks_doesnt_keep_codex_from_starting(bare_provevi, codex):
    Path("/etc/codex/requirements.toml").write_text("allow_managed_hooks_only = true")

    codex.run("Hello.", under=RUN)

    assert routes(bare_provevi) == ALL_ROUTES - {"hook"}
    assert turns_under_the_run(bare_provevi) == [True]


def test_off_the_record_codexs_terminal_ui_leaves_nothing(provevi, codex):
    call(codex, "codex", "app-server", "daemon", "start")
    codex.environment["CODEX_ROLLOUT_TRACE_ROOT"] = str(provevi.store / "inbox/codex")
    before = provevi.ask("log")["entries"]

    session = codex.open(under=OFF)
    session.send("A private matter.")
    session.expect("Work on the stats module")
    session.leave()

    provevi.run("import")
    assert provevi.ask("log")["entries"] == before


@pytest.mark.parametrize("daemon", ["running", "absent"])
def test_codexs_terminal_ui_stays_out_of_the_daemon(bare_provevi, codex, codex_model, daemon):
    if daemon == "running":
        call(codex, "codex", "app-server", "daemon", "start")
    before = others()
    prompt = codex_model.script("List the files.", say(cell(shell("ls"))), say("Just one."))

    session = codex.open(under=RUN)
    token = psutil.Process(session.pid).children()[0].environ()["OTEL_EXPORTER_OTLP_HEADERS"]
    assert token.partition("=")[2] not in str(others())
    session.send(prompt)
    session.expect("Just one.")
    session.expect("Work on the stats module")
    session.leave()

    sandbox.wait_for(lambda: others() == before, "the terminal to close")
    assert_finished(bare_provevi)
    assert_recorded(bare_provevi, codex_model, prompts=1)
    assert routes(bare_provevi) == ALL_ROUTES
    assert [event["name"] for event in bare_provevi.activities("last", "event")].count("run") == 1


def test_either_terminal_ui_can_be_suspended_and_resumed(bare_provevi, agent):
    terminal = Terminal(["bash", "--norc"], PROJECT, agent.driver.environment)
    terminal.send(f"provevi run -- {agent.name}")
    if agent.is_codex:
        terminal.expect(" · ~/project")
    else:
        terminal.expect("keep manual mode")
        terminal.press("Escape")
        terminal.expect("for shortcuts")

    terminal.press("C-z")
    terminal.expect("Stopped")
    terminal.send("fg; echo status $?")
    terminal.press("C-l")
    terminal.send("Hello.")
    sandbox.wait_for(lambda: agent.model.received("Hello."), "the prompt")
    terminal.expect("Nothing ")
    terminal.send("/exit")

    terminal.expect("status 0")
    assert len(sessions(bare_provevi)) == 1


def test_the_documented_job_works(claude, model):
    guide = (sandbox.CHECKOUT / "docs/record/run.md").read_text()
    store = re.search(r"PROVEVI_HOME: (.+)", guide)[1]
    model.script("Review the last commit.", anthropic_model.say("It is fine."))

    for step in re.findall(r"^ +(?:- )?run: (.+)", guide, re.MULTILINE):
        call(claude, "bash", "-e", "-c", step, PROVEVI_HOME=store)

    assert (PROJECT / "review.md").read_text() == "It is fine.\n"
    assert "invoke_agent claude-code" in (PROJECT / "trace.json").read_text()
