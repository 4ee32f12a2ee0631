"""The Python API, as a program uses it."""

import inspect
import json
import re
import subprocess
import sys
from datetime import UTC, date, datetime, timedelta
from pathlib import Path

import pytest

import provevi
from provevi import answers
from tests import feed
from tests.transcripts import Transcript, hook, otlp_logs, tool_use

MANUAL = (Path(__file__).parents[2] / "docs/reference/python.md").read_text()
TOKEN = "ghp_" + "Ab1" * 12


@pytest.fixture
def project(user):
    (folder := user / "shop").mkdir()
    (folder / "app.py").write_text("RETRY_LIMIT = 3\n")
    transcript = Transcript("abc123", str(folder)).turn(f"Deploy with {TOKEN}.")
    transcript.prompt("Add a retry limit.")
    path = str(folder / "app.py")
    transcript.reply(tool_use("write", "Write", file_path=path, content="RETRY_LIMIT = 3\n"))
    transcript.result("write", "Written.")
    transcript.reply("Done.")
    transcript.write(user / ".claude/projects/shop")
    return folder


@pytest.fixture
def history(project):
    with provevi.open() as opened:
        assert opened.import_files().files == 1
        yield opened


def test_python_the_commands_and_http_give_the_same_answers(history, project, cli, home):
    from starlette.testclient import TestClient

    from provevi.web.app import create_app

    headers = {"Authorization": f"Bearer {home.api_token}"}
    web = TestClient(create_app(home, 80, lambda: None), "http://127.0.0.1", headers=headers)
    file = project / "app.py"
    for answer, command, address in [
        (history.sessions(), "sessions", "sessions"),
        (history.show("abc"), "show abc", "sessions/abc"),
        (history.usage("tool", budget=9), "usage --by tool --budget 9", "usage?by=tool&budget=9"),
        (history.search("RE.RY", regex=True), "search RE.RY --regex", "search?q=RE.RY&regex=1"),
        (history.search(file="app.py"), "search --file app.py", "search?file=app.py"),
        (history.context(), "context last", "context/last"),
        (history.approvals(tool="write"), "approvals --tool write", "approvals?tool=write"),
        (history.blame(file, 1), f"blame {file}:1", f"blame?file={file}&line=1"),
        (history.secrets(), "secrets", "secrets"),
    ]:
        expected = json.loads(answers.to_json(answer))
        assert any(isinstance(value, list) and value for value in expected.values()), command
        assert cli.json(*command.split()) == expected
        assert web.get(f"/api/{address}").json() == expected
    assert web.get("/api/blame?file=app.py").status_code == 400


def test_filters_take_pythons_own_types(history, project):
    def found(**where):
        return history.sessions(**where).total

    assert found(project=project, since=date(2026, 9, 1), until=date(2026, 9, 1)) == 1
    assert found(since=datetime(2026, 9, 1, 11, tzinfo=UTC)) == 0
    assert found(since=timedelta(hours=1)) == 0
    assert found(until=timedelta(0)) == 1


def test_a_wrong_call_is_an_error_and_never_an_empty_answer(history):
    with pytest.raises(TypeError, match="projcet"):
        history.sessions(projcet="shop")
    with pytest.raises(provevi.NotFound):
        history.show("nothing")
    for wrong in (
        lambda: history.usage("year"),
        lambda: history.usage(split="tool"),
        lambda: history.sessions(limit=-1),
        lambda: history.search("a", kind="thought"),
        lambda: history.export("pdf"),
        lambda: history.export("html", content="all"),
        lambda: history.record_hook("nobody", {}),
        lambda: history.record_hook("claude-code", b" "),
        lambda: history.record_otlp("events", b""),
    ):
        with pytest.raises(provevi.WrongCall):
            wrong()


def test_a_program_records_on_every_route_into_a_store_of_its_own(tmp_path, home):
    start = {"type": "system", "subtype": "init", "session_id": "piped", "cwd": "/code/app"}
    chunks = [json.dumps(start).encode()[:20], json.dumps(start).encode()[20:] + b"\n"]
    (tmp_path / "config.toml").write_text('[privacy]\nexclude = ["/code/private"]')
    with provevi.open(tmp_path) as history:
        assert history.record_hook(
            "claude-code", json.loads(hook("UserPromptSubmit", prompt=TOKEN))
        )
        assert not history.record_hook("claude-code", hook("Stop", "other", "/code/private"))
        logs = otlp_logs({"event.name": "api_request", "model": "m", "request_id": "r"})
        history.record_otlp("logs", json.dumps(logs).encode(), "application/json")
        assert list(history.record_stream("claude-code", chunks)) == chunks

        assert {each.id for each in history.sessions().sessions} == {"s1", "piped"}
        assert history.usage().totals.model_calls == 1
        assert [each.kind for each in history.secrets().secrets] == ["github"]
        assert history.verify(deep=True).ok
    assert not home.path.exists()


def started(session, **fields):
    line = {"type": "system", "subtype": "init", "session_id": session, **fields}
    return [json.dumps(line).encode() + b"\n"]


@pytest.mark.parametrize("folder", [".", "sub", Path("../private"), "~/private"])
def test_a_relative_folder_is_excluded_like_any_other(store, user, monkeypatch, folder):
    (private := user / "private").mkdir()
    store.home.config.write_text('[privacy]\nexclude = ["~/private"]')
    monkeypatch.chdir(private)
    with provevi.open() as history:
        stream = history.record_stream("claude-code", started("hidden"), folder=folder)
        monkeypatch.chdir(user)
        list(stream)
        list(history.record_stream("claude-code", started("open"), folder="."))
    assert {each.origin.session for each in feed.records(store)} == {"open"}


def test_off_the_record_no_route_records_and_the_sessions_stay_out(store, monkeypatch):
    def record(history, session):
        logs = otlp_logs({"event.name": "user_prompt"}, session=session("otlp"))
        history.record_otlp("logs", json.dumps(logs).encode(), "application/json")
        list(history.record_stream("claude-code", started(session("stream"))))
        return history.record_hook("claude-code", hook("Stop", session("hook")))

    with provevi.open() as history:
        monkeypatch.setenv("PROVEVI_NO_TRACE", "1")
        assert not record(history, str)
        monkeypatch.delenv("PROVEVI_NO_TRACE")
        for route in ("otlp", "stream", "hook"):
            assert not record(history, lambda _, route=route: route)
        assert not feed.records(store)
        assert record(history, str.upper) and len(feed.records(store)) == 3


def test_the_public_names_are_few_and_each_is_in_the_manual():
    assert dir(provevi) == sorted([*provevi.__all__, "__version__"])
    methods = {name: each for name, each in vars(provevi.History).items() if name[0] != "_"}
    for name in (*provevi.__all__, *methods, *answers.__all__):
        assert re.search(rf"`(provevi\.)?{name}\b", MANUAL), name
    assert all(map(inspect.getdoc, methods.values()))


def test_the_manuals_examples_run(project, tmp_path):
    program = tmp_path / "example.py"
    program.write_text("\n".join(re.findall(r"```python\n(.*?)```", MANUAL, re.DOTALL)))
    run = subprocess.run([sys.executable, program], cwd=project, capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    assert "Add a retry limit." in run.stdout
    assert "Add a retry limit." in (project / "session.html").read_text()
