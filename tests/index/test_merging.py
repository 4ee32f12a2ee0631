"""However the sources interleave and the batches fall, the index is the same."""

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from provevi import database
from provevi.api import importing
from provevi.api.store import Store
from provevi.errors import ProveviError
from provevi.home import Home
from provevi.index import health, texts
from provevi.model.records import parse
from tests import feed
from tests.transcripts import MODEL, START, Transcript, encode, hook, otlp_logs, tool_use

JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text(max_size=2), inner),
    max_leaves=3,
)


def family():
    parent = Transcript("mm").turn()
    parent.prompt("Delegate.", id="p2")
    parent.add("api-request", id="r1", params={"model": MODEL})
    parent.reply(tool_use("t1", "Agent"), id="m1", requestRef="r1")
    child = Transcript("mm", agent_id="a" * 17, start=parent.clock).turn("Count.")
    parent.result("t1", "One.", toolUseResult={"agentId": child.agent_id, "status": "completed"})
    fork = parent.fork("zz").turn("Another way.")
    return [parent, child, fork, fork.fork("aa").turn("A third way.")]


def sources(folder):
    """For each source, the steps that deliver it piece by piece."""

    def grow(path, lines):
        return lambda store: (
            path.write_bytes(encode(lines)),
            importing.import_files(store, [path]),
        )

    found = [
        [grow(each.write(folder), each.lines[:end]) for end in (3, 8, None)] for each in family()
    ]
    at_ms = int(START.timestamp() * 1000) + 6000
    payloads = [
        hook("UserPromptSubmit", "mm", prompt_id="p2", prompt="Delegate."),
        hook("PreToolUse", "mm", prompt_id="p2", tool_use_id="t1", tool_name="Agent"),
    ]
    call = {"event.name": "api_request", "request_id": "req_m1", "input_tokens": 10}
    return [
        *found,
        [lambda store, payload=payload: feed.hook(store, payload, at_ms) for payload in payloads],
        [lambda store: feed.otlp(store, otlp_logs(call, session="mm", at=family()[0].clock))],
    ]


def answers(store):
    trees = msgspec.to_builtins([store.show(s.id, content=True) for s in store.sessions().sessions])
    for tree in trees:
        for activity in tree["activities"]:
            activity["entries"] = len(activity["entries"])  # Their numbers follow the order.
    return trees, store.usage(by="subagent"), feed.search(store, "o", limit=99)


@pytest.fixture
def expected(store, tmp_path):
    for steps in sources(tmp_path):
        for step in steps:
            step(store)
    assert {s.id: s.prompts for s in store.sessions().sessions} == {"mm": 2, "zz": 1, "aa": 1}
    return answers(store)


@settings(max_examples=25)
@given(rng=st.randoms(use_true_random=False))
def test_any_interleaving_and_a_rebuild_give_the_same(expected, tmp_path_factory, rng):
    folder = tmp_path_factory.mktemp("order")
    with Store(Home(folder / "store")) as store:
        waiting = sources(folder)
        while waiting := [steps for steps in waiting if steps]:
            rng.choice(waiting).pop(0)(store)
        assert answers(store) == expected
        importing.reindex(store)
        assert answers(store) == expected


def test_batches_of_one_entry_give_the_same(expected, store, monkeypatch):
    monkeypatch.setattr("provevi.ledger.reading.PAGE_BYTES", 1)
    importing.reindex(store)
    assert answers(store) == expected


@pytest.mark.parametrize("fault", ["deleted", "overwritten", "torn", "outdated", "foreign"])
def test_the_index_mends_itself(expected, store, home, fault, monkeypatch):
    if fault == "outdated":
        monkeypatch.setattr("provevi.index.index._BUILT", set())  # As in a new process.
        store.index.db.execute("UPDATE progress SET version = '0'; DELETE FROM rollups")
    if fault == "foreign":
        store.index.db.execute("UPDATE progress SET last_header = x'00'; DELETE FROM rollups")
    store.close()
    data = home.index.read_bytes()
    if fault == "deleted":
        home.index.unlink()
    if fault in ("overwritten", "torn"):
        kept = 0 if fault == "overwritten" else 4096 * 5
        home.index.write_bytes(data[:kept] + b"x" * (len(data) - kept))
    with Store(home) as again:
        assert answers(again) == expected


