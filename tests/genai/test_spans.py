"""What one span says, under each name and in each form."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from provevi.api.importing import unread_entries
from provevi.api.store import Store
from provevi.home import Home
from provevi.model.views import Filters, Tokens
from tests import feed
from tests.genai.program import (
    TRACE,
    agent,
    chat,
    log,
    messages,
    pairs,
    saying,
    send,
    send_each,
    span,
    tool,
)

HISTORY = [("system", "Be brief."), ("user", "Hi."), ("assistant", "Hello."), ("user", "Why?")]
QUERY = '{"query":"socks"}'
SAID = {"prompt": "Why?", "answer": "Because."}


def only(store, session=TRACE):
    (found,) = store.show(session, content=True).activities
    return found


def usage(**counts):
    return {f"gen_ai.usage.{name.replace('__', '.')}": count for name, count in counts.items()}


@pytest.mark.parametrize(
    ("attributes", "expected"),
    [
        (usage(input_tokens=100, output_tokens=7), (100, None, None, 7, None)),
        (usage(prompt_tokens="100", completion_tokens=7.0), (100, None, None, 7, None)),
        (usage(output_tokens=7, input_tokens=-1), (None, None, None, 7, None)),
        (
            usage(input_tokens=100, cache_read__input_tokens=60, cache_write__input_tokens=30)
            | usage(cache_creation__input_tokens=30, output_tokens=7, reasoning__output_tokens=4),
            (10, 60, 30, 7, 4),
        ),
        (usage(input_tokens=100, cache_creation__input_tokens=100), (0, None, 100, None, None)),
        # These senders leave the parts out of the whole.
        (usage(prompt_tokens=3, cache_read_input_tokens=60), (3, 60, None, None, None)),
        (usage(output_tokens=3, reasoning_tokens=60), (None, None, None, 63, 60)),
    ],
)
def test_token_classes_do_not_overlap_and_unknown_is_not_zero(store, attributes, expected):
    send(store, chat(tokens=None, attributes=attributes))

    total = sum(filter(None, expected[:4]))
    named = dict(zip(Tokens.__struct_fields__, (*expected, total), strict=True))
    assert feed.totals(store).tokens == Tokens(**named)


@pytest.mark.parametrize(
    ("name", "attributes", "calls"),
    [
        ("x", {"gen_ai.operation.name": "generate_content"}, 1),
        ("x", {"gen_ai.operation.name": "text_completion"}, 1),
        ("openai.chat", {"gen_ai.system": "openai"}, 1),
        ("x", {"llm.request.type": "completion"}, 1),
        ("x", {"gen_ai.operation.name": "embeddings"}, 0),
        ("x", {"gen_ai.operation.name": "invoke_agent"}, 0),
        ("x", {"llm.request.type": "embedding"}, 0),
        ("openai.embeddings", {}, 0),
    ],
)
def test_only_model_calls_have_usage(store, name, attributes, calls):
    send(
        store, span(name, None, {"gen_ai.request.model": "m"} | usage(input_tokens=9) | attributes)
    )

    totals = feed.totals(store)
    is_unknown = "invoke_agent" in attributes.values()  # It has worked, but shows no call.
    assert (totals.model_calls, totals.tokens.total) == (calls, None if is_unknown else 9 * calls)


def test_a_call_keeps_its_details_and_is_priced(store):
    attributes = {
        "gen_ai.response.model": "gpt-4o-2024-08-06",
        "gen_ai.system": "openai",
        "gen_ai.response.id": "r1",
        "gen_ai.response.finish_reasons": ["stop"],
        "gen_ai.response.time_to_first_chunk": 0.25,
        "server.address": "::1",
        "server.port": 8080,
    }
    about = {"service.version": "1.2", "process.working_directory": "/code/shop"}
    send(store, chat(None, (10**6, 0), attributes | saying("Why?")), resource=about)

    call, session = only(store), store.show(TRACE).session
    assert (call.name, call.cost_usd) == ("gpt-4o-2024-08-06", 2.5)
    assert call.details == {
        "provider": "openai",
        "server_address": "[::1]:8080",
        "response_id": "r1",
        "stop_reason": "stop",
        "first_token_ms": 250,
    }
    assert (session.agent, session.agent_version) == ("otel:shop", "1.2")
    assert (session.project, session.title) == ("/code/shop", "Why?")
    assert store.sessions(Filters(agent="otel:shop")).total == 1


@pytest.mark.parametrize(
    ("fields", "attributes", "status", "error"),
    [
        ({"status": {"code": 2, "message": "Too many."}}, {}, "error", "Too many."),
        ({}, {"error.type": "429"}, "error", "429"),
        ({}, {"error.type": "asyncio.CancelledError"}, "interrupted", "asyncio.CancelledError"),
        ({}, {"gen_ai.response.finish_reasons": ["error"]}, "error", None),
    ],
)
def test_a_failed_call_is_incomplete(store, fields, attributes, status, error):
    send(store, chat(attributes=attributes, **fields))

    totals = feed.totals(store)
    assert (totals.model_calls, totals.incomplete_calls) == (0, 1)
    assert (only(store).status, only(store).details.get("error")) == (status, error)


def event(name, attributes):
    return {"name": name, "attributes": pairs(attributes)}


PLAIN_HISTORY = [{"role": role, "content": text} for role, text in HISTORY]
INDEXED = {
    f"gen_ai.prompt.{number}.{name}": message[name]
    for number, message in enumerate(PLAIN_HISTORY * 3)
    for name in message
} | {"gen_ai.completion.0.content": "Because."}
STRUCTURED = {
    "gen_ai.input.messages": messages(*HISTORY),
    "gen_ai.output.messages": messages(("assistant", "Because.")),
}
FORMS = {
    "strings": ({name: json.dumps(value) for name, value in STRUCTURED.items()}, []),
    "structured": (STRUCTURED, []),
    "indexed": (INDEXED, []),
    "bare": ({"gen_ai.prompt": "Why?", "gen_ai.completion": "Because."}, []),
    "content events": (
        {},
        [
            event("gen_ai.content.prompt", {"gen_ai.prompt": json.dumps(PLAIN_HISTORY)}),
            event("gen_ai.content.completion", {"gen_ai.completion": "Because."}),
        ],
    ),
    "message events": (
        {},
        [
            *(event(f"gen_ai.{role}.message", {"content": text}) for role, text in HISTORY),
            event("gen_ai.choice", {"message": '[{"text": "Because."}]'}),
        ],
    ),
    "details event": ({}, [event("gen_ai.client.inference.operation.details", STRUCTURED)]),
}


@pytest.mark.parametrize("form", FORMS)
def test_content_is_read_in_every_form(store, form):
    attributes, events = FORMS[form]
    send(store, chat(attributes=attributes, events=events))

    assert only(store).content == SAID
    assert [hit.field for hit in feed.search(store, "because").hits] == ["answer"]


def message_logs(call):
    said = [log(call, f"gen_ai.{role}.message", {"content": text}) for role, text in HISTORY]
    choice = {"index": 0, "message": {"role": "assistant", "content": "Because."}}
    return [*said, log(call, None, choice, {"event.name": "gen_ai.choice"})]


def details_log(call):
    return [log(call, "gen_ai.client.inference.operation.details", None, STRUCTURED)]


@pytest.mark.parametrize("logs", [message_logs, details_log])
@pytest.mark.parametrize("logs_first", [True, False])
def test_logs_give_content_to_their_span(store, logs, logs_first):
    call = chat(session="c1")
    steps = [lambda: send(store, call), lambda: send(store, *logs(call), signal="logs")]
    for step in steps[:: -1 if logs_first else 1]:
        step()
        assert feed.totals(store).sessions == feed.totals(store).model_calls

    found = only(store, "c1")
    assert (found.kind, found.content, found.tokens.total) == ("model_call", SAID, 15)
    assert [hit.session for hit in feed.search(store, "because").hits] == ["c1"]


def test_reasoning_is_thinking_and_a_tool_result_is_no_prompt(store):
    parts = [{"type": "reasoning", "content": "Hm."}, {"type": "tool_call", "name": "ls"}]
    given = [*messages(("user", "Go.")), {"role": "tool", "parts": [{"response": "a"}]}]
    said = {"gen_ai.input.messages": given, "gen_ai.output.messages": [{"parts": parts}]}
    send(store, chat(attributes=said))

    assert only(store).content == {"thinking": "Hm."}


def test_messages_that_the_sender_cut_stay_as_text(store):
    cut = json.dumps(messages(("user", "Why is it so?")))[:-8]
    send(store, chat(attributes={"gen_ai.input.messages": cut}))

    assert only(store).content == {"prompt": cut}


@pytest.mark.parametrize(
    ("arguments", "text"),
    [('{"query": "socks"}', QUERY), ({"query": "socks"}, QUERY), ("socks", '"socks"')],
)
def test_a_tool_call_has_its_input_and_output(store, arguments, text):
    said = {"gen_ai.tool.call.arguments": arguments, "gen_ai.tool.call.result": {"found": 2}}
    send(store, tool(attributes=said | {"gen_ai.tool.call.id": "c1"}))

    found = only(store)
    assert (found.name, found.summary, found.details["call_id"]) == ("search", "socks", "c1")
    assert found.content == {"input": text, "output": '{"found":2}'}
    assert len(feed.search(store, "socks").hits) == 1


def test_a_turn_without_content_is_titled_by_its_first_call(store):
    turn = agent(session="c1")
    calls = [chat(turn, attributes=saying(text)) for text in ("<now>9:00</now> Why?", "And?")]
    send_each(store, *calls, turn)

    assert store.show("c1").session.title == "Why?"


def test_secrets_are_removed_from_content_and_from_names(store, home):
    secret = "ghp_" + "a1B2c3D4e5F6g7H8i9J0k1L2m3N4o5P6q7R8"
    send(store, chat(attributes=saying(f"Use {secret}."), session=secret), service=secret)
    send(store, log(body="Hello.", attributes={"session.id": secret}), signal="logs")

    assert feed.totals(store).model_calls == 1
    assert secret.encode() not in feed.everything_stored(home)


def test_a_program_is_recorded_unless_it_says_that_it_works_in_an_excluded_folder(store, home):
    home.config.write_text('[privacy]\nexclude = ["/code/private"]\n')
    send(store, chat(session="out"), resource={"process.working_directory": "/code/private/a"})
    send(store, chat(session="in"), resource={"process.working_directory": "/code/shop"})
    send(store, chat(session="unsaid"))

    assert {session.id for session in store.sessions().sessions} == {"in", "unsaid"}
    assert store.ledger.end() == 2


NAMES = st.sampled_from(["role", "parts", "content", "type", "text", "message", "messages", "key"])
ANYTHING = st.recursive(
    st.integers() | st.booleans() | st.sampled_from(["", "user", "text", "[", 1e308, "nan"]),
    lambda inner: (
        st.lists(inner, max_size=2)
        | st.dictionaries(NAMES, inner, max_size=3)
        | inner.map(json.dumps)
    ),
    max_leaves=5,
)
KEYS = [
    *STRUCTURED,
    *INDEXED,
    *usage(input_tokens=0, cache_read__input_tokens=0),
    *("gen_ai.conversation.id", "gen_ai.tool.call.arguments", "gen_ai.tool.call.result"),
    *("gen_ai.response.finish_reasons", "gen_ai.response.time_to_first_chunk", "error.type"),
    *("gen_ai.agent.name", "server.address", "server.port", "content", "message"),
]


@settings(max_examples=60)
@given(st.dictionaries(st.sampled_from(KEYS), ANYTHING, min_size=6), ANYTHING)
def test_no_odd_value_costs_a_span(tmp_path_factory, attributes, odd):
    events = [event("gen_ai.choice", attributes), event("gen_ai.user.message", attributes)]
    fields = {"events": events, "flags": odd, "status": {"message": odd}, "endTimeUnixNano": odd}
    made = [make(attributes=attributes, **fields) for make in (agent, chat, tool)]
    with Store(Home(tmp_path_factory.mktemp("store"))) as store:
        send(store, *made)
        send(store, log(made[1], "gen_ai.choice", odd, attributes), signal="logs")

        assert unread_entries(store) == (0, 0, [])
        assert len(store.show("last", content=True).activities) == 3
