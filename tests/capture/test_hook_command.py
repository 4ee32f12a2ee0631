"""`provevi hook`: its answer, whose a payload is, and what a host says of it."""

import io
import json
import os
import sys
from contextlib import suppress

import pytest

from provevi.api import importing, recording
from provevi.capture import hook_client, hook_command, hooks, intake
from provevi.capture.gate import Gate
from tests import feed
from tests.agents.test_cursor import payload as cursor
from tests.transcripts import hook

OWN_FILE = "/home/dev/.claude/projects/-code-app/s1.jsonl"
PROMPT = hook("UserPromptSubmit", prompt="Go.", transcript_path=OWN_FILE)


@pytest.fixture
def run(store, monkeypatch, capsys):
    """Run the command with all but the trip to the recorder. Return what it prints."""

    def deliver(home, target, payload, notes):
        agent, _, event = target.partition(":")
        size, variables = len(payload), dict(note.split("=") for note in notes.split())
        firing = hooks.Firing(os.urandom(16), feed.now_ms(), None, size, size, agent, "", payload)
        firing = firing._replace(variables=variables, event=event)
        if delivery := hooks.admit(Gate(store.home), firing)[0]:
            intake.deliver(store.ledger, delivery, 1000)
        return hooks.ON_DISK

    def run(payload, *words):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(payload)))
        hook_command.run(words)
        return capsys.readouterr().out

    monkeypatch.setattr(hook_client, "deliver", deliver)
    return run


def agents(store):
    return [record.origin.agent for record in feed.records(store)]


def reported(store):
    return [notice.what for notice in importing.unread_entries(store)[2]]


@pytest.mark.parametrize(
    ("payload", "words", "answer", "agent"),
    [
        (PROMPT, [], "", "claude-code"),
        (hook("Stop", transcript_path="/x/rollout-1.jsonl"), [], "", "codex"),
        (cursor("stop"), [], "{}\n", "cursor"),
        (b"\xef\xbb\xbf" + cursor("beforeSubmitPrompt"), [], '{"continue": true}\n', "cursor"),
        (cursor("preToolUse"), ["claude-code"], "", "cursor"),
        (cursor("preToolUse", roots="/code/app"), ["cursor"], "", "cursor"),
        (cursor("preToolUse")[:70], ["cursor"], "", "cursor"),
        (b"junk", ["cursor"], "", "unattributed"),
        (b"junk", ["cursor", "--event", "stop"], "{}\n", "unattributed"),
        (hook("Stop"), [], "", "unattributed"),
        (hook("PreToolUse", timestamp="2026-10-01T10:00:00Z"), ["claude-code"], "", "unattributed"),
        (hook("Stop", timestamp=1, transcript_path=OWN_FILE), ["claude-code"], "", "claude-code"),
    ],
)
def test_the_agent_that_recognises_a_payload_gets_it(run, store, payload, words, answer, agent):
    assert (run(payload, *words), agents(store)) == (answer, [agent])
    assert any("unattributed" in what for what in reported(store)) == (agent == "unattributed")


def test_a_redelivery_is_recorded_once_and_a_reused_id_is_reported(run, store):
    for delivery in ("d1", "d1", "d2"):
        run(PROMPT, "--delivery-id", delivery)
    assert (len(agents(store)), reported(store)) == (2, [])
    run(hook("Stop", transcript_path=OWN_FILE), "--delivery-id=d1")
    assert len(agents(store)) == 3
    assert reported(store) == ["its delivery id came before with another payload or identity"]


def test_a_payload_with_two_sessions_is_filed_under_neither(run, store):
    run(PROMPT, "claude-code", "--session", "s2")
    assert (agents(store), store.sessions().sessions) == (["unattributed"], [])
    assert "another session" in reported(store)[0]


def test_a_second_parent_is_reported(run, store):
    for parent in ("p1", "p1", "p2"):
        run(PROMPT, "--parent", parent)
    assert reported(store) == ["its host has named another parent for this session before"]


def test_a_session_that_is_off_the_record_keeps_its_children_out(run, store):
    Gate(store.home).places.keep_out("p1")
    run(PROMPT, "--parent", "p1")
    assert agents(store) == []


def test_a_hosts_word_reaches_the_session_without_its_secrets(cli, store):
    recording.stop(store.home)
    secret = "ghp_" + "a1B2c3" * 6
    words = ["--session", "s9", "--parent", "p1", "--delivery-id", "d 1"]
    words += ["--attribute", "job=build 7", "--attribute", f"key={secret}"]
    payload = json.dumps({"hook_event_name": "UserPromptSubmit", "prompt": "Go."}).encode()
    for _ in range(2):
        assert cli("hook", "claude-code", *words, stdin=payload).stdout == ""
    store.take_in()
    (turn,) = store.show("s9").activities
    assert turn.details.items() >= {"host.job": "build 7", "parent_session": "p1"}.items()
    assert secret.encode() not in feed.everything_stored(store.home)


def test_the_answer_is_the_same_from_the_recorder_and_without_it(cli, store):
    for switch, prompt in ((recording.start, "One."), (recording.stop, "Two.")):
        switch(store.home)
        done = cli("hook", stdin=cursor("beforeSubmitPrompt", prompt, prompt=prompt))
        assert (done.stdout, done.stderr) == ('{"continue": true}\n', "")
    store.take_in()
    assert agents(store) == ["cursor"] * 2


def test_a_child_is_kept_out_once_its_parent_is(run, store):
    store.home.config.write_text('[privacy]\nexclude = ["/code/secret"]\n')
    run(PROMPT, "--parent", "p1")
    places = Gate(store.home).places
    places.tie("p1", "p0")
    places.allows("p0", ["/code/secret"])
    run(PROMPT)
    assert len(agents(store)) == 1


def test_options_without_one_value_are_reported_and_left_out(run, store):
    attributes = [f"--attribute={pair}" for pair in ("a=1", "a=2", "b=", "b=")]
    run(PROMPT, "--delivery-id", "--parent", "p1", *attributes)
    (host,) = (record.origin.host for record in feed.records(store))
    assert (host.delivery, host.parent, host.attributes) == (None, "p1", {"b": ""})
    assert reported(store) == [
        "--delivery-id was given no value; --attribute a was given different values"
    ]


def test_it_answers_with_stdin_closed(monkeypatch, capsys):
    monkeypatch.setattr(sys, "stdin", None)
    with suppress(AttributeError):  # The entry point exits with 0 all the same.
        hook_command.run(["cursor", "--event", "stop"])
    assert capsys.readouterr().out == "{}\n"


@pytest.mark.parametrize(
    "command", ["erase --session s1 --reason asked", "prune --older-than 2200-01-01"]
)
def test_unattributed_records_that_name_a_session_are_erased(cli, run, store, command):
    run(PROMPT)
    run(hook("Stop", timestamp="2026-10-01T10:00:00Z", said="In private."), "claude-code")
    assert agents(store) == ["claude-code", "unattributed"]
    cli(*command.split(), "--yes")
    assert not any(b"In private" in (each.body or b"") for each in store.ledger.entries_from(0))
