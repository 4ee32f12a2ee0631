"""A format that has changed is read or reported. It never passes for a session that was free."""

import json

import pytest

from provevi.api import importing
from tests import feed, gemini_chats
from tests.gemini_chats import Chat
from tests.rollouts import Rollout, tokens
from tests.transcripts import Transcript, encode


def claude_code():
    transcript = Transcript()
    transcript.prompt("Hello.")
    transcript.reply("Done.")
    return transcript


def codex():
    return Rollout().begin(2).answer().counter(100, 100).event("task_complete")


def codex_with_records():
    return Rollout().begin(2).answer().record("r1", tokens(100)).event("task_complete")


def gemini_cli():
    return Chat().prompt("Hello.").reply()


def load(store, path, old=b"", new=b""):
    assert old in path.read_bytes()
    path.write_bytes(path.read_bytes().replace(old, new))
    return importing.import_files(store, [path.parent])


@pytest.mark.parametrize("build", [claude_code, codex, gemini_cli])
@pytest.mark.parametrize("more", [{}, {"payload": {"a": 1}}])
def test_a_line_of_a_new_type_is_kept_and_named(store, tmp_path, build, more):
    session = build()
    session.lines.insert(1, {"type": "not-invented-yet", **more})
    report = feed.files(store, tmp_path, session)
    assert (report.entries, report.unknown) == (len(session.lines), 1)
    assert [(n.line, "not-invented-yet" in n.what) for n in report.notices] == [(2, True)]
    assert feed.totals(store).model_calls == 1


def test_a_codex_item_of_a_new_type_is_named(store, tmp_path):
    report = feed.files(store, tmp_path, codex().item("not_invented_yet").item("ghost_snapshot"))
    assert [notice.what for notice in report.notices] == ["unknown type of item: not_invented_yet"]


@pytest.mark.parametrize(
    ("build", "old", "new"),
    [
        (claude_code, b'"usage"', b'"spent"'),
        (claude_code, b'_tokens"', b'Tokens"'),
        (codex, b'"token_count"', b'"token_tally"'),
        (codex, b'"info"', b'"counts"'),
        (codex, b'_tokens"', b'Tokens"'),
        (codex_with_records, b'"usage"', b'"spent"'),
        (codex_with_records, b'_tokens"', b'Tokens"'),
        (gemini_cli, b'"tokens"', b'"usage"'),
        (gemini_cli, json.dumps(gemini_chats.tokens(), separators=(",", ":")).encode(), b'{"n":1}'),
    ],
)
def test_a_reply_whose_usage_has_moved_is_a_call_of_unknown_cost(store, tmp_path, build, old, new):
    load(store, build().write(tmp_path), old, new)
    tree = store.show("last")
    for totals in (feed.totals(store), tree.session):
        assert (totals.model_calls, totals.unpriced_calls, totals.partial_calls) == (1, 1, 1)
        assert (totals.tokens.total, totals.cost_usd) == (None, None)
    assert [each.cost_usd for each in tree.activities] == [None, None]


def test_a_claude_code_reply_of_a_new_shape_is_named(store, tmp_path):
    path = claude_code().write(tmp_path)
    assert load(store, path, b'"message": {"id"', b'"response": {"id"').unknown == 1


@pytest.mark.parametrize(
    "order", ["rc rc", "cr cr", "r r", "c rc", "rc c", "r c", "rcc cr", "ec ec", "ce ce"]
)
def test_codex_counts_once_by_a_record_a_counter_or_both(store, tmp_path, order):
    """Each word is one turn's response, as another version may have written it."""
    rollout = Rollout()
    for number, word in enumerate(order.split(), 1):
        rollout.begin(1 + number).answer(f"Answer {number}.")
        for letter in word:
            if letter == "c":
                rollout.counter(100 * number, 100)
            else:
                rollout.record(f"r{number}", tokens(100) if letter == "r" else {"new_name": 100})
        rollout.event("task_complete")
    feed.files(store, tmp_path, rollout)
    totals = feed.totals(store)
    assert (totals.model_calls, totals.tokens.total, totals.partial_calls) == (2, 200, 0)
    assert [each.summary for each in store.show("last").activities[1::2]] == [
        "Answer 1.",
        "Answer 2.",
    ]


def test_a_compaction_that_only_has_a_record_counts_once(store, tmp_path):
    rollout = Rollout().begin(2).answer().record("r1", tokens(100)).counter(100, 100)
    rollout.record("r2", tokens(70)).add("compacted", compaction_response_id="r2").counter(100, 0)
    feed.files(store, tmp_path, rollout.answer().record("r3", tokens(5)).counter(105, 5))
    assert (feed.totals(store).model_calls, feed.totals(store).tokens.total) == (3, 175)


def test_both_of_geminis_formats_for_one_session_count_once(store, tmp_path):
    chat = gemini_cli()
    chat.write_document(tmp_path)
    chat.reply("More.").write(tmp_path)
    assert importing.import_files(store, [tmp_path]).files == 2
    assert (feed.totals(store).model_calls, feed.totals(store).tokens.total) == (2, 230)


@pytest.mark.parametrize("old", [b'"projectHash"', b'"sessionId"'])
def test_a_gemini_chat_with_a_new_header_is_still_recorded(store, tmp_path, old):
    load(store, gemini_cli().write(tmp_path), old, b'"new"')
    assert feed.totals(store).tokens.total == 115


def test_a_gemini_document_of_a_new_shape_is_kept_and_named(store, tmp_path):
    report = load(store, gemini_cli().write_document(tmp_path), b'"messages"', b'"history"')
    assert (report.entries, report.unknown) == (1, 1)


def test_a_cursor_line_of_a_new_type_is_kept_and_named(store, tmp_path):
    (path := tmp_path / "agent-transcripts/s1/s1.jsonl").parent.mkdir(parents=True)
    said = [{"role": role, "message": {"content": "Hi."}} for role in ("user", "assistant")]
    path.write_bytes(encode([said[0], {"type": "not-invented-yet"}, said[1]]))
    assert load(store, path).unknown == 1
    assert (feed.totals(store).prompts, feed.totals(store).cost_usd) == (1, None)