@pytest.mark.parametrize(
    "change",
    [
        "UPDATE progress SET version = CAST(x'f7' AS TEXT)",
        "UPDATE sessions SET name = CAST(x'f7' AS TEXT)",
        "UPDATE sessions SET state = x'c1'",
        "UPDATE activities SET claims = x'ffff'",
    ],
)
def test_the_index_mends_nonsense_in_a_well_formed_page(expected, store, change):
    store.index.db.execute(change)
    assert answers(store) == expected


def test_an_open_store_gives_way_to_another_version(expected, store):
    store.index.db.define("UPDATE progress SET version = 'other'; DELETE FROM rollups")
    with pytest.raises(ProveviError, match="Another version"):
        answers(store)


def test_half_a_character_is_mended_and_all_else_is_kept():
    text = rb'["\ud83d", "\ude00\ud83d\ude00", "\\ud83d\\\ude00"]'
    assert parse(msgspec.json.Decoder(), text) == ["\ufffd", "\ufffd😀", "\\ud83d\\\ufffd"]


def test_queries_stay_right_beside_rebuilds(expected, store, cli):
    totals = feed.totals(store)
    for process in [cli.start("reindex") for _ in range(4)]:
        while process.poll() is None:
            assert feed.totals(store) == totals
        assert (process.communicate()[1], process.returncode) == (b"", 0)


@pytest.mark.parametrize(
    ("table", "column"), [("activities", "claims"), ("sessions", "state"), ("sources", "reader")]
)
def test_damage_that_a_new_entry_meets_is_mended(store, tmp_path, table, column):
    transcript = Transcript()
    transcript.prompt("Go.")
    transcript.reply(tool_use("t1"))
    feed.files(store, tmp_path, transcript)
    store.refresh()
    with database.writing(store.index.db):
        store.index.db.execute(f"UPDATE {table} SET {column} = ?", (b"\xc1 nonsense",))

    transcript.result("t1", "ok")
    transcript.reply("Done.")
    feed.files(store, tmp_path, transcript)

    assert feed.outline(store)[2] == "  tool_call Bash"
    assert (feed.totals(store).model_calls, health.problems(store.index.db)) == (2, (0, 0, []))


@pytest.mark.parametrize("error", [ZeroDivisionError, msgspec.DecodeError])
def test_an_entry_that_cant_be_merged_costs_no_other(store, tmp_path, monkeypatch, error):
    def plain(field, text, real=texts.plain):
        if text == "poison":
            raise error
        return real(field, text)

    monkeypatch.setattr(texts, "plain", plain)
    transcript = Transcript().turn(output="poison").turn()
    transcript.add("system", subtype="compact_boundary", compactMetadata={"preTokens": 2**64})
    feed.files(store, tmp_path, transcript)
    assert (feed.totals(store).model_calls, feed.totals(store).tool_calls) == (4, 2)
    (notice,) = health.problems(store.index.db)[2]
    assert (notice.seq, notice.what) == (3, f"merging failed with {error.__name__}")


@settings(max_examples=40)
@given(st.data())
def test_no_value_in_any_field_breaks_the_index_or_a_query(tmp_path_factory, data):
    folder, transcript = tmp_path_factory.mktemp("odd"), family()[0]
    for line in transcript.lines[1:]:
        holder = data.draw(st.sampled_from([line, line.get("message", line)]))
        holder[data.draw(st.sampled_from(sorted(holder)))] = data.draw(JSON)
    with Store(Home(folder / "store")) as store:
        report = feed.files(store, folder, transcript)
        answers(store)
        assert b"".join(store.spans())
    assert report.entries == len(transcript.lines)
    assert not [notice for notice in report.notices if "reader failed" in notice.what]
