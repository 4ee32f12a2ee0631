"""An administrator's files, which every user of the machine reads."""

import json
import os
import subprocess
import tomllib
from pathlib import Path

import pytest

from provevi import install
from provevi.agents.claude_code import settings
from provevi.install import files

REQUIREMENTS = "etc/codex/requirements.toml"
DROP_IN = f"{settings.MANAGED_FOLDER.relative_to('/')}/managed-settings.d/provevi.json"


@pytest.fixture
def image(tmp_path):
    (tmp_path / "image/etc").mkdir(parents=True)
    return tmp_path / "image"


@pytest.fixture
def managed(cli, image):
    return lambda *words, **options: cli(*words, "--scope", "managed", "--root", image, **options)


def test_the_files_are_public_and_hold_nothing_of_one_users(managed, image, machine):
    managed("setup", "--yes", umask=0o077)

    made = {path for path in image.rglob("*") if path != image / "etc"}
    assert {path for path in made if path.is_file()} >= {image / REQUIREMENTS, image / DROP_IN}
    assert {oct(path.stat().st_mode & 0o777) for path in made} == {"0o644", "0o755"}
    assert tomllib.loads((image / REQUIREMENTS).read_text()).keys() == {"hooks"}
    assert json.loads((image / DROP_IN).read_text()).keys() == {"hooks"}
    assert "hook_launcher.py '' codex" in (image / REQUIREMENTS).read_text()
    assert list(machine.user.iterdir()) == []

    assert not any(c["changed"] for c in json.loads(managed("setup", "--json").stdout)["changes"])
    managed("uninstall", "--yes")
    assert [path for path in image.rglob("*") if path.is_file()] == []
    assert list((image / "etc").iterdir()) == list(machine.user.iterdir()) == []


def test_the_administrators_own_requirements_stay(managed, image, machine):
    original = machine.write(
        b'allow_managed_hooks_only = true # policy\n\n[hooks]\nmanaged_dir = "/opt/guard"\n\n'
        b'[[hooks.Stop]]\n[[hooks.Stop.hooks]]\ntype = "command"\ncommand = "guard"\n',
        image / REQUIREMENTS,
    )
    managed("setup", "--agent", "codex", "--yes")
    assert (image / REQUIREMENTS).read_bytes().startswith(original)
    managed("uninstall", "--yes")
    assert (image / REQUIREMENTS).read_bytes() == original


def test_without_the_rights_nothing_is_written(managed, image, machine):
    machine.write(b"", image / REQUIREMENTS)
    (image / REQUIREMENTS).chmod(0o444)

    assert "sudo" in managed("setup", "--yes", status=1).stderr
    assert not (image / DROP_IN).exists()


def test_a_link_out_of_the_image_is_not_followed(managed, image, machine):
    (image / "etc/codex").symlink_to(machine.project)

    assert "out of" in managed("setup", "--yes", status=1).stderr
    assert list(machine.project.iterdir()) == []


def test_options_that_are_one_users_are_refused(cli, managed, image):
    for option in (["--service"], ["--event", "Stop"], ["--keep-history", "90"]):
        assert "own choice" in managed("setup", *option, status=2).stderr
    assert "--scope managed" in cli("setup", "--root", image, status=2).stderr


def test_an_installation_that_others_cant_use_or_could_change_is_found(tmp_path):
    program = tmp_path / "python"
    program.touch()
    tmp_path.chmod(0o700)
    assert files.closed_to_others(program) in program.parents
    assert files.closed_to_others(Path("/bin/sh")) is None
    program.chmod(0o666)
    assert files.open_to_change(program) in (program, *program.parents)


def fire(command):
    """With more than a pipe holds, so that a hook which doesn't read it would break the pipe."""
    with subprocess.Popen(["/bin/sh", "-c", command], stdin=-1, env={"PATH": os.defpath}) as hook:
        hook.stdin.write(b"x" * 200_000)
    assert hook.returncode == 0


@pytest.fixture
def firings(machine):
    log = machine.root / "firings"
    log.touch()
    machine.rewire(hook_command=f"cat >/dev/null; echo >>{log} # provevi-hook")

    def count(*commands):
        log.write_bytes(b"")
        for command in commands:
            fire(command)
        return len(log.read_bytes())

    return count


def test_a_claude_code_users_hook_gives_way_while_there_is_a_managed_one(machine, firings):
    machine.setup()
    own = machine.read()["hooks"]["Stop"][0]["hooks"][0]["command"]
    plans = settings.plans(machine.wiring, "managed", Path("/"))
    machine.write({"allowManagedHooksOnly": True}, machine.managed / "managed-settings.json")
    assert (firings(own), len(settings.obstacles(machine.project))) == (1, 1)

    install.prepare_setup(machine.home, plans).apply()
    assert (firings(own, plans[0].hooks.handler_for("Stop")["command"]), firings(own)) == (1, 0)
    assert (machine.setup().changed, settings.obstacles(machine.project)) == (False, [])

    install.prepare_removal(machine.home, plans).apply()
    assert firings(own) == 1


@pytest.mark.parametrize("order", [1, -1])
def test_one_codex_hook_records_however_many_scopes_are_registered(codex, machine, firings, order):
    sources = [
        machine.project / ".codex/hooks.json",
        codex.hooks,
        codex.system / "requirements.toml",
    ]
    for scope in ["project", "user", "managed"][::order]:
        codex.setup(scope)
        found = [each for source in sources for each in codex.handlers(source)]
        assert firings(*(each[1]["command"] for each in found if each[0] == "Stop")) == 1


def test_managed_hooks_that_are_commented_out_silence_nobody(codex, firings):
    codex.setup()
    codex.setup("managed")
    path = codex.system / "requirements.toml"
    path.write_text("".join(f"# {line}" for line in path.read_text().splitlines(keepends=True)))

    assert firings(next(codex.handlers())[1]["command"]) == 1
