"""A strict hook passes only once its entry is on disk, and otherwise says how to go on."""

import json
import os
import shutil
import signal
import sys
from contextlib import suppress

import pytest

from provevi.api import evidence, recording
from provevi.api.doctor import doctor
from provevi.api.setup import Setup
from provevi.api.store import Store
from provevi.capture import daemon, hook_client, hook_launcher, spool
from provevi.home import Home
from tests import feed
from tests.processes import start_hook
from tests.transcripts import hook

TOOL = hook("PreToolUse", tool_name="Bash", tool_input={"command": "ls"}, tool_use_id="t1")


@pytest.fixture
def commands(store, user):
    """Each event's command, as `setup --strict` has written it. The recorder runs."""
    Setup(store.home, ["claude-code"], strict=True).apply()
    hooks = json.loads((user / ".claude/settings.json").read_text())["hooks"]
    yield {event: groups[0]["hooks"][0]["command"] for event, groups in hooks.items()}
    doctor.dismiss_losses(store.home)


@pytest.fixture
def command(commands):
    return commands["PreToolUse"]


@pytest.fixture(params=["recorder up", "recorder stopped"])
def either_path(request, command, home):
    if request.param == "recorder stopped":
        recording.stop(home)


def outcome(command, payload=TOOL):
    process = start_hook(command, payload)
    out, err = process.communicate(timeout=60)
    assert out == b""
    return process.returncode, err.decode()


def assert_passes(command, payload=TOOL):
    assert outcome(command, payload) == (0, "")


def assert_refused(command, why="", payload=TOOL):
    status, message = outcome(command, payload)
    assert status == 2
    for part in (why, "`provevi doctor`", "`provevi setup --no-strict --scope user`"):
        assert part in message
    assert "Traceback" not in message


def hooks_recorded(store):
    return sum(b"hook_event_name" in data for _, data in evidence.log(store))


def is_on_disk(store):
    """Look without taking anything in. The spool comes first, as it empties into the ledger."""
    for path in spool.waiting(store.home):
        with suppress(FileNotFoundError):
            if TOOL in path.read_bytes():
                return True
    return any(TOOL in entry.body for entry in store.ledger.entries_from(0))


def break_spool(home):
    recording.stop(home)
    home.spool.rmdir()
    home.spool.touch()


def test_it_passes_only_after_the_entry_is_written(store, command, either_path):
    assert_passes(command)
    assert is_on_disk(store)
    assert feed.totals(store).tool_calls == 1


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGSTOP])
def test_a_dead_or_hung_recorder_doesnt_block_while_the_spool_works(store, command, number):
    pid = daemon.find(store.home).pid
    os.kill(pid, number)
    try:
        assert_passes(command)
        assert is_on_disk(store)
    finally:
        if number == signal.SIGSTOP:
            os.kill(pid, signal.SIGCONT)
    assert feed.totals(store).tool_calls == 1


def test_only_prompts_and_tool_calls_are_blocked(home, commands):
    break_spool(home)
    assert_refused(commands["UserPromptSubmit"], "File exists", hook("UserPromptSubmit"))
    assert_refused(commands["PreToolUse"], str(home.path))
    strict = {event for event, command in commands.items() if "--strict" in command}
    assert strict == {"UserPromptSubmit", "PreToolUse"}
    for event in ("Stop", "SubagentStop", "SessionStart", "PostToolUse"):
        assert_passes(commands[event], hook(event))


def test_a_full_disk_blocks_until_there_is_room(store, command):
    recording.stop(store.home)
    assert_refused(f"ulimit -f 0; {command}", "File too large")
    assert_passes(command)
    assert feed.totals(store).tool_calls == 1


def test_a_broken_config_blocks(home, command, either_path):
    home.config.write_text("[privacy")
    assert_refused(command, "config.toml is broken")


def test_a_deleted_store_is_started_anew_and_holds_the_entry(home, command):
    recording.stop(home)
    shutil.rmtree(home.path)
    assert_passes(command)
    with Store(Home(home.path)) as store:
        assert feed.totals(store).tool_calls == 1


def test_what_can_be_recorded_only_in_part_is_blocked(store, command, either_path):
    assert_refused(command, "too large", TOOL + b" " * hook_client.PAYLOAD_BYTES)
    assert hooks_recorded(store) == 1
    assert_refused(command, "given nothing", b"")


def test_what_is_kept_off_the_record_is_blocked_and_stays_off_it(store, command, either_path):
    assert_refused(f"export PROVEVI_NO_TRACE=1; {command}", "PROVEVI_NO_TRACE")
    assert_refused(command, "off the record")
    store.home.config.write_text('[privacy]\nexclude = ["/code/private"]\n')
    assert_refused(command, "excluded", hook("PreToolUse", "s2", "/code/private/app"))
    assert hooks_recorded(store) == 0
    assert_passes(command, hook("PreToolUse", "s3"))


def test_no_variable_sends_the_entry_elsewhere(store, command, tmp_path, either_path):
    names = ("HOME", "PATH", "PROVEVI_HOME", "PROVEVI_RUN", "PYTHONHOME", "PYTHONPATH")
    assert_passes("".join(f"export {name}={tmp_path}; " for name in names) + command)
    assert (feed.totals(store).tool_calls, list(tmp_path.iterdir())) == (1, [])


@pytest.mark.parametrize("gone", [sys.executable, hook_launcher.__file__])
def test_a_missing_program_blocks(command, gone):
    assert_refused(command.replace(gone, "/nowhere"), "/nowhere")


@pytest.mark.parametrize("text", ["", "import os; os.kill(os.getpid(), 9)"])
def test_a_client_that_is_empty_or_is_killed_blocks(command, tmp_path, text):
    (tmp_path / "client.py").write_text(text)
    assert_refused(command.replace(hook_launcher.__file__, str(tmp_path / "client.py")))


@pytest.mark.parametrize(
    ("module", "addition", "why"),
    [
        ("hook_detour", "import nothing_like_it", ""),
        ("hooks", "import nothing_like_it", "crashed"),
        ("hook_detour", "STRICT_SECONDS = 0", "in time"),
    ],
)
def test_a_slow_path_that_fails_or_is_late_blocks(home, command, tmp_path, module, addition, why):
    recording.stop(home)
    package = hook_client.__file__.rsplit("/", 2)[0]
    copy = shutil.copytree(package, tmp_path / "provevi")
    with open(copy / f"capture/{module}.py", "a") as file:
        file.write(f"\n{addition}\n")
    assert_refused(command.replace(package, str(copy)), why)


@pytest.mark.parametrize(("agent", "turn"), [("claude-code", "prompt_id"), ("codex", "turn_id")])
def test_a_prompt_that_two_registrations_report_counts_once(store, agent, turn):
    now_ms = feed.now_ms()
    for number in (1, 2):
        prompt = hook("UserPromptSubmit", prompt="Go on.", **{turn: f"p{number}"})
        for payload in (prompt, prompt, hook("Stop", **{turn: f"p{number}"})):
            feed.hook(store, payload, now_ms := now_ms + 5, agent=agent)
    assert [line.split()[0] for line in feed.outline(store)] == ["turn", "turn"]
