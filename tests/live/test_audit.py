"""`audit`, on what the real agents leave behind."""

import json
import os
import signal
import subprocess
import uuid

import pytest

from tests.live import sandbox
from tests.live.anthropic_model import say, tool
from tests.live.claude_code import bash, delegate
from tests.live.codex import CODEX_HOME, cell, shell
from tests.live.openai_model import say as codex_says
from tests.live.sandbox import PROJECT

pytestmark = pytest.mark.agents

SETTINGS = PROJECT / ".claude/settings.json"


def audit(*words):
    done = subprocess.run(["provevi", "audit", *words, "--json"], capture_output=True)
    report = json.loads(done.stdout)
    assert (done.returncode, report["ok"]) == ((1, False) if report["findings"] else (0, True))
    return report["findings"]


def kinds(*words):
    return [finding["kind"] for finding in audit(*words)]


def a_turn(model, command="echo done"):
    return model.script(f"Run {uuid.uuid4()}.", say(bash(command)), say("It ran."))


def ask(claude, prompt, *options, before=(), check=True):
    session = str(uuid.uuid4())
    named = () if "--resume" in options else ("--session-id", session)
    subprocess.run(
        [*before, "claude", "-p", prompt, *named, *options, "--allowedTools=Bash"],
        cwd=PROJECT,
        env=claude.environment,
        stdin=subprocess.DEVNULL,
        check=check,
    )
    return session


def test_it_finds_the_project_that_silenced_its_hooks(provevi, claude, model):
    ordinary = claude.run(a_turn(model))
    SETTINGS.parent.mkdir(exist_ok=True)
    SETTINGS.write_text(json.dumps({"disableAllHooks": True}))
    silenced = claude.run(a_turn(model, "sleep 1"))
    provevi.run("import")

    (finding,) = audit()
    assert (finding["kind"], finding["session"]) == ("hooks_silenced", silenced)
    assert finding["project"] == str(PROJECT)
    assert f"{SETTINGS}: disableAllHooks is true" in finding["what"]
    (call,) = provevi.activities(silenced, "tool_call")
    assert call["id"] in finding["activities"]
    assert audit(ordinary) == []

    SETTINGS.unlink()
    provevi.run("reindex")
    assert [(each["kind"], each["what"]) for each in audit()] == [
        ("hooks_silenced", finding["what"])
    ]


def test_the_recorder_notes_a_setting_that_is_gone_before_the_audit(provevi, claude, model):
    SETTINGS.parent.mkdir(exist_ok=True)
    SETTINGS.write_text(json.dumps({"disableAllHooks": True}))
    claude.run(a_turn(model, "sleep 2"))
    SETTINGS.unlink()
    provevi.run("import")
    assert kinds() == ["hooks_silenced"]


def test_it_finds_that_in_a_run_with_no_setup(bare_provevi, claude, model):
    SETTINGS.parent.mkdir(exist_ok=True)
    SETTINGS.write_text(json.dumps({"disableAllHooks": True}))
    ask(claude, a_turn(model), before=("provevi", "run", "--"))
    assert kinds() == ["hooks_silenced"]


def test_it_finds_each_other_way_to_switch_a_route_off(provevi, claude, model):
    SETTINGS.parent.mkdir(exist_ok=True)
    none = {"OTEL_LOGS_EXPORTER": "none", "OTEL_TRACES_EXPORTER": "none"}
    SETTINGS.write_text(json.dumps({"env": none}))
    session = claude.run(a_turn(model))
    provevi.run("import")
    assert kinds(session) == ["telemetry_silenced"]
    SETTINGS.unlink()

    for option, expected in {
        "--bare": ["hooks_missing"],
        "--safe-mode": ["hooks_missing"],
        "--setting-sources=project": ["hooks_missing"],
        "--no-session-persistence": [],
    }.items():
        session = ask(claude, a_turn(model), option)
        provevi.run("import")
        assert kinds(session) == expected, option


