import json
import os
import shutil

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from provevi import limits
from provevi.api import agents, evidence, importing
from provevi.api.store import Store
from provevi.api.verifying import verifying
from provevi.capture import chunks
from provevi.home import Home
from tests import feed
from tests.rollouts import Rollout
from tests.transcripts import Transcript, encode

LINES = Transcript().turn("Héllo\u2028設定").turn("Second.").lines
DATA = encode(LINES)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "s1.jsonl"


@pytest.fixture(params=["from the start", "from the cursor"])
def load(store, path, request, monkeypatch):
    """An import checks a small file from its start, and the recorder goes on from its cursor."""
    if request.param == "from the cursor":
        monkeypatch.setattr(importing, "THOROUGH_BYTES", 0)

    def write_and_import(data, to=path):
        to.parent.mkdir(exist_ok=True)
        to.write_bytes(data)
        return importing.import_files(store, [to])

    return write_and_import


def stored(store):
    return b"".join(data + b"\n" for _, data in evidence.log(store) if data)


def test_lines_are_kept_byte_for_byte_and_outlive_their_file(store, load, path):
    assert (load(DATA).entries, stored(store)) == (len(LINES), DATA)
    before = store.usage(), feed.search(store, "Second")
    path.unlink()
    assert importing.import_files(store, [path.parent]).entries == 0
    assert (store.usage(), feed.search(store, "Second")) == before


def test_an_unchanged_file_isnt_opened(store, load, path, monkeypatch):
    load(DATA)
    monkeypatch.delattr("provevi.capture.discovery.recognise")
    report = importing.import_files(store, [path])
    assert (report.files, report.entries) == (1, 0)


@settings(max_examples=30)
@given(
    st.lists(st.integers(0, len(DATA)), max_size=4), st.sampled_from([7, 900, 2**20]), st.booleans()
)
def test_a_file_cut_at_any_byte_and_then_completed_is_recorded_once(
    tmp_path_factory, monkeypatch, cuts, chunk, thorough
):
    monkeypatch.setattr(chunks, "CHUNK_BYTES", chunk)
    monkeypatch.setattr(importing, "THOROUGH_BYTES", 2**20 * thorough)
    folder = tmp_path_factory.mktemp("cut")
    with Store(Home(folder / "store")) as store:
        for cut in [*sorted(cuts), None]:
            (folder / "s1.jsonl").write_bytes(DATA[:cut])
            report = importing.import_files(store, [folder / "s1.jsonl"])
            assert report.failed == report.rewritten == report.unreadable == 0
        assert stored(store) == DATA
        assert [entry.line for entry, _ in evidence.log(store)] == list(range(1, len(LINES) + 1))


def test_a_half_written_line_is_reported_and_a_whole_one_needs_no_newline(load):
    report = load(DATA[:-20])
    assert (report.entries, report.waiting, report.notices[0].line) == (9, 1, 10)
    report = load(DATA[:-1])
    assert (report.entries, report.waiting) == (1, 0)


@pytest.mark.parametrize(
    "save",
    [
        lambda data: b"\xef\xbb\xbf" + data,
        lambda data: data.replace(b"\n", b"\r\n"),
        lambda data: b"\n" + data.replace(b"\n", b"\n \n"),
        lambda data: data.replace(b"Second", b"Second \\ud83d"),
        lambda data: data.replace(b"Second", b"Second \xff"),
    ],
)
def test_a_file_as_people_save_it_gives_the_same(store, load, save):
    assert load(save(DATA)).unreadable == 0
    assert (feed.totals(store).prompts, feed.totals(store).model_calls) == (2, 4)
    assert len(feed.search(store, "Second").hits) == 1
    assert json.loads(b"".join(store.spans(content="redact")))
    assert verifying.verify(store).ok


@pytest.mark.parametrize("at", [0, 5])
def test_bad_lines_are_kept_and_reported_and_cost_nothing_else(store, load, at):
    bad = [
        b"\0" * 300,
        b'{"type":"assi{"type":"user"}',
        b'{"type":"assistant","message":{"usage":{"input_tokens":-1}}}',
        b'{"type":"user","message":{"content":[{"input":%b}]}}' % (b"[" * 99_999 + b"]" * 99_999),
        b'{"type":"not-invented-yet","message":7}',
    ]
    data = encode(LINES[:at]) + b"\n".join(bad) + b"\n" + encode(LINES[at:])
    report = load(data)
    assert (report.unreadable, report.unknown) == (4, 1)
    assert [notice.line for notice in report.notices] == list(range(at + 1, at + 6))
    assert (stored(store), feed.totals(store).model_calls) == (data, 4)


