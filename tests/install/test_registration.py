import json
import os
import shutil
import stat
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import msgspec
import pytest
from msgspec.structs import replace

from provevi import install, limits
from provevi.errors import ProveviError
from provevi.install import files
from provevi.model.plans import Review
from tests.install.machine import THEIRS, TOKEN, Machine

OLD = {"type": "command", "command": "/old/python hook.py # provevi-hook", "async": True}


def test_preparing_writes_nothing(machine: Machine) -> None:
    before = set(machine.root.rglob("*"))

    (change,) = install.prepare_setup(machine.home, [machine.plan()]).changes

    assert change.changed
    assert change.diff.startswith(f"--- /dev/null\n+++ {machine.file}\n")
    assert set(machine.root.rglob("*")) == before


def test_uninstall_without_setup_makes_nothing(machine: Machine) -> None:
    before = set(machine.root.rglob("*"))

    assert not machine.uninstall().changed
    assert set(machine.root.rglob("*")) == before


def test_a_new_file_is_private_and_goes_with_its_folder(machine: Machine) -> None:
    machine.setup()
    assert stat.S_IMODE(machine.file.stat().st_mode) == 0o600
    assert install.registered_files(machine.home) == [
        install.RegisteredFile("claude-code", "user", str(machine.file))
    ]

    machine.uninstall()
    assert list(machine.user.iterdir()) == []
    assert install.registered_files(machine.home) == []


def test_edits_made_since_are_kept(machine: Machine) -> None:
    machine.setup(keep_days=90)
    edited = machine.read() | {"model": "opus", "cleanupPeriodDays": 365}
    edited["hooks"]["Stop"].append(THEIRS)
    edited["hooks"]["Setup"][0]["hooks"] += THEIRS["hooks"]
    edited["env"] |= {"MINE": "1", "OTEL_LOG_USER_PROMPTS": "0"}
    machine.write(edited)

    machine.uninstall()

    assert machine.read() == {
        "hooks": {"Stop": [THEIRS], "Setup": [THEIRS]},
        "env": {"OTEL_LOG_USER_PROMPTS": "0", "MINE": "1"},
        "cleanupPeriodDays": 365,
        "model": "opus",
    }


def test_an_old_receipt_never_deletes_a_newer_file(machine: Machine) -> None:
    machine.setup()
    original = machine.write(b"{}")

    machine.setup()
    machine.uninstall()

    assert machine.file.read_bytes() == original


@pytest.mark.parametrize("damaged", [False, True])
def test_uninstall_needs_no_receipt_port_or_token(machine: Machine, damaged: bool) -> None:
    original = machine.write({"hooks": {"Stop": [THEIRS]}, "env": {"OTEL_LOG_USER_PROMPTS": "1"}})
    machine.setup()
    if damaged:
        next(machine.home.path.glob("receipts/*")).write_bytes(b"\xff")
    else:
        shutil.rmtree(machine.home.path)
    machine.rewire(otlp_endpoint="http://127.0.0.1:5", otlp_token="other", inbox=Path("/other"))

    machine.uninstall()

    assert machine.file.read_bytes() == original


def test_an_old_registration_is_updated_in_place(machine: Machine) -> None:
    old = {"hooks": [OLD]}
    machine.write({"hooks": {"Stop": [old, THEIRS, old], "MessageDisplay": [old]}})
    assert machine.inspect().outdated == ("Stop", "MessageDisplay")

    machine.setup(events=["Stop"])

    assert machine.read()["hooks"] == {"Stop": [{"hooks": [machine.handler]}, THEIRS]}
    found = machine.inspect()
    assert (found.events, found.outdated) == (("Stop",), ())
    assert "PreToolUse" in found.missing


def test_handlers_need_not_be_in_groups(machine: Machine) -> None:
    original = machine.write({"on": {"stop": [{"command": "say done"}]}})
    plan = machine.plan()
    hooks = replace(plan.hooks, at=("on",), events=("stop",), group=None)
    plan = replace(plan, hooks=hooks, review=lambda seen: Review())

    install.prepare_setup(machine.home, [plan]).apply()
    assert machine.read() == {"on": {"stop": [{"command": "say done"}, hooks.handler]}}
    install.prepare_removal(machine.home, [plan]).apply()
    assert machine.file.read_bytes() == original


@pytest.mark.parametrize("indent", [None, 2])
def test_no_value_of_the_users_is_shown_or_stored(machine: Machine, indent: int | None) -> None:
    mine = {"hooks": {"Stop": [{"hooks": [OLD | {"key": "hunter2"}]}]}, "pin": 987654321}
    text = json.dumps(mine | {"env": {"ODD_NAME": "hunter2"}}, indent=indent)
    machine.write(text.replace('2"', '2" /* hunter2 */').encode())

    setup = machine.setup()
    stored = b"".join(path.read_bytes() for path in machine.home.path.glob("receipts/*"))
    changes = [setup, machine.uninstall()]

    assert "Bearer …" in setup.diff
    for secret in ("hunter2", "987654321", TOKEN):
        assert secret not in f"{changes}{msgspec.json.encode(changes)!r}{stored!r}"


