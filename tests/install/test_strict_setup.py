"""Strict mode is kept in the agents' settings, until the user lifts it."""

import json

import pytest

from provevi.api import recording
from provevi.api.doctor import doctor
from provevi.api.setup import Managed, Removal, Setup
from provevi.errors import WrongCall

AGENTS = ["claude-code", "codex"]


@pytest.fixture(autouse=True)
def no_recorder(machine, monkeypatch):
    monkeypatch.setattr(recording, "start", lambda home: None)
    monkeypatch.chdir(machine.project)


def prepare(machine, agent, scope, **options):
    if scope == "managed":
        return Managed([agent], machine.root, **options)
    return Setup(machine.home, [agent], scope, **options)


def settings_files(machine):
    found = (path for path in machine.root.rglob("*") if path.suffix in (".json", ".toml"))
    return {path: path.read_text() for path in found if machine.home.path not in path.parents}


def findings(machine, agent):
    checks = doctor.diagnose(machine.home).checks
    return [(check.ok, check.message) for check in checks if check.name == agent]


@pytest.mark.parametrize("scope", ["user", "project", "managed"])
@pytest.mark.parametrize("agent", AGENTS)
def test_it_stays_on_until_it_is_lifted(machine, agent, scope):
    prepare(machine, agent, scope).apply()
    before = settings_files(machine)

    prepare(machine, agent, scope, strict=True).apply()
    written = "".join(settings_files(machine).values())
    assert (written.count("onFailure"), written.count(f"--no-strict --scope {scope}")) == (2, 2)
    again = prepare(machine, agent, scope)
    assert [each.id for each in again.strict] == [agent]
    assert not any(change.changed for change in again.changes)

    prepare(machine, agent, scope, strict=False).apply()
    assert settings_files(machine) == before
    assert prepare(machine, agent, scope).strict == []


@pytest.mark.parametrize("agent", AGENTS)
def test_doctor_tells_the_mode_and_uninstall_leaves_nothing(machine, agent):
    for strict, word in ((False, "off"), (True, "on")):
        Setup(machine.home, [agent], strict=strict).apply()
        ((ok, message),) = findings(machine, agent)
        assert ok
        assert message.endswith(f"Strict mode is {word}.")
    Removal(machine.home).apply()
    assert settings_files(machine) == {}


@pytest.mark.parametrize("edit", ["async", "no onFailure", "gone"])
def test_a_weakened_strict_hook_is_a_problem_that_setup_mends(machine, edit):
    Setup(machine.home, ["claude-code"], strict=True).apply()
    whole, settings = machine.read(), machine.read()
    (handler,) = settings["hooks"]["PreToolUse"][0]["hooks"]
    if edit == "async":
        handler["async"] = True
    elif edit == "no onFailure":
        del handler["onFailure"]
    else:
        del settings["hooks"]["PreToolUse"]
    machine.write(settings)
    assert [ok for ok, _ in findings(machine, "claude-code")] == [False]
    Setup(machine.home, ["claude-code"]).apply()
    assert machine.read() == whole


def test_a_strict_hook_gives_way_to_no_other(machine):
    Setup(machine.home, ["claude-code"], strict=True).apply()
    hooks = machine.read()["hooks"]
    giving_way = {event for event in hooks if "grep" in json.dumps(hooks[event])}
    assert set(hooks) - giving_way == {"UserPromptSubmit", "PreToolUse"}


def test_a_strict_mode_that_would_guard_nothing_is_refused(machine):
    Setup(machine.home, AGENTS, strict=True).apply()
    with pytest.raises(WrongCall, match="--event leaves them out"):
        Setup(machine.home, ["claude-code"], events=["Stop"])
    with open(machine.user / ".codex/config.toml", "a") as config:
        config.write("\n[features]\nhooks = false\n")
    with pytest.raises(WrongCall, match="lock hooks out"):
        Setup(machine.home, ["codex"])
    assert Setup(machine.home, ["codex"], strict=False).strict == []


def test_setup_warns_of_what_lifts_it_and_of_what_it_will_block(machine):
    machine.write({"disableAllHooks": True})
    machine.home.create()
    machine.home.config.write_text('[privacy]\nexclude = ["/code/private"]\n')
    silenced, excluded = Setup(machine.home, ["claude-code"], strict=True).warnings
    assert "disableAllHooks" in silenced
    assert "/code/private" in excluded
    assert Setup(machine.home, ["claude-code"]).warnings == []
