from datetime import timedelta

import pytest
import zstandard

from provevi.api import importing, recording
from tests import feed
from tests.processes import eventually
from tests.rollouts import MODEL, Rollout, spawned_by, tokens, uuid7
from tests.transcripts import START, encode

CALL = f"model_call {MODEL}"
LATER = START + timedelta(days=3)


@pytest.fixture
def load(store, tmp_path):
    def one_by_one(*rollouts):
        for rollout in rollouts:
            report = feed.files(store, tmp_path, rollout)
            assert (report.files, report.notices) == (1, [])

    return one_by_one


def test_a_turn_in_code_mode(store, load):
    rollout = Rollout().begin(2).item("reasoning", summary=[{"text": "Look first."}])
    rollout.item("custom_tool_call", call_id="c1", name="exec", input="run()")
    rollout.record("r1", tokens(100, cached=60, output=7)).counter(100, 100)
    rollout.completed("CommandExecution", id="exec-1", command=["ls"], aggregated_output="app.py")
    rollout.completed("McpToolCall", id="exec-2", server="tickets", tool="find", status="failed")
    rollout.item("custom_tool_call_output", call_id="c1", output="Script completed")
    rollout.answer().record("r2")
    rollout.counter(110, 10, rate_limits={"primary": {"used_percent": 12.5}}).event("task_complete")
    load(rollout)
    assert feed.outline(store, "last") == [
        "turn prompt",
        f"  {CALL}",
        "  tool_call exec",
        "    tool_call exec_command",
        "    tool_call mcp__tickets__find [error]",
        f"  {CALL}",
    ]
    totals, activities = feed.totals(store), store.show("last", content=True).activities
    assert (totals.model_calls, totals.tool_calls, totals.nested_tool_calls) == (2, 1, 2)
    assert (totals.tokens.input_uncached, totals.tokens.cache_read) == (50, 60)
    assert activities[1].content == {"thinking": "Look first."}
    assert activities[4].details["mcp_server"] == "tickets"
    assert activities[5].details["rate_limit_primary_percent"] == 12.5
    assert [hit.name for hit in feed.search(store, "app.py").hits] == ["exec_command"]


def test_a_patch_is_summed_up_by_its_files(store, load):
    patch = "*** Begin Patch\n*** Add File: a.py\n+x\n*** Delete File: b.py\n*** End Patch"
    rollout = Rollout().begin(2)
    rollout.item("custom_tool_call", call_id="c1", name="apply_patch", input=patch)
    rollout.completed("FileChange", id="exec-1", changes={"/code/c.py": {"type": "delete"}})
    load(rollout)
    calls = (each for each in store.show("last").activities if each.kind == "tool_call")
    assert [call.summary for call in calls] == ["a.py, b.py", "/code/c.py"]


@pytest.mark.parametrize(
    ("counters", "calls", "total"),
    [
        ([(100, 100), (100, 100), (130, 30)], 2, 130),
        ([(900, 0), (950, 50)], 1, 50),
        ([(500, 500), (40, 40)], 2, 540),
        ([(100, 100), (100, 0)], 1, 100),
        ([(100, 100), (9000, 9000)], 2, 9100),
    ],
)
def test_a_response_is_a_change_in_the_running_total(store, load, counters, calls, total):
    rollout = Rollout().begin(2)
    for counter in counters:
        rollout.counter(*counter)
    load(rollout)
    assert (feed.totals(store).model_calls, feed.totals(store).tokens.total) == (calls, total)


def test_unrelated_sessions_with_the_same_counts_both_count(store, load):
    load(*(Rollout(number).begin(number + 1).counter(100, 100) for number in (1, 5)))
    assert feed.totals(store).tokens.total == 200


def test_a_fork_that_copies_nothing_doesnt_count_the_total_it_starts_from(store, load):
    fork = Rollout(history_base={"thread_id": "x"}).begin(2).counter(900, 300)
    load(fork.answer().record("r1"))
    assert feed.totals(store).tokens.total == 10


@pytest.mark.parametrize("child_first", [False, True])
@pytest.mark.parametrize("kind", ["fork", "subagent"])
def test_repeated_history_counts_once_and_stays_its_authors(store, load, kind, child_first):
    parent = Rollout(1).begin(2).item("web_search_call", action={"query": "median"})
    parent.counter(100, 100).item("function_call", call_id="c1", name="spawn_agent")
    parent.counter(250, 150).event("task_complete")
    meta = spawned_by(parent) if kind == "subagent" else {}
    child = Rollout(3, LATER, forked_from_id=parent.id, **meta).repeat(parent)
    child.begin(4, "Go on.").answer().counter(290, 40).event("task_complete")
    parent.event("collab_agent_spawn_end", call_id="c1", new_thread_id=child.id)
    load(*((child, parent) if child_first else (parent, child)))
    totals = feed.totals(store)
    assert (totals.model_calls, totals.tool_calls, totals.tokens.total) == (3, 2, 290)
    assert [row.tokens.total for row in store.usage().rows] == [250, 40]
    assert store.show(parent.id).activities[0].ended_at < LATER
    if kind == "fork":
        assert [(s.prompts, s.tokens.total) for s in store.sessions().sessions] == [
            (1, 40),
            (1, 250),
        ]
    else:
        assert (totals.sessions, totals.prompts, totals.subagents) == (1, 1, 1)
        assert feed.outline(store, "last")[-2:] == ["    subagent subagent", f"      {CALL}"]


