"""An outage is one error, is never taken for damage, and leaves nothing behind."""

import os
from contextlib import closing
from urllib.parse import urlsplit

import psycopg
import pytest

from provevi import locks
from provevi.api.erasing import plan
from provevi.api.erasing.sessions import SessionErasure
from provevi.api.store import Store
from provevi.api.verifying import memory, verifying
from provevi.database.postgres import Bucket, Cluster
from provevi.database.postgres.pool import Pool
from provevi.errors import Unavailable, WrongCall
from provevi.index.reading import Readers
from provevi.ledger import blocks
from tests import feed
from tests.transcripts import Transcript, hook


def large(session="s1"):
    """It fills a block, which goes to the bucket."""
    return Transcript(session).turn(output="Zanzibar " * 70_000)


def objects(store, bucket):
    return [key for key in bucket.sizes(store.home.bucket_folder) if not key.endswith("/here")]


def is_whole(store):
    return verifying.verify(store, deep=True).ok and len(feed.search(store, "Zanzibar").hits) == 1


@pytest.mark.parametrize("which", ["database", "bucket"])
def test_nothing_is_concluded_from_an_outage(store, distant, lines, tmp_path, which):
    feed.files(store, tmp_path, large())
    store.index.clear()
    lines[which].cut()
    for question in (Store.refresh, verifying.verify):
        with pytest.raises(Unavailable, match=f"The {which} .*is unavailable"):
            question(distant)
    with pytest.raises(Unavailable):
        verifying.verify_home(distant.home, None, verifying.OFFLINE, False)
    assert memory.recall(store.home) is None
    lines[which].state = "up"
    assert is_whole(distant)


@pytest.mark.parametrize("state", ["cut", "stalled"])
def test_a_block_that_the_bucket_didnt_take_isnt_in_the_ledger(distant, lines, state):
    def append():
        with distant.ledger.writing():
            distant.ledger.append(bytes(16), blocks.seal([os.urandom(600_000)]))

    append()
    lines["bucket"].cut() if state == "cut" else setattr(lines["bucket"], "state", state)
    with pytest.raises(Unavailable):
        append()
    assert distant.ledger.end() == 1
    lines["bucket"].state = "up"
    append()
    assert verifying.verify(distant).ok


def test_a_delivery_is_refused_rather_than_spooled(distant, lines):
    feed.hook(distant, hook("Notification"), feed.now_ms())
    lines["database"].cut()
    with pytest.raises(Unavailable):
        feed.hook(distant, hook("Notification"), feed.now_ms())
    assert not distant.home.spool.exists()


def test_an_outage_in_the_middle_of_a_batch_isnt_remembered(distant, lines, tmp_path, monkeypatch):
    feed.files(distant, tmp_path, large())
    distant.index.clear()
    opening = Readers._open

    def interrupted(*arguments):
        lines["database"].cut()
        lines["database"].state = "up"
        return opening(*arguments)

    with monkeypatch.context() as patch, pytest.raises(Unavailable):
        patch.setattr(Readers, "_open", interrupted)
        distant.refresh()
    assert is_whole(distant)


def test_connections_that_died_while_idle_arent_used(distant, lines):
    distant.refresh()
    lines["database"].cut()
    lines["database"].state = "up"
    assert distant.sessions().sessions == []


def test_another_bucket_isnt_taken_for_lost_bodies(store, servers, cluster, tmp_path):
    feed.files(store, tmp_path, large())
    prefix, _, name = store.home.schema.partition("_")
    for wrong in ({"name": "another"}, {"secret_key": "wrong"}):
        other = Cluster(servers["url"], Bucket(**servers["s3"] | wrong), cluster.key, prefix=prefix)
        with Store(other.home(name, tmp_path)) as opened, pytest.raises(Unavailable):
            verifying.verify(opened)
        other.close()


@pytest.mark.parametrize("harm", ["delete", "change"])
def test_a_lost_or_changed_object_is_damage(store, bucket, tmp_path, harm):
    feed.files(store, tmp_path, large())
    (key,) = objects(store, bucket)
    bucket.delete(key) if harm == "delete" else bucket.put(key, b"other")
    assert verifying.verify(store).problems


def test_a_sweep_removes_what_a_crash_left_and_no_more(store, bucket, tmp_path):
    feed.files(store, tmp_path, large())
    kept = objects(store, bucket)
    with pytest.raises(ZeroDivisionError), store.ledger.writing():
        store.ledger.append(bytes(16), blocks.seal([os.urandom(600_000)]))
        raise ZeroDivisionError
    assert store.ledger.db.shelf.sweep() == 1
    assert objects(store, bucket) == kept
    assert is_whole(store)


def test_an_erasure_that_missed_the_bucket_is_finished_later(distant, lines, bucket, tmp_path):
    feed.files(distant, tmp_path, large())
    erasure = SessionErasure(distant, "s1", "why")
    distant.progress = lambda stage, *_: stage.startswith("Clearing") and lines["bucket"].cut()
    with pytest.raises(Unavailable):
        erasure.carry_out()
    assert distant.home.unscrubbed.exists() and objects(distant, bucket)
    distant.progress, lines["bucket"].state = lambda *_: None, "up"
    plan.finish_interrupted(distant)
    assert not (distant.home.unscrubbed.exists() or objects(distant, bucket))


@pytest.mark.parametrize("password", ["hunter@2", "@hunter2", "hunter/2", "1/hunter2", "x/y@2"])
def test_a_password_that_would_be_read_as_an_address_is_refused(password):
    with pytest.raises(WrongCall, match="%2F") as refusal:
        Pool(f"postgresql://hub:{password}@127.0.0.1:1/provevi", 1)
    assert "hunter" not in str(refusal.value) and not refusal.value.__context__


def test_an_escaped_password_is_taken(servers):
    url = urlsplit(servers["url"])
    escaped = "".join(f"%{ord(each):02X}" for each in url.password)
    given = f"{servers['url'].replace(url.password, escaped)}?application_name=a@b"
    with closing(Pool(given, 1)) as pool, pool.lend("none") as link:
        assert link.info.user == "hub"


@pytest.mark.parametrize("is_midway", [False, True])
def test_work_whose_lock_is_lost_writes_nothing_more(store, servers, is_midway):
    def lose(key):
        query = """
            SELECT pg_terminate_backend(pid, 10000) FROM pg_locks
            WHERE locktype = 'advisory' AND (classid::int8 << 32 | objid::int8) = %s
        """
        with psycopg.connect(servers["url"]) as db:
            assert db.execute(query, (key,)).fetchall() == [(True,)]

    with pytest.raises(Unavailable), locks.holding(store.home.lock("erase"), 0) as key:
        if not is_midway:
            lose(key)
            store.home.unscrubbed.touch()
        with store.ledger.writing():
            store.ledger.append(bytes(16), blocks.seal([b"unguarded"]))
            lose(key)

    assert store.ledger.end() == 0 and not store.home.unscrubbed.exists()
    with locks.holding(store.home.lock("erase"), 0) as key:
        assert key is not None and store.ledger.end() == 0
