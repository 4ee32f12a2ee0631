import os
import shutil
from pathlib import Path

import pytest

from provevi.agents.claude_code import settings
from provevi.agents.codex.settings import places
from tests.install.codex_user import CodexUser
from tests.install.machine import Machine


@pytest.fixture(autouse=True)
def machine(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> Machine:
    """A scratch home, and a PATH on which no real agent or service manager can be found."""
    machine = Machine(tmp_path)
    if git := shutil.which("git"):
        (machine.bin / "git").symlink_to(git)
    for name in list(os.environ):
        if name.startswith(("OTEL_", "CLAUDE_", "PROVEVI_", "XDG_", "GIT_", "BETA_")):
            monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(machine.user))
    monkeypatch.setenv("PATH", str(machine.bin))
    monkeypatch.setattr(settings, "MANAGED_FOLDER", machine.managed)
    monkeypatch.setattr(places, "SYSTEM_FOLDER", tmp_path / "etc/codex")
    return machine


@pytest.fixture
def codex(machine: Machine) -> CodexUser:
    return CodexUser(machine)
