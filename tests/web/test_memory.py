"""What a recorder remembers between pages saves work, and never shows in an answer."""

import pytest

from provevi.api import importing
from provevi.api.serving import Memory, Served
from provevi.api.store import EVERYTHING
from provevi.index import usage
from provevi.index.memory.memory import OWN
from provevi.index.memory.recall import Recall
from provevi.model.search import Query
from provevi.model.views import Filters
from provevi.web import queries
from tests import feed
from tests.team.test_memory import reachable
from tests.transcripts import Transcript

GROUPINGS = ("day", "week", "model", "project", "agent", "session", "subagent", "tool")


@pytest.fixture
def served(store):
    memory = Memory()
    return lambda: Served(store, memory)


def assert_as_afresh(store, served):
    for filters in (EVERYTHING, Filters(session="s2"), Filters(since="2020-01-01")):
        for by in GROUPINGS:
            assert served().usage(filters, by) == store.usage(filters, by)
        listed = served().recent(filters, 50).sessions
        assert sorted(listed, key=str) == sorted(store.sessions(filters).sessions, key=str)
    for words in ("finch", "Finch", "heron"):
        assert served().search(Query(words), EVERYTHING, 20) == feed.search(store, words)


def test_answers_follow_new_work_new_prices_and_a_new_zone(store, record, served):
    record(Transcript("s1").turn(), growing := Transcript("s2").turn(output="goldfinch"))
    assert_as_afresh(store, served)

    record(growing.turn(output="zebraFinch"), Transcript("s2", agent_id="a1").turn("A heron."))
    assert_as_afresh(store, served)

    (model,) = served().choices().models
    for line in (f'[prices."{model}"]\ninput = 7\noutput = 9', '[usage]\ntimezone = "Etc/GMT-14"'):
        with store.home.config.open("a") as config:
            config.write(f"{line}\n")
        assert_as_afresh(store, served)


def test_only_a_session_that_has_changed_is_read_again(record, served, monkeypatch):
    record(Transcript("s1").turn(), growing := Transcript("s2").turn())
    served().usage(EVERYTHING, "day")
    names, read = [], usage.daily_tallies

    def noting(db, chosen, *rest):
        names.extend(row.name for row in chosen.sessions.values())
        return read(db, chosen, *rest)

    monkeypatch.setattr(usage, "daily_tallies", noting)
    record(growing.turn())

    assert served().usage(EVERYTHING, "project").totals.prompts == 3
    assert names == ["s2"]


def test_nothing_outlasts_a_rebuild(store, record, served):
    record(Transcript("s1").turn())
    store.index.db.execute("UPDATE rollups SET prompts = prompts * 7")
    assert served().usage(EVERYTHING, "day").totals.prompts == 7

    importing.reindex(store)

    assert served().usage(EVERYTHING, "day").totals.prompts == 1


def test_the_dearest_rows_come_with_the_totals_of_all(store, record, served):
    transcripts = [Transcript(f"s{number}") for number in range(4)]
    for number, transcript in enumerate(transcripts):
        for _ in range(number + 1):
            transcript.turn()
    record(*transcripts)

    report, whole = served().usage(EVERYTHING, "session", dearest=2), store.usage(by="session")

    assert (report.rows, report.totals) == (whole.rows[:2], whole.totals)


@pytest.mark.parametrize("moment", ["select", "share"])
def test_a_question_that_an_erasure_overtakes_leaves_nothing(store, record, monkeypatch, moment):
    record(Transcript("s1").turn("Feed the zebrafinch."))
    memory, step = Memory(), getattr(Recall, moment)

    def overtaken(*given, **named):
        memory.note_erasure(OWN, 9)
        return step(*given, **named)

    monkeypatch.setattr(Recall, moment, overtaken)
    assert Served(store, memory).usage(EVERYTHING, "session").rows
    assert not any("zebrafinch" in text for text in reachable(memory))


def test_a_search_that_wont_wait_is_refused_during_a_backlog(store, record, owner, monkeypatch):
    record(Transcript("s1").turn())
    store.index.clear()
    monkeypatch.setattr(queries, "BRIEF_BACKLOG", 1)

    statuses = [
        owner.get("/api/search?q=finch", headers=headers).status_code
        for headers in ({"Prefer": "wait=0"}, {}, {"Prefer": "wait=0"})
    ]

    assert statuses == [503, 200, 200]
