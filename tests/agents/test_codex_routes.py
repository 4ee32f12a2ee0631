"""Codex's hooks, logs and trace bundles, alone and joined to its files."""

import json
import random
from datetime import timedelta

import pytest
import zstandard
from hypothesis import given, settings
from hypothesis import strategies as st

from provevi import losses
from provevi.api import evidence, importing
from provevi.api.store import Store
from provevi.home import Home
from provevi.index import health
from tests import feed
from tests.codex_scene import ROUTES, Scene, improvised, request
from tests.rollouts import tokens
from tests.transcripts import START

KEY = "ghp_" + "a1B2c3D4e5" * 3 + "f6G7h8"


def counted(store):
    totals = feed.totals(store)
    names = ("model_calls", "tool_calls", "prompts", "subagents", "incomplete_calls")
    found = {name: getattr(totals, name) for name in (*names, "nested_tool_calls")}
    return found | {"tokens": totals.tokens.total}


def activities(store, kind):
    return [each for each in store.show("last", content=True).activities if each.kind == kind]


@pytest.mark.parametrize("seed", range(8))
def test_the_routes_give_one_record_however_they_interleave(seed, store, tmp_path):
    chance = random.Random(seed)
    scene = improvised(chance)
    list(scene.interleave(store, tmp_path, chance, 12))
    assert counted(store) == scene.truth
    assert [session.id for session in store.sessions().sessions] == [scene.main.id]
    live = store.show("last"), store.usage(by="subagent"), feed.search(store, "Look")
    importing.reindex(store)
    assert (store.show("last"), store.usage(by="subagent"), feed.search(store, "Look")) == live
    assert health.problems(store.index.db) == (0, 0, [])
    assert len(list(evidence.log(store, scene.main.id))) == store.ledger.end()


@pytest.mark.parametrize(
    "routes", [("otlp",), ("otlp", "hook"), ("body", "otlp"), ("otlp", "file")]
)
def test_a_session_is_exact_without_all_its_routes(routes, store, tmp_path):
    scene = improvised(random.Random(5))
    scene.feed(store, tmp_path, *routes)
    assert scene.truth["subagents"]
    assert counted(store) == scene.truth
    assert feed.totals(store).sessions == 1


def test_with_hooks_alone_a_cell_is_known_by_its_calls(store, tmp_path):
    scene = Scene()
    scene.main.begin().prompt().respond().cell().respond().cell().respond().end()
    scene.feed(store, tmp_path, "hook")
    assert counted(store) == scene.truth
    calls = [(c.name, c.depth, "outer_calls" in c.gaps) for c in activities(store, "tool_call")]
    assert calls == [("exec", 1, True), ("exec_command", 2, False)] * 2


def test_calls_nest_and_a_denied_one_is_known_without_a_line_in_the_file(store, tmp_path):
    scene = Scene()
    scene.main.begin().prompt().respond().cell(decision="denied", asked=True)
    scene.main.spawn().respond().cell().end()
    scene.main.respond().end()
    scene.feed(store, tmp_path, "file", "hook", "otlp")
    assert feed.outline(store, "last") == [
        "turn prompt",
        "  event session_start",
        "  model_call gpt-5",
        "  tool_call exec",
        "    tool_call exec_command [denied]",
        "      event permission_request",
        "  tool_call spawn_agent",
        "    subagent subagent",
        "      model_call gpt-5",
        "      tool_call exec",
        "        tool_call exec_command",
        "  model_call gpt-5",
    ]


def test_the_title_call_is_paid_by_its_session_and_names_it(store, tmp_path):
    scene = Scene()
    scene.main.begin().prompt("Mend the build.")
    scene.title("Mend the build.")
    scene.main.respond().end()
    scene.feed(store, tmp_path, "otlp", "file")
    (session,) = store.sessions().sessions
    assert (session.title, session.model_calls, session.prompts) == ("Fix the build", 2, 1)
    assert activities(store, "model_call")[0].details["purpose"] == "title"


