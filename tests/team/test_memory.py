"""What a hub remembers between questions saves work, and never shows in an answer."""

import gc
from datetime import UTC, timedelta

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from provevi import clock
from provevi.api import objectives
from provevi.database import latest_words
from provevi.hub.team import queries, warming
from provevi.hub.team.opening import opened
from provevi.index import texts, usage
from provevi.index.memory.running import Running, Share
from provevi.index.selection import Selection, SessionRow
from provevi.index.totals import Tally
from provevi.model.facts import Usage
from provevi.model.search import Query
from provevi.pricing.prices import Prices
from tests.agents import test_cursor as cursor
from tests.team.rig import answer, give, lately
from tests.transcripts import START, Transcript


def tally(day, model, calls, output, cost, mode):
    if not model or not (calls or mode == "summed"):
        return Tally(0, day, (1, 0, 2, 0, 0, 0, 0), model)
    used = Usage(3, output=output, fast=mode == "fast", summed=mode == "summed")
    return Tally(
        0, day, (0, calls, 0, 0, 0, output is None, 1), model, used, None if used.summed else cost
    )


tallies = st.builds(
    tally,
    st.sampled_from([None, "2027-01-01", "2027-01-02"]),
    st.sampled_from([None, "unknown", "a", "b"]),
    st.integers(0, 2),
    st.none() | st.integers(0, 9),
    st.sampled_from([None, 0.0, 0.1, 0.000007, 12345.678]),
    st.sampled_from([None, "fast", "summed"]),
)
changes = st.tuples(st.integers(1, 3), st.sampled_from(["x", "y"]), st.lists(tallies, max_size=3))


class Unlisted(Prices):
    def entry(self, model):
        return model


@settings(max_examples=60)
@given(st.lists(changes, min_size=2, max_size=8), st.sampled_from(["day", "model", "project"]))
def test_running_sums_are_those_made_afresh(steps, by):
    def report(groups):
        return groups.report(list(groups.rows().values()), Unlisted({}, None), UTC)

    running, rows, found = Running(), {}, {}
    for session, project, own in steps:
        rows = rows | {session: SessionRow(session, "agent", f"s{session}", project, None, 1, 1)}
        found = found | {session: [each._replace(session=session) for each in own]}
        kept, fresh = usage.Groups(by, "model"), usage.Groups(by, "model")

        running.fill(kept, {"dev1": Share(Selection(rows), found)})

        fresh.add(rows, [each for own in found.values() for each in own])
        assert report(kept) == report(fresh)


@pytest.fixture
def reads(monkeypatch):
    """The names of the sessions whose tallies are read from an index."""
    names, read = [], usage.daily_tallies

    def noting(db, chosen, *rest):
        names.extend(row.name for row in chosen.sessions.values())
        return read(db, chosen, *rest)

    monkeypatch.setattr(usage, "daily_tallies", noting)
    return names


def test_only_what_has_changed_is_read_even_when_questions_overtake(team, reads):
    hub, growing = team.hub, Transcript("s2").turn()
    give(hub, "dev1", Transcript("s1").turn(), growing)
    warming.warm(hub, member := team.member("dev1"))
    reads.clear()

    with opened(hub, [member]) as slow:
        give(hub, "dev1", growing.turn())
        with opened(hub, [member]) as quick:
            assert queries.usage(quick).totals.prompts == 3
        assert queries.usage(slow).totals.prompts == 2

    assert answer(team, "lead", "/api/usage")["totals"]["prompts"] == 3
    assert set(reads) == {"s2"}


def test_an_objective_that_cuts_a_session_follows_it(team, reads):
    give(team.hub, "dev1", transcript := lately("s1").turn())
    with team.hub.store(team.member("dev1")) as store:
        objectives.open(store, "ship")
    transcript.clock += timedelta(minutes=1)

    for prompts in (1, 2):
        give(team.hub, "dev1", transcript.turn())
        for _ in range(2):
            (found,) = answer(team, "lead", "/api/objectives")["objectives"]
            assert found["totals"]["prompts"] == prompts

    assert reads == ["s1", "s1"]


def test_an_objective_counts_undated_work_as_its_own_page_does(team, tmp_path, monkeypatch):
    with team.hub.store(team.member("dev1")) as store:
        with monkeypatch.context() as patched:
            patched.setattr(clock, "now_ms", lambda: cursor.AT - 1)
            objectives.open(store, "ship")
        cursor.fire(store, cursor.TURN[:1])
        cursor.transcript(store, tmp_path)
        own = msgspec.to_builtins(objectives.show(store, "ship").totals)

    (found,) = answer(team, "lead", "/api/objectives")["objectives"]

    assert found["totals"] == own and own["prompts"] == 1


def reachable(root):
    """Yield every text that an object holds."""
    seen, due = set(), [root]
    while due:
        if id(each := due.pop()) not in seen and not isinstance(each, type) and not callable(each):
            seen.add(id(each))
            due += gc.get_referents(each)
            if isinstance(each, str | bytes):
                yield str(each)


def test_an_erasure_is_forgotten_without_another_question(team):
    def remembers():
        return any("zebrafinch" in text for text in reachable(team.hub.memory))

    give(team.hub, "dev1", Transcript("s1").turn("Feed the zebrafinch."))
    for path in ("/usage", "/usage/session", "/search?q=absent"):
        team.get("lead", path)
    assert remembers()

    team.send("root", "/api/admin/members/dev1/erase", {"session": "s1", "reason": "Asked"})

    assert not remembers()


@pytest.mark.parametrize("limit", [None, "KEPT_TEXTS", "BATCH_TEXTS"])
def test_a_vocabulary_keeps_up_without_the_ledger(team, monkeypatch, limit):
    if limit:
        monkeypatch.setattr(latest_words, limit, 2)
    hub, member, transcript = team.hub, team.member("dev1"), Transcript("s1").turn()
    give(hub, "dev1", transcript)
    warming.warm(hub, member)
    for word in ("zebrafinch", "goldfinch", "Überführung"):
        give(hub, "dev1", transcript.turn(output=word))
    monkeypatch.setattr(texts, "fetch", None)

    with opened(hub, [member]) as found:
        vocabulary, db = found.parts[0].memo.vocabulary, found.parts[0].db
        assert not vocabulary.lacks_any(db, ["zebra", "führ"])
        assert vocabulary.lacks_any(db, ["zebra", "heron"]) == (not limit)
        assert vocabulary.holding(db, {"finch"}) == ["goldfinch", "zebrafinch"]
        assert vocabulary.lacks_any(db, ["zebra", "heron"])


def test_activities_come_newest_first_however_far_apart(team):
    for name, first in (("dev1", 0), ("dev2", 1)):
        for minutes in (first, 3000 + first, 5000 + first, 5020 + first):
            start = START + timedelta(minutes=minutes)
            give(team.hub, name, Transcript(f"s{minutes}", start=start).turn())

    with opened(team.hub, team.hub.members.all()) as found:
        hits = msgspec.to_builtins(queries.search(found, Query(kind="tool_call")).hits)

    assert [int(hit["session"][1:]) for hit in hits] == [5021, 5020, 5001, 5000, 3001, 3000, 1, 0]