def test_the_mode_and_owner_survive(machine: Machine) -> None:
    machine.write({})
    machine.file.chmod(0o664)
    if os.geteuid() == 0:
        os.chown(machine.file, 1234, 5678)
    before = machine.file.stat()

    machine.setup()

    after = machine.file.stat()
    assert (after.st_mode, after.st_uid, after.st_gid) == (0o100664, before.st_uid, before.st_gid)


@pytest.mark.parametrize("dangling", [False, True])
def test_a_link_stays_a_link(machine: Machine, dangling: bool) -> None:
    target = machine.user / "dotfiles/claude.json"
    if not dangling:
        machine.write({}, target)
    machine.file.parent.mkdir()
    machine.file.symlink_to("../dotfiles/claude.json")

    machine.setup()
    assert b"provevi-hook" in target.read_bytes()
    machine.uninstall()

    assert machine.file.is_symlink()
    assert target.parent.exists() != dangling


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b'{\n"a": 1,\n}', r"line [23]: it is not valid JSON"),
        (b'{\n"a": "cut', "line 2: it is not valid JSON"),
        (b"{}\n{}", "line 2: it is not valid JSON"),
        (b'{\n"a": NaN}', "line [12]: it is not valid JSON"),
        (b"{} /* open", "line 1: it is not valid JSON"),
        (b"\n[]", "line 2: it must hold a JSON object"),
        (b'{"hooks": {},\n"hooks": {}}', "line 2: hooks is set twice"),
        (b'{"hooks": {"Stop": [],\n"\\u0053top": []}}', "line 2: hooks.Stop is set twice"),
        (b'{\n"hooks": []}', "line 2: hooks must be an object"),
        (b'{"hooks": {\n"Stop": {}}}', "line 2: hooks.Stop must be an array"),
        (b'{\n"env": null}', "line 2: env must be an object"),
        ("{}".encode("utf-16"), "line 1: it is not UTF-8"),
        pytest.param(b'{"a":' + b"[" * 200_000, "too deeply nested", id="deep"),
    ],
)
def test_a_bad_file_is_named_and_left_alone(machine: Machine, content: bytes, message: str) -> None:
    machine.write(content)

    with pytest.raises(ProveviError, match=message) as caught:
        machine.setup()

    assert str(machine.file) in str(caught.value)
    assert machine.file.read_bytes() == content


def test_a_huge_file_is_left_alone(machine: Machine) -> None:
    machine.write(b"")
    os.truncate(machine.file, limits.SETTINGS_BYTES + 1)

    with pytest.raises(ProveviError, match="larger than 4 MiB"):
        machine.setup()


def test_a_read_only_file_is_left_alone(machine: Machine) -> None:
    machine.setup()
    machine.file.chmod(0o400)

    assert not machine.setup().changed
    with pytest.raises(ProveviError, match="read-only"):
        machine.uninstall()


def test_a_pipe_is_not_opened(machine: Machine) -> None:
    machine.file.parent.mkdir()
    os.mkfifo(machine.file)

    with pytest.raises(ProveviError, match="not a regular file"):
        machine.setup()


def test_an_edit_made_while_the_user_reads_the_diff_is_kept(machine: Machine) -> None:
    proposal = install.prepare_setup(machine.home, [machine.plan()])
    machine.write({"model": "opus"})

    proposal.apply()

    assert machine.read().keys() == {"model", "hooks", "env"}


def test_an_edit_made_during_the_write_is_kept(
    machine: Machine, monkeypatch: pytest.MonkeyPatch
) -> None:
    machine.write({})
    edits = [{"model": "opus"}]
    monkeypatch.setattr(os, "fsync", lambda _: edits and machine.write(edits.pop()))

    machine.setup()

    assert machine.read().keys() == {"model", "hooks", "env"}


def test_a_failed_write_changes_nothing(machine: Machine, monkeypatch: pytest.MonkeyPatch) -> None:
    def fail(*_: object) -> None:
        raise OSError(28, "No space left on device")

    original = machine.write({"model": "opus"})
    monkeypatch.setattr(shutil, "copystat", fail)

    with pytest.raises(ProveviError, match="No space left"):
        machine.setup()

    assert [path.read_bytes() for path in machine.file.parent.iterdir()] == [original]
    assert install.registered_files(machine.home) == []


def test_setups_at_once_register_once(machine: Machine) -> None:
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(lambda _: machine.setup(events=["Stop"]), range(6)))

    assert machine.read()["hooks"] == {"Stop": [{"hooks": [machine.handler]}]}
    machine.uninstall()
    assert not machine.file.exists()


def test_a_held_lock_is_reported(machine: Machine, monkeypatch: pytest.MonkeyPatch) -> None:
    machine.write({})
    monkeypatch.setattr(files, "LOCK_SECONDS", 0)

    with files.locked(machine.file), pytest.raises(ProveviError, match="holds the lock"):
        machine.setup()