@pytest.mark.parametrize("seed", range(12))
def test_sessions_with_one_prompt_each_get_their_own_title_in_any_order(seed, store, tmp_path):
    chance = random.Random(seed)
    scenes = [Scene(start=START + timedelta(seconds=9 * n), first_id=100 * n + 1) for n in range(3)]
    queues = []
    for number, scene in enumerate(scenes):
        scene.main.begin().prompt()
        scene.title("Fix it.", f"Title {number}")
        scene.main.respond().end()
        queues += [scene.steps(store, tmp_path, route) for route in ("hook", "otlp")]
        queues += [[step] for step in scene.steps(store, tmp_path, "body")]
    while queues := [queue for queue in queues if queue]:
        queue = chance.choice(queues)
        for _ in range(min(len(queue), chance.randint(1, 12))):
            queue.pop(0)()
        if chance.random() < 0.7:
            store.refresh()

    def record():
        logs = [list(evidence.log(store, scene.main.id)) for scene in scenes]
        shown = [store.show(scene.main.id) for scene in scenes]
        return store.sessions(), shown, logs, feed.search(store, "Done")

    assert {each.id: (each.title, each.model_calls) for each in store.sessions().sessions} == {
        scene.main.id: (f"Title {number}", 2) for number, scene in enumerate(scenes)
    }
    live = record()
    assert sum(map(len, live[2])) == store.ledger.end()
    importing.reindex(store)
    assert record() == live


def test_a_title_call_moves_to_a_nearer_session_with_all_that_it_brought(store, tmp_path):
    early, late = Scene(), Scene(start=START + timedelta(seconds=5), first_id=100)
    early.main.begin().prompt().respond("Zebra.").end()
    late.main.begin().prompt()
    late.title("Fix it.")

    def record():
        session = early.main.id
        return store.show(session), list(evidence.log(store, session)), feed.search(store, "Zebra")

    early.feed(store, tmp_path)
    alone = record()
    late.steps(store, tmp_path, "body")[1]()
    assert feed.totals(store, session=early.main.id).model_calls == 2
    late.feed(store, tmp_path, "hook")
    assert record() == alone
    assert [hit.session for hit in feed.search(store, "Done").hits] == [late.main.id]


def test_a_title_call_without_its_session_is_still_counted(store, tmp_path):
    scene = Scene()
    scene.title("Fix it.")
    scene.feed(store, tmp_path, "otlp")
    assert [(each.title, each.model_calls) for each in store.sessions().sessions] == [
        ("Fix the build", 1)
    ]


@pytest.mark.parametrize("routes", [("otlp",), ROUTES])
def test_a_warm_up_is_no_model_call(routes, store, tmp_path):
    scene = Scene()
    scene.main.warm_up().begin().prompt().respond(over="websocket").warm_up()
    scene.main.respond(used=tokens(9000, 0, 0)).end()
    scene.feed(store, tmp_path, *routes)
    assert counted(store) == scene.truth
    assert [call.routes for call in activities(store, "model_call")] == [sorted(routes)] * 2


@pytest.mark.parametrize("answered", [True, False])
def test_no_subagent_nests_under_a_spawn_that_failed(answered, store, tmp_path):
    scene = Scene()
    scene.main.begin().prompt().respond().spawn(fails=True)
    if answered:  # Even a subagent that is quicker than its call's result finds that call.
        scene.main.respond()
    scene.main.spawn().respond().end()
    scene.hooks = [hook for hook in scene.hooks if not answered or b"PostToolUse" not in hook[0]]
    scene.feed(store, tmp_path, "hook")
    assert activities(store, "subagent")[0].parent == activities(store, "tool_call")[1].id


def test_a_reviewer_without_a_file_joins_the_session_that_it_reviews(store, tmp_path):
    scene = Scene()
    scene.main.begin().prompt().respond().end()
    reviewer = type(scene.main)(scene, hidden=True)
    asked = f"The following is the Codex agent history.\nReviewed Codex session id: {scene.main.id}"
    reviewer.log("user_prompt", prompt=asked)
    reviewer.respond()
    scene.feed(store, tmp_path, "hook", "otlp")
    assert (feed.totals(store).sessions, counted(store)) == (1, scene.truth)


@pytest.mark.parametrize("routes", [ROUTES, ("hook",), ("body", "file"), ("file", "hook")])
def test_each_attempt_counts_once_and_in_its_place(routes, store, tmp_path):
    scene = Scene()
    scene.main.begin().prompt().fail().respond().fail(said="Half an").end("error")
    scene.main.begin().prompt().fail("cancelled", said="Let me").end("interrupted")
    scene.feed(store, tmp_path, *routes)
    calls = activities(store, "model_call")
    assert [call.status for call in calls] == ["error", "ok", "error", "interrupted"]
    assert [call.details.get("error") for call in calls[:3]] == ["stream cut", None, "stream cut"]
    assert calls[0].ended_at <= calls[1].started_at
    assert [turn.status for turn in activities(store, "turn")] == ["error", "interrupted"]


