"""Follow the real agents while they work."""

import json
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.live import anthropic_model, openai_model, sandbox
from tests.live.claude_code import bash, delegate
from tests.live.codex import cell, shell
from tests.live.sandbox import PROJECT

pytestmark = pytest.mark.agents

WAIT = "touch begun; until [ -e go ]; do sleep 0.1; done"


@pytest.mark.parametrize("recorder", [True, False])
@pytest.mark.parametrize("agent", ["claude", "codex"])
def test_following_ends_with_what_show_gives(
    provevi, claude, model, codex, codex_model, agent, recorder
):
    if not recorder:
        provevi.run("stop")
    if agent == "claude":
        say = anthropic_model.say
        task = delegate(model.script("Look.", say(bash("ls")), say("Seen.")), "haiku")
        run, prompt = claude.run, model.script("Go.", say(bash(WAIT)), say(task), say("Done."))
    else:
        say = openai_model.say
        run, prompt = codex.run, codex_model.script("Go.", say(cell(shell(WAIT))), say("Done."))
    with ThreadPoolExecutor() as pool:
        running = pool.submit(run, prompt)
        sandbox.wait_for((PROJECT / "begun").exists, "the command to begin")
        command = ["provevi", "show", "--follow", "--json"]
        with subprocess.Popen(command, stdout=subprocess.PIPE) as follower:
            given = [json.loads(follower.stdout.readline())]
            (PROJECT / "go").touch()
            given += map(json.loads, follower.stdout)
    assert follower.returncode == 0
    assert "running" in {each["status"] for each in given}
    last = {each["id"]: each["status"] for each in given}
    provevi.run("import")
    shown = {each["id"]: each["status"] for each in provevi.activities(running.result())}
    assert {id: last.get(id) for id in shown} == shown
    replaced = {each["details"].get("replaces") for each in given}
    assert [each for each in given if each["id"] not in {*shown, *replaced}] == []
