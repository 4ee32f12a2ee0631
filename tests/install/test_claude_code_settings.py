import shutil
import subprocess
from typing import Any

import pytest

from provevi.agents.claude_code import settings
from provevi.errors import WrongCall
from tests.install.machine import TOKEN, Machine

THEIR_BACKEND = {"OTEL_EXPORTER_OTLP_LOGS_ENDPOINT": "http://127.0.0.1:4318/v1/logs"}


def problems(machine: Machine) -> list[tuple[str, str]]:
    return [(found.path, found.problem.split()[0]) for found in settings.obstacles(machine.project)]


def test_the_agent_is_found_by_its_folder(
    machine: Machine, monkeypatch: pytest.MonkeyPatch
) -> None:
    assert not settings.is_present()
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(machine.project))

    assert settings.is_present()
    assert machine.plan().path == machine.project / "settings.json"


@pytest.mark.parametrize("event", ["Nope", "WorktreeCreate", "WorktreeRemove"])
def test_an_event_that_cannot_be_registered_is_refused(machine: Machine, event: str) -> None:
    with pytest.raises(WrongCall, match=f"{event}.*choose from: .*PreToolUse"):
        machine.plan(events=[event])


@pytest.mark.parametrize("npm", [False, True])
@pytest.mark.parametrize(
    ("version", "events"), [("2.1.100", settings.EARLY_EVENTS), ("2.1.101", settings.EVENTS)]
)
def test_an_old_agent_gets_only_events_that_it_knows(
    machine: Machine, npm: bool, version: str, events: tuple[str, ...]
) -> None:
    program = machine.root / "agent" / ("cli.js" if npm else version)
    machine.write(b"", program)
    program.chmod(0o755)
    (machine.bin / "claude").symlink_to(program)
    if npm:
        package = {"name": "@anthropic-ai/claude-code", "version": version}
        machine.write(package, program.with_name("package.json"))

    assert machine.plan().hooks.events == events


def test_telemetry_follows_the_store(machine: Machine) -> None:
    assert machine.inspect().telemetry == "absent"
    machine.setup()
    env = machine.read()["env"]
    assert env["OTEL_EXPORTER_OTLP_HEADERS"] == f"Authorization=Bearer {TOKEN}"
    assert env["OTEL_LOG_RAW_API_BODIES"] == f"file:{machine.wiring.inbox}"
    assert machine.inspect().telemetry == "current"

    machine.rewire(otlp_endpoint="http://127.0.0.1:40002")
    assert machine.inspect().telemetry == "stale"
    machine.setup()
    assert machine.read()["env"]["OTEL_EXPORTER_OTLP_ENDPOINT"] == "http://127.0.0.1:40002"


@pytest.mark.parametrize("place", ["file", "environment", "managed"])
@pytest.mark.parametrize(
    "env",
    [
        THEIR_BACKEND,
        {"OTEL_EXPORTER_OTLP_ENDPOINT": "http://127.0.0.1:4318"},
        {"OTEL_EXPORTER_OTLP_HEADERS": "key=hunter2"},
        {"OTEL_METRICS_EXPORTER": "prometheus"},
        {"CLAUDE_CODE_ENABLE_TELEMETRY": "0"},
    ],
)
def test_the_users_telemetry_is_not_touched(
    machine: Machine, monkeypatch: pytest.MonkeyPatch, place: str, env: dict[str, str]
) -> None:
    [(name, value)] = env.items()
    if place == "environment":
        monkeypatch.setenv(name, value)
    else:
        managed = machine.managed / "managed-settings.d/10-otel.json"
        machine.write({"env": env}, managed if place == "managed" else None)

    change = machine.setup()

    assert machine.read().get("env") == (env if place == "file" else None)
    assert name in change.notes[0]
    assert "hunter2" not in repr(change)
    assert machine.inspect().telemetry == "foreign"
    assert problems(machine) == []


def test_content_switches_are_withdrawn_once_the_user_adds_a_backend(machine: Machine) -> None:
    machine.setup()
    edited = machine.read()
    edited["env"] |= THEIR_BACKEND
    machine.write(edited)
    assert problems(machine) == [(str(machine.file), *THEIR_BACKEND)]

    machine.setup()

    assert machine.read()["env"] == THEIR_BACKEND


def test_setup_inside_a_recorded_session_changes_nothing(
    machine: Machine, monkeypatch: pytest.MonkeyPatch
) -> None:
    machine.setup()
    for name, value in machine.read()["env"].items():
        monkeypatch.setenv(name, value)

    assert not machine.setup().changed
    assert problems(machine) == []


def test_project_scope_holds_only_hooks(machine: Machine) -> None:
    machine.setup("project")

    content = (machine.project / ".claude/settings.local.json").read_text()
    assert "provevi-hook" in content
    assert '"env"' not in content
    machine.uninstall("project")
    assert list(machine.project.iterdir()) == []


@pytest.mark.skipif(not shutil.which("git"), reason="needs git")
def test_the_token_stays_out_of_a_file_that_git_would_commit(machine: Machine) -> None:
    subprocess.run(["git", "init", "--quiet", machine.user], check=True)

    machine.setup()
    assert TOKEN not in machine.file.read_text()
    assert "OTEL_LOG_RAW_API_BODIES" in machine.read()["env"]
    assert machine.inspect().telemetry == "unavailable"

    (machine.user / ".gitignore").write_text(".claude/\n")
    machine.setup()
    assert TOKEN in machine.file.read_text()


@pytest.mark.parametrize(
    ("before", "asked", "after"),
    [(None, None, None), (None, 7, None), (None, 90, 90), (7, 14, 14), (365, 90, 365)],
)
def test_the_clean_up_is_only_raised(machine: Machine, before: Any, asked: Any, after: Any) -> None:
    machine.write({} if before is None else {"cleanupPeriodDays": before})

    machine.setup(keep_days=asked)
    change = machine.setup()

    assert machine.read().get("cleanupPeriodDays") == after
    assert ("--keep-history DAYS" in str(change.notes)) == ((after or 30) <= 30)


def test_a_project_never_lowers_the_users_clean_up(machine: Machine) -> None:
    machine.write({"cleanupPeriodDays": 365})

    assert "cleanupPeriodDays" not in machine.setup("project", keep_days=90).diff


def test_obstacles_follow_the_agents_precedence(machine: Machine) -> None:
    shared = machine.project / ".claude/settings.json"
    local = shared.with_name("settings.local.json")
    machine.setup()
    assert problems(machine) == []

    machine.write({"disableAllHooks": True, "env": {"OTEL_LOGS_EXPORTER": "none"}}, shared)
    silenced = [(str(shared), "disableAllHooks"), (str(shared), "OTEL_LOGS_EXPORTER")]
    assert problems(machine) == silenced
    machine.write({"disableAllHooks": False}, local)
    assert problems(machine) == silenced[1:]
    machine.write(b'{/* why */ "disableAllHooks": false}', local)
    assert problems(machine) == [(str(local), "Claude"), *silenced]
