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
