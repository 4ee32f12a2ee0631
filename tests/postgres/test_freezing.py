"""A replica that shows no life loses its locks and commits nothing. One that works keeps them."""

import os
import signal
import subprocess
import sys
import time

import pytest

from provevi import database, locks
from provevi.database.postgres import pool
from provevi.errors import Unavailable
from provevi.ledger import blocks
from tests.hub.rig import eventually

LEASE_MS = 1500
HOLDER = f"""
import sys
from provevi.database.postgres import pool, session

pool.LEASE_MS = {LEASE_MS}
db = session.Session(pool.Pool(input(), 2), sys.argv[1])
with db.turn("erase.lock", 0), db.writing(1000):
    db.execute("INSERT INTO notes VALUES ('frozen', '') RETURNING 1")
    input("holding\\n")
"""


def is_free(store):
    with locks.holding(store.home.lock("erase"), 0) as turn:
        return turn is not None


@pytest.fixture
def holder(store, servers):
    command, pipe = [sys.executable, "-c", HOLDER, store.home.schema], subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=pipe, text=True) as process:
        try:
            print(servers["url"], file=process.stdin, flush=True)
            assert process.stdout.readline() == "holding\n"
            yield process
        finally:
            process.kill()


def test_a_stopped_process_is_taken_over_and_then_commits_nothing(store, holder):
    os.kill(holder.pid, signal.SIGSTOP)
    eventually(lambda: is_free(store))
    with store.ledger.writing(1):  # Its transaction has gone first.
        store.ledger.append(bytes(16), blocks.seal([b"taken over"]))

    os.kill(holder.pid, signal.SIGCONT)

    assert "Unavailable" in holder.communicate("\n")[1]
    assert store.ledger.end() == 1 and not store.home.note("frozen").exists()


def test_slow_work_keeps_its_locks(store, holder):
    time.sleep(1.2 * LEASE_MS / 1000)
    assert not is_free(store)
    with pytest.raises(database.Busy), store.ledger.writing(1):
        pass

    assert holder.communicate("\n")[1] == ""
    assert is_free(store) and store.home.note("frozen").exists()


def test_one_that_stops_in_the_middle_of_its_rows_is_ended_by_another(cluster, monkeypatch):
    def is_taken_over():
        other.end_stuck()
        try:
            with other.writing(1):
                return True
        except database.Busy:
            return False

    def rows():
        yield from ((n,) for n in range(100))
        monkeypatch.setattr(other._pool, "lease_ms", pool.LEASE_MS // 100)
        eventually(is_taken_over)

    db, other = cluster.database("things"), cluster.database("things")
    db.define("CREATE TABLE things (n INTEGER)")
    with pytest.raises(Unavailable), database.writing(db):
        db.load("things", "n", rows())
    assert other.execute("SELECT count(*) FROM things").get == 0
