"""What the real Codex leaves with no `setup` is enough for `provevi import`."""

import pytest

from tests.live.checks import assert_recorded
from tests.live.codex import CLASSIC_MODEL, add_file, cell, shell
from tests.live.openai_model import say, thinking
from tests.live.sandbox import PROJECT

pytestmark = pytest.mark.agents


def test_a_resumed_session_and_its_fork_count_once(bare_provevi, codex, codex_model):
    work = cell(shell("cat README.md"), add_file("notes.txt", "Read it."))
    first = codex_model.script("Take notes.", say(thinking("Read first."), work), say("Noted."))
    second = codex_model.script("List the files.", say(shell("ls")), say("There are two."))
    session = codex.run(first)
    codex.run(second, "-m", CLASSIC_MODEL, "resume", session)
    with codex.app_server() as server:
        fork = server.request("thread/fork", threadId=session)["thread"]["id"]
        server.turn(fork, codex_model.script("Say hello.", say("Hello.")))

    bare_provevi.run("import")

    assert (PROJECT / "notes.txt").read_text() == "Read it.\n"
    assert codex_model.received("Say hello.")
    assert_recorded(bare_provevi, codex_model, prompts=3, sessions=2, nested_tool_calls=2)