@pytest.mark.parametrize("load", ["from the start"], indirect=True)
def test_a_line_of_fifty_megabytes_is_kept_whole(store, load):
    data = encode(Transcript().turn(output="some words " * 4_600_000 + "lastword").lines)
    assert load(data).unreadable == 0
    assert stored(store) == data
    assert feed.search(store, "lastword").hits[0].field == "output"


def test_a_line_past_the_limit_is_cut_and_says_so(store, load, monkeypatch):
    monkeypatch.setattr(limits, "RECORD_BYTES", 5000)
    monkeypatch.setattr(chunks, "CHUNK_BYTES", 100)
    report = load(encode(Transcript().turn(output="word " * 4000).lines))
    assert (report.entries, report.unreadable, report.notices[0].line) == (5, 1, 4)
    assert "kept only in part" in report.notices[0].what
    assert feed.totals(store).model_calls == 2


def test_moving_copying_or_touching_a_file_adds_nothing(store, load, path, tmp_path):
    load(encode(LINES[:6]))
    os.utime(path, (1, 1))
    assert importing.import_files(store, [path]).entries == 0
    path.unlink()
    assert load(DATA, tmp_path / "moved/s1.jsonl").entries == 4
    backup = tmp_path / "backup/s1.jsonl"
    for end in (2, 7, None):  # A copy that is behind, and catches up.
        report = load(encode(LINES[:end]), backup)
        assert (report.entries, report.rewritten) == (0, 0)
    assert stored(store) == DATA


def test_two_copies_in_one_import_are_recorded_once(store, tmp_path):
    Transcript().turn().write(tmp_path / "a")
    shutil.copytree(tmp_path / "a", tmp_path / "b")
    report = importing.import_files(store, [tmp_path])
    assert (report.files, report.entries) == (2, 5)


@pytest.mark.parametrize(
    ("rewrite", "new_lines"),
    [
        (lambda data: data.replace("Héllo".encode(), b"Edited"), 1),
        (lambda data: data.replace(b"Second", b"Edited and longer"), 1),
        (lambda data: data.partition(b"\n")[2], 0),
        (lambda data: b"\n".join(data.split(b"\n")[:3]) + b"\n", 0),
    ],
)
def test_a_rewrite_is_an_event_and_both_versions_stay(store, load, rewrite, new_lines):
    padding = encode([{"type": "mode", "mode": "x" * 9000}])
    load(DATA + padding)
    report = load(changed := rewrite(DATA + padding))
    assert (report.rewritten, report.entries) == (1, new_lines + 1)
    assert "event file_rewritten" in feed.outline(store)
    assert (feed.totals(store).prompts, feed.totals(store).model_calls) == (2, 4)
    assert len(feed.search(store, "Héllo").hits) == 1
    assert len(feed.search(store, "Edited").hits) == new_lines
    report = load(changed + encode([{"type": "mode"}]))
    assert (report.rewritten, report.entries) == (0, 1)


@pytest.mark.parametrize("load", ["from the start"], indirect=True)
def test_an_edit_far_behind_the_cursor_shows_although_the_file_has_also_grown(load):
    padding = encode([{"type": "mode", "mode": "x" * 9000}])
    load(DATA + padding)
    report = load(DATA.replace(b"Second", b"Edited") + padding + encode([{"type": "mode"}]))
    assert (report.rewritten, report.entries) == (1, 3)


@pytest.mark.parametrize("rules", [("", "patterns = ['Second']"), ("patterns = ['Second']", "")])
def test_a_change_of_patterns_makes_no_old_line_new(store, load, rules):
    reports = []
    for rule in rules:
        store.home.config.write_text(f"[privacy]\n{rule}")
        reports.append(load(DATA))
    assert (reports[1].entries, reports[1].rewritten) == (0, 0)