def test_a_call_that_a_kill_cut_short_counts_once(store, tmp_path):
    scene = Scene()
    scene.main.begin().prompt().respond().request().file.answer("Half an")
    scene.feed(store, tmp_path)
    assert (feed.totals(store).model_calls, feed.totals(store).incomplete_calls) == (1, 1)


@pytest.mark.parametrize("routes", [("hook",), ("file",), ROUTES])
def test_a_blocked_prompt_is_none_and_one_typed_into_a_turn_is_one(routes, store, tmp_path):
    scene = Scene()
    scene.main.begin().prompt("No.", blocked=True).file.event("task_complete")
    scene.main.begin().prompt().respond().prompt("And this.").respond().end()
    scene.feed(store, tmp_path, *routes)
    assert counted(store) == scene.truth
    first, *turns = [(turn.name, turn.summary, turn.status) for turn in activities(store, "turn")]
    assert first == ("blocked", "No." if "hook" in routes else None, "denied")
    assert turns == [("prompt", "Fix it.", "ok"), ("prompt", "And this.", "ok")]


@pytest.mark.parametrize("unlogged", [0, 2])
def test_calls_with_equal_counts_are_neither_merged_nor_doubled(unlogged, store, tmp_path):
    scene = Scene()
    scene.main.begin().prompt()
    for number in range(4):
        scene.logs[:] = scene.logs if number != unlogged else []
        scene.main.respond(used=tokens(10, 0, 1))
    scene.feed(store, tmp_path, "otlp")
    assert feed.totals(store).model_calls == 4 - unlogged
    scene.feed(store, tmp_path, "file")
    assert feed.totals(store).model_calls == 4


@pytest.mark.parametrize("other", [None, "file", "hook", "body"])
def test_counts_that_come_again_later_or_in_another_thread_are_other_calls(other, store, tmp_path):
    scene, same = Scene(), tokens(100, 0, 5)
    scene.main.begin().prompt().respond(used=same).respond().respond(used=same)
    scene.main.spawn().respond(used=same).end()
    routes = sorted(filter(None, ("otlp", other)))
    scene.feed(store, tmp_path, *routes)
    assert counted(store) == scene.truth
    assert [call.routes for call in activities(store, "model_call")] == [routes] * 4


def test_a_prompt_that_only_stood_in_is_no_longer_found(store, tmp_path):
    scene = Scene()
    scene.main.begin().prompt("Find the zebra.").fail().end("error")
    for route in ("otlp", "file"):
        scene.feed(store, tmp_path, route)
        assert (len(feed.search(store, "zebra").hits), feed.totals(store).prompts) == (1, 1)


def test_a_session_waits_for_a_person_until_the_decision(store, tmp_path):
    scene = Scene()
    scene.main.begin().prompt().respond().cell(asked=True)
    states = []
    for payload, _ in scene.hooks:
        feed.hook(store, payload, feed.now_ms(), agent="codex")
        states.append(store.live_sessions()[0].state)
    assert states == ["idle", "working", "working", "working", "working", "blocked", "working"]


def test_notify_stands_in_for_a_turn_and_adds_none_to_a_file(store, tmp_path):
    scene = Scene()
    scene.main.begin().prompt().respond().end()
    notice = {"type": "agent-turn-complete", "thread-id": scene.main.id, "cwd": "/code/app"}
    notice |= {"turn-id": scene.main.turn, "input-messages": ["Fix it."]}
    feed.hook(store, json.dumps(notice).encode(), scene.tick(), agent="codex")
    assert (feed.totals(store).prompts, store.sessions().sessions[0].project) == (1, "/code/app")
    scene.feed(store, tmp_path, "otlp", "file")
    assert [turn.routes for turn in activities(store, "turn")] == [["file", "hook", "otlp"]]


