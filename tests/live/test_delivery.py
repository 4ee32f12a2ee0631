"""What a backend gets of the real agents' turns, however they end."""

import json
import os
import signal
import subprocess
import threading
from urllib.parse import urlsplit

import pytest

from tests.live import anthropic_model, delivered, openai_model, sandbox
from tests.live.claude_code import bash, read
from tests.live.codex import cell, shell, spawn
from tests.live.sandbox import PROJECT, wait_for
from tests.sink import Sink

pytestmark = pytest.mark.agents

TRACE, PARENT = "0af7651916cd43dd8448eb211c80319c", "b7ad6b7169203331"
JOB = "touch started; sleep 60"


@pytest.fixture
def sink(provevi):
    """A destination of the recorder's."""
    if not sandbox.is_inside():
        return None
    sink = Sink()
    provevi.run("destination", "add", sink.url)
    return sink


class Refusing(anthropic_model.Handler):
    def do_POST(self):
        self.rfile.read(int(self.headers["content-length"]))
        self.send_response(400)
        self.send_header("content-type", "application/json")
        self.send_header("request-id", anthropic_model.new_id("req"))
        self.end_headers()
        error = {"type": "invalid_request_error", "message": "Scripted failure."}
        self.wfile.write(json.dumps({"type": "error", "error": error}).encode())


def start_claude(claude, prompt, under=(), **variables):
    return subprocess.Popen(
        [*under, "claude", "-p", prompt, "--allowedTools=Bash"],
        cwd=PROJECT,
        env=claude.environment | variables,
        stdin=subprocess.DEVNULL,
        process_group=0,
    )


def claude_job(model):
    (PROJECT / "job.sh").write_text(JOB)
    return model.script("Run the job, please.", anthropic_model.say(bash("sh job.sh")))


def codex_job(model):
    job = cell(shell(JOB, yield_time_ms=30_000))
    return model.script("Run the job, please.", openai_model.say(job))


def wait_for_job(provevi):
    wait_for((PROJECT / "started").exists, "the tool to start")
    wait_for(lambda: provevi.totals()["model_calls"], "the model's call to be recorded")


def arrived(provevi, sink):
    """Return the spans once a turn has come, and nothing else is waiting."""
    wait_for(lambda: "invoke_agent" in {span.step for span in delivered.in_sink(sink)}, "a turn")
    delivered.wait_until_level(provevi)
    return delivered.in_sink(sink)


def work(spans):
    """Their paths, less the call that an interactive session makes for its title."""
    return delivered.paths(
        [s for s in spans if "title" not in s.attributes.get("provevi.purpose", "")]
    )


def assert_calls_name_their_server(spans, model):
    calls, url = [s.attributes for s in spans if s.operation == "chat"], urlsplit(model.url)
    servers = {(call.get("server.address"), call.get("server.port")) for call in calls}
    assert servers == {(url.hostname, url.port)}


def test_claude_code_interrupted(provevi, claude, model, sink):
    session = claude.open()
    session.send(claude_job(model))
    wait_for_job(provevi)

    session.press("Escape")

    spans, turn = arrived(provevi, sink), "invoke_agent[interrupted]"
    assert work(spans) == [turn, f"{turn}/Bash[interrupted]", f"{turn}/chat"]
    assert delivered.tokens(spans) == delivered.served(model)
    assert session.is_open()


def test_codex_interrupted(provevi, codex, codex_model, sink):
    session = codex.open()
    session.send(codex_job(codex_model))
    wait_for_job(provevi)

    session.press("Escape")

    spans, turn = arrived(provevi, sink), "invoke_agent[interrupted]"
    *outer, command = work(spans)
    assert outer == [turn, f"{turn}/chat", call := f"{turn}/exec[interrupted]"]
    # Codex reports the end of the cell's command only some of the time.
    assert command in (f"{call}/exec_command[interrupted]", f"{call}/exec_command[unfinished]")
    assert delivered.tokens(spans) == delivered.served(codex_model)
    assert session.is_open()


def test_claude_code_failed(provevi, claude, model, sink):
    model.RequestHandlerClass = Refusing

    assert start_claude(claude, "Say hello.").wait() == 1

    spans = arrived(provevi, sink)
    # It tries other requests and models first, and tells only how the last one ended.
    turn, last, *earlier = work(spans)
    assert (turn, last) == ("invoke_agent[error]", "invoke_agent[error]/chat[400]")
    assert set(earlier) == {f"{turn}/chat[error]"}
    assert_calls_name_their_server(spans, model)


def test_codex_failed(provevi, codex, codex_model, sink):
    codex.run(codex_model.script("Say hello.", openai_model.refuse(400)), status=1)

    spans = arrived(provevi, sink)
    turn, call = work(spans)
    assert turn == "invoke_agent[error]"
    # Only its telemetry has the status, and a failed `exec` seldom waits to send that.
    assert call in (f"{turn}/chat[error]", f"{turn}/chat[400]")
    assert_calls_name_their_server(spans, codex_model)


