import pytest

from provevi.api import importing
from provevi.model.views import Filters
from tests import feed
from tests.transcripts import MODEL, Transcript, encode, tool_use, usage

CALL = f"model_call {MODEL}"


@pytest.fixture
def load(store, tmp_path):
    return lambda *transcripts: feed.files(store, tmp_path, *transcripts)


def test_a_turn_holds_its_calls_and_a_response_counts_once_for_all_its_lines(store, load):
    load(Transcript().turn())
    assert feed.outline(store) == ["turn prompt", f"  {CALL}", "  tool_call Bash", f"  {CALL}"]
    totals = feed.totals(store)
    assert (totals.prompts, totals.model_calls, totals.tool_calls) == (1, 2, 1)
    assert (totals.tokens.input_uncached, totals.tokens.output, totals.tokens.total) == (20, 10, 30)
    assert totals.tokens.reasoning is None


def test_the_final_output_count_wins_even_in_a_later_import(store, load):
    transcript = Transcript()
    transcript.reply("So", id="m1", used=usage(output=2))
    load(transcript)
    transcript.reply("it is.", id="m1", used=usage(output=300))
    transcript.reply("Late copy.", id="m1", used=usage(output=1))
    load(transcript)
    assert (feed.totals(store).model_calls, feed.totals(store).tokens.output) == (1, 300)


def test_the_barest_lines_count(store, tmp_path):
    line = {"type": "assistant", "message": {"id": "m1", "usage": {"input_tokens": 10}}}
    (tmp_path / "bare.jsonl").write_bytes(encode([line, line]))
    importing.import_files(store, [tmp_path])
    (row,) = store.usage().rows
    assert (row.key, row.model_calls, row.tokens.total, row.cost_usd) == ("undated", 1, 10, None)
    assert row.tokens.output is None


def test_fields_of_a_new_type_dont_cost_the_call(store, load):
    transcript = Transcript()
    transcript.reply({"type": "future", "text": {"a": 1}}, version=2, timestamp=17)
    assert load(transcript).unreadable == 0
    assert (feed.totals(store).model_calls, feed.totals(store).tokens.total) == (1, 15)


def test_work_after_a_local_command_stays_with_its_prompt(store, load):
    transcript = Transcript()
    transcript.prompt("Review it.")
    for content in ("<command-name>/login</command-name>", "<local-command-stdout>Done"):
        transcript.add("system", subtype="local_command", content=content)
    transcript.reply("Fine.")
    load(transcript)
    assert feed.outline(store) == ["turn prompt", f"  {CALL}", "turn command"]


def test_a_request_id_that_a_gateway_repeats_joins_nothing(store, load):
    transcript = Transcript()
    transcript.reply("One.", requestId="req_same")
    transcript.reply("Two.", requestId="req_same")
    load(transcript)
    assert feed.totals(store).model_calls == 2


def test_an_advisor_step_is_a_call_of_its_own(store, load):
    steps = [
        {"type": "message", "input_tokens": 5},
        {"type": "advisor_message", "model": "claude-opus-4-5", "input_tokens": 70},
    ]
    transcript = Transcript()
    transcript.reply("A", "B", used={"input_tokens": 5, "iterations": steps})
    load(transcript)
    rows = store.usage(by="model").rows
    assert {r.key: r.tokens.total for r in rows} == {MODEL: 5, "claude-opus-4-5": 70}


@pytest.mark.parametrize(
    ("content", "fields", "turns"),
    [
        ("Fix it.", {}, ["prompt"]),
        ("/etc/hosts is wrong", {"promptSource": "sdk"}, ["prompt"]),
        ([{"type": "image"}], {}, ["prompt"]),
        ("<command-name>/clear</command-name>", {}, ["command"]),
        ("<command-message>x</command-message>", {"promptSource": "typed"}, ["command"]),
        ("<bash-input>ls</bash-input>", {}, ["shell"]),
        ("<task-notification>done</task-notification> Read it.", {}, ["notice"]),
        ("<system-reminder>Be brief.</system-reminder>", {}, ["notice"]),
        ("<system-reminder>Be brief.</system-reminder> Fix <b>", {}, ["prompt"]),
        ("A task has ended.", {"promptSource": "system"}, ["notice"]),
        ("Caveat: these are local.", {"isMeta": True}, []),
        ("What came before.", {"isCompactSummary": True}, []),
        ("[Request interrupted by user]", {}, []),
    ],
)
def test_only_what_a_person_sent_is_a_prompt(store, load, content, fields, turns):
    transcript = Transcript()
    transcript.user(content, **fields)
    transcript.reply("Yes.")
    load(transcript)
    assert [a.name for a in store.show("s1").activities if a.kind == "turn"] == turns
    assert feed.totals(store).prompts == turns.count("prompt")


