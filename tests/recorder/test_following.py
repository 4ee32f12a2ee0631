import os
import random
import signal
import socket
import time

import httpx
import pytest

from provevi.api import recording
from provevi.api.doctor import doctor
from provevi.api.verifying import verifying
from provevi.capture import address, daemon
from provevi.ledger.note import claimed_checkpoint
from tests import feed
from tests.processes import eventually, fire, recorder
from tests.transcripts import Transcript, encode, hook, otlp_logs


@pytest.fixture
def project(user):
    return user / ".claude/projects/-code-app"


def write_history(project, sessions=24):
    """About 12 MB, which is enough for an import in several commits and two processes."""
    lines, rng = 0, random.Random(1)
    for number in range(sessions):
        transcript = Transcript(f"h{number}")
        for _ in range(50):
            transcript.turn(output=rng.randbytes(4000).hex(" ", 4))
        transcript.write(project)
        lines += len(transcript.lines)
    return lines


def test_files_are_followed_into_new_folders_and_then_signed(store, project):
    recording.start(store.home)
    transcript = Transcript().turn()
    path = transcript.write(project)
    eventually(lambda: len(feed.records(store)) == 5)
    Transcript(agent_id="a1").turn().write(project)
    with path.open("ab") as file:
        file.write(encode(transcript.turn().lines[5:]))
    note = "SELECT checkpoint FROM logs"
    eventually(lambda: claimed_checkpoint(store.ledger.db.execute(note).get).size == 1 + 15)
    assert feed.totals(store).model_calls == 6


def test_a_hook_leads_to_a_transcript_outside_the_known_folders(store, tmp_path):
    recording.start(store.home)
    fire(store.home, hook("SessionStart", transcript_path=str(tmp_path / "s1.jsonl")))
    Transcript().turn().write(tmp_path)
    eventually(lambda: feed.totals(store).model_calls == 2)


def test_a_large_backlog_is_imported_on_start(store, project):
    lines = write_history(project)
    recording.start(store.home)
    eventually(lambda: store.ledger.end() == lines + 1)  # And the marker of its start.


def test_telemetry_and_bodies_are_recorded_with_no_command_asking(store):
    store.home.inbox("claude-code").mkdir(parents=True)
    recording.start(store.home)
    otlp = recording.status(store).otlp
    request = otlp_logs({"event.name": "user_prompt", "prompt.id": "p1"})
    answer = httpx.post(
        f"{otlp.endpoint}/v1/logs", json=request, headers=otlp.headers, timeout=60, trust_env=False
    )
    assert answer.status_code == 200
    feed.bodies(store, "s1", "req_1", {"id": "msg_1"})
    eventually(lambda: not list(store.home.inbox("claude-code").iterdir()))
    assert [each.origin.route for each in feed.records(store)] == ["otlp", "body", "body", "body"]


def test_one_recorder_runs_for_a_store_and_stop_ends_it(cli, home):
    first = cli.start("serve", "--debug")
    assert recorder(home).pid == first.pid
    assert "A recorder is running" in cli("serve", status=1).stderr
    fire(home, hook("UserPromptSubmit", prompt="private words"))
    assert cli.json("stop") == {"schema": 1, "stopped": True, "pid": first.pid}
    first.communicate()
    assert first.returncode == 0
    assert "Hook of" in home.log.read_text()
    assert "private words" not in home.log.read_text()
    assert cli.json("status")["running"] is False


def test_the_recorder_gives_way_to_another_version(cli, store):
    old = cli.start("serve")
    recorder(store.home)
    store.index.db.execute("UPDATE progress SET version = 'later'")
    fire(store.home, hook("Stop"))
    old.communicate(timeout=30)
    assert "upgraded" in store.home.log.read_text()


def test_with_its_port_taken_the_recorder_still_takes_hooks_and_doctor_tells(store):
    home = store.home
    with socket.create_server(("127.0.0.1", 0)) as other:
        port = address.keep(home, other.getsockname()[1])
        recording.start(home)
        assert daemon.answers(home)
        (problem,) = [check for check in doctor.diagnose(home).checks if not check.ok]
        assert (str(port) in problem.message, problem.fix) == (True, "provevi setup")
    eventually(lambda: daemon.find(home).port == port)


def test_an_import_that_is_killed_again_and_again_loses_and_doubles_nothing(cli, store, project):
    lines, rng = write_history(project, 48), random.Random(2)
    for _ in range(4):
        before, process = store.ledger.end(), cli.start("import", start_new_session=True)
        eventually(lambda: store.ledger.end() > before or process.poll() is not None)  # noqa: B023
        time.sleep(rng.random() / 20)
        if process.poll() is None:
            os.killpg(process.pid, signal.SIGKILL)
        process.communicate()
        assert verifying.verify(store).ok
    cli("import")
    assert (store.ledger.end(), feed.totals(store).model_calls) == (lines, 48 * 100)
    assert verifying.verify(store).signed == lines


def test_imports_at_once_record_each_line_once(cli, store, project):
    lines = write_history(project, 6)
    for process in [cli.start("import") for _ in range(3)]:
        process.communicate()
        assert process.returncode == 0
    assert store.ledger.end() == lines
