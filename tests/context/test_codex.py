"""Codex's requests, from trace bundles and from rollouts."""

import json

from provevi.api.context import context
from tests import feed
from tests.codex_scene import Scene
from tests.context.sender import contexts, outline
from tests.rollouts import MODEL, Rollout


def message(role, words):
    return {"type": "message", "role": role, "content": [{"type": "input_text", "text": words}]}


def exchange(file, number, prompt):
    file.begin(number, prompt).item(**message("user", prompt))
    return file.answer(f"Answer {number}.").record(f"resp_{number}")


def over_a_websocket(first_names=None):
    """Each request has one new prompt, and names the response before it."""
    scene, previous = Scene(), first_names
    for number in range(3):
        scene.main.begin().prompt().respond(f"Answer {number}.").end()
        payloads = scene.bundles[0].payloads
        request, response = map(json.loads, payloads[-2:])
        request |= {"input": [message("user", f"Prompt {number}.")]}
        request |= {"previous_response_id": previous} if previous else {}
        response["output_items"] = [message("assistant", f"Answer {number}.")]
        payloads[-2:] = (json.dumps(each).encode() for each in (request, response))
        previous = response["response_id"]
    return scene


def test_a_bundle_gives_each_attempts_own_body(store, tmp_path):
    scene = Scene()
    scene.main.begin().prompt().fail().respond(prompt="Try again.").end()
    scene.feed(store, tmp_path)
    found = contexts(store, scene.main.id)
    sent = [body for body in map(json.loads, scene.bundles[0].payloads) if "input" in body]
    assert [(each.source, each.request) for each in found] == [("captured", body) for body in sent]


def test_the_call_for_a_title_is_beside_the_conversation(store, tmp_path):
    scene = Scene()
    scene.main.begin().prompt().respond()
    scene.title("Fix it.")
    scene.main.respond().end()
    scene.feed(store, tmp_path, "file", "body")
    first, title, second = contexts(store, scene.main.id)
    assert (title.purpose, title.changes) == ("aside", None)
    assert second.changes.previous == first.activity


def test_an_incremental_request_is_joined_to_those_before_it(store, tmp_path):
    over_a_websocket().feed(store, tmp_path, "body")
    found = context(store, "last")
    said = ["Prompt 0.", "Answer 0.", "Prompt 1.", "Answer 1.", "Prompt 2."]
    assert (found.source, [part.text for part in found.parts]) == ("rebuilt", said)
    assert "previous_response_id" not in found.request
    assert (found.changes.added, found.changes.settings) == ([4, 5], [])


def test_a_previous_response_that_is_not_recorded_is_named(store, tmp_path):
    over_a_websocket("resp_lost").feed(store, tmp_path, "body")
    found = context(store, "last")
    assert (found.source, len(found.parts)) == ("partial", 5)
    assert found.lacks == ["all up to the response resp_lost, which is in no bundle"]


def test_a_rollout_gives_the_input_and_says_what_it_lacks(store, tmp_path):
    file = Rollout(base_instructions={"text": "Be exact."})
    rules = "# AGENTS.md instructions for /code/app\n\n<INSTRUCTIONS>\nTest it.\n</INSTRUCTIONS>"
    exchange(file.item(**message("user", rules)), 1, "First.")
    file.item("function_call", call_id="c1", name="shell", arguments="{}").record("resp_killed")
    exchange(file, 2, "Undone.").event("thread_rolled_back", num_turns=1)
    feed.files(store, tmp_path, exchange(file, 3, "Last."))

    found = context(store, "last")

    assert (found.source, found.request["model"]) == ("partial", MODEL)
    assert found.lacks == ["the tools' definitions", "the request's parameters"]
    assert outline(found) == [
        ("system", "Be exact."),
        ("instructions", rules),
        ("prompt", "First."),
        ("answer", "Answer 1."),
        ("tool_call", "{}"),
        ("tool_result", "aborted"),
        ("prompt", "Last."),
    ]
    assert (found.parts[1].name, found.parts[1].summary) == ("/code/app/AGENTS.md", "Test it.")


def test_a_compaction_replaces_the_history(store, tmp_path):
    file = exchange(exchange(Rollout(), 1, "First."), 2, "Second.")
    file.add("compacted", message="So far.", replacement_history=[message("user", "Second.")])
    feed.files(store, tmp_path, exchange(file, 3, "Third."))
    found = context(store, "last")
    assert [part.text for part in found.parts] == ["Second.", "Third."]
    assert found.changes.compacted
    assert [part.text for part in found.changes.dropped] == ["First.", "Answer 1."]


def test_a_forks_history_comes_from_its_parents_file(store, tmp_path):
    parent = exchange(Rollout(), 1, "Shared.")
    base = {"thread_id": parent.id, "end_ordinal_exclusive": len(parent.lines)}
    for ordinal, line in enumerate(exchange(parent, 2, "Not shared.").lines):
        line["ordinal"] = ordinal
    fork = exchange(Rollout(7, parent.clock, history_base=base), 8, "Forked.")

    feed.files(store, tmp_path, fork)
    assert "the history before a fork" in context(store, fork.id).lacks[0]
    feed.files(store, tmp_path, parent)
    said = [part.text for part in context(store, fork.id).parts]
    assert said == ["Shared.", "Answer 1.", "Forked."]
