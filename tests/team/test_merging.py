"""A team's answers are those of its members' stores, put together."""

import tempfile
from collections import Counter
from datetime import timedelta
from pathlib import Path
from typing import get_args

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from provevi.api.searching import search
from provevi.hub.hub import Hub
from provevi.hub.team import opening as teams
from provevi.hub.team import queries as team_queries
from provevi.index import texts
from provevi.model.search import Query
from provevi.model.views import Filters, Grouping
from tests.team.rig import answer, give
from tests.transcripts import MODEL, START, Transcript, tool_use, usage

NAMES = ("dev1", "dev2", "dev3")
MODELS = (MODEL, "claude-haiku-4-5", "unpriced-model")
COUNTED = ("sessions", "prompts", "model_calls", "tool_calls", "unpriced_calls", "cost_usd")

turns = st.tuples(
    st.sampled_from(NAMES),
    st.sampled_from(["s1", "s2", "s3"]),
    st.integers(0, 2000),
    st.sampled_from(MODELS),
    st.integers(0, 99_999),
)
moments = st.none() | st.integers(0, 4000).map(lambda n: (START + timedelta(minutes=n)).isoformat())
filters = st.builds(
    Filters, since=moments, until=moments, model=st.none() | st.sampled_from(MODELS)
).filter(lambda each: not (each.since and each.until and each.since >= each.until))


def figures(*rows):
    sums = Counter()
    for row in rows:
        sums.update({(row.key, name): getattr(row, name) or 0 for name in COUNTED})
        sums.update({(row.key, "tokens"): row.tokens.total or 0})
    return dict(sums)


def ask_each(hub, question):
    found = {}
    for member in hub.members.all():
        with hub.store(member) as store:
            found[member.name] = question(store)
    return found


def assert_sums(hub, chosen):
    for by in get_args(Grouping):
        if by == "tool" and chosen.model:
            continue
        own = ask_each(hub, lambda store, by=by: store.usage(chosen, by))
        with teams.opened(hub, hub.members.all()) as team:
            merged = team_queries.usage(team, chosen, by)
        rows = [row for report in own.values() for row in report.rows]
        assert figures(*merged.rows) == pytest.approx(figures(*rows), abs=1e-8), by
    with teams.opened(hub, hub.members.all()) as team:
        by_member = team_queries.usage(team, chosen, "member")
        listed = team_queries.sessions(team, chosen)
    for name in COUNTED:
        whole = sum(getattr(report.totals, name) or 0 for report in own.values())
        assert (getattr(by_member.totals, name) or 0) == pytest.approx(whole, abs=1e-8)
    assert {row.member: row.tokens for row in by_member.rows} == {
        name: report.totals.tokens for name, report in own.items() if report.totals.sessions
    }
    own = ask_each(hub, lambda store: store.sessions(chosen).sessions)
    assert {(each.member, each.id): each.tokens for each in listed.sessions} == {
        (name, each.id): each.tokens for name, sessions in own.items() for each in sessions
    }


