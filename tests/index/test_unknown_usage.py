"""What wasn't reported is unknown and not zero, and a sum that lacks something says so."""

import pytest

from provevi.api.erasing.sessions import SessionErasure
from provevi.api.streaming import Recording
from provevi.cli.views import tree
from provevi.cli.views import usage as usage_view
from provevi.errors import WrongCall
from provevi.model.views import Filters
from tests import feed
from tests.gemini_chats import SESSION, Chat
from tests.rollouts import uuid7
from tests.transcripts import MODEL, Transcript, encode, hook, otlp_logs, usage

AT = 1_790_000_000_000


def provisional(session="s1", output=3):
    transcript = Transcript(session)
    transcript.prompt("Hello.")
    transcript.reply("Done.", id=session, used=usage(1000, output))["message"]["stop_reason"] = None
    return transcript


@pytest.mark.parametrize(
    ("agent", "payloads"),
    [
        ("claude-code", [hook("UserPromptSubmit", prompt="Hello.")]),
        (
            "codex",
            [
                hook(event, uuid7(1), prompt="Hi.", turn_id="t")
                for event in ("UserPromptSubmit", "Stop")
            ],
        ),
        ("gemini-cli", [Chat().prompt("Hello.").hooks[0][1]]),
    ],
)
def test_a_session_known_only_from_hooks_has_no_tokens_and_no_cost(store, capsys, agent, payloads):
    for payload in payloads:
        feed.hook(store, payload, AT, agent=agent)
    found, report = store.show("last"), store.usage(budget_usd=1)
    for each in (found.session, *found.activities, report.totals, *report.rows):
        assert (each.tokens.total, each.cost_usd) == (None, None)
    assert (report.totals.model_calls, report.budget.certain) == (0, False)
    tree.session(found)
    assert "– tokens · unpriced" in capsys.readouterr().out


def test_such_a_session_marks_a_sum_until_its_file_comes(store, tmp_path):
    feed.files(store, tmp_path, Transcript("other").turn())
    feed.hook(store, hook("UserPromptSubmit", prompt="List the files."), AT)
    assert feed.totals(store).at_least and feed.totals(store).tokens.total == 30
    feed.files(store, tmp_path, Transcript().turn())
    assert not feed.totals(store).at_least and feed.totals(store).tokens.total == 60


def test_a_session_in_which_no_model_has_worked_is_free(store, tmp_path):
    (unanswered := Transcript("a")).prompt("Hello.")
    feed.files(store, tmp_path, unanswered)
    feed.hook(store, hook("SessionStart", "b"), AT)
    assert [(s.tokens.total, s.cost_usd) for s in store.sessions().sessions] == [(0, 0)] * 2
    SessionErasure(store, "a", "why").carry_out()
    assert feed.totals(store).cost_usd == 0


def test_a_response_without_its_final_count_marks_each_sum(store, tmp_path, capsys):
    feed.files(store, tmp_path, provisional(), provisional("old", output=300))
    report = store.usage(by="session", budget_usd=1)
    assert {row.key: row.partial_calls for row in report.rows} == {"s1": 1, "old": 0}
    assert not report.budget.certain
    assert [each.at_least for each in store.show("s1").activities] == [True, True]
    usage_view.render(report)
    shown = capsys.readouterr().out
    assert "303+" in shown and "$0.01+" in shown and "1 call had no final token counts" in shown

    SessionErasure(store, "s1", "why").carry_out()
    assert feed.totals(store).partial_calls == 1


@pytest.mark.parametrize("output", [3, 500])
@pytest.mark.parametrize("route", ["file", "otlp"])
def test_the_final_count_takes_the_mark_away(store, tmp_path, route, output):
    feed.files(store, tmp_path, transcript := provisional())
    if route == "file":
        transcript.reply("More.", id="s1", used=usage(1000, output))
        feed.files(store, tmp_path, transcript)
    else:
        call = {"event.name": "api_request", "model": MODEL, "request_id": "req_s1"}
        feed.otlp(store, otlp_logs(call | {"input_tokens": 1000, "output_tokens": output}))
    totals = feed.totals(store)
    assert (totals.model_calls, totals.tokens.output, totals.at_least) == (1, output, False)


def test_a_stream_that_ends_before_its_total_is_marked(store):
    def said(id):
        message = {"id": id, "model": MODEL, "content": "Hi.", "usage": usage()}
        return {"type": "assistant", "session_id": "s1", "message": message}

    recording = Recording("claude-code", pytest.fail, home=store.home)
    list(recording.passing([encode([said("m1"), said("m2")])]))
    totals = feed.totals(store)
    assert (totals.model_calls, totals.partial_calls, totals.tokens.output) == (1, 1, None)


def test_an_erased_sessions_rows_say_so(store, tmp_path):
    feed.files(store, tmp_path, Transcript().turn(), Transcript(agent_id="a1").turn())
    SessionErasure(store, "s1", "why").carry_out()
    assert [row.label for row in store.usage(by="session").rows] == ["(erased)"]
    assert {row.label for row in store.usage(by="subagent").rows} == {None, "(erased)"}


def test_two_agents_sessions_of_one_name_stay_apart(store, tmp_path, capsys):
    feed.files(store, tmp_path, Transcript(SESSION).turn("Mine."), Chat().prompt("Yours.").reply())
    report = store.usage(by="session")
    assert {(row.key, row.agent, row.label, row.tokens.total) for row in report.rows} == {
        (SESSION, "claude-code", "Mine.", 30),
        (SESSION, "gemini-cli", "Yours.", 115),
    }
    usage_view.render(report)
    assert "gemini-cli:" in capsys.readouterr().out
    with pytest.raises(WrongCall, match=f"gemini-cli:{SESSION}"):
        store.show(SESSION)
    assert store.usage(Filters(session=f"gemini-cli:{SESSION}")).totals.tokens.total == 115
