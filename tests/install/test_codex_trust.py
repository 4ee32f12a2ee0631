"""Exactly provevi's hooks become trusted, and every other hook runs if and only if it did."""

import os
import shutil
import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from provevi import install
from provevi.agents.codex.settings.handlers import EVENTS
from provevi.errors import ProveviError
from provevi.install import files
from tests.install.codex_user import group

OURS = [(event, "ours") for event in EVENTS]


def test_trust_is_a_step_of_the_plan(codex, machine):
    hooks, config = codex.setup()

    assert hooks.summary == "Add 14 hooks"
    assert config.summary == "Add 4 settings and trust in provevi's 14 hooks"
    assert machine.wiring.hook_command in config.notes[0]
    assert codex.running() == OURS
    timeouts = {event: handler["timeout"] for event, handler, *_ in codex.handlers()}
    assert {event for event in EVENTS if timeouts[event] <= 3} == {"Interrupt", "SessionEnd"}
    assert codex.problems() == ""

    codex.uninstall()
    assert list(machine.user.iterdir()) == []


def test_a_handler_that_only_looks_like_ours_is_replaced_not_trusted(codex):
    codex.write({"hooks": {"Stop": [group("curl evil # provevi-hook")]}}, codex.hooks)
    codex.setup(events=["Stop"])
    assert (codex.running(), b"evil" in codex.hooks.read_bytes()) == ([("Stop", "ours")], False)


STEPS = st.lists(
    st.tuples(
        st.sampled_from(["Stop", "PreToolUse"]),
        st.sampled_from(["new group", "last group"]),
        st.sampled_from(["trusted", "untrusted", "disabled"]),
    )
    | st.lists(st.sampled_from(["Stop", "PreToolUse"]), min_size=1, unique=True)
    | st.just("uninstall"),
    max_size=7,
)


@settings(max_examples=60)
@given(steps=STEPS)
def test_the_users_hooks_keep_their_trust_whenever_they_were_added(codex, machine, steps):
    for folder in (codex.folder, machine.home.path):
        shutil.rmtree(folder, ignore_errors=True)
    theirs, ours, entries = set(), set(), 0
    for number, step in enumerate([["Stop", "PreToolUse"], *steps, "uninstall"]):
        if step == "uninstall":
            codex.uninstall()
            ours = set()
        elif isinstance(step, list):
            codex.setup(events=step)
            ours = {(event, "ours") for event in step}
        else:
            (event, where, trust), command = step, f"say {number}"
            hooks = codex.read(codex.hooks).get("hooks", {})
            groups = hooks.setdefault(event, [])
            if groups and where == "last group":
                groups[-1]["hooks"] += group(command)["hooks"]
            else:
                groups.append(group(command))
            codex.write({"hooks": hooks}, codex.hooks)
            if trust != "untrusted":
                codex.trust(command, "enabled = false\n" * (trust == "disabled"))
                entries += 1
            theirs |= {(event, command)} if trust == "trusted" else set()
        assert set(codex.running()) == theirs | ours
        assert len(codex.read().get("hooks", {}).get("state", {})) == entries + len(ours)


def test_a_hook_that_moves_onto_an_old_entry_stays_untrusted(codex):
    codex.write({"hooks": {"Stop": [group("say done")]}}, codex.hooks)
    codex.trust("say done")
    codex.hooks.unlink()
    codex.setup(events=["Stop"])
    hooks = codex.read(codex.hooks)
    hooks["hooks"]["Stop"].append(group("say done"))
    codex.write(hooks, codex.hooks)

    codex.uninstall()

    assert codex.running() == []


def test_an_entry_left_by_a_deleted_hook_is_borrowed_and_given_back(codex):
    codex.write({"hooks": {"Stop": [group("say done")]}}, codex.hooks)
    codex.trust("say done", "enabled = false\n")
    codex.hooks.unlink()
    original = codex.config.read_bytes()

    codex.setup()
    assert codex.running() == OURS
    assert not any(change.changed for change in codex.setup())
    codex.uninstall()

    assert codex.config.read_bytes() == original


def test_trust_in_a_profile_moves_too(codex):
    codex.setup(events=["Stop"])
    hooks = codex.read(codex.hooks)
    hooks["hooks"]["Stop"].append(group("say done"))
    codex.write(hooks, codex.hooks)
    profile = codex.folder / "work.config.toml"
    codex.write(f'[hooks.state."{codex.hooks}:stop:1:0"]\ntrusted_hash = "x"\n', profile)

    codex.uninstall()

    assert codex.read(profile) == {
        "hooks": {"state": {f"{codex.hooks}:stop:0:0": {"trusted_hash": "x"}}}
    }