def test_claude_code_killed(provevi, claude, model, sink):
    agent = start_claude(claude, claude_job(model))
    wait_for_job(provevi)

    os.killpg(agent.pid, signal.SIGKILL)

    spans, turn = arrived(provevi, sink), "invoke_agent[unfinished]"
    assert work(spans) == [turn, f"{turn}/Bash[unfinished]", f"{turn}/chat"]
    assert delivered.tokens(spans) == delivered.served(model)


def test_codex_killed(provevi, codex, codex_model, sink):
    agent = codex.start(codex_job(codex_model))
    wait_for_job(provevi)

    os.killpg(agent.pid, signal.SIGKILL)

    spans, turn = arrived(provevi, sink), "invoke_agent[unfinished]"
    call = f"{turn}/exec[unfinished]"
    assert work(spans) == [turn, f"{turn}/chat", call, f"{call}/exec_command[unfinished]"]
    assert delivered.tokens(spans) == delivered.served(codex_model)


def test_claude_code_background_subagent_joins_a_turn_that_was_sent(provevi, claude, model, sink):
    say, go_on = anthropic_model.say, threading.Event()
    audit = model.script("Audit the readme.", say(read("README.md"), after=go_on), say("Thin."))
    start = anthropic_model.tool(
        "Agent",
        description=audit,
        prompt=audit,
        subagent_type="general-purpose",
        run_in_background=True,
    )
    agent = start_claude(claude, model.script("Start an audit.", say(start), say("It runs.")))
    turn = ["invoke_agent", "invoke_agent/Agent", *["invoke_agent/chat"] * 2]
    wait_for(lambda: work(delivered.in_sink(sink)) == turn, "the turn, without its subagent")

    go_on.set()

    assert agent.wait() == 0
    spans, auditor = arrived(provevi, sink), "invoke_agent/Agent/invoke_agent"
    audited = [auditor, f"{auditor}/Read", *[f"{auditor}/chat"] * 2]
    notified = ["invoke_agent", "invoke_agent/chat"]
    assert work(spans) == sorted(turn + audited + notified)
    assert delivered.tokens(spans) == delivered.served(model)


def test_codex_background_subagent_joins_a_turn_that_was_sent(provevi, codex, codex_model, sink):
    say, go_on = openai_model.say, threading.Event()
    audit = codex_model.script("Audit the readme.", say("Thin.", after=go_on))
    start = spawn("auditor", audit, fork_turns="none")
    prompt = codex_model.script("Start an audit.", say(start), say("It runs."))
    turn = ["invoke_agent", *["invoke_agent/chat"] * 2, "invoke_agent/spawn_agent"]
    auditor = "invoke_agent/spawn_agent/invoke_agent"
    with codex.app_server() as server:
        server.turn(server.start_thread(), prompt)
        wait_for(lambda: work(delivered.in_sink(sink)) == turn, "the turn, without its subagent")

        go_on.set()

        wait_for(lambda: auditor in work(delivered.in_sink(sink)), "the subagent")
    spans = arrived(provevi, sink)
    assert work(spans) == [*turn, auditor, f"{auditor}/chat"]
    assert delivered.tokens(spans) == delivered.served(codex_model)


def caller(sink):
    return {"OTEL_EXPORTER_OTLP_ENDPOINT": sink.url, "TRACEPARENT": f"00-{TRACE}-{PARENT}-01"}


def assert_run_is_in_the_callers_trace(sink, model, *tools):
    spans, turn = delivered.in_sink(sink), f"{PARENT}/run/invoke_agent"
    assert work(spans) == sorted([turn, *(f"{turn}/{step}" for step in ("chat", "chat", *tools))])
    assert {span.trace for span in spans} == {TRACE}
    assert delivered.tokens(spans) == delivered.served(model)
    assert_calls_name_their_server(spans, model)
    # The agent's own telemetry, which names the account, went to the run and not here.
    assert {request.path for request in sink.requests} == {"/v1/traces"}
    assert not any(b"List the files" in request.body for request in sink.requests)


def test_run_delivers_claude_code_before_it_exits(bare_provevi, claude, model):
    say, sink = anthropic_model.say, Sink()
    prompt = model.script("List the files.", say(bash("ls")), say("Just one."))

    assert start_claude(claude, prompt, ["provevi", "run", "--"], **caller(sink)).wait() == 0

    assert_run_is_in_the_callers_trace(sink, model, "Bash")


def test_run_delivers_codex_before_it_exits(bare_provevi, codex, codex_model):
    say, sink = openai_model.say, Sink()
    prompt = codex_model.script("List the files.", say(cell(shell("ls"))), say("Just one."))
    codex.environment |= caller(sink)

    codex.exec(prompt, under=["provevi", "run", "--"])

    assert_run_is_in_the_callers_trace(sink, codex_model, "exec", "exec/exec_command")
