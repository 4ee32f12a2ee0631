"""`setup`, `uninstall` and `doctor`, judged by the real Codex."""

import json
import os
import subprocess
from collections import Counter
from pathlib import Path

import pytest

from tests.live import sandbox
from tests.live.codex import CODEX_HOME, cell, shell
from tests.live.openai_model import say
from tests.live.sandbox import HOME, PROJECT

pytestmark = pytest.mark.agents

HOOKS = CODEX_HOME / "hooks.json"
REQUIREMENTS = Path("/etc/codex/requirements.toml")


def group(command):
    return {"hooks": [{"type": "command", "command": command}]}


def listed(codex):
    with codex.app_server() as server:
        (found,) = server.request("hooks/list", cwds=[str(PROJECT)])["data"]
    assert (found["warnings"], found["errors"]) == ([], [])
    return found["hooks"]


def trust(codex):
    """How many hooks have each command and status. provevi's command is "ours"."""
    return Counter(
        ("ours" if "hook_launcher" in hook["command"] else hook["command"], hook["trustStatus"])
        for hook in listed(codex)
    )


def grant(codex, command):
    """Trust a hook as Codex's own screen does."""
    (hook,) = [hook for hook in listed(codex) if hook["command"] == command]
    entry = {hook["key"]: {"trusted_hash": hook["currentHash"]}}
    with codex.app_server() as server:
        server.request(
            "config/value/write", keyPath="hooks.state", value=entry, mergeStrategy="upsert"
        )


def in_project(*words, status=0):
    done = subprocess.run(["provevi", *words], cwd=PROJECT, capture_output=True, text=True)
    assert done.returncode == status, done.stdout + done.stderr
    return done.stdout


def problems():
    done = subprocess.run(["provevi", "doctor", "--json"], cwd=PROJECT, capture_output=True)
    return [check for check in json.loads(done.stdout)["checks"] if not check["ok"]]


def one_turn(provevi, codex, model):
    """Return the session, and how often each event has been recorded."""
    session = codex.run(model.script("List the files.", say(cell(shell("ls"))), say("Just one.")))
    hooks = [hook for hook in provevi.hooks() if hook["session_id"] == session]
    return session, Counter(hook["hook_event_name"] for hook in hooks)


def routes(provevi, session):
    return {route for each in provevi.activities(session) for route in each["routes"]}


def test_only_our_hooks_gain_trust_and_the_users_never_lose_it(bare_provevi, codex):
    HOOKS.write_text(json.dumps({"hooks": {"Stop": [group("early"), group("stranger")]}}))
    grant(codex, "early")
    originals = HOOKS.read_bytes(), codex.config.read_bytes()
    theirs = {("early", "trusted"): 1, ("stranger", "untrusted"): 1}

    bare_provevi.run("setup", "--agent", "codex", "--yes")
    assert trust(codex) == theirs | {("ours", "trusted"): 14}
    bare_provevi.run("uninstall", "--yes")
    assert (HOOKS.read_bytes(), codex.config.read_bytes()) == originals

    bare_provevi.run("setup", "--agent", "codex", "--yes")
    hooks = json.loads(HOOKS.read_text())
    hooks["hooks"]["Stop"] += [group("later"), group("last")]
    hooks["hooks"]["PreToolUse"][0]["hooks"] += group("beside")["hooks"]
    HOOKS.write_text(json.dumps(hooks))
    grant(codex, "later")
    grant(codex, "beside")
    theirs |= {("later", "trusted"): 1, ("last", "untrusted"): 1, ("beside", "trusted"): 1}

    bare_provevi.run("setup", "--agent", "codex", "--event", "PreToolUse", "--yes")
    assert trust(codex) == theirs | {("ours", "trusted"): 1}
    bare_provevi.run("uninstall", "--yes")
    assert trust(codex) == theirs


def test_doctor_agrees_with_codex_on_what_is_trusted(provevi, codex):
    assert problems() == []
    hooks = json.loads(HOOKS.read_text())
    for groups in hooks["hooks"].values():
        groups[0]["matcher"] = "Bash"
    HOOKS.write_text(json.dumps(hooks))

    (problem,) = problems()
    assert f"{trust(codex)['ours', 'modified']} hooks: changed" in problem["message"]
    in_project(*problem["fix"].split()[1:], "--yes")
    assert (trust(codex), problems()) == ({("ours", "trusted"): 14}, [])


