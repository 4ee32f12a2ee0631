from provevi.agents.registry import ADAPTERS
from provevi.testing import Files, Hook, check
from tests.conversations import CHILD, Conversation

COMMAND = "make check-all"


def recording(folder):
    talk = Conversation(folder).prompt("Why is the build red?")
    child = talk.spawn(CHILD, folder)
    talk.answer("I have asked a subagent.", idle=False)
    child.respond(None, ("run_command", {"CommandLine": COMMAND}, "3 tests have failed"))
    child.answer("A fixture is missing.")
    talk.second = child.second
    talk.message(CHILD, "A fixture is missing.").answer("Add the fixture.")
    hooks = [Hook(*each) for each in (*talk.hooks, *child.hooks)]
    return [Files(talk.write()), Files(child.write()), *hooks], 550


def test_antigravity_keeps_the_contract(tmp_path):
    inputs, total = recording(tmp_path)
    shown = check(ADAPTERS["antigravity"], inputs, total_tokens=total, private=[COMMAND])
    assert [each["session"]["title"] for each in shown] == ["Why is the build red?"]
