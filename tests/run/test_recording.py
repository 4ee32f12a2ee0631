"""What a run leaves in the store, with a fake agent."""

import json
import os
import sys
from datetime import UTC, datetime
from pathlib import Path

import pytest

from provevi import losses
from provevi.api import evidence, importing, recording
from provevi.capture import daemon
from provevi.home import Home
from tests import feed
from tests.processes import eventually, finish_hook, hook_command, start_hook
from tests.sink import HANG, Sink, attributes
from tests.transcripts import Transcript, encode, hook

TRACE, PARENT = "0af7651916cd43dd8448eb211c80319c", "b7ad6b7169203331"
SECRET = "ghp_" + "k3y9" * 9


@pytest.fixture
def agent(user):
    def command(session="s1", events=("SessionStart",), **plan):
        path = user / f".claude/projects/app/{session}.jsonl"
        path.parent.mkdir(parents=True, exist_ok=True)
        transcript = Transcript(session, start=datetime.now(UTC))
        transcript.prompt("Go.", id=f"{session}-p")
        transcript.reply("Done.")
        about = {"session_id": session, "transcript_path": str(path), "prompt_id": f"{session}-p"}
        hooks = [json.dumps(json.loads(hook(event, prompt="Go.")) | about) for event in events]
        plan |= {"hooks": hooks, "path": str(path), "lines": encode(transcript.lines).decode()}
        (user / f"{session}.json").write_text(json.dumps(plan))
        return [sys.executable, Path(__file__).with_name("fake_agent.py"), f"{session}.json"]

    return command


def hooks_in(store):
    entries = evidence.log(store)
    return [
        json.loads(data)["hook_event_name"] for e, data in entries if b"hook_event_name" in data
    ]


def sessions(store):
    return sorted(session.id for session in store.sessions().sessions)


def spans(store):
    request = json.loads(b"".join(store.spans()))
    return [span for part in request["resourceSpans"] for span in part["scopeSpans"][0]["spans"]]


def variables(cli, *words, **given):
    done = cli("run", *words, "--", "env", "-0", env=os.environ | given)
    return dict(pair.split("=", 1) for pair in done.stdout.split("\0") if pair)


def managed_hook(home):
    return hook_command(home).replace(str(home.path), "''")


def test_the_runs_session_is_recorded_and_signed_and_no_other(cli, store, user, agent):
    command = agent(status=3)
    other = Transcript("other")
    other.prompt("From elsewhere.")
    (user / ".claude/projects/app/other.jsonl").write_bytes(encode(other.lines))

    done = cli("run", *command, f"--token={SECRET}", status=3)

    assert done.stderr == "provevi: Recorded claude-code s1.\n"
    assert store.ledger.is_signed()
    assert not daemon.find(store.home)
    assert (sessions(store), store.usage().totals.model_calls) == (["s1"], 1)
    (event,) = (activity for activity in store.show("s1").activities if activity.name == "run")
    assert (event.status, event.details["exit_status"]) == ("error", 3)
    assert "fake_agent.py s1.json --token=" in event.details["command"]
    assert not any(SECRET.encode() in data for _, data in evidence.log(store))


@pytest.mark.parametrize("recorder", ["running", "absent"])
def test_an_event_that_several_hooks_get_is_recorded_once(cli, store, agent, recorder):
    if recorder == "running":
        recording.start(store.home)
    events = ["SessionStart", "Stop", "Stop", "Stop", "SessionEnd"]
    registered = [hook_command(store.home), managed_hook(store.home)]

    cli("run", *agent(events=events, registered=registered))

    assert hooks_in(store) == events
    assert bool(daemon.find(store.home)) == (recorder == "running")


def test_hooks_are_recorded_once_after_the_run_is_killed(cli, store, agent):
    script = 'trap "" TERM; (while kill -0 $PPID; do sleep 0.02; done; "$@") & kill -9 $PPID'
    command = agent(events=["Stop", "Stop"], registered=[hook_command(store.home)])
    process = cli.start("run", "sh", "-c", script, "sh", *command)
    process.wait()
    process.communicate()

    assert hooks_in(store) == ["Stop", "Stop"]
    assert (store.usage().totals.model_calls, daemon.find(store.home)) == (1, None)
    assert not list(store.home.runs.iterdir())


