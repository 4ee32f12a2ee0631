"""Erase what the real agents have recorded, while the recorder runs."""

import re

import pytest

from tests.live import anthropic_model, openai_model, sandbox
from tests.live.claude_code import bash
from tests.live.codex import cell, shell
from tests.live.sandbox import PROJECT

pytestmark = pytest.mark.agents

SECRET = 'Sw0rd/fish"é7Tango'  # No rule knows it, and JSON escapes it.


def leak(provevi, claude, model, codex, codex_model):
    (PROJECT / "note.txt").write_text(f"The door opens to {SECRET} now.\n")
    codex.environment["CODEX_ROLLOUT_TRACE_ROOT"] = str(provevi.store / "inbox/codex")
    say = anthropic_model.say
    first = claude.run(model.script("Read it.", say(bash("cat note.txt")), say(f"It is {SECRET}")))
    say = openai_model.say
    second = codex.run(
        codex_model.script("Read it.", say(cell(shell("cat note.txt"))), say("Yes."))
    )
    provevi.wait_for_empty_inbox()
    return first, second


def test_a_secret_goes_from_every_route(provevi, claude, model, codex, codex_model):
    session, _ = leak(provevi, claude, model, codex, codex_model)
    (secret := sandbox.HOME / "secret.txt").write_text(SECRET + "\n")
    totals, shown = provevi.totals(), provevi.activities(session)
    (transcript,) = sandbox.HOME.glob(".claude/projects/*/*.jsonl")
    last_digest = re.findall(r'"requestDigest":"(\w+)"', transcript.read_text())[-1]
    assert provevi.holders_of("7Tango")
    assert provevi.holders_of(last_digest)
    provevi.run("up", "--yes", "--no-browser")

    report = provevi.ask("erase", "--matching-file", secret, "--reason", "a test", "--yes")

    assert len(report["sessions"]) == 2
    assert str(transcript) in report["copies"]
    provevi.run("import")
    for text in ("7Tango", "7tango", last_digest):
        assert not provevi.holders_of(text)
    assert provevi.totals() == totals
    assert [each["id"] for each in provevi.activities(session)] == [each["id"] for each in shown]
    assert provevi.ask("search", "door opens")["hits"]
    assert provevi.ask("verify", "--deep")["replaced"] == report["erased"]
    assert provevi.ask("audit")["findings"] == []

    provevi.run("up", "--yes", "--no-browser")
    leak(provevi, claude, model, codex, codex_model)
    assert not provevi.holders_of("7Tango")


def test_sessions_go_and_their_usage_stays(provevi, claude, model, codex, codex_model):
    first, _ = leak(provevi, claude, model, codex, codex_model)
    totals = provevi.totals()

    provevi.run("erase", "--session", first, "--reason", "a test", "--yes")
    provevi.run("prune", "--older-than", "1ms", "--yes")

    provevi.run("import")
    assert not provevi.holders_of("note.txt")
    assert (provevi.ask("sessions")["sessions"], provevi.totals()) == ([], totals)
    assert provevi.ask("verify", "--deep")["ok"]
    assert provevi.ask("audit")["findings"] == []
