"""What a stream must not bring into the store."""

import json
import random

import pytest

from tests import feed
from tests.rollouts import Rollout
from tests.streams.build import (
    KEY,
    THREAD,
    Server,
    claude,
    exclude,
    exec_run,
    init,
    partial,
    record,
    stored,
)
from tests.transcripts import encode


def interleaved(seed, texts):
    """Cut each text anywhere, and yield the pieces of all in any order that keeps each one's."""
    chance, rests = random.Random(seed), dict(enumerate(texts))
    while rests:
        number, size = chance.choice(list(rests)), chance.randint(1, 9)
        yield number, rests[number][:size]
        if not (rest := rests.pop(number)[size:]):
            continue
        rests[number] = rest


def assert_joined(store, texts):
    assert KEY[4:13].encode() not in feed.everything_stored(store.home)
    joined = [each.data.decode() for each in stored(store) if b"REDACTED" in each.data]
    assert len(joined) == len(texts)
    assert all(sum(f"begin{n} " in line and f" end{n}" in line for line in joined) for n in texts)


@pytest.mark.parametrize("closed", [True, False])
@pytest.mark.parametrize("seed", range(5))
def test_a_key_split_over_claude_codes_deltas_is_found(store, seed, closed):
    blocks = [(None, 0, "text"), (None, 1, "partial_json"), ("toolu_1", 0, "thinking")]
    texts = [f"begin{number} {KEY} end{number}" for number in range(3)]
    texts[1] = json.dumps({"command": texts[1]})
    lines = [init()]
    for number, piece in interleaved(seed, texts):
        lane, index, name = blocks[number]
        lines.append(partial("content_block_delta", lane, index=index, delta={name: piece}))
        lines.append(partial("content_block_stop", "toolu_2", index=index))
    if closed:
        lines += [partial("content_block_stop", lane, index=index) for lane, index, _ in blocks]

    record("claude-code", lines)

    assert_joined(store, range(3))


@pytest.mark.parametrize("seed", range(5))
def test_a_key_split_over_the_app_servers_deltas_is_found(store, seed):
    first = Server(1).start().begin(10)
    second = Server(2, first.lines).start().begin(20)
    parts = [
        (first, "item/agentMessage/delta", {"itemId": "a"}),
        (second, "item/agentMessage/delta", {"itemId": "a"}),
        (first, "item/reasoning/summaryTextDelta", {"itemId": "b", "summaryIndex": 0}),
        (first, "item/reasoning/summaryTextDelta", {"itemId": "b", "summaryIndex": 1}),
    ]
    for number, piece in interleaved(seed, [f"begin{n} {KEY} end{n}" for n in range(4)]):
        thread, method, about = parts[number]
        thread.tell(method, delta=piece, **about)
    # A command may outlive its turn.
    first.tell("item/commandExecution/outputDelta", itemId="c", delta=f"begin4 {KEY[:20]}").end()
    first.tell("item/commandExecution/outputDelta", itemId="c", delta=f"{KEY[20:]} end4")

    record("codex", first.item("commandExecution", "c").lines)

    assert_joined(store, range(5))


def test_accounts_and_their_tokens_are_withheld_even_without_redaction(store):
    store.home.config.write_text("[privacy]\nredact = false\n")
    account = {"account": {"email": "private-1", "workspaceName": "private-2"}}
    messages = [
        {"id": 1, "result": account | {"userId": "private-3"}},
        {"id": 2, "method": "account/login/start", "params": {"accessToken": "private-4"}},
        {"id": 0, "result": {"chatgptAccountId": "private-5", "authUrl": "private-6"}},
        {"method": "process/outputDelta", "params": {"deltaBase64": "private-7"}},
    ]
    work = (
        Server().start().item("mcpToolCall", server="crm", tool="find", arguments={"email": "a@b"})
    )

    record("codex", messages, work.lines, b'{"id": 3, "result": {"authToken": "private-8')
    record("claude-code", [claude("control_response", account={"email": "private-9"})])

    assert b"private-" not in feed.everything_stored(store.home)
    assert len(stored(store)) == 8
    assert feed.search(store, "a@b").hits


def test_lines_from_before_the_folder_is_named_are_excluded_with_it(store):
    exclude(store.home, "/code/private")
    early = claude("system", subtype="hook_response", output="zanzibar")

    assert record("claude-code", b"zanzibar\n", [early, init("/code/private/app")]) == []
    assert record("claude-code", [init(session="s2")]) == []

    assert [each.origin.session for each in stored(store)] == ["s2"]


def test_one_excluded_thread_takes_its_subagents_and_forks_but_no_other(store):
    exclude(store.home, "/code/private")
    hidden = Server(1).start("/code/private").begin(10, "zanzibar")
    Server(2, hidden.lines).start().begin(20)
    Server(3, hidden.lines).begin(30, "zanzibar", root=10)
    Server(4, hidden.lines).start(forkedFromId=THREAD).begin(40, "zanzibar")
    Server(2, hidden.lines).end()
    listing = {"id": 9, "result": {"data": [{"preview": "zanzibar"}]}}

    assert record("codex", hidden.lines, [listing], encode(hidden.lines[2:3])[:-9]) == []

    assert b"zanzibar" not in feed.everything_stored(store.home)
    assert store.usage().totals.prompts == 1


@pytest.mark.parametrize(("cwd", "kept"), [("/code/private", 0), ("/code/app", 4)])
@pytest.mark.parametrize("told_by", ["file", "option"])
def test_a_stream_that_names_no_folder_goes_by_what_does(store, user, told_by, cwd, kept):
    exclude(store.home, "/code/private")
    if told_by == "file":
        Rollout(cwd=cwd).write(user / ".codex/sessions")

    assert record("codex", exec_run("ls"), folder=cwd if told_by == "option" else None) == []

    assert len([each for each in stored(store) if each.data]) == kept


def test_a_stream_that_nothing_places_is_left_out_with_a_warning(store):
    exclude(store.home, "/code/private")

    (warning,) = record("codex", exec_run("ls"))

    assert "--folder" in warning
    assert not stored(store)


def test_a_run_off_the_record_stays_out_when_its_stream_comes_again(store, user, monkeypatch):
    Rollout().begin(10).write(user / ".codex/sessions")
    with monkeypatch.context() as run:
        run.setenv("PROVEVI_NO_TRACE", "1")
        assert record("codex", b"Starting.\n", exec_run("ls")) == []

    assert record("codex", exec_run("ls")) == []

    assert store.ledger.end() == 0
