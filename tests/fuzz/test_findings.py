"""One test for each kind of fault that malformed input has shown."""

import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from provevi import config, limits
from provevi.agents.codex.settings import places
from provevi.agents.registry import ADAPTERS
from provevi.api import importing
from provevi.api.erasing import secret
from provevi.capture import intake
from provevi.capture.hooks import Firing
from provevi.capture.spool import Delivery
from provevi.errors import WrongCall
from provevi.ledger.note import InvalidNote, Verifier
from provevi.model import json_size
from provevi.model.edits import Edit
from provevi.model.records import Origin, Record
from tests import feed
from tests.fuzz import records, scenes
from tests.genai import program
from tests.rollouts import Rollout
from tests.transcripts import MODEL, Transcript, hook, tool_use


@pytest.mark.parametrize("at_ms", [-1, 10**15, 2**63, 10**30])
def test_an_event_at_a_time_that_no_date_can_hold_is_still_read(store, at_ms):
    feed.hook(store, hook("UserPromptSubmit", prompt="Go."), at_ms)
    feed.hook(store, hook("Stop", last_assistant_message=[]), at_ms)

    records.question(store)
    assert store.show("s1").session.title == "Go."


@pytest.mark.parametrize("full", [1, 2**63])
def test_a_hook_message_with_impossible_sizes_is_refused(full):
    with pytest.raises(ValueError, match="sizes"):
        Firing.from_message(b"ab\x001\x001\0%d\x002\0codex\0/hook.py\0{}" % full)


@pytest.mark.parametrize("agent", ADAPTERS)
def test_a_format_of_a_later_version_is_kept_as_unknown(store, agent):
    record = Record(Origin(agent, "file", "hologram", "s1", "s1"), b"{}")
    intake.deliver(store.ledger, Delivery(bytes(16), [record]), 0)

    unreadable, unknown, (notice,) = importing.unread_entries(store)
    assert (unreadable, unknown, notice.what) == (0, 1, "unknown format: hologram")


def session_file(agent, folder):
    return scenes.RECORDINGS[agent](folder)[0][0].path


@pytest.mark.parametrize(
    ("agent", "line"),
    [
        ("antigravity", {"type": "PLANNER_RESPONSE", "step_index": 2**64}),
        ("codex", {"type": "session_meta", "payload": {"subagent_history_start_ordinal": 2**64}}),
    ],
)
def test_a_position_that_a_reader_could_not_save_is_named(store, tmp_path, agent, line):
    with (path := session_file(agent, tmp_path)).open("a") as file:
        print(json.dumps(line), file=file)

    (notice,) = importing.import_files(store, [path]).notices
    assert notice.what.startswith("Expected `int` <= ")


@pytest.mark.parametrize("spell", [float, str])
@pytest.mark.parametrize("agent", ["antigravity", "claude-code", "codex", "gemini-cli"])
def test_a_count_may_be_written_with_a_point_or_in_quotes(store, tmp_path, agent, spell):
    with records.scratch_store(tmp_path) as clean:
        importing.import_files(clean, [path := session_file(agent, tmp_path)])
        expected = feed.totals(clean)
    lines = [json.loads(line, parse_int=spell) for line in path.read_bytes().splitlines()]
    path.write_text("".join(json.dumps(line) + "\n" for line in lines))

    assert importing.import_files(store, [path]).notices == []
    assert feed.totals(store) == expected and expected.tokens.total


def test_an_agents_own_total_may_be_written_in_quotes(store, tmp_path):
    used = {MODEL: {"inputTokens": "20", "outputTokens": 10.0}}
    (talk := Transcript().turn()).lines.append({"type": "cost-state", "modelUsage": used})
    assert feed.files(store, tmp_path, talk).notices == []


@pytest.mark.parametrize(("code", "status"), [("0", "ok"), (0.0, "ok"), ("2", "error")])
def test_an_exit_code_may_be_written_with_a_point_or_in_quotes(store, tmp_path, code, status):
    (rollout := Rollout()).begin(1)
    rollout.completed("CommandExecution", id="exec-1", command=["true"], exit_code=code)
    feed.files(store, tmp_path, rollout)

    calls = [each for each in store.show(rollout.id).activities if each.kind == "tool_call"]
    assert [each.status for each in calls] == [status]


