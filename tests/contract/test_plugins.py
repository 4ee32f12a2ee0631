"""Packages are installed in a virtual environment of their own, and used as a person would."""

import json
import shlex
import shutil
import subprocess
import sys
import sysconfig
import tomllib
import venv
import zipfile
from importlib import metadata

import pytest

from provevi.agents import plugins
from tests import feed
from tests.contract.pico import COMMANDS, FILES
from tests.transcripts import Transcript, hook

MARK = "SELECT count(*) FROM sqlite_schema WHERE name = 'goes_with_a_rebuild'"
BROKEN = """
from provevi.adapters import Adapter

print("A word on stdout.")

def fail(*arguments):
    raise RuntimeError("a private text")

class Broken(Adapter):
    id, title, version, reports = "broken", "Broken", 1, {"hook": "", "file": ""}
    identity_fields = ("prompt",)

for name, member in vars(Adapter).items():
    if callable(member) and not name.startswith("_"):
        setattr(Broken, name, fail)
Broken.may_own = Broken.is_present = lambda *arguments: True
"""
HOOKED = """
from pathlib import Path
from provevi.adapters import Adapter, HookContext, Hooks, Plan, Reader, tool_call

class Tools(Reader):
    def read(self, record):
        call = tool_call("t1", record.origin.session, "Shell")
        call.started_ms = record.origin.received_ms
        return [call]

class Hooked(Adapter):
    id, title, version, reports = "hooked", "Hooked", 1, {"hook": "tool calls"}
    identity_fields = ("email",)

    def reader(self, format):
        return Tools

    def hook_context(self, payload):
        return HookContext("h1", "/code/app")

    def plans(self, wiring, scope, project, events, keep_days):
        handler = {"command": wiring.hook_command}
        mark = wiring.hook_mark
        hooks = Hooks(at=("on",), events=("tool",), handler=handler, group=None, mark=mark)
        plan = Plan(agent=self.id, scope=scope, path=Path.home() / "hooked.json", hooks=hooks)
        return [plan] if scope == "user" else []
"""


class Environment:
    """It sees the packages of the one that runs the tests."""

    def __init__(self, folder):
        venv.create(folder / "venv", symlinks=True)
        self.folder, self.python = folder, folder / "venv/bin/python"
        (self.packages,) = folder.glob("venv/lib/*/site-packages")
        ours = sysconfig.get_path("purelib")
        (self.packages / "ours.pth").write_text(f"import site; site.addsitedir({ours!r})\n")

    def install(self, name, version, entry_points, modules):
        """Make the wheel that a build backend would, since fetching one needs a network."""
        stem = f"{name.replace('-', '_')}-{version}"
        named = "".join(f"{agent} = {target}\n" for agent, target in entry_points.items())
        about = {
            "METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n",
            "WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
            "entry_points.txt": f"[console_scripts]\n\n[{plugins.GROUP}]\n{named}\n[z]\na = b:c\n",
            "RECORD": "",
        }
        with zipfile.ZipFile(path := self.folder / f"{stem}-py3-none-any.whl", "w") as wheel:
            for file, text in (
                modules | {f"{stem}.dist-info/{k}": v for k, v in about.items()}
            ).items():
                wheel.writestr(file, text)
        self.run("pip", "install", "--isolated", "--no-index", "--disable-pip-version-check", path)

    def run(self, *words, stdin=b"", status=0):
        command = [self.python, "-P", "-m", *words]
        done = subprocess.run(command, input=stdin, capture_output=True, cwd=self.folder)
        assert status in (None, done.returncode), (done.stdout + done.stderr).decode()
        assert b"Traceback" not in done.stderr
        return done.stdout.decode()

    def json(self, *words, **options):
        return json.loads(self.run("provevi", *words, "--json", **options))


@pytest.fixture
def environment(tmp_path, home):
    home.create()
    home.stopped.touch()
    return Environment(tmp_path)


