import plistlib
import sys
from pathlib import Path

import pytest

from provevi import install
from provevi.errors import ProveviError
from provevi.install import service
from tests.install.machine import Machine

ARGV = ["/my venv/100%/python", "-m", "provevi", "serve"]
ENVIRONMENT = {"PROVEVI_HOME": '/a "b"/$c/%d\\e'}


@pytest.fixture
def unit(machine: Machine, monkeypatch: pytest.MonkeyPatch) -> Path:
    monkeypatch.setattr(sys, "platform", "linux")
    return machine.user / ".config/systemd/user/provevi.service"


def fake(machine: Machine, name: str, ending: str = "") -> Path:
    """Put a program on PATH, and return the file in which it notes its calls."""
    calls, program = machine.root / "calls", machine.bin / name
    program.write_text(f'#!/bin/sh\necho "$*" >> "{calls}"\n{ending}\n')
    program.chmod(0o755)
    return calls


def set_up(machine: Machine, argv: list[str] = ARGV) -> list[str]:
    return service.prepare_setup(machine.home, argv, ENVIRONMENT).apply()


def test_a_unit_is_written_started_and_removed(machine: Machine, unit: Path) -> None:
    calls = fake(machine, "systemctl")

    assert set_up(machine) == []
    assert {
        'ExecStart="/my venv/100%%/python" "-m" "provevi" "serve"',
        r'Environment="PROVEVI_HOME=/a \"b\"/$c/%%d\\e"',
        "Restart=on-failure",
    } <= set(unit.read_text().splitlines())
    assert service.is_installed()
    assert not service.prepare_setup(machine.home, ARGV, ENVIRONMENT).changes[0].changed
    assert install.registered_files(machine.home) == []

    assert service.prepare_removal(machine.home).apply() == []
    assert list(machine.user.iterdir()) == []
    assert calls.read_text().splitlines() == [
        "--user daemon-reload",
        "--user enable provevi.service",
        "--user start provevi.service",
        "--user disable --now provevi.service",
        "--user daemon-reload",
    ]


def test_a_changed_unit_is_restarted(machine: Machine, unit: Path) -> None:
    calls = fake(machine, "systemctl")
    set_up(machine)

    set_up(machine, ["/$new/python"])

    assert r'"exec \"$$@\"" "sh" "/$$new/python"' in unit.read_text()
    assert calls.read_text().endswith("--user restart provevi.service\n")


@pytest.mark.parametrize("cause", ["it isn't available", "No bus"])
def test_a_note_says_what_is_left_to_run(machine: Machine, unit: Path, cause: str) -> None:
    if cause == "No bus":
        fake(machine, "systemctl", "echo No bus >&2; exit 1")

    [note] = set_up(machine)

    assert unit.exists()
    assert cause in note
    assert "systemctl --user enable provevi.service" in note


def test_the_users_own_unit_is_left_alone(machine: Machine, unit: Path) -> None:
    original = machine.write(b"[Service]\n", unit)

    with pytest.raises(ProveviError, match="didn't write"):
        set_up(machine)
    service.prepare_removal(machine.home).apply()

    assert unit.read_bytes() == original


def test_macos_gets_a_launchd_agent(machine: Machine, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setattr(sys, "platform", "darwin")
    calls = fake(machine, "launchctl")
    path = machine.user / "Library/LaunchAgents/provevi.recorder.plist"

    set_up(machine)
    job = plistlib.loads(path.read_bytes())
    service.prepare_removal(machine.home).apply()

    assert (job["ProgramArguments"], job["EnvironmentVariables"]) == (ARGV, ENVIRONMENT)
    assert job["KeepAlive"] == {"SuccessfulExit": False}
    assert [call.split()[0] for call in calls.read_text().splitlines()] == [
        "load",
        "start",
        "remove",
    ]
    assert list(machine.user.iterdir()) == []
