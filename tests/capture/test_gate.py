"""Nothing private reaches the store, by any route."""

import json
import shutil
from typing import get_args

import pytest

import provevi
from provevi import limits
from provevi.api import importing
from provevi.api.erasing.sessions import SessionErasure
from provevi.api.streaming import Recording
from provevi.capture.gate import Gate
from provevi.config import ConfigError
from provevi.model.records import Origin, Record, Route
from tests import feed
from tests.gemini_chats import Chat, use
from tests.rollouts import Rollout
from tests.transcripts import MODEL, Transcript, encode, hook, otlp_logs, usage

SECRET = "ghp_" + "k3y9" * 9


def by_every_route(store, folder, text, session="s1", cwd="/code/app"):
    transcript = Transcript(session, cwd)
    transcript.lines.append({"type": "queue-operation", "content": text, "sessionId": session})
    path = transcript.turn(text, text, text).write(folder)
    with path.open("a") as file:
        file.write(f'{{"broken": {text}\n')
    (folder / session / "tool-results").mkdir(parents=True, exist_ok=True)
    (folder / session / "tool-results/a.txt").write_text(text)
    report = importing.import_files(store, [folder])
    feed.hook(store, hook("UserPromptSubmit", session, cwd, prompt=text), 1)
    feed.otlp(store, otlp_logs({"event.name": "user_prompt", "prompt": text}, session=session))
    response = {"id": "msg_b", "model": MODEL, "content": text, "usage": usage()}
    feed.bodies(store, session, "req_b", response, {"messages": [{"content": text}]})
    store.refresh()
    return report


@pytest.mark.parametrize("secret", [SECRET, "ACME-771234"])
def test_a_secret_is_gone_from_every_route_file_and_answer(store, tmp_path, secret):
    store.home.config.write_text("[privacy]\npatterns = ['ACME-[0-9]+']")
    by_every_route(store, tmp_path, f"{secret} is the key")
    assert store.ledger.end() == 13
    everything = feed.everything_stored(store.home) + b"".join(store.spans(content="raw"))
    assert secret.encode() not in everything
    assert secret[4:].encode() not in everything
    assert store.show("s1").session.title.startswith("[REDACTED:")


def test_a_secret_that_is_a_sessions_id_is_gone_from_every_route(store, tmp_path):
    by_every_route(store, tmp_path, "Hello", session=SECRET)
    line = {"type": "system", "subtype": "init", "session_id": SECRET}
    list(Recording("claude-code", pytest.fail, home=store.home).passing([encode([line])]))
    assert {each.origin.route for each in feed.records(store)} == set(get_args(Route)) - {"marker"}
    (session,) = store.sessions().sessions
    assert session.id.startswith("[REDACTED:github:")
    shutil.rmtree(store.home.inbox("claude-code"))  # What the agent itself writes is plain.
    assert SECRET.encode() not in feed.everything_stored(store.home)

    SessionErasure(store, session.id, "why").carry_out()
    end = store.ledger.end()
    feed.hook(store, hook("Stop", SECRET), 2)
    assert store.ledger.end() == end


def test_the_id_of_a_parent_is_remembered_only_as_a_keyed_hash(store):
    places = Gate(store.home).places
    places.keep_out(SECRET)
    places.tie("child", SECRET)
    assert places.allows("child") is False
    everything = feed.everything_stored(store.home)
    assert SECRET.encode() not in everything and SECRET.encode().hex().encode() not in everything


def test_a_pattern_also_leaves_the_path_of_a_file(store, tmp_path):
    store.home.config.write_text("[privacy]\npatterns = ['acmecorp']")
    feed.files(store, tmp_path / "-code-acmecorp", Transcript().turn())
    assert b"acmecorp" not in feed.everything_stored(store.home)


def test_an_account_is_stripped_whatever_the_order_of_members(store):
    request = otlp_logs({"event.name": "user_prompt"})
    pair = {"value": {"stringValue": "dev@example.com"}, "key": "user.email"}
    request["resourceLogs"][0]["resource"]["attributes"].append(pair)
    feed.otlp(store, request)
    assert b"dev@example.com" not in feed.everything_stored(store.home)


def test_redaction_changes_no_count_and_spares_ordinary_names(tmp_path):
    names = "getDefaultRetryPolicyForUpload 123e4567-e89b-42d3-a456-426614174000 " + "9fceb02d" * 5
    text, found = f'{names} "{SECRET}" PGPASSWORD=blue-kettle\n', []
    Transcript().turn(text, text, text).write(files := tmp_path / "files")
    Rollout().begin(2, text).answer(text).counter(100, 100).write(files)
    Chat().prompt(text).reply(text, use("c1", text)).reply().write(files)
    for redact in ("true", "false"):
        (folder := tmp_path / redact).mkdir()
        (folder / "config.toml").write_text(f"[privacy]\nredact = {redact}")
        with provevi.open(folder) as history:
            assert history.import_files(files).notices == []
            assert all(each.title.startswith(names) for each in history.sessions().sessions)
            found.append(history.usage("agent").rows)
    assert found[0] == found[1] and len(found[0]) == 3