@settings(max_examples=12)
@given(st.lists(st.tuples(st.lists(turns, max_size=6), filters), min_size=2, max_size=3))
def test_merged_totals_are_the_sum_of_the_members_as_their_records_grow(rounds):
    with tempfile.TemporaryDirectory() as folder, Hub(Path(folder)) as hub:
        for name in NAMES:
            hub.members.add(name)
        written = {}
        for added, chosen in rounds:
            for name, session, minutes, model, tokens in added:
                transcript = written.setdefault((name, session), Transcript(session))
                transcript.clock += timedelta(minutes=minutes)
                transcript.prompt("Go on.")
                call = tool_use(f"toolu_{session}_{len(transcript.lines)}")
                transcript.reply(call, model=model, used=usage(tokens, 3, read=tokens // 2))
                give(hub, name, transcript)
            assert_sums(hub, chosen)
            assert_sums(hub, Filters())


def test_a_fork_gives_up_its_copy_when_the_original_comes_later(team):
    original = Transcript("s1").turn()
    give(team.hub, "dev1", original.fork("s0").turn("Go on."))
    assert_sums(team.hub, Filters())

    give(team.hub, "dev1", original)

    assert_sums(team.hub, Filters())
    assert answer(team, "lead", "/api/usage")["totals"]["model_calls"] == 4


def test_a_change_of_prices_or_an_erasure_shows_in_the_next_answer(team):
    give(team.hub, "dev1", Transcript("s1").turn("Feed the zebrafinch."))
    assert answer(team, "lead", "/api/usage")["totals"]["cost_usd"] == 0.00021

    team.hub.settings.set(f'[prices."{MODEL}"]\ninput = 0\noutput = 1000000\n'.encode())
    assert answer(team, "lead", "/api/usage")["totals"]["cost_usd"] == 10

    erased = team.send(
        "root", "/api/admin/members/dev1/erase", {"session": "s1", "reason": "Asked"}
    )
    assert erased.status_code == 200, erased.text
    for path in ("/api/usage?by=session", "/api/sessions", "/api/search?q=feed", "/api/members"):
        assert "zebrafinch" not in team.get("lead", path).text
    assert answer(team, "lead", "/api/usage")["totals"]["cost_usd"] == 10


def test_a_shared_id_is_two_sessions_and_ambiguous(team):
    team.work("dev1", "First.", output=7)
    team.work("dev2", "Second.", output=5)

    report = answer(team, "lead", "/api/usage", by="session")
    assert report["totals"]["sessions"] == 2
    assert [(row["member"], row["tokens"]["output"]) for row in report["rows"]] == [
        ("dev1", 7),
        ("dev2", 5),
    ]
    for path in ("/api/sessions/s1", "/api/usage?session=s1", "/api/search?session=s"):
        refused = team.get("lead", path)
        assert refused.status_code == 400 and "s1 of dev1, s1 of dev2" in refused.text
    assert answer(team, "lead", "/api/sessions/s1", member="dev2")["session"]["title"] == "Second."
    assert answer(team, "dev1", "/api/sessions/s1")["member"] == "dev1"
    lines = team.get("lead", "/api/usage?by=session&format=csv").text.splitlines()
    assert [line.split(",")[2] for line in lines] == ["member", "dev1", "dev2"]


@pytest.mark.parametrize(
    "query",
    [
        Query("parser"),
        Query("parser", order="recency"),
        Query("arse"),
        Query("done"),
        Query('"the parser 3"'),
        Query(r"parser \d", regex=True),
        Query(kind="tool_call"),
    ],
)
def test_merged_hits_are_the_best_of_the_members(team, query):
    for place, name in enumerate(("dev1", "dev2", "lead")):
        transcript = Transcript("s1", start=START + timedelta(milliseconds=300 * place))
        for number in range(12):
            transcript.turn(f"Mend the parser {number}.", f"parser.py {number}", f"Done {number}.")
        give(team.hub, name, transcript)

    with teams.opened(team.hub, team.hub.members.all()) as opened:
        merged = team_queries.search(opened, query, limit=5)

    own = ask_each(team.hub, lambda store: search(store, query, limit=100).hits)
    hits = [msgspec.structs.asdict(h) | {"member": name} for name in own for h in own[name]]
    hits.sort(key=lambda hit: -hit["score"])
    assert hits and [msgspec.structs.asdict(hit) for hit in merged.hits] == hits[:5]
    assert merged.more == (len(hits) > 5)


def test_only_the_best_candidates_are_read_from_the_ledgers(team, monkeypatch):
    for name in team.issued:
        transcript = Transcript("s1")
        for number in range(10):
            transcript.turn(f"Mend the parser {number}.")
        give(team.hub, name, transcript)
    read, fetch = [], texts.fetch
    monkeypatch.setattr(texts, "fetch", lambda at, ids: read.extend(ids) or fetch(at, ids))

    assert len(answer(team, "lead", "/api/search", q="parser", limit=5)["hits"]) == 5
    assert len(read) == 6


def test_a_prompt_with_very_many_words_is_found_by_each(team):
    words = [f"w{number}x" for number in range(4500)]
    for place, name in enumerate(team.issued):
        transcript = Transcript("s1", start=START + timedelta(hours=place))
        for _ in range(8):
            transcript.turn(" ".join(words[::500]))
        give(team.hub, name, transcript)
    give(
        team.hub, "dev2", Transcript("long", start=START + timedelta(days=1)).turn(" ".join(words))
    )

    for word in words[::500]:
        (hit,) = answer(team, "lead", "/api/search", q=word, limit=1)["hits"]
        assert (hit["member"], hit["session"]) == ("dev2", "long")


ANSWERS = ("/api/usage", "/api/sessions", "/api/search?q=list", "/api/members", "/api/objectives")
PAGES = ("/", "/usage", "/sessions", "/search?q=list", "/search/hits?q=list", "/objectives")


def assert_left_out(team, reason):
    for path in ANSWERS:
        (left_out,) = team.get("lead", path).json()["left_out"]
        assert left_out["member"] == "dev2" and reason in left_out["reason"], path
    for path in PAGES:
        page = team.get("lead", path)
        assert page.status_code == 200 and reason.replace("'", "&#39;") in page.text, path
    assert "(left out)" in team.get("lead", "/api/usage?format=csv").text
    assert answer(team, "lead", "/api/usage")["totals"]["sessions"] == 1
    assert answer(team, "dev1", "/api/usage")["left_out"] == []


def test_a_broken_store_is_named_and_stops_nothing(team):
    give(team.hub, "dev1", Transcript("s1").turn())
    give(team.hub, "dev2", Transcript("s2").turn())
    with team.hub.store(team.member("dev2")) as store:
        store.index.db.execute("DROP TABLE sessions; DROP TABLE signs")

    assert_left_out(team, "can't be read")


def test_a_store_whose_words_are_broken_is_left_out_of_a_search(team):
    for name in ("dev1", "dev2"):
        give(team.hub, name, Transcript("s1").turn())
    with team.hub.store(team.member("dev2")) as store:
        store.index.db.execute("DROP TABLE texts")

    found = answer(team, "lead", "/api/search", q="list")

    assert [each["member"] for each in found["hits"] + found["left_out"]] == ["dev1", "dev2"]


def test_a_long_rebuild_is_named_and_not_waited_for(team, monkeypatch):
    monkeypatch.setattr(teams, "CATCH_UP_ENTRIES", 30)
    monkeypatch.setattr(team.hub, "record_read", lambda *_: None)  # A worker would index for it.
    give(team.hub, "dev1", Transcript("s1").turn())
    long = Transcript("s2")
    for _ in range(10):
        long.turn()
    give(team.hub, "dev2", long)
    with team.hub.store(team.member("dev2")) as store:
        store.index.clear()

    assert_left_out(team, "being indexed")


def test_the_inside_of_a_word_is_found_as_soon_as_it_is_recorded(team, monkeypatch):
    monkeypatch.setattr("provevi.index.search.scope.FEW_TEXTS", 0)
    transcript = Transcript("s1").turn()
    for word in ("zebrafinch", "Überführung", "tomlparser"):
        assert not answer(team, "lead", "/api/search", q=word[2:-1])["hits"]

        give(team.hub, "dev1", transcript.turn(f"See the {word}."))

        (hit,) = answer(team, "lead", "/api/search", q=word[2:-1])["hits"]
        assert word in hit["snippet"]