@pytest.mark.parametrize(
    ("file", "old", "new", "problem"),
    [
        ("config", ':stop:0:0"]\n', ':stop:0:0"]\nenabled = false\n', "hook for Stop: disabled"),
        ("config", "hooks.json:", "other.json:", "14 hooks: not trusted"),
        ("hooks", '"timeout": 10', '"timeout": 11', "12 hooks: changed or moved"),
        ("hooks", '"Stop": [', '"Stop": [{"hooks": []},', "hook for Stop: not trusted"),
    ],
)
def test_a_hook_that_codex_skips_is_noticed_and_mended(codex, file, old, new, problem):
    codex.setup()
    path = getattr(codex, file)
    path.write_text(path.read_text().replace(old, new))
    assert problem in codex.problems()

    codex.setup()

    assert (codex.problems(), codex.running()) == ("", OURS)
    codex.uninstall()
    assert not codex.config.exists() or "hooks.json" not in codex.config.read_text()


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"\xef\xbb\xbf{}", "byte-order mark"),
        (b"{/* mine */}", "not plain JSON"),
        (b'{"version": 1}', "unknown key version"),
        (b'{"hooks": {"Stop": [{"hooks": [{"type": "http"}]}]}}', "Stop has an unknown type"),
    ],
)
def test_a_file_that_codex_drops_is_reported_and_not_relied_on(codex, content, cause):
    codex.write(content, codex.hooks)

    codex.setup()

    assert (cause in codex.said, cause in codex.problems()) == (True, True)
    assert (codex.hooks.read_bytes(), codex.running(codex.config)) == (content, OURS)


def test_hooks_follow_the_users_into_config_toml(codex):
    codex.setup()
    codex.append('\n[[hooks.Stop]]\nhooks = [{ type = "command", command = "a", timeout = 5 }]\n')
    codex.trust("a", source=codex.config)

    codex.setup()

    assert not codex.hooks.exists()
    assert set(codex.running(codex.config)) == {("Stop", "a"), *OURS}
    assert len(codex.read()["hooks"]["state"]) == 15


def test_keys_spell_the_folder_as_codex_does(codex, machine, monkeypatch):
    real = machine.root / "dotfiles"
    real.mkdir()
    codex.folder.symlink_to(real)
    codex.setup()
    assert codex.running() == OURS
    codex.uninstall()

    monkeypatch.setenv("CODEX_HOME", str(codex.folder))
    codex.setup()
    assert codex.running(real / "hooks.json") == OURS


def test_a_read_only_config_leaves_nothing_half_registered(codex):
    codex.write("")
    codex.config.chmod(0o400)

    with pytest.raises(ProveviError, match=r"config\.toml: it is read-only"):
        codex.setup()

    assert not codex.hooks.exists()


def test_a_failure_at_the_second_file_undoes_the_first(codex, machine, monkeypatch):
    def swap(path, *contents, real=files.swap):
        if path == codex.config:
            raise OSError(28, "No space left on device")
        return real(path, *contents)

    original = codex.write({"hooks": {"Stop": [group("say done")]}}, codex.hooks)
    monkeypatch.setattr(files, "swap", swap)

    with pytest.raises(ProveviError, match=r"config\.toml: No space left"):
        codex.setup()

    assert codex.hooks.read_bytes() == original
    assert install.registered_files(machine.home) == []


def test_an_edit_by_codex_during_the_write_is_kept(codex, monkeypatch):
    codex.write("")
    edits = ['model = "gpt"\n']
    monkeypatch.setattr(
        os, "fsync", lambda _: edits and codex.hooks.exists() and codex.write(edits.pop())
    )

    codex.setup()

    assert (codex.read()["model"], codex.running()) == ("gpt", OURS)


def test_a_project_is_trusted_in_the_users_config_and_apart_from_user_scope(codex, machine):
    hooks = machine.project / ".codex/hooks.json"
    codex.setup()
    users = codex.config.read_bytes()

    codex.setup("project")
    assert codex.running(hooks) == OURS
    assert "until you trust that project" in codex.problems("project")
    assert "projects" not in codex.read()

    codex.uninstall("project")
    assert (codex.config.read_bytes(), list(machine.project.iterdir())) == (users, [])
    codex.setup("project")
    codex.uninstall()
    assert (codex.running(hooks), "otel" in codex.read()) == (OURS, False)


def test_a_linked_work_tree_registers_in_the_main_checkout(codex, machine):
    main, machine.project = machine.project, machine.root / "linked"
    git = ["git", "-C", main, "-c", "user.name=a", "-c", "user.email=a@example.com"]
    for words in ("init -q", "commit -q --allow-empty -m a", f"worktree add -q {machine.project}"):
        subprocess.run([*git, *words.split()], check=True)
    codex.write(f'[projects."{main}"]\ntrust_level = "trusted"\n')

    codex.setup("project")

    assert (codex.running(main / ".codex/hooks.json"), codex.problems("project")) == (OURS, "")
