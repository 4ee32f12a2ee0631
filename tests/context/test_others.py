"""The agents whose records hold only some of a request, and requests of any shape."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from provevi.agents import registry
from provevi.agents.claude_code.request import splitting as anthropic
from provevi.agents.codex.request import splitting as responses
from provevi.agents.guard import Guarded
from provevi.agents.requests import Block, Request
from provevi.api import importing
from provevi.api.context import context
from tests import feed
from tests.agents import test_cursor as cursor
from tests.context.sender import outline
from tests.contract.pico import FILES, Pico
from tests.gemini_chats import MODEL, Chat, use
from tests.genai import program
from tests.transcripts import hook

NAMES = [
    "type",
    "role",
    "content",
    "text",
    "name",
    "input",
    "id",
    "call_id",
    "output",
    "tools",
    "tool_use_id",
    "arguments",
]
WORDS = [
    "text",
    "user",
    "assistant",
    "thinking",
    "image",
    "reasoning",
    "namespace",
    "additional_tools",
]
ANYTHING = st.recursive(
    st.none() | st.integers(0, 3) | st.sampled_from(WORDS),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(NAMES), inner),
    max_leaves=12,
)


@given(ANYTHING, st.sampled_from(["messages", "input", "tools", "system", "instructions"]))
def test_a_request_of_any_shape_gives_texts(value, member):
    for api in (anthropic, responses):
        for block in api.describe({member: value}, "captured").blocks:
            assert type(block.text) is type(block.name) is str


def test_a_session_file_without_requests_gives_the_threads_texts(store, tmp_path):
    chat = Chat().prompt("List them.").reply("Looking.", use("c1")).reply("One.")
    feed.files(store, tmp_path, chat.prompt("Thanks.").reply("Welcome."))
    found = context(store, "last")
    kinds = ["prompt", "answer", "tool_call", "tool_result", "answer", "prompt"]
    assert (found.source, [part.kind for part in found.parts]) == ("partial", kinds)
    assert (found.parts[3].text, found.changes.added) == ("a.txt", [5, 6])
    assert found.request["messages"][-1] == {"role": "user", "content": "Thanks."}


def test_gemini_clis_telemetry_gives_the_contents_and_the_system_prompt(store, tmp_path):
    chat = Chat().prompt("Hello.")
    contents = [{"role": "user", "parts": [{"text": "Hello."}]}]
    rules = "--- Context from: GEMINI.md ---\nBe brief.\n--- End of Context from: GEMINI.md ---"
    system = json.dumps([{"type": "text", "content": f"You help.\n{rules}"}])
    chat.log("api_request", model=MODEL, role="main", request_text=json.dumps(contents))
    chat.log("details", **{"gen_ai.system_instructions": system})
    feed.files(store, tmp_path, chat.reply("Hi."))
    feed.otlp(store, chat.telemetry())

    found = context(store, "last")

    assert found.request["contents"] == contents
    assert outline(found) == [
        ("system", "You help.\n"),
        ("instructions", rules),
        ("prompt", "Hello."),
    ]
    (router,) = (
        a.id for a in store.show("last").activities if a.details.get("purpose") == "router"
    )
    assert (context(store, router).purpose, context(store, router).parts) == ("router", [])


@pytest.mark.parametrize("route", ["hook", "file"])
def test_cursors_summed_calls_give_the_conversation(store, tmp_path, route):
    if route == "hook":
        cursor.fire(store, cursor.TURN)
    else:
        cursor.transcript(store, tmp_path)
    found = context(store, "last")
    assert (found.source, found.input_tokens) == ("partial", None)
    assert [part.kind for part in found.parts][:2] == ["prompt", "tool_call"]


def test_hooks_alone_give_all_up_to_the_last_activity(store):
    feed.hook(store, hook("UserPromptSubmit", prompt="Hello.", prompt_id="p1"), feed.now_ms())
    found = context(store, "last")
    assert (outline(found), found.model) == ([("prompt", "Hello.")], None)
    assert "no model call is recorded" in found.chosen


@pytest.mark.parametrize("in_a_log", [False, True])
def test_a_span_gives_its_own_messages(store, in_a_log):
    result = {"role": "tool", "parts": [{"type": "tool_call_response", "id": "c", "response": "3"}]}
    said = {
        "gen_ai.input.messages": json.dumps([*program.messages(("user", "Count.")), result]),
        "gen_ai.output.messages": json.dumps(program.messages(("assistant", "Three."))),
        "gen_ai.system_instructions": json.dumps([{"type": "text", "content": "Be brief."}]),
        "gen_ai.tool.definitions": json.dumps([{"type": "function", "name": "count"}]),
    }
    other = program.chat(attributes=program.saying("Something else.", "Yes."))
    call = program.chat(attributes=None if in_a_log else said)
    program.send(store, other, call)
    if in_a_log:
        log = program.log(call, "gen_ai.client.inference.operation.details", attributes=said)
        program.send(store, log, signal="logs")
    found = context(store, "last")
    assert (found.parts[0].name, found.request["model"]) == ("count", "gpt-4o")
    assert outline(found)[1:] == [
        ("system", "Be brief."),
        ("prompt", "Count."),
        ("tool_result", "3"),
    ]


@pytest.mark.parametrize("text", ["Its own.", 7])
def test_another_packages_request_is_used_only_if_it_is_sound(store, tmp_path, monkeypatch, text):
    def request(self, trail):
        return Request({"lines": len(trail.records("session"))}, "rebuilt", [Block("prompt", text)])

    monkeypatch.setitem(
        registry.ADAPTERS, "pico", Guarded(type("P", (Pico,), {"request": request})())
    )
    (tmp_path / "s1.pico").write_text(FILES["s1.pico"])
    importing.import_files(store, [tmp_path])
    found = context(store, "last")
    if text == 7:
        assert (found.source, found.parts[0].text) == ("partial", "Which tests fail?")
    else:
        assert (found.request, outline(found)) == ({"lines": 1}, [("prompt", text)])
