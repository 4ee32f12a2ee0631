"""Writes that wait for the next question still count, fail and roll back where they were made."""

from contextlib import suppress

import pytest

from provevi import database
from provevi.database.postgres import outbox, session

ADD = "INSERT INTO things VALUES (?, ?, ?, ?)"
ODD = (1, "a\0\1'\\\té", b"\0\\x\xff", True)


@pytest.fixture
def db(cluster):
    made = cluster.database("things")
    made.define("CREATE TABLE things (n INTEGER, said TEXT, data BLOB, flag BOOLEAN)")
    return made


def numbers(db):
    return [n for (n,) in db.execute("SELECT n FROM things ORDER BY n")]


@pytest.mark.parametrize("count", [1, session.FEW_ROWS + 1, outbox.MOST_STATEMENTS + 1])
def test_every_way_of_adding_rows_keeps_and_counts_them(db, count):
    rows = [ODD, (2, None, None, None)] * count
    with database.writing(db):
        db.load("things", "n, said, data, flag", rows[:count])
        assert db.changes() == count
        db.executemany(ADD, rows[count:])
        assert db.changes() == count
        db.execute("DELETE FROM things WHERE n = 3")
        assert db.changes() == 0
    assert sorted(db.execute("SELECT * FROM things")) == sorted(rows)


def test_questions_asked_together_get_their_own_answers_beside_a_long_list(db):
    db.execute(ADD, ODD)
    listed = f"SELECT n FROM things WHERE n {database.AMONG}"
    questions = [("SELECT 7", ()), (listed, database.among(range(outbox.LONG_LIST)))]
    assert db.together(questions) == [[(7,)], [(1,)]]


@pytest.mark.parametrize("is_caught_inside", [False, True])
def test_a_bad_write_fails_its_own_part_and_no_other(db, is_caught_inside):
    with database.writing(db):
        db.execute(ADD, ODD)
        with pytest.raises(OverflowError), db:
            db.execute(ADD, (2, *ODD[1:]))
            db.execute(ADD, (2**70, *ODD[1:]))
            if is_caught_inside:
                with suppress(OverflowError):
                    numbers(db)
        with db:
            db.execute(ADD, (3, *ODD[1:]))
    assert numbers(db) == [1, 3]


def test_a_bad_write_is_not_passed_over_by_a_commit(db):
    with pytest.raises(OverflowError), database.writing(db):
        db.execute(ADD, ODD)
        db.execute(ADD, (2**70, *ODD[1:]))
    assert numbers(db) == []


def test_what_still_waits_at_an_error_is_rolled_back(db):
    with pytest.raises(KeyError), database.writing(db):
        db.execute(ADD, ODD)
        raise KeyError
    assert numbers(db) == []


def plans(db):
    return db.execute("SELECT count(*) FROM pg_prepared_statements WHERE statement ~ 'things '").get


def test_questions_asked_together_see_the_writes_before_them(db):
    question = "SELECT n FROM things WHERE n >= ? ORDER BY n"
    with database.writing(db):
        db.executemany(ADD, [ODD, (2, *ODD[1:])])
        assert db.together((question, (n,)) for n in (1, 2, 3)) == [[(1,), (2,)], [(2,)], []]
    assert db.together([]) == []


def test_a_plan_holds_for_one_schema_and_outlasts_its_table(db, cluster):
    (other := cluster.database("others")).define("CREATE TABLE things (n INTEGER)")
    db.execute(ADD, ODD)
    for _ in range(3):
        assert (numbers(db), numbers(other)) == ([1], [])
    other.drop_tables()
    with pytest.raises(database.OTHER_TABLES):
        numbers(other)
    other.define("CREATE TABLE things (n INTEGER); INSERT INTO things VALUES (5)")
    assert (numbers(db), numbers(other)) == ([1], [5])


def test_a_plan_that_a_failure_kept_from_being_made_isnt_relied_on(db):
    numbers(db)
    with pytest.raises(OverflowError), database.writing(db):
        db.execute(ADD, (2**70, *ODD[1:]))
        numbers(db)
    assert numbers(db) == numbers(db) == []


def test_plans_are_bounded_and_make_room_in_time(db, monkeypatch):
    def ask(*limits):
        for limit in limits * 2:
            db.execute(f"SELECT n FROM things LIMIT {limit}")

    monkeypatch.setattr(outbox, "MOST_PLANS", 3)
    with db:
        db._link.outbox.plans.expiry = 0
    ask(1, 2, 3, 4, 5)
    assert plans(db) == 3
    with db:
        db._link.outbox.plans.expiry = 0
    ask(6)
    assert plans(db) == 1