def test_the_title_is_the_users_then_the_agents_then_the_first_prompt(store, load):
    transcript = Transcript()
    transcript.user("<command-name>/model</command-name>")
    transcript.user([{"type": "text", "text": t} for t in ("<ide_opened_file>a", "Fix\nit.")])
    titles = []
    for line in ({}, {"aiTitle": "A fix"}, {"customTitle": "Mine"}, {"aiTitle": "Later"}):
        if line:
            transcript.add("ai-title" if "aiTitle" in line else "custom-title", **line)
        load(transcript)
        titles.append(store.show("s1").session.title)
    assert titles == ["Fix it.", "A fix", "Mine", "Mine"]


def test_failed_cut_and_unanswered_calls_are_incomplete(store, load):
    transcript = Transcript()
    transcript.prompt("Hello?")
    transcript.add("api-request", id="a", params={"model": MODEL})
    transcript.add("system", subtype="api_error", error={"status": 429, "requestId": "req_a"})
    transcript.add("api-request", id="b", params={"model": MODEL})
    transcript.reply("API Error", model="<synthetic>", isApiErrorMessage=True)
    transcript.prompt("Again.")
    transcript.add("api-request", id="c", params={"model": MODEL})
    transcript.reply("Well", requestRef="c", isAbortedMidStream=True)
    transcript.user("[Request interrupted by user]")
    transcript.prompt("Once more.")
    transcript.add("api-request", id="d", params={"model": MODEL})
    load(transcript)
    assert feed.outline(store) == [
        "turn prompt [error]",
        f"  {CALL} [error]",
        f"  {CALL} [error]",
        "turn prompt [interrupted]",
        f"  {CALL} [interrupted]",
        "turn prompt [unfinished]",
        f"  {CALL} [unfinished]",
    ]
    totals = feed.totals(store)
    assert (totals.model_calls, totals.incomplete_calls, totals.tokens.total) == (0, 4, 0)
    assert store.show("s1").activities[4].tokens.total == 15


def test_each_fate_of_a_tool_call_and_no_invented_end(store, load):
    transcript = Transcript()
    transcript.prompt("Try things.")
    transcript.reply(*map(tool_use, "abcde"))
    transcript.result("a", "fine")
    transcript.result("b", "Exit code 3", error=True)
    transcript.result("c", "No.", error=True, toolDenialKind="permission-rule")
    transcript.result("d", "Cut.", error=True, toolCallEnded="end_unknown")
    load(transcript)
    calls = [a for a in store.show("s1").activities if a.kind == "tool_call"]
    assert [a.status for a in calls] == ["ok", "error", "denied", "unfinished", "unfinished"]
    assert [a.ended_at is None for a in calls] == [False, False, False, True, True]


@pytest.mark.parametrize("link", ["meta", "result"])
def test_a_subagent_nests_under_the_call_that_started_it(store, load, tmp_path, link):
    parent = Transcript()
    parent.prompt("Delegate.")
    parent.reply(tool_use("t1", "Agent", description="Count"))
    child = Transcript(agent_id="a1", start=parent.clock).turn("Count the files.")
    summed = {"agentId": "a1", "usage": usage(999)} if link == "result" else {}
    parent.result("t1", "One.", toolUseResult=summed)
    meta = '{"agentType": "Explore"%s}' % (', "toolUseId": "t1"' * (link == "meta"))
    child.write(tmp_path).with_suffix(".meta.json").write_text(meta)
    parent.write(tmp_path)
    importing.import_files(store, [tmp_path])
    assert feed.outline(store)[2:6] == [
        "  tool_call Agent",
        "    subagent Explore",
        f"      {CALL}",
        "      tool_call Bash",
    ]
    totals = feed.totals(store)
    assert (totals.sessions, totals.prompts, totals.subagents, totals.tokens.total) == (1, 1, 1, 45)
    rows = store.usage(by="subagent").rows
    assert [(r.label, r.tokens.total) for r in rows] == [
        ("Explore: Count the files.", 30),
        (None, 15),
    ]