def test_another_stores_hook_still_reaches_that_store(cli, store, user, agent):
    other = Home(user / "other")
    recording.stop(other)
    cli("status", env=os.environ | {"PROVEVI_HOME": str(other.path)})

    cli("run", *agent(registered=[hook_command(other)]))

    assert hooks_in(store) == ["SessionStart"]
    assert len(list(other.spool.iterdir())) == 1


def test_sessions_of_one_run_share_its_span(cli, store, agent):
    first, second = (agent(name, ["SessionStart", "UserPromptSubmit"]) for name in ("s1", "s2"))
    script = f"echo $TRACEPARENT; {' '.join(map(str, first))}; {' '.join(map(str, second))}"
    inbound = {"TRACEPARENT": f"00-{TRACE}-{PARENT}-00", "TRACESTATE": "a=1, b=2"}

    handed_on = cli("run", "sh", "-c", script, env=os.environ | inbound).stdout

    found = spans(store)
    (run,) = (span for span in found if span["name"] == "run")
    assert handed_on == f"00-{TRACE}-{run['spanId']}-01\n"
    assert run["parentSpanId"] == PARENT
    assert {(span["traceId"], span["traceState"]) for span in found} == {(TRACE, "a=1,b=2")}
    turns = [span for span in found if span["name"].startswith("invoke_agent")]
    assert [turn["parentSpanId"] for turn in turns] == [run["spanId"]] * 2
    assert "fake_agent" not in json.dumps(found)


def test_an_invalid_parent_starts_a_trace_and_drops_its_state(cli):
    found = variables(cli, TRACEPARENT=f"00-{TRACE}-{'0' * 16}-01", TRACESTATE="a=1")

    assert TRACE not in found["TRACEPARENT"]
    assert "TRACESTATE" not in found


def test_a_run_within_a_run_takes_over(cli, store, agent):
    inner = [sys.executable, "-m", "provevi", "run", "--"]

    done = cli("run", *inner, *agent(then="echo $CLAUDE_CODE_PLUGIN_DIRS $OTEL_LOGS_EXPORTER"))

    assert hooks_in(store) == ["SessionStart"]
    assert done.stdout.count("/runs/") == done.stdout.count("otlp") == 1
    assert "yours" not in done.stderr
    assert "parentSpanId" in spans(store)[0]


def test_an_excluded_folder_keeps_its_session_and_the_arguments_out(cli, store, agent):
    store.home.config.write_text('[privacy]\nexclude = ["/code/app"]')

    cli("run", *agent(), "a private prompt")

    assert sessions(store) == []
    assert not any(b"private" in data for _, data in evidence.log(store))


def test_the_receiver_takes_only_telemetry_with_its_token(cli, store):
    program = """
import os, http.client
name, token = os.environ["OTEL_EXPORTER_OTLP_HEADERS"].split("=")
for path, given in [("/v1/logs", token), ("/v1/logs", "wrong"), ("/api/sessions", token)]:
    server = http.client.HTTPConnection(os.environ["OTEL_EXPORTER_OTLP_ENDPOINT"][7:])
    server.request("POST", path, "{}", {name: given, "content-type": "application/json"})
    print(server.getresponse().status)
"""
    assert cli("run", sys.executable, "-c", program).stdout.split() == ["200", "401", "403"]


def test_loopback_is_taken_out_of_a_proxys_reach(cli):
    found = variables(cli, https_proxy="http://proxy.invalid", no_proxy="a.test", NO_PROXY="")

    assert (found["no_proxy"], found["NO_PROXY"]) == ("127.0.0.1,a.test", "")


def test_off_the_record_no_route_is_on_and_no_context_is_added(cli):
    found = variables(cli, "--no-trace", TRACEPARENT="as it came")

    assert found["TRACEPARENT"] == "as it came"
    assert [name for name in found if name.startswith(("OTEL_", "CODEX_"))] == []