def test_a_subagents_copy_is_skipped_where_ordinals_mark_it(store, load):
    parent = (
        Rollout(1).begin(2).item("function_call", call_id="c1", name="spawn_agent").record("r1")
    )
    meta = {"agent_role": "explorer", "subagent_history_start_ordinal": len(parent.lines) + 2}
    child = Rollout(3, LATER, **meta, **spawned_by(parent)).repeat(parent).event("turn_aborted")
    child.begin(4).answer().record("r2").event("task_complete")
    for ordinal, line in enumerate(child.lines):
        line["ordinal"] = ordinal
    parent.completed("SubAgentActivity", id="c1", kind="started", agent_thread_id=child.id)
    load(child, parent.event("task_complete"))
    assert feed.outline(store, "last") == [
        "turn prompt",
        f"  {CALL}",
        "  tool_call spawn_agent",
        "    subagent explorer",
        f"      {CALL}",
    ]


def test_the_reviewer_of_permissions_is_no_subagent_and_counts_once(store, load):
    main = Rollout(1).begin(2)
    main.event("raw_response_completed", response_id="r1", guardian={"model": MODEL})
    source = {"subagent": {"other": "guardian"}}
    load(main, Rollout(3, source=source, session_id=main.id).begin(4).answer().record("r1"))
    totals = feed.totals(store)
    assert (totals.sessions, totals.prompts, totals.subagents, totals.model_calls) == (1, 1, 0, 1)


def test_each_way_that_a_turn_ends(store, load):
    rollout = Rollout().begin(2).event("task_complete", error={"message": "Refused."})
    rollout.begin(3).answer("Wel").event("turn_aborted")
    rollout.event("task_started", turn_id=uuid7(4)).add("compacted", message="So far.")
    rollout.event("task_complete")
    rollout.begin(5).event("exited_review_mode").answer("No findings.").event("task_complete")
    rollout.begin(6).completed("UserMessage", content=[{"text": "And this."}])
    load(rollout.item("function_call", call_id="c1", name="shell").record("r1"))
    assert feed.outline(store, "last") == [
        "turn prompt [error]",
        "turn prompt [interrupted]",
        f"  {CALL} [interrupted]",
        "turn command",
        "  event compaction",
        "turn prompt",
        "  event review",
        "turn prompt",
        "turn prompt [unfinished]",
        f"  {CALL}",
        "  tool_call shell [unfinished]",
    ]


@pytest.mark.parametrize(
    ("output", "status"),
    [
        ("Chunk ID: a1\nWall time: 0 s\nProcess exited with code 0\nExit code: 1", "ok"),
        ("Chunk ID: a1\nWall time: 0 s\nProcess exited with code 3", "error"),
        ('{"output":"no","metadata":{"exit_code":2,"duration_seconds":0.1}}', "error"),
        ("apply_patch verification failed: no such line", "error"),
        ("Command blocked by PreToolUse hook: Policy", "denied"),
    ],
)
def test_an_outcome_that_only_the_output_tells(store, load, output, status):
    rollout = Rollout().item("function_call", call_id="c1", name="shell", arguments="not json")
    load(rollout.item("function_call_output", call_id="c1", output=output))
    assert store.show("last").activities[1].status == status


def test_a_version_with_no_turn_events_that_counts_before_it_writes(store, load):
    rollout = Rollout()
    for number in (1, 2):
        rollout.event("user_message", message="Again.").add("turn_context", model=MODEL)
        rollout.counter(100 * number, 100).answer(f"Answer {number}.")
    load(rollout)
    assert feed.outline(store, "last") == ["turn prompt", f"  {CALL}"] * 2
    assert [a.summary for a in store.show("last").activities[1::2]] == ["Answer 1.", "Answer 2."]


