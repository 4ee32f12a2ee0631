"""Codex's telemetry, `notify` and daemon."""

import json
import shutil
import subprocess
import sys

import pytest

from tests.install.machine import TOKEN

THEIRS = 'exporter = { otlp-http = { endpoint = "https://otel.example.com", protocol = "json" } }\n'
OFF = "[features]\nhooks = false\n"


def test_only_logs_are_turned_on_and_the_rest_of_the_table_stays(codex):
    codex.write('[otel]\nmetrics_exporter = "none"\nlog_agent_responses = false\n')

    codex.setup()

    otel = codex.read()["otel"]
    logs = otel.pop("exporter")["otlp-http"]
    assert logs["endpoint"] == "http://127.0.0.1:40001/v1/logs"
    assert logs["headers"]["Authorization"] == f"Bearer {TOKEN}"
    assert otel == {
        "metrics_exporter": "none",
        "log_agent_responses": False,
        "log_user_prompt": True,
        "log_sse_deltas": False,
    }
    assert "stays in effect for otel.log_agent_responses" in codex.said


@pytest.mark.parametrize("exporter", [THEIRS, 'exporter = "none"\n'])
@pytest.mark.parametrize(
    "place",
    ["user/.codex/config.toml", "user/.codex/work.config.toml", "etc/codex/managed_config.toml"],
)
def test_an_exporter_of_the_users_is_never_taken_over(codex, machine, place, exporter):
    codex.write(f"[otel]\n{exporter}", machine.root / place)
    before = codex.read().get("otel")

    codex.setup()

    assert (codex.read().get("otel"), codex.inspect().telemetry) == (before, "foreign")


def test_no_content_is_switched_on_beside_the_users_spans(codex):
    codex.write(f"[otel]\ntrace_{THEIRS}")
    codex.setup()
    assert codex.read()["otel"].keys() == {"trace_exporter", "exporter", "log_sse_deltas"}


@pytest.mark.parametrize("edit", ["replaced", "pointed elsewhere"])
@pytest.mark.parametrize("action", ["setup", "uninstall"])
def test_an_exporter_that_becomes_the_users_stays_and_loses_the_content(
    codex, machine, edit, action
):
    codex.setup()
    text = codex.config.read_text()
    if edit == "replaced":
        (line,) = [line for line in text.splitlines(True) if line.startswith("exporter")]
        codex.write(text.replace(line, THEIRS))
    else:
        codex.write(text.replace("http://127.0.0.1:40001", "https://otel.example.com"))
        shutil.rmtree(machine.home.path)
    exporter = codex.read()["otel"]["exporter"]
    assert codex.inspect().telemetry == "stale"

    getattr(codex, action)()

    assert codex.read()["otel"] == {"exporter": exporter}


def test_no_token_goes_into_a_file_that_git_would_commit(codex, machine):
    subprocess.run(["git", "init", "-q", machine.user], check=True)

    codex.setup()

    assert TOKEN not in codex.config.read_text()
    assert (len(codex.running()), "git would commit" in codex.said) == (14, True)


def test_setup_names_the_line_that_turns_bundles_on(codex, machine, monkeypatch):
    codex.setup()
    assert f"export CODEX_ROLLOUT_TRACE_ROOT={machine.wiring.inbox}" in codex.said
    monkeypatch.setenv("CODEX_ROLLOUT_TRACE_ROOT", str(machine.wiring.inbox))
    codex.setup()
    assert "export" not in codex.said


@pytest.mark.parametrize(
    ("place", "content"),
    [
        ("user/.codex/config.toml", OFF),
        ("user/.codex/config.toml", "features.codex_hooks = false\n"),
        ("etc/codex/requirements.toml", OFF),
        ("etc/codex/requirements.toml", "allow_managed_hooks_only = true\n"),
    ],
)
def test_notify_stands_in_for_as_long_as_hooks_are_locked_out(codex, machine, place, content):
    codex.setup()
    path = machine.root / place
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(
        content.replace("[features]\n", "features.") + (path.read_text() if path.exists() else "")
    )
    assert [found.bypassed for found in codex.inspect().obstacles] in ([], [False])
    assert "hook" in codex.problems()

    codex.setup()
    assert (codex.hooks.exists(), "notify" in codex.read()) == (False, True)
    assert [found.bypassed for found in codex.inspect().obstacles] == [True]

    path.write_text(
        path.read_text()
        .replace("hooks = false", "hooks = true")
        .replace("only = true", "only = false")
    )
    assert "Hooks may run again" in codex.problems()
    codex.setup()
    assert (len(codex.running()), "notify" in codex.read(), codex.problems()) == (14, False, "")


def test_managed_hooks_of_ours_are_no_lockout(codex):
    codex.write("allow_managed_hooks_only = true\n", codex.system / "requirements.toml")
    codex.setup("managed")
    codex.setup()
    assert ("notify" in codex.read(), codex.problems()) == (False, "")


@pytest.mark.parametrize("installed", [True, False])
@pytest.mark.parametrize("owner", ["user", "system", "nobody"])
def test_the_users_notify_program_still_gets_its_argument(codex, machine, installed, owner):
    recorded, payload = machine.root / "recorded", json.dumps({"text": "a 'b' $HOME %s \\n é"})
    program = "/bin/cat" if installed else "/gone/python"
    machine.rewire(hook_command=f"{program} >{recorded} 2>/dev/null || true; : provevi-hook")
    theirs = [sys.executable, "-c", "import sys, json; print(json.dumps(sys.argv[1:]))", "a b", ""]
    line = f"notify = {json.dumps(theirs)}\n"
    original = codex.write(line * (owner == "user") + OFF)
    codex.write(line * (owner == "system"), codex.system / "config.toml")

    codex.setup()
    done = subprocess.run([*codex.read()["notify"], payload], capture_output=True, check=True)
    codex.uninstall()

    assert json.loads(done.stdout or "[]") == ["a b", "", payload] * (owner != "nobody")
    assert recorded.read_text() == payload * installed
    assert codex.config.read_bytes() == original


@pytest.fixture
def start_daemon(codex):
    processes = []

    def start():
        command = [sys.executable, "-c", "print(flush=True); input()", "app-server"]
        processes.append(process := subprocess.Popen(command, stdin=-1, stdout=-1))
        process.stdout.readline()
        codex.write({"pid": process.pid}, codex.folder / "app-server-daemon/daemon.pid")
        return process

    yield start
    for process in processes:
        process.kill()
        process.communicate()


def test_a_daemon_needs_a_restart_only_if_it_missed_the_settings(codex, start_daemon, monkeypatch):
    start_daemon()
    codex.setup()
    assert "codex app-server daemon restart" in codex.left_to_do[0]
    codex.setup()
    assert "daemon still has" in codex.problems()

    second = start_daemon()
    codex.append("\n[tui]\nseen = true\n")
    codex.setup(events=["Stop"])
    assert (codex.left_to_do, codex.problems()) == ([], "")
    monkeypatch.setenv("CODEX_ROLLOUT_TRACE_ROOT", "/code/bundles")
    assert "started without this shell's CODEX_ROLLOUT_TRACE_ROOT" in codex.problems()

    second.kill()
    second.wait()
    codex.uninstall()
    assert codex.left_to_do == []
