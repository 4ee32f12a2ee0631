"""What Claude Code's stream says, alone and beside its other routes."""

import json
from itertools import permutations

import pytest
from claude_agent_sdk._internal.message_parser import parse_message

from provevi.api import importing
from provevi.api.streaming import Recording
from tests import feed
from tests.streams.build import START_MS, claude, counts, init, partial, record, stored, stream_of
from tests.transcripts import MODEL, Transcript, hook, otlp_logs, tool_use, usage

AGENT = "claude-code"
TRUTH = (1, 2, 1, 0, 30, 700)


@pytest.fixture
def transcript():
    written = Transcript()
    written.prompt("List the files.", id="p1")
    written.reply("Looking.", tool_use("toolu_1"), id="1", used=usage(10, 300))
    written.result("toolu_1", "app.py")
    written.reply("There is one.", id="2", used=usage(20, 400))
    return written


def by_helper(lines):
    recording = Recording(AGENT, pytest.fail)
    for line in lines:
        required = {"subtype": "", "duration_ms": 0, "duration_api_ms": 0, "is_error": False}
        recording.write_message(parse_message(required | {"num_turns": 1} | line))
    recording.close()


def calls(store):
    return [each for each in store.show("s1").activities if each.kind == "model_call"]


@pytest.mark.parametrize("partials", [False, True])
@pytest.mark.parametrize("order", list(permutations(("pipe", "helper", "file"))))
def test_totals_are_true_after_each_route_in_any_order(store, user, transcript, partials, order):
    lines = stream_of(transcript, partials)
    ways = {
        "pipe": lambda: record(AGENT, lines),
        "helper": lambda: by_helper(lines),
        "file": lambda: feed.files(store, user / "elsewhere", transcript),
    }
    for way in (*order, "pipe"):
        ways[way]()
        assert counts(store) == TRUTH

    assert feed.outline(store) == [
        "turn prompt",
        f"  model_call {MODEL}",
        "  tool_call Bash",
        f"  model_call {MODEL}",
    ]
    assert [(call.routes, call.tokens.output) for call in calls(store)] == [
        (["file", "stream"], 300),
        (["file", "stream"], 400),
    ]
    assert importing.unread_entries(store)[:2] == (0, 0)


def test_an_opening_count_is_never_shown_as_final(store, transcript):
    record(AGENT, stream_of(transcript))

    first, last = calls(store)
    assert (first.tokens.output, last.tokens.output) == (None, 700)
    assert "final_usage" in last.gaps


def test_partial_messages_give_each_call_its_own_count(store, transcript):
    record(AGENT, stream_of(transcript, partials=True))

    assert [call.tokens.output for call in calls(store)] == [300, 400]


def test_without_a_transcript_telemetry_takes_the_place_of_the_sums(store, transcript):
    record(AGENT, stream_of(transcript))
    request = {"event.name": "api_request", "prompt.id": "p1", "model": MODEL}
    events = [
        {"event.name": "user_prompt", "prompt.id": "p1", "prompt": "List the files."},
        request | {"request_id": "req_1", "input_tokens": 10, "output_tokens": 300},
        request | {"request_id": "req_2", "input_tokens": 20, "output_tokens": 400},
    ]
    feed.otlp(store, otlp_logs(*events))

    assert counts(store) == TRUTH


def test_a_response_that_was_cut_short_is_incomplete_and_keeps_its_words(store):
    opening = {"id": "msg_1", "model": MODEL, "usage": usage(10, 1)}
    deltas = [{"type": "text_delta", "text": text} for text in ("Half a ", "thought")]
    pieces = [partial("content_block_delta", index=0, delta=delta) for delta in deltas]

    record(AGENT, [init(), partial("message_start", message=opening), *pieces])

    assert counts(store) == (1, 0, 0, 1, 0, 0)
    call = store.show("s1", content=True).activities[-1]
    assert (call.ended_at, call.content) == (None, {"answer": "Half a thought"})


def test_a_retry_is_the_next_calls_failure_and_not_the_last_ones(store, transcript):
    lines = stream_of(transcript)
    lines.insert(4, claude("system", subtype="api_retry", error_status=429, error="rate_limit"))

    record(AGENT, lines)

    assert counts(store) == (1, 2, 1, 1, 30, 700)


def test_plain_json_has_a_running_total_which_counts_once(store):
    def result(output):
        return claude("result", modelUsage={MODEL: {"inputTokens": 10, "outputTokens": output}})

    first, resumed = result(100), result(250)
    for run in (resumed, first, resumed):
        record(AGENT, [run])

    assert counts(store) == (2, 1, 0, 0, 10, 250)


