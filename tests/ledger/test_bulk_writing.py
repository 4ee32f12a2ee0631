from contextlib import closing

import pytest

from provevi import database
from provevi.capture.chunks import Chunk
from provevi.database import sqlite_bulk, sqlite_words
from provevi.database.interface import Word
from provevi.database.sqlite import open_part, scratch


def test_a_log_that_is_checkpointed_aside_stays_bounded_and_loses_nothing(home, monkeypatch):
    monkeypatch.setattr(sqlite_bulk, "DUE_PAGES", 10)
    monkeypatch.setattr(sqlite_bulk, "MOST_PAGES", 50)
    home.create()
    with closing(open_part(home, "index")) as db:
        db.execute("CREATE TABLE parts (data BLOB)")
        with sqlite_bulk.checkpointing_aside(db, home, "index"):
            for _ in range(40):
                with database.writing(db):
                    db.execute("INSERT INTO parts VALUES (zeroblob(80000))")
                assert home.index.with_suffix(".db-wal").stat().st_size < 100 * 4096
        assert db.execute("SELECT count(*) FROM parts").get == 40
        assert db.pragma("wal_autocheckpoint") == 10


@pytest.mark.parametrize("second_core_bytes", [0, 1000])
def test_words_get_the_same_numbers_on_either_core(monkeypatch, second_core_bytes):
    monkeypatch.setattr(sqlite_words, "SECOND_CORE_BYTES", second_core_bytes)
    with closing(scratch()) as db:
        db.words.create()
        with database.writing(db), db.words.adding(7, ["red\0green", "", "Grün green"]):
            pass
        assert dict(db.words.occurrences()) == {"green": "7,9", "grün": "9", "red": "7"}
        assert db.execute(*db.words.proposals([[[Word("green")]]])).fetchall() == [(7,), (9,)]


@pytest.mark.parametrize("data", [b"a", b"a\n", b"\n", b"a\r\n\nb\rc", b"a\n\n"])
def test_a_chunk_splits_at_newlines_alone(data):
    assert Chunk(data, len(data)).lines() == data.split(b"\n")
