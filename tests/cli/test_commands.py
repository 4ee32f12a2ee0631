"""The command line, as a person and a script use it."""

import base64
import contextlib
import csv
import json
import os
import pty
import re
import signal
import socket

import httpx
import pytest

from provevi.api.store import Store
from provevi.cli.main import MODULES
from tests.processes import finish_hook, start_hook
from tests.transcripts import MODEL, Transcript, encode, hook

SETTINGS = b'{\r\n\t"model": "opus"\r\n}'
TOTALS = {"sessions", "prompts", "model_calls", "tool_calls", "nested_tool_calls", "subagents"}
TOTALS |= {"tokens", "cost_usd", "cache_hit_rate"}
TOTALS |= {"unpriced_calls", "partial_calls", "incomplete_calls"}


@pytest.fixture
def transcript(user):
    made = Transcript("abc123").turn("Find app.py")
    made.write(user / ".claude/projects/-code-app")
    return made


@pytest.fixture
def settings(user, transcript):
    path = user / ".claude/settings.json"
    path.write_bytes(SETTINGS)
    return path


def test_up_imports_registers_records_and_serves_and_uninstall_undoes_it(cli, home, settings):
    url = cli.json("up", "--yes", "--no-browser")["url"]
    page = httpx.Client(follow_redirects=True, timeout=60, trust_env=False)
    assert page.get(url).status_code == 200
    assert "Find app.py" in page.get(url.partition("?")[0]).text

    (group,) = json.loads(settings.read_text())["hooks"]["UserPromptSubmit"]
    finish_hook(start_hook(group["hooks"][0]["command"], hook("UserPromptSubmit", prompt="Go.")))
    status = cli.json("status")
    assert [(s["id"], s["state"]) for s in status["sessions"]] == [("s1", "working")]
    assert status["url"] == url
    assert {check["level"] for check in cli.json("doctor")["checks"]} == {"ok"}
    assert cli.json("agents")["agents"][0]["registered"] == [str(settings)]
    assert "working" in cli("status").stdout
    assert "registered" in cli("agents").stdout
    assert [path for path in home.path.rglob("*") if path.stat().st_mode & 0o077] == []

    registered = settings.read_bytes()
    assert cli.json("up", "--yes")["pid"] == status["pid"]
    assert not any(change["changed"] for change in cli.json("setup")["changes"])
    assert settings.read_bytes() == registered

    cli("uninstall", "--yes")
    assert settings.read_bytes() == SETTINGS
    assert cli.json("status")["running"] is False
    assert len(cli.json("sessions")["sessions"]) == 2


def test_without_a_terminal_or_yes_no_settings_change(cli, home, settings):
    diff = cli("setup", "--dry-run", "--event", "Stop").stdout
    assert ('"Stop"' in diff, "PreToolUse" in diff, home.path.exists()) == (True, False, False)
    assert "--yes" in cli("setup", status=1).stderr
    assert cli.json("up")["registered"] is False
    assert settings.read_bytes() == SETTINGS


@pytest.mark.parametrize(("answer", "status"), [(b"y\n", 0), (b"n\n", 1)])
def test_on_a_terminal_setup_asks(cli, settings, answer, status):
    person, terminal = pty.openpty()
    os.write(person, answer)
    process = cli.start("setup", stdin=terminal)
    process.communicate()
    assert (process.returncode, settings.read_bytes() == SETTINGS) == (status, bool(status))


def test_doctor_names_what_is_wrong_with_a_registration(cli, user, settings):
    cli("setup", "--yes")
    settings.write_text(settings.read_text().replace(" -I -S ", " -I "))
    assert "provevi setup" in cli("doctor", status=1).stdout
    settings.write_text("{broken")
    assert str(settings) in cli("doctor", status=1).stdout
    assert str(settings) in cli("setup", "--yes", status=1).stderr
    assert settings.read_text() == "{broken"


def test_uninstall_finds_codex_registrations_wherever_they_were_made(cli, user, monkeypatch):
    elsewhere, project, stranger = user / "elsewhere", user / "project", user / "stranger"
    (stranger / ".codex").mkdir(parents=True)
    (stranger / ".codex/config.toml").write_text("[broken")
    project.mkdir()
    monkeypatch.setenv("CODEX_HOME", str(elsewhere))
    assert "trusts provevi's 14 hooks" in cli("setup", "--agent", "codex", status=1).stdout
    assert not elsewhere.exists()
    cli("setup", "--agent", "codex", "--yes")
    cli("setup", "--agent", "codex", "--scope", "project", "--yes", cwd=project)
    assert cli.json("doctor", cwd=stranger)["ok"]
    (elsewhere / "hooks.json").unlink()
    assert "no longer registered" in cli("doctor", status=1).stdout
    monkeypatch.delenv("CODEX_HOME")

    cli("uninstall", "--yes", cwd=stranger)

    assert (elsewhere.exists(), list(project.iterdir())) == (False, [])
    assert cli.json("status")["running"] is False


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        ("ledger.db", "ledger.db was deleted"),
        ("secret.key", "secret.key was deleted"),
        ("signing.key", "Restore it from a backup"),
        ("DELETE FROM entries WHERE seq > 2", "isn't intact"),
        ("DELETE FROM blocks", "its body is missing"),
        ("DELETE FROM logs", "key and checkpoint are missing"),
        ("UPDATE entries SET header = 'x' WHERE seq = 3", "isn't intact"),
    ],
)
def test_doctor_notices_a_damaged_store(cli, home, transcript, damage, cause):
    cli("import")
    if " " in damage:
        with Store(home) as store:
            store.ledger.db.execute(damage)
    else:
        (home.path / damage).unlink()
    assert cause in cli("doctor", status=1).stdout
    cli("log")


