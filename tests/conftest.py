"""Every test gets a scratch home and a clean environment, and leaves no recorder behind."""

import json
import os
import subprocess
import sys
import time

import pytest
from hypothesis import HealthCheck, is_hypothesis_test, settings

from provevi import locks
from provevi.api.store import Store
from provevi.capture import daemon
from provevi.home import Home

pytest_plugins = ["tests.postgres.engine"]

settings.register_profile(
    "quick",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)
settings.load_profile("quick")

FOREIGN = ("FORCE_COLOR", "TRACEPARENT", "TRACESTATE")
FOREIGN_PREFIXES = ("PROVEVI_", "CLAUDE", "ANTHROPIC", "CODEX", "OPENAI", "GEMINI", "OTEL_", "XDG_")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if any(map(item.get_closest_marker, ("agents", "browser", "faults", "install"))):
            continue
        folder = item.path.parent.name
        if "cli" in item.fixturenames or folder in ("recorder", "run"):
            item.add_marker("commands")
        elif folder in ("hub", "sync", "team"):
            item.add_marker("team")
        elif folder == "fuzz" or is_hypothesis_test(item.obj):
            item.add_marker("properties")


@pytest.fixture(autouse=True)
def user(tmp_path_factory, monkeypatch):
    """The scratch user's home folder."""
    folder = tmp_path_factory.mktemp("user")
    for name in list(os.environ):
        if name in FOREIGN or name.startswith(FOREIGN_PREFIXES):
            monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(folder))
    monkeypatch.setenv("PROVEVI_HOME", str(folder / "store"))
    monkeypatch.setenv("TZ", "UTC")
    time.tzset()
    yield folder
    home = Home(folder / "store")
    if home.lock("spool").exists() or home.lock("recorder").exists():
        home.stopped.touch()
        with locks.holding(home.lock("start"), 30):  # A hook may be starting one just now.
            daemon.stop(home)


@pytest.fixture
def home(user, home_at):
    return home_at(user / "store")


@pytest.fixture
def store(home):
    with Store(home) as opened:
        yield opened


@pytest.fixture
def later(monkeypatch):
    """Move the clock on by some seconds."""
    real, ahead = time.time_ns, [0]
    monkeypatch.setattr(time, "time_ns", lambda: real() + ahead[0])
    monkeypatch.setattr(time, "time", lambda: time.time_ns() / 1e9)

    def move(seconds):
        ahead[0] += int(seconds * 1e9)

    return move


class Cli:
    """The installed command, in a process of its own."""

    def __init__(self, folder):
        self.folder = folder

    def start(self, *words, **options):
        command = [sys.executable, "-m", "provevi", *map(str, words)]
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        return subprocess.Popen(command, **{"cwd": self.folder, **pipes, **options})

    def __call__(self, *words, status=0, stdin=b"", **options):
        process = self.start(*words, **options)
        out, err = process.communicate(stdin, timeout=100)
        assert status in (None, process.returncode), err.decode()
        assert b"Traceback" not in err
        return subprocess.CompletedProcess(words, status, out.decode(), err.decode())

    def json(self, *words, **options):
        return json.loads(self(*words, "--json", **options).stdout)


@pytest.fixture
def cli(user):
    return Cli(user)
