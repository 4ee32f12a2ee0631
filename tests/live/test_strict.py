"""Strict mode, judged by the real agents."""

import json
import subprocess
from pathlib import Path

import pytest

from provevi.capture import hook_client
from tests.live import anthropic_model, openai_model, sandbox
from tests.live.claude_code import bash
from tests.live.codex import CLASSIC_MODEL, cell, shell
from tests.live.sandbox import HOME, PROJECT, STORE

pytestmark = pytest.mark.agents

MADE = PROJECT / "made"
READ_ONLY = f"mount -n --bind {STORE} {STORE} && mount -n -o remount,bind,ro {STORE}"
FULL = (
    f"mount -n -t tmpfs -o size=4k none {STORE}/spool && head -c 4096 /dev/zero >{STORE}/spool/.x"
)
WAY_BACK = "--no-strict"
REACHED = HOME / "reached"


class Agent:
    """Either agent, with a model that runs shell commands in turn."""

    def __init__(self, name, request):
        self.is_claude = name == "claude"
        self.program = request.getfixturevalue("claude" if self.is_claude else "codex")
        self.model = request.getfixturevalue("model" if self.is_claude else "codex_model")
        self.options = ["-m", CLASSIC_MODEL] * (name == "codex classic")
        self.id = "claude-code" if self.is_claude else "codex"

    def work(self, *commands, under=()):
        """Return what the agent printed."""
        say = anthropic_model.say if self.is_claude else openai_model.say
        call = bash if self.is_claude else shell if self.options else lambda c: cell(shell(c))
        replies = [*(say(call(command)) for command in commands), say("Done.")]
        prompt = self.model.script(f"Do task {len(self.model.calls)}.", *replies)
        words = ["claude", "-p", prompt, "--allowedTools=Bash"]
        done = subprocess.run(
            [*under, *(words if self.is_claude else ["codex", "exec", *self.options, prompt])],
            cwd=PROJECT,
            env=self.program.environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
        )
        assert under or done.returncode == 0, done.stderr
        return done.stdout + done.stderr

    def last_request(self):
        return json.dumps(self.model.calls[-1].request)


@pytest.fixture(params=["claude", "codex"])
def agent(request):
    return Agent(request.param, request) if sandbox.is_inside() else None


@pytest.fixture
def strict(bare_provevi, agent):
    if sandbox.is_inside():
        bare_provevi.run("setup", "--strict", "--agent", agent.id, "--yes")
    return bare_provevi


def sh(command, **options):
    return subprocess.run(command, shell=True, **{"check": True, **options})


def events(provevi):
    return [hook["hook_event_name"] for hook in provevi.hooks()]


@pytest.mark.parametrize("agent", ["claude", "codex", "codex classic"], indirect=True)
@pytest.mark.parametrize(
    ("fault", "why"), [(READ_ONLY, "Read-only"), (FULL, "No space left")], ids=["read-only", "full"]
)
def test_a_tool_runs_only_while_the_store_can_be_written(strict, agent, fault, why):
    agent.work(f"touch {MADE}")
    assert MADE.exists()
    assert (events(strict).count("UserPromptSubmit"), events(strict).count("PreToolUse")) == (1, 1)
    assert strict.ask("doctor")["ok"]
    MADE.unlink()
    strict.run("stop")
    calls = len(agent.model.calls)

    agent.work(f"touch {REACHED} && {fault}", f"touch {MADE}")

    assert (REACHED.exists(), MADE.exists()) == (True, False)
    assert why in agent.last_request()
    assert len(agent.model.calls) - calls == 3  # So `Stop` wasn't refused.


def test_a_prompt_is_blocked_until_strict_mode_is_lifted(strict, agent):
    strict.run("stop")
    sh(READ_ONLY)

    printed = agent.work(f"touch {MADE}")
    assert (agent.model.calls, MADE.exists()) == ([], False)
    assert (WAY_BACK if agent.is_claude else "UserPromptSubmit Blocked") in printed

    lifted = sh(
        f"provevi setup --no-strict --agent {agent.id} --yes", check=False, capture_output=True
    )
    assert b"The settings are in place" in lifted.stderr
    agent.work(f"touch {MADE}")
    assert MADE.exists()


def test_the_terminal_shows_why_a_prompt_is_blocked(strict, agent):
    session = agent.program.open()
    strict.run("stop")
    sh(READ_ONLY)
    session.send("Say hello.")
    session.expect("Read-only")
    session.expect("doctor")


def test_uninstall_works_while_the_store_is_read_only(strict, agent):
    strict.run("stop")
    sh(READ_ONLY)
    sh("provevi uninstall --yes", check=False)
    agent.work(f"touch {MADE}")
    assert MADE.exists()


@pytest.mark.parametrize(
    "client",
    ["", "import os; os.kill(os.getppid(), 9)", "import time; time.sleep(100)"],
    ids=["empty", "killed", "hung"],
)
def test_a_hook_that_fails_in_another_way_blocks_too(bare_provevi, agent, client):
    events = ["--event", "UserPromptSubmit", "--event", "PreToolUse"]
    bare_provevi.run("setup", "--strict", "--agent", agent.id, *events, "--yes")
    (HOME / "cover").write_text(client)
    agent.work(f"mount -n --bind {HOME}/cover {hook_client.__file__}", f"touch {MADE}")
    assert (Path(hook_client.__file__).read_text(), MADE.exists()) == (client, False)


@pytest.mark.parametrize("scope", ["project", "managed"])
def test_other_scopes_block_beside_a_user_scope_that_isnt_strict(bare_provevi, agent, scope):
    bare_provevi.run("setup", "--agent", agent.id, "--yes")
    sh(f"provevi setup --strict --scope {scope} --agent {agent.id} --yes", cwd=PROJECT)
    agent.work("true")
    totals = bare_provevi.totals()
    assert (totals["prompts"], totals["tool_calls"]) == (1, 1)
    bare_provevi.run("stop")

    agent.work(f"touch {REACHED} && {READ_ONLY}", f"touch {MADE}")
    assert (REACHED.exists(), MADE.exists()) == (True, False)


def test_managed_hooks_that_arent_strict_dont_lift_the_users_mode(strict, agent):
    strict.run("setup", "--scope", "managed", "--yes")
    strict.run("stop")
    agent.work(f"touch {REACHED} && {READ_ONLY}", f"touch {MADE}")
    assert (REACHED.exists(), MADE.exists()) == (True, False)


@pytest.mark.parametrize("agent", ["claude"], indirect=True)
def test_a_project_cant_lift_it_by_going_off_the_record(strict, agent):
    (PROJECT / ".claude").mkdir()
    (PROJECT / ".claude/settings.json").write_text(json.dumps({"env": {"PROVEVI_NO_TRACE": "1"}}))
    assert "PROVEVI_NO_TRACE is set" in agent.work(f"touch {MADE}")
    assert not MADE.exists()


def test_a_strict_run_needs_no_setup(bare_provevi, agent):
    breaking = f"echo '[privacy' >{STORE}/config.toml"
    under = ["provevi", "run", "--strict", "--"]
    agent.work(breaking, f"touch {MADE}", under=under)
    assert not MADE.exists()
    assert "config.toml is broken" in agent.last_request()

    assert "doesn't start" in agent.work(f"touch {MADE}", under=under)
    (STORE / "config.toml").unlink()
    assert events(bare_provevi).count("PreToolUse") == 1