def test_redaction_can_be_turned_off(store, tmp_path):
    store.home.config.write_text("[privacy]\nredact = false")
    by_every_route(store, tmp_path, SECRET)
    assert store.show("s1").session.title == SECRET


def test_accounts_are_stripped_from_telemetry_and_bodies(store, tmp_path):
    account = {"user.email": "dev@example.com", "organization.id": "org-1234", "user.id": "u-5678"}
    feed.otlp(store, otlp_logs({"event.name": "user_prompt", **account}))
    by_every_route(store, tmp_path, "Hello")
    everything = feed.everything_stored(store.home)
    assert not [value for value in (*account.values(), "d" * 64) if value.encode() in everything]


def test_a_cut_leaves_no_half_of_a_secret(home, monkeypatch):
    data = json.dumps({"text": f"before {SECRET}"}).encode()
    monkeypatch.setattr(limits, "RECORD_BYTES", len(data) - 25)
    record = Gate(home).clean(Record(Origin("a", "file", "f", "s"), data))
    assert (record.data, record.origin.full_bytes) == (b'{"text": "before ', len(data))


class TestExcludedFolders:
    @pytest.fixture(autouse=True)
    def exclude(self, store):
        store.home.config.write_text("[privacy]\nexclude = ['~/private', '/code/hidden/']")

    def test_nothing_of_such_a_session_is_recorded(self, store, tmp_path, user):
        report = by_every_route(store, tmp_path, "confidential", cwd=str(user / "private/sub"))
        assert (report.excluded, store.ledger.end()) == (2, 0)
        assert b"confidential" not in feed.everything_stored(store.home)

    def test_a_folder_that_only_starts_alike_is_recorded(self, store, tmp_path):
        by_every_route(store, tmp_path, "open", cwd="/code/hidden-not")
        assert store.ledger.end() == 13

    def test_a_link_to_the_folder_is_excluded_too(self, store, tmp_path, user):
        (tmp_path / "link").symlink_to(user / "private")
        feed.hook(store, hook("SessionStart", cwd=str(tmp_path / "link")), 1)
        assert store.ledger.end() == 0

    @pytest.mark.parametrize(("cwd", "entries"), [(".", 0), ("hidden", 0), ("C:\\code", 1)])
    def test_a_relative_folder_tells_nothing_of_where_a_session_is(self, store, cwd, entries):
        feed.hook(store, hook("SessionStart", cwd=cwd), 1)
        assert store.ledger.end() == entries

    def test_a_session_that_has_been_there_stays_excluded(self, store):
        for cwd in ("/code/app", "/code/hidden", "/code/app"):
            feed.hook(store, hook("CwdChanged", cwd=cwd), 1)
        assert store.ledger.end() == 1

    def test_excluding_one_more_folder_lets_no_session_back_in(self, store):
        feed.hook(store, hook("SessionStart", cwd="/code/hidden"), 1)
        store.home.config.write_text("[privacy]\nexclude = ['/code/hidden', '/other']")
        feed.hook(store, hook("CwdChanged"), 2)
        assert store.ledger.end() == 0

    def test_side_files_wait_for_word_from_their_transcript(self, store, tmp_path):
        feed.hook(store, hook("SessionStart"), 1)
        path = Transcript(cwd="/code/hidden").turn().write(tmp_path)
        (tmp_path / "s1/tool-results").mkdir(parents=True)
        (tmp_path / "s1/tool-results/a.txt").write_text("confidential")
        assert importing.import_files(store, [tmp_path / "s1", path]).entries == 0

    def test_a_file_that_names_its_folder_late_is_recorded(self, store, tmp_path):
        transcript = Transcript()
        transcript.lines.append({"type": "queue-operation", "content": "word " * 600_000})
        assert feed.files(store, tmp_path, transcript.turn()).entries == 6

    def test_telemetry_of_a_session_in_no_known_folder_is_left_out(self, store):
        feed.otlp(store, otlp_logs({"event.name": "user_prompt", "prompt": "confidential"}))
        assert store.ledger.end() == 0

    def test_lifting_the_exclusion_brings_the_files_in(self, store, tmp_path):
        by_every_route(store, tmp_path, "text", cwd="/code/hidden")
        store.home.config.unlink()
        assert importing.import_files(store, [tmp_path]).entries == 8


@pytest.mark.parametrize("text", ["[privacy]\nexclude = ['/a'", "[privcy]\nexclude = ['/a']"])
def test_a_broken_config_never_widens_what_is_recorded(store, text):
    store.home.config.write_text(text)
    with pytest.raises(ConfigError):
        Gate(store.home)


@pytest.mark.parametrize(
    "text", ["[prices", "[privacy]\nexclude = ['/a']\n[prices.m]\ninput = 3", "# privacy\nx = 1"]
)
def test_a_fault_outside_the_privacy_rules_stops_no_recording(store, text):
    store.home.config.write_text(text)
    feed.hook(store, hook("UserPromptSubmit", prompt=SECRET), 1)
    assert store.ledger.end() == 1
    assert SECRET.encode() not in feed.everything_stored(store.home)
