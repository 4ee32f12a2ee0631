"""Claude Code's requests, from its transcripts and its raw bodies."""

import json
import random
import re

import pytest

from provevi.agents.claude_code.request import exact
from provevi.api.context import context
from provevi.api.erasing import secret
from tests import feed
from tests.context.sender import SYSTEM, Sender, calls, contexts, outline, text
from tests.transcripts import Transcript, tool_use, usage

TOKEN = "ghp_" + "a1B2c3D4e5F6g7H8i9J0" + "k1L2m3N4o5P6q7R8"
PHRASE = "swordfish under the mat"


def improvised(chance, private):
    """Turns that may be rewound, resumed or compacted, and often mention something private."""
    file, numbers = Sender(), iter(range(10**6))

    def words():
        return f"Text {next(numbers)}. " + (f"{private} it is." if chance.random() < 0.6 else "")

    for _ in range(8):
        kept = len(file.messages)
        file.ask(words(), *[words()] * chance.randrange(2))
        for _ in range(chance.randrange(3)):
            call = f"toolu_{next(numbers)}"
            file.answer(words(), tool_use(call, command=words())).tell(call, words())
        file.answer(words())
        match chance.randrange(5):
            case 0:
                del file.messages[kept:]
            case 1:
                file.resume()
            case 2:
                file.compact(words()).answer(words())
    return file


@pytest.mark.parametrize("private", ["Nothing", TOKEN, PHRASE])
@pytest.mark.parametrize("seed", range(6))
def test_every_request_is_rebuilt_less_its_secrets(store, tmp_path, monkeypatch, seed, private):
    monkeypatch.setattr(exact, "FIRST_LINES", 1 + seed * 7)
    file = improvised(random.Random(seed), private)
    feed.files(store, tmp_path, file)
    if private == PHRASE:
        (tmp_path / "secret.txt").write_text(PHRASE)
        secret.in_file(store, tmp_path / "secret.txt", "it leaked").carry_out()

    found = contexts(store)

    assert {each.source for each in found} == {"rebuilt"}
    shown = json.dumps([each.request for each in found])
    assert (private in shown) == (private == "Nothing")
    assert json.loads(re.sub(r"\[REDACTED:[^]]+]", private, shown)) == file.sent


def test_a_request_that_was_never_answered_keeps_its_own_messages(store, tmp_path):
    file = Sender().ask("First.").send().resume()
    file.prompt("Again.")
    file.messages[-1]["content"].append(text("Again."))
    feed.files(store, tmp_path, file.answer("Done."))
    assert [each.request for each in contexts(store)] == file.sent


def test_a_missing_line_is_admitted(store, tmp_path):
    file = Sender().ask("First.").answer("One.").ask("Second.").answer("Two.")
    file.lines = [line for line in file.lines[1:] if line["type"] != "api-request-shape"]
    feed.files(store, tmp_path, file)
    found = context(store, "last")
    assert (found.source, outline(found)) == (
        "partial",
        [("answer", "One."), ("prompt", "Second.")],
    )
    assert found.lacks == [
        "the system prompt and the tools, whose line is missing",
        "1 message that the transcript names but doesn't hold",
    ]


def test_an_altered_line_is_not_passed_off_as_what_was_sent(store, tmp_path):
    file = Sender().ask("Keep it.").answer("Kept.")
    file.lines[0]["message"]["content"] = "Delete it."
    feed.files(store, tmp_path, file)
    found = context(store, "last")
    assert found.source == "partial"
    assert found.lacks == ["proof of 1 message, found by place as no hash fits"]


def test_a_raw_body_wins_and_compares_with_a_rebuilt_request(store, tmp_path):
    file = Sender().ask("First.").answer("One.").ask("Second.").answer("Two.")
    feed.files(store, tmp_path, file)
    body = file.sent[1] | {"system": [text("x-anthropic-billing-header: 1"), *SYSTEM]}
    feed.bodies(store, "s1", file.lines[-1]["requestId"], file.lines[-1]["message"], body)

    first, second = contexts(store)

    assert (first.source, second.source) == ("rebuilt", "captured")
    assert second.request["system"] == body["system"]
    assert (second.changes.added, second.changes.dropped) == ([4, 5], [])


def test_instruction_files_images_and_deferred_tools_are_parts_of_their_own(store, tmp_path):
    file = Sender()
    deferred = [{"name": name, "defer_loading": True} for name in ("Fetch", "Unused")]
    file.shape = {"system": SYSTEM, "tools": deferred}
    files = (
        "Contents of /code/app/CLAUDE.md (project):\n\nBe brief.\n\nContents of C:\\a b.md:\n\nX"
    )
    file.ask("Look.", f"<system-reminder>\nFollow these.\n\n{files}\n</system-reminder>")
    image = {"type": "image", "source": {"data": "AAAA" * 100_000}}
    found = [image, {"type": "tool_reference", "tool_name": "Fetch"}]
    file.answer(tool_use("t1", command="ls")).tell("t1", found)
    feed.files(store, tmp_path, file.answer("Seen.", used=usage(0)))

    parts = context(store, "last").parts

    assert [(part.kind, part.name) for part in parts] == [
        ("system", ""),
        ("notice", "system-reminder"),
        ("instructions", "/code/app/CLAUDE.md"),
        ("instructions", "C:\\a b.md"),
        ("prompt", ""),
        ("tool_call", "Bash"),
        ("tool_result", "Bash"),
        ("media", "image"),
        ("tool", "Fetch"),
    ]
    assert (parts[2].summary, parts[6].summary) == ("Be brief.", "ls")
    assert parts[7].estimated_tokens == 1500
    (tool,) = (each.id for each in store.show("s1").activities if each.kind == "tool_call")
    assert parts[5].activity == parts[6].activity == tool


def test_an_older_transcript_gives_its_branch_with_parallel_results(store, tmp_path):
    file = Transcript()
    file.prompt("Look.")
    file.reply(tool_use("t1"), tool_use("t2"))
    first, second = file.lines[-2:]
    file.result("t2", "two", parentUuid=second["uuid"])
    file.result("t1", "one", parentUuid=first["uuid"])
    fork = file.reply("Seen.")
    file.turn("A prompt that is rewound.").prompt("Go on.", parentUuid=fork["uuid"])
    file.reply("Done.", used=usage(5000))
    feed.files(store, tmp_path, file)

    found = context(store, "last")

    call = ("tool_call", '{"command":"ls"}')
    results = [("tool_result", "two"), ("tool_result", "one")]
    ending = [("answer", "Seen."), ("prompt", "Go on.")]
    assert outline(found) == [("prompt", "Look."), call, call, *results, *ending]
    assert (found.source, found.is_scaled) == ("partial", False)
    assert found.unexplained_tokens == 5000 - sum(part.estimated_tokens for part in found.parts)


def test_a_hole_in_an_older_transcript_is_bridged_and_admitted(store, tmp_path):
    file = Transcript().turn("First.").turn("Second.")
    del file.lines[4]
    feed.files(store, tmp_path, file)
    found = context(store, calls(store)[-1])
    assert [words for kind, words in outline(found) if kind == "prompt"] == ["First.", "Second."]
    assert "some of the conversation" in found.lacks[-1]
