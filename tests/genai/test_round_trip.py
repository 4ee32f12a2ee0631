"""What provevi exports, a second store reads as the same sessions."""

import json
import random

import pytest

from provevi.api.store import Store
from provevi.home import Home
from provevi.model.views import Filters
from tests import codex_scene, feed
from tests.genai.program import agent, chat, log, request, saying, send, span, tool
from tests.transcripts import Transcript, tool_use, usage

KEPT = ("depth", "kind", "name", "status", "started_at", "ended_at", "tokens", "cost_usd")


def seen(store, content):
    names = (*KEPT, "summary", "content") if content else KEPT
    return {
        session.id: sorted(
            (repr([getattr(each, name) for name in names]))
            for each in store.show(session.id, content=content).activities
        )
        for session in store.sessions().sessions
    }


def assert_round_trip(store, folder, mode, agent):
    with Store(Home(folder / "second")) as second:
        feed.otlp(second, json.loads(b"".join(store.spans(content=mode))), "traces")

        assert feed.totals(second) == feed.totals(store)
        assert seen(second, mode == "redact") == seen(store, mode == "redact")
        assert [row.key for row in second.usage(by="agent").rows] == [agent]


@pytest.mark.parametrize("mode", ["omit", "redact"])
def test_claude_code(store, tmp_path, mode):
    transcript = Transcript()
    transcript.turn()
    transcript.prompt("Now break it.")
    transcript.reply(tool_use("t8", command="false"), used=usage(3, 4, read=500, write=60))
    transcript.result("t8", "It failed.", error=True)
    dearer = usage(write=900, cache_creation={"ephemeral_1h_input_tokens": 900})
    transcript.reply(tool_use("t9", command="sleep 9"), used=dearer)
    feed.files(store, tmp_path, transcript)

    assert_round_trip(store, tmp_path, mode, "otel:claude-code")


@pytest.mark.parametrize("seed", range(6))
def test_codex(store, tmp_path, seed):
    codex_scene.improvised(random.Random(seed)).feed(store, tmp_path, *codex_scene.ROUTES)

    assert_round_trip(store, tmp_path, ("omit", "redact")[seed % 2], "otel:codex")


def test_another_program(store, tmp_path):
    turn = agent(span("never sent"), attributes=saying("Go."), session="c1")
    outer, task = chat(turn), tool(turn)
    helper = agent(task)
    send(store, turn, outer, chat(outer), task, helper, chat(helper), span("GET /a b", task))

    assert_round_trip(store, tmp_path, "redact", "otel:shop")


def test_own_spans_get_their_content_from_own_logs_and_can_say_what_changes_a_price(store):
    call = chat(
        None,
        (10**6, 0),
        {"gen_ai.usage.cache_write.input_tokens": 10**6, "provevi.usage.cache_write_1h": 10**6},
        model="claude-sonnet-4-5",
        session="s1",
    )
    about = {"gen_ai.conversation.id": "s1", "provevi.field": "answer"}
    for signal, item in (("traces", call), ("logs", log(call, "provevi.content", "Yes.", about))):
        own = json.dumps(request(signal, [item], "claude-code")).replace("a.library", "provevi")
        feed.otlp(store, json.loads(own), signal)
    send(store, call | {"attributes": call["attributes"][:-1]})

    own, other = (store.sessions(Filters(agent=f"otel:{name}")) for name in ("claude-code", "shop"))
    assert own.sessions[0].cost_usd > other.sessions[0].cost_usd
    assert [hit.field for hit in feed.search(store, "Yes").hits] == ["answer"]
