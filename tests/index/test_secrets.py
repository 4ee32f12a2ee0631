"""Which secrets passed through which sessions."""

import json

import pytest

from provevi.api.secrets import secrets
from provevi.errors import NotFound, WrongCall
from provevi.model.views import Filters
from tests import feed
from tests.context.sender import Sender
from tests.transcripts import START, Transcript, otlp_logs, tool_use

GITHUB = "ghp_" + "Ab1" * 12
AWS = "AKIA" + "Q7" * 8


def read_env(session, text=f"REGION=eu\nAWS_KEY={AWS}\n", answered=True, **where):
    transcript = Transcript(session, **where)
    transcript.prompt("Deploy.")
    transcript.reply(tool_use(f"toolu_{session}", "Read", file_path="/code/app/.env"))
    transcript.result(f"toolu_{session}", text)
    if answered:
        transcript.reply("Done.")
    return transcript


def test_a_secret_is_followed_from_where_it_first_appeared(store, tmp_path):
    later = Transcript("later", start=START.replace(day=2)).turn(f"Use {AWS} and {GITHUB}.")
    feed.files(store, tmp_path, later, read_env("early"), Transcript("clean").turn())

    github, aws = secrets(store).secrets
    assert (github.kind, github.sessions, github.first.where) == ("github", ["later"], "the prompt")
    assert (aws.kind, aws.sessions, aws.seen_by_model) == ("aws", ["early", "later"], True)
    assert (aws.beside, aws.first.where) == ("AWS_KEY=", "output of Read /code/app/.env")
    (call,) = (each for each in store.show("early").activities if each.kind == "tool_call")
    assert (aws.first.activity, aws.first.entry) == (call.id, call.entries[-1])

    (one,) = secrets(store, fingerprint=aws.fingerprint[:6]).secrets
    assert [(each.session, each.place) for each in one.sightings] == [
        ("early", "output"),
        ("later", "prompt"),
    ]
    assert [each.sessions for each in secrets(store, Filters(session="early")).secrets] == [
        ["early"]
    ]
    assert secrets(store, Filters(session="clean")).secrets == []


def test_an_output_that_no_call_followed_may_not_have_reached_a_model(store, tmp_path):
    feed.files(store, tmp_path, read_env("s1", answered=False))
    assert [each.seen_by_model for each in secrets(store).secrets] == [None]


def test_a_prompt_that_a_hook_blocked_reached_no_model(store, tmp_path):
    feed.files(store, tmp_path, blocked().turn("Never mind."))
    assert [each.seen_by_model for each in secrets(store).secrets] == [False]


def blocked(session="s1"):
    transcript = Transcript(session)
    notice = {"kind": "blocked", "promptAt": 0}
    transcript.add("system", content=f"Use {GITHUB}", promptHookNotice=notice)
    return transcript


def verdicts(store, *filters):
    return {each.kind: each.seen_by_model for each in secrets(store, *filters).secrets}


def test_a_blocked_prompt_hides_no_later_one_that_got_through(store, tmp_path):
    feed.files(store, tmp_path, blocked().turn(f"I insist: {GITHUB}"))
    assert verdicts(store) == {"github": True}


def test_a_filter_does_not_make_a_secret_look_unseen(store, tmp_path):
    feed.files(store, tmp_path, blocked(), Transcript("other").turn(f"Use {GITHUB}"))
    assert verdicts(store, Filters(session="s1")) == {"github": True}


def test_a_call_in_another_thread_did_not_get_a_subagents_output(store, tmp_path):
    main = Transcript("main", start=START.replace(hour=11)).turn()
    feed.files(store, tmp_path, main, read_env("main", answered=False, agent_id="a1"))
    assert verdicts(store) == {"aws": None}


def test_a_rebuilt_request_settles_what_only_the_agent_added(store, tmp_path):
    sender = Sender().ask("Hello.").answer("Hello.")
    sender.add("attachment", attachment={"type": "unsent", "content": AWS})
    sender.ask("Deploy.", f"Contents of CLAUDE.md: use {GITHUB}").answer("Done.")
    feed.files(store, tmp_path, sender)
    assert verdicts(store) == {"github": True, "aws": None}


def test_a_request_body_settles_it(store, tmp_path):
    transcript = Transcript().turn()
    transcript.add("attachment", attachment={"type": "nested_memory", "content": f"k: {GITHUB}"})
    transcript.reply("Noted.", id="noted")
    feed.files(store, tmp_path, transcript)
    assert [each.first.place for each in secrets(store).secrets] == ["record"]

    response = {"id": "msg_noted", "type": "message", "role": "assistant", "content": []}
    feed.bodies(store, "s1", "req_noted", response, {"system": f"k: {GITHUB}", "messages": []})
    assert [each.seen_by_model for each in secrets(store).secrets] == [True]


def test_subagents_forks_and_lines_that_nobody_understands_count(store, tmp_path):
    main = Transcript("main").turn()
    main.add("from-a-later-version", note=GITHUB)
    helper = read_env("main", agent_id="a1")
    feed.files(store, tmp_path, main, helper, main.fork("fork").turn())
    found = {each.kind: sorted(each.sessions) for each in secrets(store).secrets}
    assert found == {"aws": ["main"], "github": ["fork", "main"]}


def test_an_account_is_nothing_to_rotate(store):
    feed.otlp(store, otlp_logs({"event.name": "user_prompt", "user.email": "a@example.com"}))
    assert b"REDACTED:account" in feed.everything_stored(store.home)
    assert secrets(store).secrets == []


def test_a_wrong_fingerprint_is_named(store, tmp_path):
    keys = " ".join(f"ghp_{number:02}{'Ab1c' * 9}"[:40] for number in range(17))
    feed.files(store, tmp_path, Transcript().turn(keys))
    starts = [each.fingerprint[0] for each in secrets(store).secrets]
    with pytest.raises(WrongCall, match="fingerprints start with"):
        secrets(store, fingerprint=max(starts, key=starts.count))
    with pytest.raises(WrongCall, match="isn't a fingerprint"):
        secrets(store, fingerprint="%")
    with pytest.raises(NotFound):
        secrets(store, fingerprint="0" * 12)


def test_the_command_never_prints_a_secret_and_says_when_it_is_blind(cli, store, tmp_path):
    feed.files(store, tmp_path, read_env("s1", f"\x1b[2JKEY={AWS}"))
    (secret,) = cli.json("secrets")["secrets"]
    said = cli("secrets").stdout + cli("secrets", secret["fingerprint"]).stdout
    assert "KEY=… in output of Read" in said
    assert AWS not in said + json.dumps(secret)
    assert "\x1b" not in said
    store.home.config.write_text("[privacy]\nredact = false")
    assert "privacy.redact is off" in cli("secrets").stdout
