"""Spans become trees and sessions, whatever the order and the batches that they come in."""

import random

import msgspec
import pytest

from provevi import limits
from provevi.api import importing
from provevi.api.store import Store
from provevi.home import Home
from provevi.model.records import Record
from tests import feed
from tests.genai.program import TRACE, agent, chat, pairs, saying, send, send_each, span, tool

FAILED = {"status": {"code": 2}}


def calls_by_session(store):
    return {each.id: (each.prompts, each.model_calls) for each in store.sessions().sessions}


def delegation(session="c1"):
    """In the order in which they end."""
    request = span("POST /ask")
    turn = agent(request, attributes=saying("Plan a trip.") | {"gen_ai.usage.input_tokens": 30})
    turn["attributes"] += pairs({"gen_ai.conversation.id": session})
    first, task = chat(turn), tool(turn, "task")
    step = span("step", task)
    helper = agent(step, "booker")
    inner, search = chat(helper, (20, 1)), tool(helper)
    nested = tool(search, "fetch")
    return [first, inner, span("GET", nested), nested, search, helper, step, task, turn, request]


OUTLINE = [
    "event POST /ask",
    "  turn prompt",
    "    model_call gpt-4o",
    "    tool_call task",
    "      event step",
    "        subagent booker",
    "          model_call gpt-4o",
    "          tool_call search",
    "            tool_call fetch",
    "              event GET",
]


@pytest.mark.parametrize("session", ["c1", None])
@pytest.mark.parametrize("step", [1, -1])
@pytest.mark.parametrize("deliver", [send, send_each])
def test_a_trace_becomes_a_session_with_a_tree(store, deliver, step, session):
    deliver(store, *delegation(session)[::step])

    (found,) = store.sessions().sessions
    assert (found.id, found.title) == (session or TRACE, "Plan a trip.")
    assert feed.outline(store, found.id) == OUTLINE
    assert (found.prompts, found.subagents, found.tool_calls, found.nested_tool_calls) == (
        1,
        1,
        2,
        1,
    )
    assert (found.model_calls, found.tokens.total) == (2, 36)
    by_subagent = {row.label: row.tokens.total for row in store.usage(by="subagent").rows}
    assert by_subagent == {None: 15, "booker": 21}


def test_calls_count_under_the_trace_id_until_their_session_is_known(store):
    turn = agent(session="c1")
    send(store, chat(turn), tool(span("a parent that is never sent", turn)))
    assert calls_by_session(store) == {TRACE: (0, 1)}

    send(store, turn)
    assert calls_by_session(store) == {"c1": (1, 1)}
    assert feed.totals(store).tool_calls == 1


def test_a_turn_stays_a_prompt_when_its_session_is_named_later(store):
    root = span("main", session="c1")
    send_each(store, agent(root), root)

    assert calls_by_session(store) == {"c1": (1, 0)}


def test_the_traces_of_a_conversation_are_one_session(store):
    for trace in ("b1" * 16, "b2" * 16):
        turn = agent(traceId=trace, session="c1")
        send_each(store, chat(turn), turn)

    assert calls_by_session(store) == {"c1": (2, 2)}


@pytest.mark.parametrize(
    ("on_turn", "on_resource", "session"),
    [
        ({"session.id": "s"}, {}, "s"),
        ({}, {"session.id": "r"}, "r"),
        ({"session.id": 7}, {"session.id": "r"}, "7"),
        ({"gen_ai.conversation.id": "c", "session.id": "s"}, {"session.id": "r"}, "c"),
    ],
)
def test_a_session_is_the_conversation_or_else_the_session_id(store, on_turn, on_resource, session):
    turn = agent(attributes=on_turn)
    send_each(store, chat(turn), turn, resource=on_resource)

    assert calls_by_session(store) == {session: (1, 1)}


@pytest.mark.parametrize("deliver", [send, send_each])
def test_one_trace_can_hold_one_conversation_after_another(store, deliver):
    job, spans = span("job", at=0, seconds=100), []
    for number in (1, 2, 3):
        turn = agent(job, session=f"c{number}", at=10 * number, seconds=9)
        step = span("step", turn, at=10 * number)
        said = saying(f"Question of c{number}.")
        spans += [*(chat(step, attributes=said, at=10 * number) for _ in range(number)), step, turn]
    deliver(store, *spans, job)

    assert calls_by_session(store) == {"c1": (1, 1), "c2": (1, 2), "c3": (1, 3)}
    assert {hit.session for hit in feed.search(store, "c2").hits} == {"c2"}


def test_no_record_holds_two_sessions(store):
    turns = [agent(span("job"), session=name) for name in ("c1", "c2")]
    known = [chat(turn, attributes={"of": name}) for turn, name in zip(turns, "12", strict=True)]
    unknown = [chat(span("not yet sent"), attributes={"of": name}) for name in "34"]
    send(store, *known, *unknown, *turns)
    points = [
        {"asInt": "1", "attributes": pairs({"session.id": name, "of": name})} for name in "56"
    ]
    send(store, {"name": "calls", "sum": {"dataPoints": points}}, signal="metrics")

    records = [Record.from_body(entry.body) for entry in store.ledger.entries_from(0)]
    assert [record.data.count(b'"key":"of"') for record in records] == [1] * 6
    assert [record.origin.session for record in records] == ["c1", "c2", None, None, "5", "6"]


