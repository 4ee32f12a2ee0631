"""Who allowed what, with the real Claude Code and Codex."""

import json
import subprocess
import time

import pytest

from tests.live import anthropic_model, openai_model
from tests.live.claude_code import bash, read
from tests.live.codex import CLASSIC_MODEL, CODEX_HOME, cell, shell
from tests.live.provevi_command import Provevi
from tests.live.sandbox import HOME, PROJECT, wait_for

pytestmark = pytest.mark.agents

HESITATION_MS = 500
ASKING = {"sandbox_permissions": "require_escalated", "justification": "May I run it?"}
VETO = "if grep -q forbidden; then echo Vetoed >&2; exit 2; fi"


def approvals(provevi):
    """Oldest first, and without Codex's cells."""
    return [each for each in provevi.ask("approvals")["approvals"][::-1] if each["tool"] != "exec"]


def rulings(provevi):
    return [(each["decision"], each["decided_by"]) for each in approvals(provevi)]


def assert_rulings(provevi, *expected):
    wait_for(lambda: len(rulings(provevi)) == len(expected), "all the calls")
    wait_for(lambda: "unknown" not in dict(map(reversed, rulings(provevi))), "every decider")
    assert rulings(provevi) == list(expected)


def from_files_alone(folder):
    provevi = Provevi(HOME / "files-alone")
    provevi.run("import", str(folder))
    return provevi


def answer(terminal, question, key):
    terminal.expect(question)
    time.sleep(HESITATION_MS / 1000)
    terminal.press(key)


def test_claude_code_with_a_person_a_rule_a_mode_and_a_hook(provevi, claude, model):
    say = anthropic_model.say
    hooks = {"PreToolUse": [{"hooks": [{"type": "command", "command": VETO}]}]}
    settings = {"hooks": hooks, "permissions": {"deny": ["Bash(sudo *)"]}}
    (PROJECT / "note.txt").write_text("Hello\n")
    calls = read("note.txt"), bash("sh -c true"), bash("sudo true"), bash("echo forbidden")
    session = claude.open("--settings", json.dumps(settings))

    session.send(model.script("Do it all.", *map(say, (*calls, bash("touch yes"), "It ran."))))
    answer(session, "Do you want to proceed?", "Enter")
    session.expect("It ran.")
    session.send(model.script("Now tidy up.", say(bash("rm yes"))))
    answer(session, "Do you want to proceed?", "Escape")
    session.expect("Interrupted")
    session.leave()

    for store in (provevi, from_files_alone(HOME / ".claude")):
        assert_rulings(
            store,
            ("allowed", "mode"),
            ("allowed", "rule"),
            ("denied", "rule"),
            ("denied", "hook"),
            ("allowed", "person"),
            ("denied", "person"),
        )
        waits = [each["waited_ms"] for each in approvals(store)]
        assert waits[:4] == [None] * 4
        assert min(waits[4:]) >= HESITATION_MS


@pytest.mark.parametrize(
    ("mode", "expected"),
    [
        ("default", ("denied", "mode")),
        ("dontAsk", ("denied", "mode")),
        ("acceptEdits", ("allowed", "mode")),
    ],
)
def test_claude_code_with_nobody_to_ask(provevi, claude, model, mode, expected):
    path = HOME / ".claude/settings.json"
    settings = json.loads(path.read_text())
    settings["permissions"]["defaultMode"] = mode
    path.write_text(json.dumps(settings))
    write = anthropic_model.tool("Write", file_path=str(PROJECT / "new.txt"), content="Hello\n")

    claude.run(model.script("Write it.", anthropic_model.say(write), anthropic_model.say("Done.")))

    assert_rulings(provevi, expected)


def test_codex_with_a_persons_yes_and_no(provevi, codex, codex_model):
    say = openai_model.say
    terminal = codex.open("-a", "on-request", "-s", "read-only")

    yes, no = (say(cell(shell(f"touch {name}", **ASKING))) for name in ("yes", "no"))
    terminal.send(codex_model.script("Make a file.", yes, say("It ran.")))
    answer(terminal, "Yes, proceed", "y")
    terminal.expect("It ran.")
    terminal.send(codex_model.script("Make another.", no))
    answer(terminal, "Yes, proceed", "Escape")
    terminal.expect("interrupted")
    terminal.leave()

    assert_rulings(provevi, ("allowed", "person"), ("denied", "person"))
    assert min(each["waited_ms"] for each in approvals(provevi)) >= HESITATION_MS
    assert rulings(from_files_alone(CODEX_HOME)) == [("allowed", "unknown"), ("denied", "person")]


def test_codex_with_a_mode_a_rule_and_a_hook(provevi, codex, codex_model):
    (CODEX_HOME / "rules").mkdir(exist_ok=True)
    rule = 'prefix_rule(pattern=["sudo"], decision="forbidden")\n'
    (CODEX_HOME / "rules/default.rules").write_text(rule)
    veto = f'hooks.PreToolUse=[{{hooks=[{{type="command",command="{VETO}"}}]}}]'
    calls = shell("ls"), shell("ls /", **ASKING), shell("sudo true"), shell("echo forbidden")
    prompt = codex_model.script("Do it all.", *map(openai_model.say, (*calls, "Done.")))

    codex.run(prompt, "-m", CLASSIC_MODEL, "-c", veto, "--dangerously-bypass-hook-trust")

    for store in (provevi, from_files_alone(CODEX_HOME)):
        assert_rulings(
            store, ("allowed", "mode"), ("denied", "mode"), ("denied", "rule"), ("denied", "hook")
        )


def test_codex_with_a_program_that_answers(provevi, codex, codex_model):
    say = openai_model.say
    prompt = codex_model.script("Make a file.", say(cell(shell("touch a", **ASKING))), say("Done."))

    with codex.app_server() as server:
        server.turn(server.start_thread(approvalPolicy="on-request", sandbox="read-only"), prompt)

    assert_rulings(provevi, ("allowed", "program"))


def test_codex_with_a_hook_that_blocks_a_call_inside_a_cell(provevi, codex, codex_model):
    say = openai_model.say
    prompt = codex_model.script("Try it.", say(cell(shell("echo forbidden"))), say("Done."))
    settings = {"bypass_hook_trust": True}
    settings["hooks.PreToolUse"] = [{"hooks": [{"type": "command", "command": VETO}]}]

    with codex.app_server() as server:
        server.turn(server.start_thread(config=settings), prompt)
    assert rulings(provevi) == [("unknown", "unknown")]
    subprocess.run(["provevi", "record", "codex"], input=b"".join(server.received), check=True)

    assert_rulings(provevi, ("denied", "hook"))
