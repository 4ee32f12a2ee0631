"""Housekeeping, and what is made for new members, holds up no request."""

import asyncio
from contextlib import closing

from provevi.hub import accesses, jobs, tending
from provevi.hub.crew import Crew
from provevi.hub.team.board import board
from provevi.hub.team.opening import opened
from provevi.hub.telling import Teller


def test_a_request_waits_for_only_a_few_of_the_accesses_that_are_due(hub, monkeypatch):
    def note(hub, member, store, name="logging"):
        done.append(name)

    async def race():
        logging = asyncio.create_task(tending.Tender(hub, crew, crew).log_accesses())
        while not (crew.waiting or logging.done()):
            await asyncio.sleep(0)
        await asyncio.gather(crew.run(note, members[0], "request"), logging)

    members = [hub.members.add(f"dev{number}").member for number in range(4)]
    assert len(accesses.waiting(hub.registry)) == 4
    monkeypatch.setattr(jobs, "log_accesses", note)
    monkeypatch.setattr(tending, "QUEUED_LOGGINGS", 2)
    done = []
    with closing(Crew(hub, 0, lambda *_: None)) as crew:
        asyncio.run(race())

    assert len(done) == 5 and done[-1] == "logging"


def test_a_cluster_knows_who_has_a_store_without_making_one(hub):
    members = [hub.members.add(name).member for name in ("dev1", "dev2")]
    with hub.store(members[1]):
        pass
    for _ in range(2):
        assert hub.with_stores(members) == (members[1:] if hub.cluster else members)


def test_other_replicas_are_told_only_news_and_the_latest_last():
    told = []
    with closing(Teller(told.append)) as teller:
        for member, cursor in [(1, "5.0"), (2, "1.0"), (1, "6.0")]:
            teller.tell(member, cursor)
        teller.close()
        teller.tell(2, "1.0")

    lines = "\n".join(told).splitlines()
    assert dict(map(str.split, lines)) == {"1": "6.0", "2": "1.0"} and lines.count("2 1.0") == 1


def test_a_question_makes_no_store_in_a_cluster(hub):
    members = [hub.members.add("dev1").member]
    with opened(hub, members) as team:
        assert [each.name for each in board(team).members] == ["dev1"]
        assert not team.left_out
    assert hub.with_stores(members) == ([] if hub.cluster else members)
