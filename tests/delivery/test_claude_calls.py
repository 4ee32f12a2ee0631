"""The turn, fate and times of Claude Code's calls. A backend can't correct any of them."""

import pytest

from tests import feed
from tests.transcripts import MODEL, START, Transcript, tool_use

CALL = f"model_call {MODEL}"


@pytest.fixture
def outline(store, tmp_path):
    def load(transcript):
        feed.files(store, tmp_path, transcript)
        return feed.outline(store)

    return load


def request(transcript, id):
    return transcript.add("api-request", id=id, params={"model": MODEL})


def overtake(transcript, *lines):
    """Move lines in front of the last `user` line, as when the agent is late to write that."""
    for line in lines:
        transcript.lines.remove(line)
    place = max(n for n, line in enumerate(transcript.lines) if line["type"] == "user")
    transcript.lines[place:place] = lines


def seconds(store):
    calls = [a for a in store.show("s1").activities if a.kind == "model_call"]
    return [tuple((at - START).seconds for at in (a.started_at, a.ended_at)) for a in calls]


def test_lines_that_overtake_their_prompt_stay_in_its_turn(outline):
    transcript = Transcript()
    transcript.prompt("Hello.")
    transcript.reply("Hello.")
    transcript.prompt("List them.")
    sent = request(transcript, "a")
    transcript.reply(tool_use("t"), requestRef="a")
    overtake(transcript, sent, transcript.add("call-started", toolUseId="t", name="Bash"))
    transcript.result("t", "app.py")
    transcript.reply("One.")
    first, second = ["turn prompt", f"  {CALL}"], ["  tool_call Bash", f"  {CALL}"]
    assert outline(transcript) == first + first + second


def test_an_unanswered_request_that_overtook_its_prompt_is_placed_by_time(outline):
    transcript = Transcript()
    transcript.prompt("Hello.")
    transcript.reply("Hello.")
    transcript.prompt("Again.")
    overtake(transcript, request(transcript, "a"))
    assert outline(transcript)[2:] == ["turn prompt [unfinished]", f"  {CALL} [unfinished]"]


def test_a_retry_that_overtakes_an_error_doesnt_take_it(store, outline):
    transcript = Transcript()
    transcript.prompt("Hello.")
    request(transcript, "a")
    transcript.add("system", subtype="api_error", error={"status": 429, "requestId": "req_a"})
    request(transcript, "b")
    transcript.lines[-2:] = transcript.lines[:-3:-1]
    transcript.reply("Hello.", requestRef="b")
    assert outline(transcript) == ["turn prompt", f"  {CALL} [error]", f"  {CALL}"]
    assert seconds(store) == [(2, 3), (4, 5)]


@pytest.mark.parametrize(
    ("last", "mark"),
    [({"requestRef": "c"}, ""), ({"model": "<synthetic>", "isApiErrorMessage": True}, " [error]")],
)
def test_attempts_that_were_replaced_without_a_word_have_failed(store, outline, last, mark):
    transcript = Transcript()
    transcript.prompt("Hello.")
    for id in "abc":
        request(transcript, id)
    transcript.reply("The last word.", **last)
    failed = [f"  {CALL} [error]"] * 2
    assert outline(transcript) == [f"turn prompt{mark}", *failed, f"  {CALL}{mark}"]
    assert store.show("s1").activities[1].ended_at is None


@pytest.mark.parametrize("status", ["unfinished", "interrupted"])
def test_a_request_that_was_killed_or_stopped_has_not_failed(outline, status):
    transcript = Transcript()
    transcript.prompt("Hello.")
    request(transcript, "a")
    if status == "interrupted":
        transcript.user("[Request interrupted by user]")
    transcript.prompt("Again.")
    overtake(transcript, request(transcript, "b"))
    transcript.reply("Hello.", requestRef="b")
    left = [f"turn prompt [{status}]", f"  {CALL} [{status}]"]
    assert outline(transcript) == [*left, "turn prompt", f"  {CALL}"]


def test_a_tool_that_was_stopped_while_it_ran_is_not_denied(outline):
    transcript = Transcript()
    transcript.prompt("Run it.")
    transcript.reply(tool_use("t"))
    stopped = {"toolDenialKind": "user-rejected", "toolCallEnded": "stopped_during_run"}
    transcript.result("t", "Stopped.", error=True, **stopped)
    assert outline(transcript)[-1] == "  tool_call Bash [interrupted]"


def test_without_a_request_line_a_call_starts_at_what_it_answers(store, outline):
    transcript = Transcript().turn()
    transcript.reply("Unasked.")
    outline(transcript)
    assert seconds(store) == [(1, 3), (4, 5), (6, 6)]