@pytest.mark.parametrize("layout", ["linked folder", "linked variable", "inline hooks", "windows"])
def test_codex_trusts_the_hooks_however_its_files_are_laid_out(bare_provevi, codex, layout):
    if layout.startswith("linked"):
        CODEX_HOME.symlink_to(CODEX_HOME.rename(HOME / "dot files é"))
    if layout == "linked variable":
        os.environ["CODEX_HOME"] = codex.environment["CODEX_HOME"] = str(CODEX_HOME)
    text = codex.config.read_text()
    if layout == "inline hooks":
        text += '[[hooks.Stop]]\nhooks = [{ type = "command", command = "mine" }]\n'
    if layout == "windows":
        text = "\ufeffotel.environment = 'dev' # mine\n" + text.replace("\n", "\r\n")
    codex.config.write_bytes(text.encode())

    bare_provevi.run("setup", "--agent", "codex", "--yes")
    assert trust(codex)["ours", "trusted"] == 14
    bare_provevi.run("uninstall", "--yes")

    assert (codex.config.read_bytes(), HOOKS.exists()) == (text.encode(), False)


def test_each_wider_scope_takes_over_and_no_event_is_recorded_twice(
    bare_provevi, codex, codex_model
):
    in_project("setup", "--agent", "codex", "--scope", "project", "--yes")
    _, expected = one_turn(bare_provevi, codex, codex_model)
    assert (expected["PreToolUse"], expected["PostModelRequest"], expected["Stop"]) == (1, 2, 1)

    for scope in ("user", "managed"):
        in_project("setup", "--agent", "codex", "--scope", scope, "--yes")
        session, events = one_turn(bare_provevi, codex, codex_model)
        assert events == expected
    assert trust(codex) == {("ours", "trusted"): 28, ("ours", "managed"): 14}
    sandbox.wait_for(
        lambda: routes(bare_provevi, session) == {"file", "hook", "otlp"}, "all routes"
    )
    assert problems() == []


def test_managed_hooks_reach_the_store_of_a_user_who_never_ran_setup(
    bare_provevi, codex, codex_model
):
    REQUIREMENTS.write_text("allow_managed_hooks_only = true\n")
    bare_provevi.run("setup", "--scope", "managed", "--yes")
    assert not bare_provevi.store.exists()
    del codex.environment["PROVEVI_HOME"]
    bare_provevi.store = HOME / ".local/share/provevi"

    _, events = one_turn(bare_provevi, codex, codex_model)

    assert (events["PreToolUse"], events["SessionEnd"]) == (1, 1)
    assert bare_provevi.ask("doctor")["ok"]


def test_notify_stands_in_and_the_users_program_still_runs(bare_provevi, codex, codex_model):
    REQUIREMENTS.write_text("allow_managed_hooks_only = true\n")
    told = HOME / "told"
    theirs = ["sh", "-c", f'printf %s "$1" >{told}', "sh"]
    codex.config.write_text(f"notify = {json.dumps(theirs)}\n{codex.config.read_text()}")
    original = codex.config.read_bytes()
    bare_provevi.run("setup", "--agent", "codex", "--yes")

    session, _ = one_turn(bare_provevi, codex, codex_model)

    payload = sandbox.wait_for(lambda: told.exists() and told.read_bytes(), "the user's program")
    assert payload in bare_provevi.run("log", "--raw")
    assert "hook" in routes(bare_provevi, session)
    assert problems() == []
    bare_provevi.run("uninstall", "--yes")
    assert codex.config.read_bytes() == original


def test_a_running_daemon_is_told_to_restart_and_then_sends_telemetry(
    bare_provevi, codex, codex_model
):
    subprocess.run(["codex", "app-server", "daemon", "start"], env=codex.environment, check=True)

    assert "codex app-server daemon restart" in in_project("setup", "--agent", "codex", "--yes")
    (problem,) = problems()
    subprocess.run(problem["fix"].split(), env=codex.environment, check=True)
    assert problems() == []

    terminal = codex.open()
    terminal.send(codex_model.script("Say hello.", say("Hello there.")))
    terminal.expect("Hello there.")
    sandbox.wait_for(lambda: "otlp" in routes(bare_provevi, codex.session()), "telemetry")


def test_the_line_that_setup_prints_turns_bundles_on(bare_provevi, codex, codex_model):
    said = in_project("setup", "--agent", "codex", "--yes")
    line = said[said.index("export ") :].splitlines()[0]

    prompt = codex_model.script("Say hello.", say("Hello."))
    session = codex.run(prompt, under=["sh", "-c", f'{line}; exec "$@"', "sh"])

    sandbox.wait_for(lambda: "body" in routes(bare_provevi, session), "the bundle")
