"""Registering with Antigravity, in its own file or in one that the user names."""

import json
import os
import shutil
import subprocess

import pytest
from click.testing import CliRunner

from provevi.agents.registry import ADAPTERS
from provevi.api import recording
from provevi.api.doctor import doctor
from provevi.cli import setup as commands
from provevi.home import Home

AGENT = ("--agent", "antigravity")
THEIRS = b'{ "lint": {"Stop": [{"command": "make lint"}]}}'


@pytest.fixture(autouse=True)
def no_recorder(machine, monkeypatch):
    monkeypatch.chdir(machine.project)
    monkeypatch.setenv("PROVEVI_HOME", str(machine.home.path))
    monkeypatch.setattr(recording, "start", lambda home: None)


def run(command, *words):
    return CliRunner().invoke(command, [*map(str, words), "--yes"], catch_exceptions=False)


def checks():
    return [each for each in doctor.diagnose(Home.find()).checks if each.name == "antigravity"]


def test_it_adds_one_block_and_takes_it_out(machine):
    path = machine.user / ".gemini/config/hooks.json"
    machine.write(THEIRS, path)
    run(commands.setup, *AGENT)
    first = path.read_bytes()
    block = json.loads(first)["provevi"]
    assert list(block) == ["PreInvocation", "PostInvocation", "PostToolUse", "Stop"]
    assert block["PostToolUse"][0]["matcher"] == "*"
    assert "antigravity:PostToolUse" in block["PostToolUse"][0]["hooks"][0]["command"]
    gone = block["Stop"][0]["command"].replace(" -I -S ", "-gone ")
    answer = subprocess.run(["/bin/sh", "-c", gone], input=b"{}", capture_output=True, check=True)
    assert (answer.stdout, answer.stderr) == (b"{}\n", b"")
    run(commands.setup, *AGENT)
    assert path.read_bytes() == first
    path.write_bytes(first.replace(b'"PreInvocation"', b'"enabled": false, "PreInvocation"'))
    assert "switched off" in checks()[-1].message
    path.write_bytes(first)
    run(commands.uninstall)
    assert path.read_bytes() == THEIRS


def test_neither_agent_in_the_shared_folder_is_taken_for_the_other(machine):
    def present():
        return [agent.id for agent in ADAPTERS.values() if agent.is_present()]

    machine.write({}, machine.user / ".gemini/settings.json")
    assert "antigravity" not in present()
    shutil.rmtree(machine.user / ".gemini")
    (machine.user / ".gemini/antigravity-cli").mkdir(parents=True)
    run(commands.setup)
    assert present() == ["antigravity"]
    assert sorted(os.listdir(machine.user / ".gemini")) == ["antigravity-cli", "config"]


@pytest.mark.parametrize(
    "how", [(), ("--scope", "user"), (*AGENT, "--settings-file", "a b/h.json")]
)
def test_a_named_file_is_followed(machine, how):
    path = machine.project / "a b/h.json"
    run(commands.setup, *AGENT, "--settings-file", "a b/h.json")
    assert not (machine.user / ".gemini").exists()
    assert f"4 hooks in {path}" in checks()[0].message
    path.write_text(path.read_text().replace("2>/dev/null", ""))
    assert checks()[0].fix == f"provevi setup --agent antigravity --settings-file '{path}'"
    run(commands.uninstall, *how)
    assert not path.parent.exists()


@pytest.mark.parametrize(
    ("words", "error"),
    [
        ((*AGENT, "--event", "PreToolUse"), "can't register PreToolUse"),
        ((*AGENT, "--strict"), "Antigravity can't be strict"),
        ((*AGENT, "--scope", "managed", "--root", "."), "no managed settings"),
        (("--settings-file", "h.json"), "Name that agent"),
        (("--agent", "codex", "--settings-file", "h.json"), "isn't one file"),
        ((*AGENT, "--settings-file", "h.toml"), "kind of file"),
        ((*AGENT, "--settings-file", "h.json", "--scope", "managed"), "leave out --scope"),
    ],
)
def test_what_cant_work_is_refused(machine, words, error):
    with pytest.raises(commands.WrongCall, match=error):
        run(commands.setup, *words)
    assert not [*machine.user.iterdir(), *machine.project.iterdir()]
