"""Bodies inside log events, from a machine that sends nothing else."""

import json
import random
from itertools import count

import pytest
from hypothesis import given
from hypothesis import strategies as st

from provevi.agents import cut_json
from provevi.api import audit, context, secrets
from provevi.api.erasing.sessions import SessionErasure
from provevi.api.verifying import verifying
from provevi.index import health
from provevi.ledger import packing
from tests import feed
from tests.transcripts import MODEL, START, Transcript, otlp_logs, tool_use, usage

TOKEN = "ghp_" + "aB3dE5" * 6
MAIN, TITLE = "repl_main_thread", "generate_session_title"


def user(*blocks):
    blocks = [{"type": "text", "text": b} if isinstance(b, str) else b for b in blocks]
    return {"role": "user", "content": blocks}


def result(call, text):
    return {"type": "tool_result", "tool_use_id": call, "content": text}


class Agent:
    """It logs an event each second, in a batch of its own."""

    def __init__(self, has_ids=True):
        self.has_ids, self.batches, self.sent, self.prompt_id = has_ids, [], {}, None
        self._calls, self._began = count(), {}

    def log(self, name, **attributes):
        number = len(self.batches)
        event = {"event.name": name, "event.sequence": number, "prompt.id": self.prompt_id}
        self.batches.append(otlp_logs(event | attributes))
        (record,) = self.batches[-1]["resourceLogs"][0]["scopeLogs"][0]["logRecords"]
        record["timeUnixNano"] = str(int(START.timestamp() + number) * 10**9)

    def prompt(self):
        self.prompt_id = f"prompt-{len(self.batches)}"
        self.log("user_prompt", prompt="<REDACTED>")

    def ask(self, *messages, purpose=MAIN, limit=None, **more):
        call = next(self._calls)
        self.sent[f"msg_{call}"] = body = {"model": MODEL, "messages": list(messages)}
        body |= {"system": "Be brief.\n - Primary working directory: /code/app\n", **more}
        about = {"model": MODEL, "query_source": purpose}
        self._began[call] = len(self.batches), about
        self._body("api_request_body", call, body, limit, about)
        return call

    def answer(self, call, *blocks, limit=None):
        began, about = self._began[call]
        about = about | {"request_id": f"req_{call}"}
        took_ms = 1000 * (len(self.batches) - began)
        self.log("api_request", input_tokens=10, output_tokens=5, duration_ms=took_ms, **about)
        said = user(*blocks) | {"role": "assistant"}
        body = {"id": f"msg_{call}", "model": MODEL, **said, "usage": usage()}
        self._body("api_response_body", call, body, limit, about)
        return said

    def _body(self, name, call, body, limit, about):
        text, ids = json.dumps(body), {"request_body_id": f"body-{call}"} if self.has_ids else {}
        if limit:
            text = text[: text.index(limit) + len(limit)] + "\n\n[TRUNCATED - over a limit]"
        self.log(name, body=text, **about, **ids, **({"body_truncated": "true"} if limit else {}))

    def send(self, store, seed=None):
        shuffled = random.Random(seed).sample(self.batches, len(self.batches))
        for batch in self.batches if seed is None else shuffled:
            feed.otlp(store, batch)
            store.refresh()
        assert health.problems(store.index.db)[2] == []


def calls(store):
    found = (each for each in store.show("s1").activities if each.kind == "model_call")
    return {each.details["response_id"]: each for each in found}


def requests(store):
    return {name: context.context(store, call.id).request for name, call in calls(store).items()}


@pytest.mark.parametrize("seed", [None, *range(6)])
@pytest.mark.parametrize("has_ids", [True, False])
def test_each_call_gets_its_own_body_in_any_order_of_arrival(store, has_ids, seed):
    agent, asked = Agent(has_ids), user("<system-reminder>Hi</system-reminder>", "Find the heron.")
    agent.prompt()
    title = agent.ask(user("Name this."), purpose=TITLE)  # It has the same model, and ends later.
    agent.ask(asked, attempt="that fails")
    said = agent.answer(agent.ask(asked), "Looking.", tool_use("toolu_1", command="ls pond"))
    agent.answer(title, "Birds")
    slow, quick = (agent.ask(user(task), purpose="agent:any") for task in ("Left.", "Right."))
    agent.answer(quick, "None.")
    agent.answer(slow, "One.")
    agent.answer(agent.ask(asked, said, user(result("toolu_1", "a grey egret"))), "Found it.")
    agent.send(store, seed)

    shown = store.show("s1", content=True)
    del agent.sent["msg_1"]
    assert requests(store) == agent.sent
    assert {context.context(store, each.id).source for each in calls(store).values()} == {
        "captured"
    }
    assert [each.name for each in shown.activities if each.kind == "event"] == ["unclaimed_body"]
    assert (shown.session.title, shown.session.project) == ("Find the heron.", "/code/app")
    totals = feed.totals(store)
    assert (totals.model_calls, totals.incomplete_calls, totals.tokens.total) == (5, 0, 75)
    for words, field in (
        ("heron", "prompt"),
        ("pond", "input"),
        ("egret", "output"),
        ("found", "answer"),
    ):
        assert [hit.field for hit in feed.search(store, words).hits] == [field]
    assert audit.audit(store).findings == [] and verifying.verify(store, deep=True).ok