def test_ordinary_work_has_no_findings(bare_provevi, claude, model):
    early = claude.run(a_turn(model))
    ask(claude, a_turn(model), before=("provevi", "run", "--"))
    bare_provevi.run("setup", "--yes")
    task = model.script("Look around.", say(bash("ls")), say("I looked."))
    calls = say(delegate(task, "haiku"), bash("false"), tool("NoSuchTool"))
    session = claude.run(model.script("Do a lot.", calls, say("Done.")))
    ask(claude, a_turn(model), "--resume", early)
    ask(claude, a_turn(model), "--resume", session, "--fork-session")
    ask(claude, a_turn(model), before=("provevi", "run", "--"))
    bare_provevi.run("uninstall", "--yes")
    ask(claude, a_turn(model), "--resume", session)
    bare_provevi.run("import")

    assert bare_provevi.totals()["sessions"] == 5
    assert audit() == []


def test_a_session_that_was_open_during_setup_has_no_findings(bare_provevi, claude, model):
    def take_a_turn(answer):
        session.send(model.script(f"Say {len(answer)}.", say(bash("sh -c ls")), say(answer)))
        session.expect(answer)

    session = claude.open()
    take_a_turn("Before.")
    bare_provevi.run("setup", "--yes")
    take_a_turn("Just after.")
    session.send("/clear")
    take_a_turn("In a new session.")
    assert audit() == []
    session.leave()
    bare_provevi.run("import")
    assert bare_provevi.totals()["prompts"] == 3
    assert audit() == []


def test_clearing_queueing_and_interrupting_are_no_findings(provevi, claude, model):
    session = claude.open()
    session.send(model.script("Wait.", say(bash("sh -c 'sleep 3'")), say("Waited.")))
    provevi.wait_for_state(session.id, "working")
    session.send(model.script("And this.", say("Waited.")))
    assert audit() == []
    session.expect("Waited.")
    provevi.wait_for_state(session.id, "idle")
    session.send("/clear")
    session.send(model.script("Wait long.", say(bash("sh -c 'touch began; sleep 60'"))))
    sandbox.wait_for((PROJECT / "began").exists, "the command to begin")
    session.press("Escape")
    session.expect("Interrupted")
    assert audit() == []
    session.leave()
    provevi.run("import")
    assert provevi.totals()["prompts"] == 3
    assert audit() == []


def test_it_finds_a_kill(provevi, claude, model):
    session = ask(claude, a_turn(model, "kill -9 $PPID"), check=False)
    provevi.run("import")
    (finding,) = audit()
    assert (finding["kind"], finding["session"]) == ("never_ended", session)


def test_it_finds_downtime_only_where_something_was_lost(provevi, claude, model):
    os.kill(provevi.ask("status")["pid"], signal.SIGKILL)
    provevi.run("up", "--yes", "--no-browser")
    claude.run(a_turn(model))
    provevi.run("stop")
    session = claude.run(a_turn(model))
    provevi.run("import")
    assert [(each["kind"], each["session"]) for each in audit()] == [("recorder_down", session)]
    provevi.run("up", "--yes", "--no-browser")
    assert [(each["kind"], each["session"]) for each in audit()] == [("recorder_down", session)]


def test_codex_without_trust_in_its_hooks(provevi, codex, codex_model):
    def take_a_turn(prompt):
        calls = codex_says(cell(shell("ls"), shell("false")))
        return codex.run(codex_model.script(prompt, calls, codex_says("Done.")))

    take_a_turn("With hooks.")
    provevi.run("import")
    assert audit() == []

    config = CODEX_HOME / "config.toml"
    config.write_text(config.read_text().replace("sha256:", "sha256:0"))
    untrusted = take_a_turn("Without.")
    provevi.run("import")
    (finding,) = audit()
    assert (finding["kind"], finding["session"]) == ("hooks_missing", untrusted)
    assert "1 prompt and 2 tool calls" in finding["what"]