def test_a_total_from_before_a_resume_isnt_taken_for_unseen_calls(store, transcript):
    lines = stream_of(transcript)
    lines[-1]["modelUsage"] = {MODEL: {"inputTokens": 5030, "outputTokens": 9700}}

    record(AGENT, lines)

    assert counts(store) == TRUTH


def two_turns(transcript, since):
    """The second is a compaction, whose call the stream doesn't show."""
    lines, side = stream_of(transcript), {MODEL: {"inputTokens": 4, "outputTokens": 50}}
    total = {MODEL: {"inputTokens": 34, "outputTokens": 750}}
    lines += [init(), claude("result", num_turns=0, result_index=1, modelUsage=total)]
    lines[-3]["result_index"] = 0
    if since:
        lines[-3]["model_usage_since_last_result"] = lines[-3]["modelUsage"]
        lines[-1]["model_usage_since_last_result"] = side
    return lines


@pytest.mark.parametrize("earlier", [0, 5000])
def test_a_side_call_shows_in_the_growth_of_the_running_total(store, transcript, earlier):
    lines = two_turns(transcript, since=False)
    for result in (lines[-3], lines[-1]):
        used = result["modelUsage"][MODEL]
        used |= {name: count + earlier for name, count in used.items()}

    by_helper(lines)

    assert counts(store) == (1, 3, 1, 0, 34, 750)


@pytest.mark.parametrize("files", ["ab", "aab", "abb", "abab", "aba", "b ab", "ab a b", "hab"])
def test_saved_streams_count_once_however_they_are_joined(store, transcript, files):
    other = Transcript()
    other.prompt("Again.", id="p2")
    other.reply("Looking.", id="3", used=usage(30, 700))
    streams = {"a": two_turns(transcript, since=True), "b": two_turns(other, since=True)}
    streams["h"] = streams["a"][:3]

    for file in files.split():
        record(AGENT, *(streams[name] for name in file))

    assert counts(store) == (2, 5, 1, 0, 68, 1500)


def test_verbose_json_is_one_list_of_the_same_messages(store, transcript):
    record(AGENT, json.dumps(stream_of(transcript)).encode())

    assert counts(store) == TRUTH


def test_a_denied_call_says_so(store, transcript):
    lines = stream_of(transcript)
    lines[-1]["permission_denials"] = [{"tool_use_id": "toolu_1", "tool_name": "Bash"}]

    record(AGENT, lines)

    assert "  tool_call Bash [denied]" in feed.outline(store)


@pytest.mark.parametrize("position", [0, 1])
def test_a_replayed_prompt_names_its_turn(store, transcript, position):
    lines = stream_of(transcript)
    lines.insert(position, claude("user", message={"content": "List the files."}, isReplay=True))

    record(AGENT, lines)

    assert counts(store) == TRUTH
    assert store.show("s1").session.title == "List the files."


def test_a_saved_stream_doesnt_stretch_what_the_files_know(store, user, transcript):
    feed.files(store, user / "elsewhere", transcript)
    before = [(each.started_at, each.ended_at) for each in store.show("s1").activities]

    record(AGENT, stream_of(transcript, partials=True))

    assert [(each.started_at, each.ended_at) for each in store.show("s1").activities] == before


CALLBACKS = [
    json.loads(hook("UserPromptSubmit", prompt_id="p1", prompt="List the files.")),
    json.loads(hook("PreToolUse", prompt_id="p1", tool_name="Bash", tool_use_id="toolu_1")),
]


def test_callbacks_give_the_turn_its_prompt(store, transcript):
    for _ in range(2):
        record(AGENT, CALLBACKS, stream_of(transcript))

    assert counts(store) == TRUTH
    assert store.show("s1").session.title == "List the files."


@pytest.mark.parametrize(("fired", "kept"), [("in this run", 0), ("in an earlier run", 2)])
def test_callbacks_are_left_to_hooks_that_are_firing(store, fired, kept):
    recording = Recording(AGENT, pytest.fail)
    feed.hook(store, hook("SessionStart"), feed.now_ms() if fired == "in this run" else START_MS)

    for payload in CALLBACKS:
        recording.write_message(payload)
    recording.close()

    assert len(stored(store)) == kept


def test_the_sessions_own_files_follow_and_no_others(store, user, transcript):
    project = user / ".claude/projects/-code-app"
    subagent = Transcript(agent_id="a" * 17)
    subagent.reply("Checked.", used=usage(1, 2))
    for each in (transcript, subagent, Transcript("s2").turn()):
        each.write(project)

    record(AGENT, stream_of(transcript))

    assert counts(store) == (1, 3, 1, 0, 31, 702)
    assert store.ledger.is_signed()