def test_an_activity_says_what_it_lacks_until_a_route_has_it(store, tmp_path):
    scene, whole = Scene(), "line\n" * 100
    thread = scene.main.begin().prompt()
    thread.file.item("reasoning", summary=[], encrypted_content="b3BhcXVl")
    thread.respond().cell(output="a\n... 90 bytes omitted ...\nz", whole=whole).end()

    def lacking():
        return set(activities(store, "model_call")[0].gaps), set(
            activities(store, "tool_call")[1].gaps
        )

    scene.feed(store, tmp_path, "file")
    assert lacking() == ({"encrypted_reasoning", "request_body"}, {"approver", "output_cut"})
    scene.feed(store, tmp_path, "otlp", "body")
    assert lacking() == ({"encrypted_reasoning"}, set())
    assert activities(store, "tool_call")[1].content["output"] == whole


def test_the_commands_name_the_gaps(store, tmp_path, cli):
    scene = Scene()
    scene.main.begin().prompt().respond().end()
    scene.feed(store, tmp_path, "file")
    ((name, text),) = cli.json("show")["activities"][1]["gaps"].items()
    (codex,) = [agent for agent in cli.json("agents")["agents"] if agent["id"] == "codex"]
    assert (name, text) in zip(
        codex["routes"][0]["gap_names"], codex["routes"][0]["gaps"], strict=True
    )
    assert f"1 model call: {text}" in cli("show").stdout
    assert text in cli("agents").stdout


def test_spans_are_kept_and_make_no_activity(store):
    spans = [{"name": "handle_responses", "spanId": "01" * 8, "traceId": "02" * 16}]
    resource = {"attributes": [{"key": "service.name", "value": {"stringValue": "codex_exec"}}]}
    feed.otlp(
        store,
        {"resourceSpans": [{"resource": resource, "scopeSpans": [{"spans": spans}]}]},
        "traces",
    )
    assert [entry.agent for entry, _ in evidence.log(store)] == ["codex"]
    assert not store.sessions().sessions


def test_secrets_and_accounts_reach_the_store_on_no_route(store, home, tmp_path):
    scene = Scene()
    scene.main.begin().prompt(f"Use {KEY}").respond(prompt=KEY).cell(f"echo {KEY}", KEY).end()
    scene.main.log("turn_ttft", **{"user.email": "dev@example.com", "user.account_id": "acct-77"})
    scene.feed(store, tmp_path)
    stored = feed.everything_stored(home)
    assert not [text for text in (KEY, "dev@example.com", "acct-77") if text.encode() in stored]


@pytest.mark.parametrize("sharded", [True, False])
@pytest.mark.parametrize("folder", ["/code/private/app", "/code/app"])
def test_an_excluded_folder_is_recorded_on_no_route(folder, sharded, store, home, tmp_path):
    home.config.write_text('[privacy]\nexclude = ["/code/private"]\n')
    scene = Scene(folder)
    scene.main.begin().prompt().respond().spawn().respond().cell().end()
    scene.bundles[0].write(home.inbox("codex"), sharded)
    scene.feed(store, tmp_path, "hook", "otlp", "file")
    assert not list(home.inbox("codex").iterdir())
    if "private" in folder:
        assert store.ledger.end() == 0
    else:
        assert {tuple(call.routes) for call in activities(store, "model_call")} == {
            tuple(sorted(ROUTES))
        }


def test_an_open_bundle_is_followed_and_goes_when_it_is_closed(store, home):
    scene = Scene()
    scene.main.begin().prompt().respond().cell().respond()
    (bundle,) = scene.bundles
    folder, packer = (
        bundle.make_folder(home.inbox("codex")),
        zstandard.ZstdCompressor().compressobj(),
    )
    with (
        open(folder / "trace.jsonl", "w") as events,
        open(folder / "payloads/000001.zst", "wb") as shard,
    ):
        for frame in bundle.frames():
            for part in (frame[:15], frame[15:]):
                shard.write(packer.compress(part) + packer.flush(zstandard.COMPRESSOBJ_FLUSH_BLOCK))
                shard.flush()
                store.refresh()
        events.writelines(json.dumps(event) + "\n" for event in bundle.events)
        events.flush()
        assert feed.totals(store).tokens.total == scene.truth["tokens"]
        assert folder.exists()
        events.write('{"payload":{"type":"recording_completed"}}\n')
    store.refresh()
    assert not folder.exists()
    kept = [data for entry, data in evidence.log(store) if entry.name.startswith("raw_payload")]
    assert kept == bundle.payloads