def test_inline_subagents_are_told_apart_by_their_chains(store, load):
    transcript = Transcript()
    transcript.prompt("Two at once.")
    transcript.reply(
        tool_use("t1", "Task", prompt="First"), tool_use("t2", "Task", prompt="Second")
    )
    tasks = [transcript.user(t, isSidechain=True, parentUuid=None) for t in ("Second", "First")]
    for task in tasks:
        transcript.reply(
            f"Did {task['message']['content']}", isSidechain=True, parentUuid=task["uuid"]
        )
    load(transcript)
    deep = [a.summary for a in store.show("s1").activities if a.depth > 1]
    assert deep == ["First", "Did First", "Second", "Did Second"]


def test_a_subagents_lines_repeated_as_progress_count_once(store, load):
    parent, child = Transcript(), Transcript(agent_id="a1").turn()
    parent.reply(tool_use("t1", "Task"))
    for line in child.lines:
        data = {"type": "agent_progress", "agentId": "a1", "message": line}
        parent.add("progress", data=data, parentToolUseID="t1")
    load(parent)
    alone = feed.totals(store)
    load(child)
    assert feed.totals(store) == alone
    assert (alone.model_calls, alone.tool_calls, alone.subagents) == (3, 2, 1)


def test_compaction_has_its_call_from_the_side_file(store, tmp_path):
    main = Transcript().turn()
    side = Transcript(agent_id="model-calls", start=main.clock)
    side.add("attachment", attachment={"type": "model_call", "sent": {"model": MODEL}})
    came = {"requestId": "req_c", "stop_reason": "end_turn", "usage": usage(100)}
    side.add("attachment", attachment={"type": "model_call", "came": came})
    main.add("system", subtype="compact_boundary", compactMetadata={"preTokens": 900})
    main.user("The summary.", isCompactSummary=True)
    main.write(tmp_path)
    (folder := tmp_path / "s1/subagents/model-calls").mkdir(parents=True)
    (folder / "calls.jsonl.record").write_bytes(encode(side.lines))
    importing.import_files(store, [tmp_path])
    totals = feed.totals(store)
    assert (totals.model_calls, totals.subagents, totals.tokens.input_uncached) == (3, 0, 120)
    (event,) = [a for a in store.show("s1").activities if a.kind == "event"]
    assert (event.name, event.details) == ("compaction", {"tokens_before": 900})


def test_a_large_output_in_its_own_file_belongs_to_its_call(store, tmp_path):
    transcript = Transcript()
    transcript.reply(tool_use("t1"))
    saved = {"persistedOutputPath": "C:\\Users\\a\\.claude\\p\\s1\\tool-results\\b1.txt"}
    transcript.result("t1", "The start", toolUseResult=saved)
    transcript.write(tmp_path)
    (tmp_path / "s1/tool-results").mkdir(parents=True)
    (tmp_path / "s1/tool-results/b1.txt").write_text("The start, and the very end")
    importing.import_files(store, [tmp_path])
    call = store.show("s1", content=True).activities[1]
    assert call.content == {"input": '{"command":"ls"}', "output": "The start, and the very end"}
    assert [hit.activity for hit in feed.search(store, "very end").hits] == [call.id]


@pytest.mark.parametrize("fork_first", [False, True])
@pytest.mark.parametrize("stated", [False, True])
def test_a_fork_adds_only_its_own_work(store, load, fork_first, stated):
    parent = Transcript("zz").turn()
    fork = parent.fork("aa").turn("Another way.")
    if stated:  # Then the parent may even go on later than the fork.
        fork.lines[1]["requestSessionId"] = "zz"
        parent.clock = fork.clock
        parent.user("<command-name>/exit</command-name>", promptId="last")
    for transcript in (fork, parent) if fork_first else (parent, fork):
        load(transcript)
    found = {s.id: (s.prompts, s.model_calls, s.title) for s in store.sessions().sessions}
    assert found == {"zz": (1, 2, "List the files."), "aa": (1, 2, "Another way.")}
    assert [a.inherited_from for a in store.show("aa").activities] == ["zz"] * 4 + [None] * 4
    assert [hit.session for hit in feed.search(store, "List the files").hits] == ["zz"]
    assert [hit.session for hit in feed.search(store, "List", Filters(session="aa")).hits] == ["aa"]