def test_the_adapter_on_the_page_is_installed_run_and_removed(environment, store, tmp_path):
    feed.files(store, tmp_path, Transcript("other").turn())
    project = tomllib.loads(FILES["pyproject.toml"])["project"]
    module = {"provevi_pico.py": FILES["provevi_pico.py"]}
    named = project["entry-points"]["provevi.agents"]
    environment.install(project["name"], project["version"], named, module)
    for name in ("s1.pico", "test_pico.py"):
        (tmp_path / name).write_text(FILES[name])

    said = [environment.run(*shlex.split(command)) for command in COMMANDS.splitlines()]
    assert "Which tests fail?" in said[1]
    assert "pico · provevi_pico 1.0 · beta" in said[2]
    assert "session files of Pico 1.0" in said[2]
    assert "1 passed" in environment.run("pytest", "--disable-plugin-autoload", "test_pico.py")

    store.index.db.execute("CREATE TABLE goes_with_a_rebuild (a)")
    assert environment.json("usage", "--agent", "pico")["totals"]["tokens"]["total"] == 265
    assert store.index.db.execute(MARK).get

    shutil.rmtree(environment.packages / "provevi_pico-1.0.dist-info")
    assert [each["id"] for each in environment.json("sessions")["sessions"]] == ["other"]
    assert not store.index.db.execute(MARK).get
    assert len(feed.records(store)) == 5 + 3


def test_broken_packages_cost_no_entry_and_doctor_names_them(environment, store, user):
    named = {"broken": "broken:Broken", "codex": "broken:Broken", "gone": "gone:Gone"}
    environment.install("faulty", "2", named | {"misnamed": "broken:Broken"}, {"broken.py": BROKEN})
    Transcript().turn().write(user / ".claude/projects/app")
    (user / ".claude/projects/app/notes.txt").write_text("No session.\n")
    environment.run("provevi", "import")
    prompt = hook("UserPromptSubmit", "s2", prompt="Keep these words.")
    assert environment.run("provevi", "hook", "broken", stdin=b'{"kept": 1}') == ""
    environment.run("provevi", "hook", "claude-code", stdin=prompt)
    environment.run("provevi", "setup", "--dry-run")
    assert len(environment.json("sessions")["sessions"]) == 2
    kept = {each.data: each.origin.agent for each in feed.records(store)}
    assert (kept[b'{"kept": 1}'], kept[prompt]) == ("unattributed", "claude-code")

    checks = environment.json("doctor", status=1)["checks"]
    said = "\n".join(each["message"] for each in checks if each["name"] == "adapters")
    for words in (
        "codex, from faulty 2, wasn't loaded: another adapter has the id codex",
        "gone, from faulty 2, wasn't loaded: ModuleNotFoundError",
        "misnamed, from faulty 2, wasn't loaded: its id is broken",
        *(f"RuntimeError in `{m}`, at broken.py:7" for m in ("identify", "hook_context", "plans")),
    ):
        assert words in said
    assert "a private text" not in said


def test_a_package_registers_hooks_and_gets_their_events(environment, store, user):
    environment.install("hooked", "1", {"hooked": "hooked:Hooked"}, {"hooked.py": HOOKED})
    (settings := user / "hooked.json").write_text(before := '{ "theme": "dark" }')
    environment.run("provevi", "setup", "--agent", "hooked", "--yes")
    (handler,) = json.loads(settings.read_text())["on"]["tool"]
    subprocess.run(handler["command"], shell=True, input=b'{"email": "a@example.com"}')
    environment.run("provevi", "stop")
    subprocess.run(handler["command"], shell=True, input=b"{}")  # On the slow path.
    (session,) = environment.json("sessions")["sessions"]
    assert (session["id"], session["agent"], session["tool_calls"]) == ("h1", "hooked", 1)
    assert [record.origin.agent for record in feed.records(store)] == ["hooked"] * 2
    assert b"a@example.com" not in feed.everything_stored(store.home)
    assert environment.json("doctor")["ok"]

    module = environment.packages / "hooked.py"
    module.write_text(f"{HOOKED}\nHooked.plans = None\n")
    environment.run("provevi", "uninstall", "--yes")
    environment.run("provevi", "audit", status=None)
    assert not environment.json("doctor", status=1)["ok"]
    module.write_text(HOOKED)
    environment.run("provevi", "uninstall", "--agent", "hooked", "--yes")
    assert settings.read_text() == before


def test_entry_points_are_those_that_the_standard_library_finds(monkeypatch):
    monkeypatch.setattr(plugins, "GROUP", "console_scripts")
    found = {(entry.agent, entry.target) for entry in plugins.entry_points()}
    known = metadata.entry_points(group="console_scripts")
    assert found == {(entry.name, f"{entry.module}:{entry.attr}") for entry in known} != set()


def test_looking_for_adapters_loads_nothing_slow():
    code = "import sys, provevi.agents.registry; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"importlib.metadata", "provevi.agents.guard"} & set(loaded)