def test_lines_whose_bodies_are_gone_dont_come_back(store, load):
    load(encode(LINES[:5]))
    store.ledger.db.execute("DELETE FROM blocks")
    assert load(DATA).entries == 5


def test_files_are_found_at_any_depth_and_known_by_content(store, tmp_path, monkeypatch):
    project = tmp_path / "moved/projects/p"
    deep = project / "s1/subagents/workflows/w1"
    deep.mkdir(parents=True)
    (deep / "agent-a.jsonl").write_bytes(encode(Transcript(agent_id="a").turn().lines))
    (deep / "journal.jsonl").write_text('{"type": "started", "key": 1}\n')
    (project / "stream.jsonl").write_text(
        '{"type": "assistant", "message": {}, "session_id": "s"}\n'
    )
    (project / "empty.jsonl").touch()
    (project / "loop").symlink_to(tmp_path)
    (project / "linked").symlink_to(Transcript("s2").turn().write(tmp_path / "disk").parent)
    os.mkfifo(project / "pipe.jsonl")
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(tmp_path / "moved"))
    report = importing.import_files(store)
    assert (report.files, report.failed, report.searched[0]) == (2, 0, str(project.parent))
    assert (feed.totals(store).sessions, feed.totals(store).subagents) == (2, 1)


def test_codexs_files_are_found_in_a_moved_home(store, tmp_path, monkeypatch):
    monkeypatch.setenv("CODEX_HOME", str(tmp_path))
    Rollout(1).begin(2).counter(100, 100).write(tmp_path / "sessions/2026/09/01")
    Rollout(3).begin(4).counter(30, 30).write(tmp_path / "archived_sessions")
    assert str(tmp_path / "archived_sessions") in importing.import_files(store).searched
    assert feed.totals(store).tokens.total == 130


def test_a_line_whose_parent_is_missing_keeps_its_place(store, load):
    load(encode(line | {"parentUuid": "gone"} for line in LINES))
    turns = [each.id for each in store.show("s1").activities if each.kind == "turn"]
    calls = [each.parent for each in store.show("s1").activities if each.kind == "model_call"]
    assert calls == [turns[0], turns[0], turns[1], turns[1]]


def test_each_route_says_when_it_last_delivered(store, load):
    load(DATA)
    (agent,) = (each for each in agents.reports(store) if each.id == "claude-code")
    assert [route.route for route in agent.routes if route.last_recorded_at] == ["file"]


def test_a_file_with_a_transcripts_name_and_place_is_kept_whatever_it_holds(store, user):
    path = user / ".claude/projects/p/0f0e0d0c-0b0a-4908-8706-050403020100.jsonl"
    path.parent.mkdir(parents=True)
    path.write_bytes(b'{"kind": "ne')
    assert importing.import_files(store).waiting == 1
    path.write_bytes(b'{"kind": "new"}\n' * 300 + DATA)
    report = importing.import_files(store)
    assert (report.entries, report.unknown, feed.totals(store).model_calls) == (310, 300, 4)


def test_a_named_file_that_is_no_session_file_fails_with_the_cause(load):
    report = load(b"Dear diary,\n")
    assert (report.files, report.failed) == (0, 1)
    assert "JSON Lines" in report.notices[0].what


@pytest.mark.parametrize("is_named", [True, False])
@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (DATA.decode().encode("utf-16"), "UTF-16"),
        (DATA.replace(b"\n", b"\r"), "CR alone"),
        ("\n".join(json.dumps(line, indent=2) for line in LINES).encode(), "`jq -c .`"),
        (json.dumps(LINES, indent="\t").encode(), "`jq -c '.[]'`"),
    ],
    ids=["wide", "carriage returns", "indented lines", "an indented array"],
)
def test_a_file_that_an_editor_has_reshaped_fails_with_the_cause(
    store, path, data, cause, is_named
):
    path.write_bytes(data)
    report = importing.import_files(store, [path if is_named else path.parent])
    assert (report.files, report.failed) == (0, is_named)  # In a folder it may be any file.
    assert cause in report.notices[0].what


def test_binary_output_keeps_only_its_length_and_a_hash(store, load, tmp_path):
    report = load(b"\x89PNG\0hidden", tmp_path / "tool-results/shot.png")
    assert report.entries == 1
    assert b"hidden" not in feed.everything_stored(store.home)