@pytest.mark.parametrize("config", ["", "[privacy"])
def test_off_the_record_a_session_stays_out_for_good(cli, store, agent, config):
    store.home.config.write_text(config)
    inner = [sys.executable, "-m", "provevi", "run", "--"]

    cli("run", "--no-trace", *inner, *agent(registered=[hook_command(store.home)]))

    store.home.config.unlink()
    assert not daemon.find(store.home)
    cli("run", *agent())
    importing.import_files(store)
    assert (sessions(store), hooks_in(store)) == ([], [])


def test_off_the_record_a_file_that_precedes_the_first_hook_stays_out(cli, store, agent):
    program, script, plan = agent(registered=[hook_command(store.home)])
    early = json.loads((cli.folder / plan).read_text())
    recording.start(store.home)
    write = f'printf %s "$1" > {early["path"]}; sleep 0.5; {program} {script} {plan}'

    cli("run", "--no-trace", "sh", "-c", write, "sh", early["lines"])

    assert feed.records(store) == []


@pytest.mark.parametrize(
    "given",
    [
        {"PROVEVI_HOME": "{user}/elsewhere"},
        {"PROVEVI_HOME": "~/elsewhere"},
        {"PROVEVI_HOME": "elsewhere"},
        {"PROVEVI_HOME": ""},
        {"PROVEVI_HOME": "", "XDG_DATA_HOME": "{user}/data"},
        {"PROVEVI_HOME": "", "XDG_DATA_HOME": "not/absolute"},
    ],
)
def test_a_hook_that_names_no_store_finds_the_users(user, home, monkeypatch, given):
    monkeypatch.chdir(user)
    for name, value in given.items():
        monkeypatch.setenv(name, value.format(user=user))
    expected = Home.find()
    recording.stop(expected)

    finish_hook(start_hook(managed_hook(home), hook("Stop")))

    eventually(lambda: list(expected.spool.glob("[0-9]*")))
    assert losses.noted(expected.path) == []


def test_a_run_is_delivered_to_the_environments_backend_before_it_ends(cli, store, agent):
    with Sink() as sink:
        cli("run", *agent("before"))
        given = {"OTEL_EXPORTER_OTLP_ENDPOINT": sink.url, "TRACEPARENT": f"00-{TRACE}-{PARENT}-01"}
        events = ("SessionStart", "UserPromptSubmit", "Stop")
        cli("run", "--resource", "job=7", *agent(events=events), env=os.environ | given)
    names = sorted(span["name"].split()[0] for span in sink.spans)
    assert names == ["chat", "invoke_agent", "run", "session_start"]
    assert {(span["traceId"], span["resource"]["job"]) for span in sink.spans} == {(TRACE, "7")}


@pytest.mark.parametrize("fault", [503, HANG])
def test_a_backends_fault_costs_a_run_little_and_loses_nothing(fault, cli, store, agent, user):
    hasty = "from provevi.recorder.run import sending; sending.FINISH_SECONDS = 1"
    (user / "sitecustomize.py").write_text(hasty)
    with Sink() as sink:
        store.home.config.write_text(f'[destinations.sink]\nurl = "{sink.url}"')
        sink.rule = lambda request: fault
        done = cli("run", *agent(status=3), status=3, env=os.environ | {"PYTHONPATH": str(user)})
        assert "sink doesn't have all of this run" in done.stderr
        sink.rule = lambda request: 200
        recording.start(store.home)
        sink.wait_for(lambda: len(sink.spans) == 4)


def test_a_model_span_names_the_host_that_the_agent_was_pointed_at(cli, store, user, agent):
    command, url = agent(), f"https://me:{SECRET[4:]}@gateway.example:8443/v1"
    plan = json.loads((user / "s1.json").read_text())
    plan["lines"] += '{"type":"api-request-route","provider":"customEndpoint","sessionId":"s1"}\n'
    (user / "s1.json").write_text(json.dumps(plan))
    cli("run", *command, env=os.environ | {"ANTHROPIC_BASE_URL": url})
    (call,) = [attributes(span) for span in spans(store) if span["name"].startswith("chat")]
    assert (call["server.address"], call["server.port"]) == ("gateway.example", 8443)
    assert SECRET[4:].encode() not in feed.everything_stored(store.home)
