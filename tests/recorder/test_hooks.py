"""The registered hook never troubles the agent, and what it acknowledges is recorded once."""

import os
import shutil
import signal
import socket
import subprocess
import sys
from contextlib import ExitStack, chdir
from pathlib import Path

import pytest

import provevi
from provevi import losses
from provevi.api import recording
from provevi.api.doctor import doctor
from provevi.api.store import Store
from provevi.api.verifying import verifying
from provevi.capture import daemon, hook_client, spool
from provevi.home import Home
from tests import feed
from tests.processes import eventually, finish_hook, fire, hook_command, recorder, start_hook
from tests.transcripts import hook

SECRET = "ghp_" + "k3y9" * 9


def tool(number):
    return hook("PreToolUse", tool_name="Bash", tool_input={"a": SECRET}, tool_use_id=f"t{number}")


def problems(home):
    return [check.message for check in doctor.diagnose(home).checks if not check.ok]


@pytest.fixture
def running(store):
    recording.start(store.home)
    return daemon.find(store.home)


@pytest.fixture
def stopped(store):
    recording.stop(store.home)


@pytest.fixture(autouse=True)
def no_notes_left(home):
    yield
    doctor.dismiss_losses(home)


def test_a_hook_that_dies_in_mid_message_harms_no_other(store, running):
    payload = tool(1)
    head = ["ab" * 16, feed.now_ms(), "", len(payload), len(payload), "claude-code", "", ""]
    with chdir(store.home.path), socket.socket(socket.AF_UNIX) as dying:
        dying.connect(store.home.socket.name)
        dying.sendall("\0".join(map(str, head)).encode() + payload[:-20])
    fire(store.home, tool(2))
    assert (feed.totals(store).tool_calls, len(feed.records(store))) == (1, 1)
    assert verifying.verify(store).ok


def test_with_the_recorder_up_the_entry_is_in_the_ledger_when_the_hook_ends(store, running):
    fire(store.home, tool(1))
    os.kill(running.pid, signal.SIGKILL)
    assert feed.totals(store).tool_calls == 1
    assert SECRET.encode() not in feed.everything_stored(store.home)


def test_a_hook_starts_the_recorder_with_a_clean_environment(store, monkeypatch):
    import psutil

    monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", "http://127.0.0.1:1")
    fire(store.home, tool(1))
    process = psutil.Process(recorder(store.home).pid)
    assert "OTEL_EXPORTER_OTLP_ENDPOINT" not in process.environ()
    assert os.getsid(process.pid) == process.pid
    eventually(lambda: len(feed.records(store)) == 1)


def test_after_stop_hooks_are_spooled_clean_and_the_next_read_sees_them(store, stopped):
    fire(store.home, tool(1))
    eventually(lambda: spool.waiting(store.home))
    assert SECRET.encode() not in feed.everything_stored(store.home)
    assert feed.totals(store).tool_calls == 1
    assert (spool.waiting(store.home), daemon.find(store.home)) == ([], None)


def test_a_firing_that_a_hung_recorder_gets_too_is_recorded_once(store, running):
    with store.ledger.writing():  # So that it doesn't freeze with the lock.
        os.kill(running.pid, signal.SIGSTOP)
    try:
        fire(store.home, tool(1))
        assert feed.totals(store).tool_calls == 1
    finally:
        os.kill(running.pid, signal.SIGCONT)
    fire(store.home, tool(2))
    assert (feed.totals(store).tool_calls, len(feed.records(store))) == (2, 2)


def test_a_hook_doesnt_wait_for_the_write_lock(store, running):
    with store.ledger.writing():
        fire(store.home, tool(1))
        eventually(lambda: spool.waiting(store.home))
    eventually(lambda: len(feed.records(store)) == 1)


@pytest.mark.parametrize("recorder_is", ["up", "down", "killed midway"])
def test_thirty_hooks_at_once_are_each_recorded_once(store, recorder_is):
    if recorder_is != "down":
        recording.start(store.home)
    first, processes = daemon.find(store.home), []
    for number in range(30):
        processes.append(start_hook(hook_command(store.home), tool(number)))
        if number == 15 and recorder_is == "killed midway":
            os.kill(first.pid, signal.SIGKILL)
    for process in processes:
        finish_hook(process)
    assert (feed.totals(store).tool_calls, len(feed.records(store))) == (30, 30)
    assert verifying.verify(store).ok