@pytest.mark.parametrize("fault", ["frozen", "port taken"])
def test_up_mends_a_recorder_that_doesnt_work(cli, home, settings, fault):
    first = cli.json("up", "--yes")
    with contextlib.ExitStack() as stack:
        if fault == "frozen":
            os.kill(first["pid"], signal.SIGSTOP)
        else:
            cli("stop")
            stack.enter_context(socket.create_server(("127.0.0.1", httpx.URL(first["url"]).port)))
        url = cli.json("up", "--yes")["url"]
        assert httpx.get(url, timeout=60, trust_env=False).status_code == 303
        assert cli.json("doctor")["ok"]


def test_json_answers_hold_the_fixed_fields(cli, transcript):
    report = cli.json("import")
    assert (report["schema"], report["files"], report["entries"], report["unreadable"]) == (
        1,
        1,
        5,
        0,
    )
    (session,) = cli.json("sessions")["sessions"]
    assert session.keys() >= TOTALS
    assert (session["id"], session["project"]) == ("abc123", "/code/app")
    assert session["started_at"] == "2026-09-01T10:00:01Z"
    turn, call, *_ = cli.json("show", "abc")["activities"]
    assert (call["parent"], call["routes"], call["entries"]) == (turn["id"], ["file"], [1, 2])
    usage = cli.json("usage", "--by", "model")
    assert (usage["totals"].keys(), usage["rows"][0]["key"]) == (TOTALS, MODEL)
    assert cli.json("search", "find", "app.py")["hits"][0]["activity"] == turn["id"]
    entries = cli.json("log", "--session", "last", "-n", "2")["entries"]
    assert [(e["seq"], len(base64.b64decode(e["header"]))) for e in entries] == [(3, 98), (4, 98)]
    assert cli("log", "--raw").stdout == encode(transcript.lines).decode()
    assert cli.json("reindex")["entries"] == 5
    spans = cli("export", "last", "--format", "otlp-json").stdout
    assert len(json.loads(spans)["resourceSpans"][0]["scopeSpans"][0]["spans"]) == 4
    assert "app.py" not in spans


def test_verify_against_a_kept_checkpoint_however_it_was_saved(cli, user, store, transcript):
    cli("import")
    note = cli("checkpoint").stdout
    (user / "kept").write_bytes(b"\xef\xbb\xbf" + note.replace("\n", "\r\n").rstrip().encode())
    key = cli("key").stdout.strip()
    assert (
        "consistent with the checkpoint that you kept"
        in cli("verify", "--against", "kept", "--key", key).stdout
    )
    assert cli("prove", 4).stdout.endswith(note)
    store.ledger.db.execute("DELETE FROM entries WHERE id = 2")
    assert "entry 2: the entry is missing" in cli("verify", status=1).stdout


def test_recorded_text_stays_text_in_a_terminal_and_a_spreadsheet(cli, user):
    hostile = "=cmd() \x1b]0;title\x07 \x9b31m [bold]x[/bold] \u202e"
    path = Transcript("s\x1b[2J", cwd=hostile).turn(hostile, hostile, hostile).write(user)
    cli("import", path)
    commands = [["sessions"], ["show", "--full"], ["search", "title"], ["usage", "--by", "project"]]
    for words in commands:
        shown = cli(*words).stdout
        assert "[bold]x[/bold]" in shown
        assert not re.search(
            "[\x1b\x07\x9b\u202e]", shown + cli("log").stdout * (words == commands[0])
        )
    (row,) = csv.DictReader(cli("usage", "--by", "project", "--csv").stdout.splitlines())
    assert (row["key"][:5], row["output"]) == ("'=cmd", "10")


@pytest.mark.parametrize(
    ("words", "status", "cause"),
    [
        ("show", 1, "no sessions yet"),
        ("show nothing", 1, "No session starts with"),
        ("usage --since yesterday", 2, "Give a date"),
        ("sessions --agent nobody", 2, "claude-code"),
        ("import missing", 2, "missing doesn't exist"),
        ("verify --against missing", 2, "missing can't be used"),
        ("verify --key nonsense", 2, "verifier key"),
        ("setup --agent claude-code --event Nope --yes", 2, "PreToolUse"),
        ("prove 0", 1, "no entry 0"),
        ("frobnicate", 2, "No such command"),
    ],
)
def test_a_failure_names_its_cause(cli, words, status, cause):
    assert cause in cli(*words.split(), status=status).stderr


def test_config_shows_where_each_setting_came_from(cli, home, monkeypatch):
    home.create()
    home.config.write_bytes(b"\xef\xbb\xbf[recorder]\r\nport = 21000\r\ndebug = false\r\n")
    monkeypatch.setenv("PROVEVI_DEBUG", "1")
    found = {s["name"]: (s["value"], s["source"]) for s in cli.json("config")["settings"]}
    assert found["recorder.port"] == (21000, str(home.config))
    assert found["recorder.debug"] == (True, "PROVEVI_DEBUG")
    assert found["privacy.redact"] == (True, "default")
    home.config.write_text("[recorder]\nprot = 1")
    assert "unknown field `prot`" in cli.json("config", status=1)["error"]


def test_the_help_shows_every_command(cli):
    assert set(re.findall(r"^  ([a-z]+) ", cli("--help").stdout, re.MULTILINE)) == set(MODULES)


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (("audit", "one", "--session", "other"), "Name the session once"),
        (("export", "one", "--session", "other", "--format", "jsonl"), "Name the session once"),
        (("verify", __file__, "--deep"), "a bundle has none"),
    ],
)
def test_an_option_that_would_be_ignored_is_refused(cli, words, cause):
    assert cause in cli(*words, status=2).stderr
