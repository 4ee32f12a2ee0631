"""Calls that run side by side share round trips, and get what they would have got alone."""

from contextlib import ExitStack
from functools import partial

import pytest

from provevi import database
from provevi.database.postgres import gathering, outbox
from provevi.errors import WrongCall
from provevi.hub.team import board, queries
from provevi.hub.team.opening import opened
from provevi.model.search import Query
from tests.hub.conftest import hub
from tests.team.rig import give, lately

__all__ = ["hub"]

STORES = 5


@pytest.fixture
def exchanges(monkeypatch):
    made, exchange = [], outbox.Outbox.exchange
    monkeypatch.setattr(
        outbox.Outbox, "exchange", lambda box, sent: made.append(sent) or exchange(box, sent)
    )
    return made


@pytest.fixture
def dbs(cluster):
    """All in one snapshot. The Nth has the numbers up to N."""
    made = [cluster.database(f"things_{number}") for number in range(STORES)]
    for number, db in enumerate(made):
        db.define("CREATE TABLE things (n INTEGER)")
        db.load("things", "n", [(n,) for n in range(number + 1)])
    with ExitStack() as held:
        held.enter_context(database.reading(made[0]))
        for db in made[1:]:
            held.enter_context(db.sharing(made[0]))
            held.enter_context(database.reading(db))
        yield made


def walk(db):
    """It asks once more for each number."""
    most = db.execute("SELECT max(n) FROM things").get
    return [db.execute("SELECT n FROM things WHERE n = ?", (n,)).get for n in range(most + 1)]


WALKS = [list(range(number + 1)) for number in range(STORES)]


def test_the_longest_call_decides_the_round_trips(dbs, exchanges):
    assert dbs[0].side_by_side([partial(walk, db) for db in dbs]) == WALKS
    assert len(exchanges) == STORES + 1


def test_many_calls_keep_their_order(dbs, monkeypatch):
    monkeypatch.setattr(gathering, "MOST_TASKS", 3)
    assert dbs[0].side_by_side([partial(walk, db) for db in dbs * 2]) == WALKS * 2


def test_a_store_outside_the_snapshot_is_read_in_it(dbs):
    walk(dbs[0])
    (outside := dbs[1].twin()).execute("DELETE FROM things")

    def streamed():
        return [n for (n,) in outside.stream("SELECT n FROM things ORDER BY n")]

    assert dbs[0].side_by_side([partial(walk, outside), streamed]) == [WALKS[1]] * 2


@pytest.mark.parametrize("query", ["SELECT 1 FROM absent", "SELECT n FROM things"])
def test_a_savepoint_still_contains_a_fault_and_lets_go_of_its_locks(dbs, query):
    def fails():
        try:
            with dbs[1]:
                dbs[1].execute(query)
                raise WrongCall("No.")
        except (WrongCall, *database.OTHER_TABLES):
            return "contained"

    calls = [partial(walk, dbs[3]), fails, partial(walk, dbs[4])]
    assert dbs[0].side_by_side(calls) == [WALKS[3], "contained", WALKS[4]]
    dbs[1].twin().reset()


def test_an_error_of_one_call_is_raised_and_ends_the_others(dbs):
    under_way = []

    def long():
        under_way.append(1)
        try:
            return walk(dbs[4])
        finally:
            under_way.pop()

    def refuses():
        walk(dbs[1])
        raise WrongCall("No.")

    with pytest.raises(WrongCall):
        dbs[0].side_by_side([long, refuses])
    assert (under_way, walk(dbs[2])) == ([], WALKS[2])


@pytest.mark.parametrize(
    "ask",
    [
        board.board,
        queries.sessions,
        queries.usage,
        queries.objectives,
        partial(queries.search, query=Query("zqabsent")),
    ],
)
def test_a_teams_round_trips_dont_grow_with_its_members(hub, exchanges, ask):
    names = [f"dev{number}" for number in range(STORES)]
    for name in names:
        hub.members.add(name)
    members = [hub.members.named(name) for name in names]

    def round_trips(some):
        for turn in range(2):  # The first fills what the hub remembers.
            for name in names:
                give(hub, name, lately(f"{name}-{len(some)}-{turn}", minutes=60).turn())
            exchanges.clear()
            with opened(hub, some) as team:
                ask(team)
                assert not team.left_out
        return len(exchanges)

    assert round_trips(members) <= round_trips(members[:2]) + 2