def test_a_trace_without_genai_spans_is_no_session(store):
    root = span("GET /", attributes={"session.id": "a visitor"})
    send_each(store, span("SELECT", root), span("e", root, {"gen_ai.operation.name": "embeddings"}))
    send(store, root, chat(traceId="00" * 16), chat(spanId=""))

    assert store.sessions().total == 0


def test_services_are_agents_of_their_own(store):
    send(store, chat(session="c1"), service="shop")
    send(store, chat(session="c2"), service=None)

    assert {row.key for row in store.usage(by="agent").rows} == {
        "otel:shop",
        "otel:unknown_service",
    }


@pytest.mark.parametrize("step", [1, -1])
@pytest.mark.parametrize(
    ("outer", "inner", "expected"),
    [
        ((10, 5), [{}], (1, 15, 0)),
        (None, [{}], (1, 15, 0)),
        ((10, 5), [{"tokens": None}], (1, 15, 0)),
        (None, [{"tokens": None}], (1, None, 0)),
        ((20, 10), [{}, {}], (2, 30, 0)),
        ((10, 5), [{"tokens": None, **FAILED}, {}], (1, 15, 1)),
    ],
)
def test_a_call_seen_at_two_layers_counts_once(store, outer, inner, expected, step):
    wrapper = chat(tokens=outer)
    between = span("request", wrapper)
    send_each(store, *[*(chat(between, **each) for each in inner), between, wrapper][::step])

    totals = feed.totals(store)
    assert (totals.model_calls, totals.tokens.total, totals.incomplete_calls) == expected


def test_a_call_made_by_a_tool_is_no_layer_of_the_call_above(store):
    outer = chat()
    call = tool(outer)
    send(store, chat(call), call, outer)

    assert feed.totals(store).model_calls == 2


def test_parents_that_form_a_cycle_do_no_harm(store):
    turn = agent()
    call = chat(turn)
    turn["parentSpanId"] = call["spanId"]
    selfish = chat()
    selfish["parentSpanId"] = selfish["spanId"]
    send(store, turn, call, selfish)

    assert len(store.show(TRACE).activities) == 3
    assert feed.totals(store).model_calls == 2


def test_what_is_remembered_of_a_long_trace_is_bounded(store, monkeypatch):
    monkeypatch.setattr(limits, "TRACE_SPANS", 40)
    turn = agent(session="c1")
    for _ in range(20):
        send(store, *(chat(turn) for _ in range(30)))
        store.refresh()
    send(store, turn)

    assert calls_by_session(store) == {"c1": (1, 600)}
    assert store.index.db.execute("SELECT max(length(reader)) FROM sources").get < 4000


def improvised(chance, trace):
    """Return the spans of a random trace of one conversation, which some of them name."""
    spans = []
    for _ in range(chance.randrange(2, 25)):
        parent = chance.choice(spans[-4:]) if spans else None
        more = {"traceId": trace, "session": "c1" if chance.random() < 0.1 else None}
        tokens = chance.choice([None, (chance.randrange(99), chance.randrange(99))])
        status = FAILED if chance.random() < 0.15 else {}
        spans.append(
            chance.choice(
                [
                    agent(parent, **more),
                    chat(parent, tokens, saying(f"Ask {len(spans)}.", "Yes."), **more, **status),
                    chat(parent, tokens, **more),
                    tool(parent, **more),
                    span("work", parent, **more),
                ]
            )
        )
    return [each for each in spans if chance.random() < 0.95]


def everything(store):
    sessions = store.sessions().sessions
    trees = [store.show(session.id, content=True).activities for session in sessions]
    return (
        [msgspec.structs.replace(session, title=None) for session in sessions],
        [[msgspec.structs.replace(a, entries=[], summary=None) for a in found] for found in trees],
        {row.key: (row.model_calls, row.tool_calls) for row in store.usage(by="subagent").rows},
    )


@pytest.mark.parametrize("seed", range(25))
def test_order_batches_and_retries_change_nothing(store, tmp_path, seed):
    chance = random.Random(seed)
    spans = [each for trace in ("b1", "b2", "b3") for each in improvised(chance, trace * 16)]
    send(store, *spans)

    spans += chance.sample(spans, len(spans) // 3)
    chance.shuffle(spans)
    with Store(Home(tmp_path / "other")) as other:
        while spans:
            size = chance.randrange(1, 6)
            send(other, *spans[:size])
            del spans[:size]
            if chance.random() < 0.5:
                other.refresh()

        assert everything(other) == everything(store)
        assert importing.reindex(other).unreadable == 0
        assert everything(other) == everything(store)