def test_a_damaged_bundle_stays_and_gives_what_it_can(store, home, tmp_path):
    scene = Scene()
    scene.main.begin().prompt().respond()
    folder = scene.bundles[0].write(home.inbox("codex"))
    with open(folder / "payloads/000001.zst", "ab") as shard:
        shard.write(b"no frame")
    assert feed.totals(store).tokens.total == scene.truth["tokens"]
    store.refresh()
    assert folder.exists()
    assert len(losses.noted(home.path)) == 1


def test_a_bundle_with_a_file_for_each_payload_is_recorded_and_read(store, home, tmp_path):
    scene = Scene()
    scene.main.begin().prompt().respond(prompt=KEY).cell().cell().respond("Zebra.").end()
    scene.title("Fix it.")
    folder, _ = (bundle.write(home.inbox("codex"), sharded=False) for bundle in scene.bundles)
    last = folder / f"payloads/{len(scene.bundles[0].payloads)}.json"
    whole = last.read_bytes()
    with open(folder / "trace.jsonl", "a"):
        last.write_bytes(whole[:20])
        store.refresh()
        last.write_bytes(whole)
    scene.feed(store, tmp_path, "otlp")
    assert (counted(store), feed.totals(store).sessions) == (scene.truth, 1)
    assert activities(store, "model_call")[1].content["answer"] == "Zebra."
    kept = [entry for entry, _ in evidence.log(store) if "raw_payload" in str(entry.name)]
    assert len(kept) == sum(len(bundle.payloads) for bundle in scene.bundles)
    assert KEY.encode() not in feed.everything_stored(home)
    assert health.problems(store.index.db) == (0, 0, [])


@pytest.mark.parametrize(
    ("name", "data"),
    [
        ("payloads/000002.zst", zstandard.compress(b'{"framed": "by lines"}\n' * 2000)),
        ("payloads/000002.zst", zstandard.compress(bytes(100))),
        ("payloads/9.json", b'{"cut'),
        ("payloads/9.bin", b"new"),
        ("more/notes.jsonl", b"{}\n"),
    ],
    ids=["lines", "zeros", "cut", "unknown", "nested"],
)
def test_a_bundle_with_anything_unrecorded_stays_and_is_reported_once(name, data, store, home):
    scene = Scene()
    scene.main.begin().prompt().respond()
    folder = scene.bundles[0].write(home.inbox("codex"))
    (folder / name).parent.mkdir(exist_ok=True)
    (folder / name).write_bytes(data)
    assert feed.totals(store).tokens.total == scene.truth["tokens"]
    (loss,) = losses.noted(home.path)
    assert (folder / name).name in loss.what
    loss.path.unlink()
    store.refresh()
    assert ((folder / name).read_bytes(), losses.noted(home.path)) == (data, [])


def test_a_bundle_of_a_newer_version_is_recorded_and_reported(store, home):
    scene = Scene()
    scene.main.begin().prompt().respond()
    scene.bundles[0].write(home.inbox("codex"))
    folder = scene.bundles[0].make_folder(home.inbox("codex"), version=4)
    assert feed.totals(store).tokens.total == scene.truth["tokens"]
    (problem,) = health.problems(store.index.db)[2]
    assert (problem.what, folder.exists()) == ("unknown version of trace bundle: 4", False)


VALUES = st.sampled_from([None, "", "x", -1, 2**70, 1.5, True, [], ["x"], {}, {"type": 1}])


@settings(max_examples=30)
@given(st.data())
def test_no_value_in_any_field_breaks_a_reader_or_a_query(tmp_path_factory, data):
    folder, scene = tmp_path_factory.mktemp("odd"), Scene()
    scene.main.begin().prompt().fail().respond().cell(asked=True).spawn().respond().end()

    def spoil(holder):
        if data.draw(st.booleans()):
            holder[data.draw(st.sampled_from(sorted(holder)))] = data.draw(VALUES)
        return holder

    (bundle,) = scene.bundles
    bundle.payloads = [json.dumps(spoil(json.loads(body))).encode() for body in bundle.payloads]
    for event in bundle.events:
        spoil(event["payload"])
    scene.hooks = [(json.dumps(spoil(json.loads(body))).encode(), at) for body, at in scene.hooks]
    with Store(Home(folder / "store")) as store:
        feed.otlp(store, request(*map(spoil, scene.logs)))
        scene.feed(store, folder, "hook", "body")
        assert b"".join(store.spans())
        assert not [
            each for each in health.problems(store.index.db)[2] if "failed with" in each.what
        ]
