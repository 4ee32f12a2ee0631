"""The real agents edit and commit, and `blame` names their calls."""

import json
import subprocess

import pytest

from tests.live import anthropic_model, openai_model
from tests.live.claude_code import bash
from tests.live.codex import add_file, cell, shell
from tests.live.sandbox import HOME, PROJECT, wait_for

pytestmark = pytest.mark.agents

LINE = "The median of an even list is a mean."
COMMIT = (
    "git add notes.txt && git -c user.name=Agent -c user.email=agent@example.com commit -m Note"
)


def assert_blamed(provevi, session, prompt, tools):
    def matches(*words):
        found = provevi.ask("blame", "-C", str(PROJECT), *words)["matches"]
        return [
            (each["session"], each["prompt"], each["tool"], each["confidence"]) for each in found
        ]

    edit, commit = ((session, prompt, tool, "certain") for tool in tools)
    notes = PROJECT / "notes.txt"
    notes.write_text(f"A person's line.\n{notes.read_text()}")
    wait_for(lambda: matches("--commit", "HEAD") == [commit, edit], "the commit to be matched")
    assert matches("notes.txt:2") == [edit]
    assert matches("notes.txt:1") == []


def test_claude_code(provevi, claude, model):
    subprocess.run(["git", "init", "-q", PROJECT], check=True)
    path = HOME / ".claude/settings.json"
    settings = json.loads(path.read_text())
    settings["permissions"]["allow"].append("Write")
    path.write_text(json.dumps(settings))
    say = anthropic_model.say
    write = anthropic_model.tool("Write", file_path=f"{PROJECT}/notes.txt", content=f"{LINE}\n")
    prompt = model.script("Note it and commit.", say(write), say(bash(COMMIT)), say("Done."))

    assert_blamed(provevi, claude.run(prompt), prompt, ("Write", "Bash"))


def test_codex(provevi, codex, codex_model):
    subprocess.run(["git", "init", "-q", PROJECT], check=True)
    say = openai_model.say
    work = say(cell(add_file("notes.txt", LINE), shell(COMMIT)))
    prompt = codex_model.script("Note it and commit.", work, say("Done."))

    assert_blamed(provevi, codex.run(prompt), prompt, ("apply_patch", "exec_command"))