@pytest.mark.parametrize("depth", [limits.RECORD_DEPTH, limits.RECORD_DEPTH + 1, 970])
def test_whether_a_deep_record_is_read_depends_only_on_its_depth(store, tmp_path, depth):
    (talk := Transcript().turn()).reply(tool_use("t1", command="DEEP"))
    path, inner = talk.write(tmp_path), depth - 5
    path.write_bytes(path.read_bytes().replace(b'"DEEP"', b"[" * inner + b"]" * inner))

    said = [each.what for each in importing.import_files(store, [path]).notices]

    assert said == ["it is nested more than 500 deep"] * (depth > limits.RECORD_DEPTH)
    records.question(store)


def test_a_chain_past_the_deepest_level_keeps_its_order_and_its_total(store):
    spans, count = [program.agent()], limits.TREE_DEPTH + 20
    for number in range(count):
        spans += [program.chat(spans[-1], model=f"m{number}"), program.agent(spans[-1])]
    program.send(store, *spans)

    found = store.show(program.TRACE).activities
    depths = {None: -1} | {each.id: each.depth for each in found}
    assert all(each.depth == depths[each.parent] + 1 for each in found)
    assert max(depths.values()) == limits.TREE_DEPTH
    calls = [each.name for each in found if each.kind == "model_call"]
    assert (calls, found[0].tokens.total) == ([f"m{n}" for n in range(count)], 15 * count)


def test_deep_json_in_one_argument_costs_no_other():
    given = {"TargetFile": '"a.py"', "CodeContent": '"new"', "Description": "[" * 5000}
    assert ADAPTERS["antigravity"].edits("write_to_file", given) == [Edit("a.py", None, "new")]


def test_no_secret_at_the_end_of_a_long_file_is_passed_over(store, tmp_path):
    (path := tmp_path / "secrets").write_text("swordfish\n" * 110_000 + "open sesame\n")
    with pytest.raises(WrongCall, match="over 1,000,000 characters"):
        secret.in_file(store, path, "They leaked")


@given(st.text('\\"[]{}a', max_size=20), st.integers(1, 9))
def test_brackets_in_a_text_are_no_nesting(text, part_bytes):
    data = json.dumps([text, {text: [text]}, [], [text]]).encode()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(json_size, "MIB", part_bytes)
        assert (json_size.nests_over(data, 2), json_size.nests_over(data, 3)) == (True, False)


def test_a_key_whose_name_is_no_text_is_refused():
    with pytest.raises(InvalidNote):
        Verifier.from_text("\udca6+00000000+AQ" + "A" * 42)


def test_of_several_unknown_keys_the_same_one_is_always_named(tmp_path):
    (path := tmp_path / "hooks.json").write_text(json.dumps(dict.fromkeys("zyxwvutsa")))
    assert places.why_dropped(path) == "it has the unknown key a"


@pytest.mark.parametrize("depth", [limits.CONFIG_DEPTH, limits.CONFIG_DEPTH + 1, 1500])
@pytest.mark.parametrize(
    "nest",
    [
        lambda n: "a" + ".a" * n + " = 1",
        lambda n: "a" + ' . "a.b"' * n + " = 1",
        lambda n: "a = " + "{a = " * n + "1" + "}" * n,
    ],
    ids=["dotted", "quoted", "inline"],
)
def test_a_deep_config_is_read_or_named(tmp_path, nest, depth):
    (path := tmp_path / "config.toml").write_text("[export.resource]\n" + nest(depth - 3))
    if depth > limits.CONFIG_DEPTH:
        with pytest.raises(config.ConfigError, match=r"config\.toml is nested more than 50 deep"):
            config.load(path)
    else:
        assert [*config.attributes(config.load(path).export.resource).values()] == ["1"]


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-be", "utf-32"])
@pytest.mark.parametrize("agent", ADAPTERS)
def test_a_session_file_in_wide_text_is_refused_and_not_stored(store, tmp_path, agent, encoding):
    path = session_file(agent, tmp_path)
    path = max(filter(Path.is_file, [path, *path.rglob("*.jsonl")]))
    path.write_text(path.read_text(), encoding)

    report = importing.import_files(store, [path])

    assert (report.failed, feed.records(store)) == (1, [])
    assert "UTF-8" in report.notices[0].what


def test_a_tools_output_in_wide_text_is_not_stored(store, tmp_path):
    (path := tmp_path / "s1/tool-results/out.txt").parent.mkdir(parents=True)
    path.write_bytes(wide := "swordfish".encode("utf-16-le"))
    importing.import_files(store, [path])

    (record,) = feed.records(store)
    assert wide not in record.data and record.origin.full_bytes == len(wide)