def test_a_payload_past_the_limit_is_recorded_as_cut(store, running):
    payload = hook("PostToolUse", tool_response="some words " * (hook_client.PAYLOAD_BYTES // 10))
    fire(store.home, payload)
    assert feed.outline(store) == ["event record_cut"]
    (data,) = (record.data for record in feed.records(store))
    assert payload.startswith(data)
    assert hook_client.PAYLOAD_BYTES - 10 < len(data) <= hook_client.PAYLOAD_BYTES


@pytest.mark.parametrize(
    ("words", "payload", "entries"),
    [
        (["claude-code"], b"", 0),
        (["claude-code"], b"not json \xff\0", 1),
        (["claude-code", "--unknown-flag"], b"\xef\xbb\xbf" + hook("NewEvent"), 1),
        (["another-agent"], b"{}", 1),
        ([], b"{}", 1),
    ],
)
def test_the_hook_command_takes_anything_in_silence(cli, store, stopped, words, payload, entries):
    done = cli("hook", *words, stdin=payload)
    assert (done.stdout, done.stderr) == ("", "")
    store.take_in()
    assert [record.data for record in feed.records(store)] == [payload] * entries


@pytest.mark.parametrize("gone", [sys.executable, os.path.dirname(hook_client.__file__)])
def test_the_hook_succeeds_without_its_interpreter_or_its_package(home, gone):
    finish_hook(start_hook(hook_command(home).replace(gone, "/nowhere"), tool(1)))


def test_a_deleted_store_starts_anew_and_doctor_says_so(home):
    import psutil

    recording.start(home)
    old = psutil.Process(daemon.find(home).pid)
    home.path.rename(deleted := home.path.with_name("deleted"))
    shutil.rmtree(deleted, ignore_errors=True)
    fire(home, tool(1))
    eventually(lambda: not old.is_running() or old.status() == psutil.STATUS_ZOMBIE)
    recorder(home)
    with Store(Home(home.path)) as store:
        assert feed.totals(store).tool_calls == 1
    assert ["the store was deleted" in message for message in problems(home)] == [True]


def test_an_event_that_cant_be_written_is_a_loss_until_dismissed(store, stopped):
    home = store.home
    for folder in (home.spool, home.losses):
        folder.rmdir()
        folder.touch()
    fire(home, tool(1))
    eventually(lambda: losses.noted(home.path))
    assert recording.status(store).losses == 1
    assert ["a hook event was lost" in message for message in problems(home)] == [True]
    doctor.dismiss_losses(home)
    assert problems(home) == []


def test_a_full_disk_costs_the_agent_nothing_and_shows_as_a_loss(store, stopped):
    # A limit on file size fails writes as a full disk does, and needs no mount.
    finish_hook(start_hook(f"ulimit -f 0; {hook_command(store.home)}", tool(1)))
    (loss,) = eventually(lambda: losses.noted(store.home.path))
    assert loss.what == "a hook event was lost (File too large)"
    fire(store.home, tool(2))
    assert feed.totals(store).tool_calls == 1


def test_a_store_with_a_long_and_awkward_path_works(user):
    home = Home(user / ("a b'$x" + "long" * 40))
    recording.start(home)
    try:
        assert daemon.answers(home)
        fire(home, tool(1))
        with Store(home) as store:
            assert feed.totals(store).tool_calls == 1
    finally:
        recording.stop(home)


def test_versions_are_ordered_by_number_and_a_release_follows_its_previews():
    versions = ["0.9.0", "0.10.0.dev1", "0.10.0rc1", "0.10.0", "1.0.0"]
    for at, version in enumerate(versions):
        assert [other for other in versions if daemon.is_older(other, version)] == versions[:at]


def test_the_recorder_gives_way_to_a_newer_version_and_not_to_an_older(store, running, tmp_path):
    newer = shutil.copytree(Path(provevi.__file__).parent, tmp_path / "site/provevi")
    (newer / "__init__.py").write_text('__version__ = "99.0"\n')
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "env"], check=True)
    (packages,) = (tmp_path / "env").glob("lib/*/site-packages")
    (packages / "all.pth").write_text("\n".join([str(newer.parent), *sys.path]))
    command = hook_command(store.home).replace(sys.executable, str(tmp_path / "env/bin/python"))
    finish_hook(start_hook(command.replace(os.path.dirname(provevi.__file__), str(newer)), tool(1)))
    replaced = recorder(store.home, other_than=running)
    assert replaced.version == "99.0"
    recording.start(store.home)
    fire(store.home, tool(2))
    assert (feed.totals(store).tool_calls, daemon.find(store.home)) == (2, replaced)


def test_clients_that_stall_hold_up_no_other(store, running, monkeypatch):
    monkeypatch.chdir(store.home.path)
    with ExitStack() as stalled:
        for _ in range(5):
            stalled.enter_context(socket.socket(socket.AF_UNIX)).connect(store.home.socket.name)
        assert daemon.answers(store.home)
    assert daemon.answers(store.home)
