"""The real Gemini CLI is recorded exactly, by each way in."""

import subprocess
import sys

import pytest

from tests.live import checks, sandbox
from tests.live.checks import paths
from tests.live.gemini_cli import SETTINGS, SETTINGS_FILE, delegate, finish, shell
from tests.live.gemini_model import tool

pytestmark = pytest.mark.agents

KEY = "ghp_" + "Ab1x" * 9


def read():
    return tool("read_file", file_path="README.md")


def assert_recorded(provevi, model, **counts):
    """Hooks and telemetry are in when the agent exits, and its files follow in a moment."""

    def is_read(call):
        is_main = call["details"].get("purpose") in ("main", "subagent")
        return "file" in call["routes"] or not is_main or call["status"] != "ok"

    sandbox.wait_for(lambda: all(map(is_read, provevi.activities("last"))), "the session's files")
    checks.assert_recorded(provevi, model, **counts)


def test_a_session_with_a_subagent(provevi, gemini):
    task = gemini.model.script("Look at the readme.", read(), finish("It is short."))
    gemini.run(gemini.model.script("Review it.", delegate(task), shell("exit 3"), "Reviewed."))

    assert_recorded(provevi, gemini.model, prompts=1)
    found = provevi.activities("last")
    inner = "turn/invoke_agent/subagent"
    assert set(paths(found)) == {
        *(f"turn/{name}" for name in ("model_call", "invoke_agent", "run_shell_command")),
        *(f"{inner}/{name}" for name in ("model_call", "read_file", "complete_task")),
    }
    assert [each["name"] for each in found if each["status"] != "ok"] == ["run_shell_command"]
    assert [each["routes"] for each in found if each["kind"] == "turn"] == [
        ["file", "hook", "otlp"]
    ]
    assert provevi.ask("audit")["findings"] == []
    provevi.run("doctor")
    assert b"execute_tool read_file" in provevi.run("export", "last", "--format", "otlp-json")

    provevi.run("uninstall", "--yes")
    assert SETTINGS_FILE.read_text() == SETTINGS


def test_a_failure_a_resume_and_a_compression(provevi, gemini):
    gemini.run(gemini.model.script("Read it. " * 300, read(), 400), status=None)
    gemini.model.next_context = 600_000
    gemini.run(gemini.model.script("Go on.", read(), "Done."), "--resume", "latest")

    assert_recorded(provevi, gemini.model, prompts=2, incomplete_calls=1)
    found = provevi.activities("last")
    assert [each["name"] for each in found].count("compaction") == 1
    assert [each["details"].get("purpose") for each in found].count("compressor") == 2
    assert provevi.ask("audit")["findings"] == []


def test_a_prompt_that_names_a_file_is_one_turn(provevi, gemini):
    gemini.model.script("Explain", "It is short.")
    gemini.run("Explain @README.md please.")

    assert_recorded(provevi, gemini.model, prompts=1)
    (turn,) = provevi.activities("last", "turn")
    assert (turn["summary"], turn["routes"][:2]) == ("Explain @README.md please.", ["file", "hook"])
    assert set(paths(provevi.activities("last"))) == {"turn/model_call"}


def test_a_refusal_in_a_terminal(provevi, gemini):
    terminal = gemini.open()
    terminal.send(gemini.model.script("Delete the readme.", shell("rm README.md")))
    terminal.expect("Allow once")
    session = provevi.ask("show", "last")["session"]["id"]
    provevi.wait_for_state(session, "blocked")
    terminal.press("Escape")
    provevi.wait_for_state(session, "idle")
    terminal.send("/quit")
    sandbox.wait_for(lambda: not terminal.is_open(), "the agent to exit")

    assert_recorded(provevi, gemini.model, prompts=1)
    assert [call["status"] for call in provevi.activities(session, "tool_call")] == ["denied"]
    assert [event["name"] for event in provevi.activities(session)].count("session_end") == 1


def test_secrets_stay_out_and_a_session_can_be_erased(provevi, gemini):
    gemini.run(gemini.model.script(f"Use {KEY}, walrus.", shell(f"echo {KEY}"), f"Used {KEY}."))
    assert_recorded(provevi, gemini.model, prompts=1)
    assert provevi.holders_of(KEY) == []

    session = provevi.ask("show", "last")["session"]["id"]
    provevi.run("erase", "--session", session, "--reason", "A test.", "--yes")
    provevi.run("import")
    assert provevi.holders_of("walrus") == []


def test_an_excluded_folder(provevi, gemini):
    (sandbox.STORE / "config.toml").write_text(f"[privacy]\nexclude = ['{sandbox.PROJECT}']")
    gemini.run(gemini.model.script("Count the walruses.", read(), "Two."))
    provevi.run("import")

    assert provevi.totals()["sessions"] == 0
    assert provevi.holders_of("walrus") == []


@pytest.mark.parametrize("mode", ["--no-strict", "--strict"])
def test_only_strict_mode_drops_a_prompt_when_provevi_is_gone(bare_provevi, gemini, mode):
    bare_provevi.run("setup", "--yes", "--agent", "gemini-cli", mode)
    assert "Hello." in gemini.run(gemini.model.script("Say hello.", read(), "Hello.")).stdout
    assert_recorded(bare_provevi, gemini.model, prompts=1)

    SETTINGS_FILE.write_text(SETTINGS_FILE.read_text().replace(sys.executable, "/gone/python"))
    answer = gemini.run(gemini.model.script("Say more.", "More."), status=None).stdout
    assert ("More." in answer) == (mode == "--no-strict")


@pytest.mark.parametrize("set_up", [False, True])
def test_a_run(bare_provevi, gemini, set_up):
    if set_up:
        bare_provevi.run("setup", "--yes", "--agent", "gemini-cli")
    settings = SETTINGS_FILE.read_text()
    gemini.run(gemini.model.script("Read it.", read(), "Short."), under=["provevi", "run", "--"])

    assert_recorded(bare_provevi, gemini.model, prompts=1)
    assert set(paths(bare_provevi.activities("last"))) == {"turn/model_call", "turn/read_file"}
    assert bare_provevi.ask("audit")["findings"] == []
    assert SETTINGS_FILE.read_text() == settings


def test_a_run_off_the_record(provevi, gemini):
    prompt = gemini.model.script("Count the walruses.", "Two.")
    gemini.run(prompt, under=["provevi", "run", "--no-trace", "--"])
    provevi.run("import")

    assert provevi.holders_of("walrus") == []


def test_the_stream(bare_provevi, gemini):
    prompt = gemini.model.script("Read it.", read(), f"It has {KEY} in it.")
    printed = gemini.run(prompt, "--output-format", "stream-json", "--model", "gemini-2.5-pro")
    record = ["provevi", "record", "gemini-cli"]
    passed = subprocess.run(record, input=printed.stdout, capture_output=True, text=True)

    assert (passed.stdout, passed.stderr) == (printed.stdout, "")
    assert_recorded(bare_provevi, gemini.model, prompts=1)
    (call,) = bare_provevi.activities("last", "tool_call")
    assert call["routes"] == ["file", "stream"]
    assert bare_provevi.holders_of(KEY[-12:]) == []
