"""`context` gives what the mock models received from the real agents."""

import pytest

from tests.live import anthropic_model, openai_model, sandbox
from tests.live.claude_code import bash, delegate, read
from tests.live.codex import cell, shell

pytestmark = pytest.mark.agents


def contexts(provevi, session):
    """Each call's, by the id of its response."""
    calls = provevi.activities(session, "model_call")
    return {call["details"]["response_id"]: provevi.ask("context", call["id"]) for call in calls}


def as_read(request):
    """On the wire a lone text may be a string, and a block for billing leads the system prompt."""
    system = [block for block in request["system"] if "billing-header" not in block["text"]]
    messages = [
        each | {"content": [{"type": "text", "text": each["content"]}]}
        if isinstance(each["content"], str)
        else each
        for each in request["messages"]
    ]
    return system, request["tools"], messages


def test_claude_codes_requests_come_from_the_transcript_alone(bare_provevi, claude, model):
    say = anthropic_model.say
    (sandbox.PROJECT / "CLAUDE.md").write_text("Keep functions short.")
    task = model.script("Count the files.", say(bash("ls | wc -l")), say("There are two."))
    prompt = model.script(
        "Look around.",
        say(anthropic_model.thinking("The readme first."), read("README.md"), bash("ls")),
        say(delegate(task, "haiku")),
        say("It is small."),
    )

    session = claude.run(prompt)
    bare_provevi.run("import")

    found = contexts(bare_provevi, session)
    assert {each["source"] for each in found.values()} == {"rebuilt"}
    assert {name: as_read(each["request"]) for name, each in found.items()} == {
        call.response["id"]: as_read(call.request) for call in model.calls
    }
    last = bare_provevi.ask("context", "last")
    assert (last["changes"]["dropped"], last["changes"]["cache"]["broke_at"]) == ([], None)
    assert b"Keep functions short." in bare_provevi.run("context", "--part", "CLAUDE.md")


def test_codexs_requests_come_from_its_rollout_and_then_its_bundle(
    bare_provevi, codex, codex_model
):
    say, bundles = openai_model.say, sandbox.HOME / "bundles"
    codex.environment["CODEX_ROLLOUT_TRACE_ROOT"] = str(bundles)
    (sandbox.PROJECT / "AGENTS.md").write_text("Keep functions short.")
    reading = say(openai_model.thinking("The readme first."), cell(shell("cat README.md")))

    session = codex.run(codex_model.script("Take notes.", reading, say("It is short.")))
    bare_provevi.run("import")
    rebuilt = contexts(bare_provevi, session)
    bare_provevi.run("import", str(bundles))
    captured = contexts(bare_provevi, session)

    assert len(codex_model.calls) == len(captured) == 2
    for call in codex_model.calls:
        exact, partial = captured[call.response["id"]], rebuilt[call.response["id"]]
        assert (exact["source"], exact["request"]) == ("captured", call.request)
        assert (partial["source"], partial["lacks"]) == ("partial", ["the request's parameters"])
        assert partial["request"]["input"] == call.request["input"]
    assert b"Keep functions short." in bare_provevi.run("context", "--part", "AGENTS.md")