@pytest.mark.parametrize("has_ids", [True, False])
def test_a_truncated_body_is_marked_and_gives_what_it_holds(store, has_ids):
    agent, first = Agent(has_ids), user("First of all.")
    agent.prompt()
    said = agent.answer(
        agent.ask(first, limit="Be bri"), "A long answer goes on", limit="answer go"
    )
    agent.prompt()
    agent.answer(agent.ask(first, said, user("Second."), limit="of all"), "Done.")
    agent.send(store)

    shown, (one, two) = store.show("s1", content=True).activities, calls(store).values()
    assert [each.content for each in shown] == [
        {"prompt": "First of all."},
        {"answer": "A long answer "},
        {},
        {"answer": "Done."},
    ]
    assert one.details["response_truncated"] and two.details["request_truncated"]
    assert one.tokens.total == 15 and "body_cut" in one.gaps
    seen = context.context(store, one.id)
    assert (seen.source, seen.request["messages"]) == ("partial", [first])
    assert "truncated" in seen.lacks[0]


@pytest.mark.parametrize(
    ("new", "prompt"),
    [
        ([result("toolu_1", "Loaded."), "A skill's text."], None),
        ([result("toolu_1", "No."), "[Request interrupted by user]", "Try again."], "Try again."),
        (["Stop hook feedback: go on"], None),
        (
            ["<command-name>/review</command-name>", "Review this."],
            "<command-name>/review</command-name>",
        ),
    ],
)
def test_only_what_was_typed_is_a_prompt(store, new, prompt):
    agent = Agent()
    agent.prompt()
    agent.ask(user("Earlier."), {"role": "assistant", "content": "Yes."}, user(*new))
    agent.send(store)
    assert store.show("s1", content=True).activities[0].content.get("prompt") == prompt


def test_a_result_settles_an_invalid_call_but_never_hides_a_refusal(store):
    agent, failed = Agent(), {"is_error": True}
    agent.prompt()
    said = agent.answer(agent.ask(user("Go.")), tool_use("toolu_1", "Edit"), tool_use("toolu_2"))
    agent.log("tool_decision", tool_use_id="toolu_2", tool_name="Bash", decision="reject")
    invalid = result("toolu_1", "<tool_use_error>No such text.</tool_use_error>") | failed
    agent.ask(user("Go."), said, user(invalid, result("toolu_2", "Not today.") | failed))
    agent.send(store)
    tools = (each for each in store.show("s1").activities if each.kind == "tool_call")
    assert {each.name: each.status for each in tools} == {"Edit": "error", "Bash": "denied"}


def test_with_a_transcript_too_nothing_counts_twice(store, tmp_path):
    agent, transcript = Agent(), Transcript()
    agent.prompt()
    agent.answer(agent.ask(user("Find the heron.")), "Looking.", tool_use("toolu_1"))
    transcript.prompt("Find the heron.", agent.prompt_id)
    transcript.reply("Looking.", tool_use("toolu_1"), id="0")
    feed.files(store, tmp_path, transcript)
    before = feed.totals(store), feed.outline(store)
    agent.send(store)

    assert (feed.totals(store), feed.outline(store)) == before
    assert requests(store) == agent.sent and len(feed.search(store, "heron").hits) == 1


def test_secrets_go_however_deep_they_lie_and_even_if_cut_in_half(store):
    agent, nested = Agent(), json.dumps({"note": f"a\n{TOKEN}", "password": "Sw0rdfish7Tango"})
    account = json.dumps({"device_id": "d" * 64, "session_id": "s1"})
    agent.prompt()
    said = agent.answer(agent.ask(user("Go."), metadata={"user_id": account}), tool_use("toolu_1"))
    agent.answer(agent.ask(user("Go."), said, user(result("toolu_1", nested))), "Seen.")
    agent.ask(user(f"Use\n{TOKEN}"), limit=TOKEN[:-3])
    agent.send(store)

    stored = feed.everything_stored(store.home)
    assert not any(text.encode() in stored for text in (TOKEN[:12], "Sw0rdfish", "d" * 64))
    assert [each.seen_by_model for each in secrets.secrets(store).secrets] == [True, True]
    assert context.context(store, calls(store)["msg_1"].id).source == "captured"
    SessionErasure(store, "s1", "asked for").carry_out()
    assert not any(b"Seen." in (entry.body or b"") for entry in store.ledger.entries_from(0))


def test_a_long_conversation_is_stored_and_indexed_about_once(store):
    agent, rng, said = Agent(has_ids=False), random.Random(1), [user("Go.")]
    agent.prompt()
    for step in range(60):
        said.append(agent.answer(agent.ask(*said), tool_use(f"toolu_{step}")))
        said.append(user(result(f"toolu_{step}", rng.randbytes(1000).hex())))
    agent.send(store)
    packing.pack(store.ledger)

    assert store.index.db.execute("SELECT count(*) FROM texts").get == 1 + 60 + 59
    assert store.ledger.db.execute("SELECT sum(length(data)) FROM blocks").get < 2 * len(str(said))


def test_order_still_joins_once_early_calls_are_forgotten(store, monkeypatch):
    monkeypatch.setattr("provevi.agents.claude_code.inline.order.KEPT_EVENTS", 4)
    agent = Agent(has_ids=False)
    agent.prompt()
    for step in range(8):
        for call in [agent.ask(user(f"Step {step}, {part}.")) for part in "ab"]:
            agent.answer(call, "Done.")
    agent.send(store)
    assert requests(store) == agent.sent


JSON = st.recursive(
    st.none() | st.integers() | st.text('a é"\\\n,[}😀', max_size=4),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.text('k",', max_size=2), inner, max_size=3)
    ),
    max_leaves=8,
)


@given(st.lists(JSON, max_size=3), st.booleans())
def test_json_that_is_cut_anywhere_keeps_all_that_came_before(values, is_ascii):
    text = json.dumps({"values": values}, ensure_ascii=is_ascii)
    for end in range(1, len(text)):
        found = cut_json.salvage(text[:end]).get("values", [])
        assert found[:-1] == values[: len(found)][:-1]
    assert cut_json.salvage(text[:-1]) == cut_json.salvage(text) == {"values": values}