def test_the_first_format_has_no_envelope_usage_or_times(store, tmp_path):
    def user(text):
        return {"type": "message", "role": "user", "content": [{"text": text}]}

    lines = [
        {"id": uuid7(1), "timestamp": START.isoformat()},
        {"record_type": "state"},
        user("<environment_context><cwd>/code/app</cwd></environment_context>"),
        user("List them."),
        {"type": "function_call", "call_id": "c1", "name": "shell", "arguments": "{}"},
        {"type": "function_call_output", "call_id": "c1", "output": "app.py"},
        user("One.") | {"role": "assistant"},
    ]
    Rollout().write(tmp_path).write_bytes(encode(lines))
    assert importing.import_files(store, [tmp_path]).notices == []
    call = "  model_call unknown"
    assert feed.outline(store, "last") == ["turn prompt", call, "  tool_call shell", call]
    session = store.show("last").session
    assert (session.project, session.tokens.total, session.cost_usd) == ("/code/app", None, None)


def test_a_file_that_is_archived_compressed_and_resumed_is_recorded_once(store, user):
    recording.start(store.home)
    rollout = Rollout().begin(2).answer().record("r1")
    path = rollout.write(user / ".codex/sessions/2026/09/01")
    eventually(lambda: len(feed.records(store)) == len(rollout.lines))
    path.unlink()
    (archive := user / ".codex/archived_sessions").mkdir()
    cold = archive / f"{path.name}.zst"
    cold.write_bytes(zstandard.compress(encode(rollout.begin(3).answer().record("r2").lines)))
    eventually(lambda: feed.totals(store).model_calls == 2)
    cold.unlink()
    rollout.begin(4).answer().record("r3").write(path.parent)
    importing.import_files(store)
    assert (feed.totals(store).model_calls, len(feed.records(store))) == (3, len(rollout.lines))


def test_bad_input_is_named_and_costs_nothing_else(store, tmp_path):
    path = Rollout().begin(2).add("not_invented_yet", a=1).answer().record("r1").write(tmp_path)
    path.write_bytes(b'{"timest\n' + path.read_bytes())
    (tmp_path / "rollout-cold.jsonl.zst").write_bytes(b"not zstd")
    report = importing.import_files(store, [tmp_path])
    assert (report.unreadable, report.unknown, report.failed) == (1, 1, 1)
    assert "can't be unpacked" in report.notices[0].what
    assert feed.totals(store).model_calls == 1


@pytest.mark.parametrize("end", [b"", b"junk after the frame"])
def test_a_damaged_zstd_file_gives_what_it_has_and_is_named(store, tmp_path, end):
    first = Rollout().begin(2).answer().record("r1")
    frames = zstandard.compress(encode(first.lines))
    frames += end or zstandard.compress(encode(Rollout().begin(3).lines))[:-9]
    (tmp_path / "rollout-cold.jsonl.zst").write_bytes(frames)
    report = importing.import_files(store, [tmp_path])
    assert (report.entries, report.failed) == (len(first.lines), 1)


def test_an_excluded_folder_isnt_recorded_by_a_command_or_a_fork_either(store, tmp_path):
    store.home.config.write_text("[privacy]\nexclude = ['/code/top secret']")
    parent = Rollout(1, cwd="/code/top secret")
    visitor = Rollout(3).completed("CommandExecution", id="exec-1", cwd="file:///code/top%20secret")
    report = feed.files(store, tmp_path, parent, Rollout(2, forked_from_id=parent.id), visitor)
    assert (report.entries, report.excluded) == (0, 3)


@pytest.mark.parametrize("child_first", [False, True])
@pytest.mark.parametrize("kind", ["fork", "subagent"])
def test_repeated_history_counts_once_without_turn_ids_too(store, load, kind, child_first):
    parent = Rollout(1).event("user_message", message="One.").answer().counter(100, 100)
    meta = spawned_by(parent) if kind == "subagent" else {}
    child = Rollout(3, LATER, forked_from_id=parent.id, **meta).repeat(parent)
    child.event("user_message", message="Mine.").answer().counter(140, 40)
    parent.event("user_message", message="Two.").answer().counter(107, 7)
    load(*((child, parent) if child_first else (parent, child)))
    found = [(s.prompts, s.model_calls, s.tokens.total) for s in store.sessions().sessions]
    assert found == ([(1, 1, 40), (2, 2, 107)] if kind == "fork" else [(2, 3, 147)])


def test_a_subagent_of_a_fork_makes_no_session_of_the_original(store, load):
    original = Rollout(1).begin(2).answer().counter(100, 100)
    fork = Rollout(3, forked_from_id=original.id).repeat(original)
    load(fork, Rollout(5, **spawned_by(fork)).repeat(fork))
    assert [(s.id, s.tokens.total) for s in store.sessions().sessions] == [(fork.id, 100)]


def test_up_records_codex_without_registering(cli, user):
    Rollout().begin(2).answer().record("r1").write(user / ".codex/sessions")
    assert cli.json("up")["imported"]["files"] == 1
    assert uuid7(1)[:13] in cli("sessions", "--agent", "codex").stdout
    assert [path.name for path in (user / ".codex").iterdir()] == ["sessions"]
