"""What a store on PostgreSQL keeps, and where."""

import io
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import psycopg
import pytest

from provevi import database, locks
from provevi.api import bundling
from provevi.api.erasing import plan, secret
from provevi.api.erasing.sessions import SessionErasure
from provevi.api.store import Store
from provevi.api.verifying import memory, verifying
from provevi.database.postgres import Cluster, connection
from provevi.errors import ProveviError
from provevi.hub.hub import Hub
from provevi.hub.mirror import mirror
from provevi.hub.team.opening import opened
from provevi.ledger import blocks, packing, schema
from provevi.model.views import Filters
from tests import feed
from tests.sync import rig
from tests.team.rig import give
from tests.transcripts import Transcript, hook


def in_data_files(servers):
    """Every byte of this database's tables, indexes and catalogs."""
    with psycopg.connect(servers["admin"], autocommit=True) as db:
        db.execute("CHECKPOINT")
        query = "SELECT oid FROM pg_database WHERE datname = current_database()"
        folder = Path(servers["data"], "base", str(db.execute(query).fetchone()[0]))
    found = io.BytesIO()
    for path in folder.iterdir():
        try:
            found.write(path.read_bytes())
        except FileNotFoundError:
            continue
    return found.getvalue()


@pytest.fixture
def alone(servers, bucket):
    """A database that no other test has used, and a way to start replicas on it."""
    started = []
    with psycopg.connect(servers["url"], autocommit=True) as db:
        db.execute(f"CREATE DATABASE {(name := f'alone_{id(started)}_{feed.now_ms()}')}")
    urls = {key: f"{servers[key].rpartition('/')[0]}/{name}" for key in ("url", "admin")}

    def replica(key=bytes(32)):
        started.append(cluster := Cluster(urls["url"], bucket, key))
        return cluster

    replica.servers = servers | urls
    yield replica
    for cluster in started:
        cluster.close()


def test_an_erasure_reaches_dead_rows_statistics_and_the_bucket(alone, bucket, tmp_path):
    with Store(alone().home("dev1", tmp_path / "none")) as store:
        doomed = Transcript().turn("quixotically", "quixotically " * 50_000).turn("quixotically")
        feed.files(store, tmp_path, doomed, Transcript("other").turn("Stay."))
        for _ in range(3):
            feed.hook(store, hook("Notification", message="quixotically"), feed.now_ms())
        store.refresh()
        store.ledger.db.run("ANALYZE")
        loose = store.ledger.db.execute("SELECT data FROM blocks WHERE loose ORDER BY id").get[-3:]
        packing.pack(store.ledger)
        traces = [b"quixotically", *loose]
        before = in_data_files(alone.servers)
        assert all(trace in before for trace in traces)
        assert len(bucket.sizes(store.home.bucket_folder)) == 2

        assert SessionErasure(store, "s1", "why").carry_out().erased
        after = in_data_files(alone.servers)
        assert [trace for trace in traces if trace in after] == []
        assert len(bucket.sizes(store.home.bucket_folder)) == 1
        assert verifying.verify(store, deep=True).ok


def test_an_erasure_says_when_an_old_reader_keeps_its_bytes(store, servers, tmp_path, monkeypatch):
    feed.files(store, tmp_path, Transcript().turn())
    with psycopg.connect(servers["admin"]) as reader, monkeypatch.context() as patch:
        patch.setattr(connection, "SCRUB_SECONDS", 0.1)
        reader.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ; SELECT 1")
        with pytest.raises(ProveviError, match="still has their bytes"):
            SessionErasure(store, "s1", "why").carry_out()
    assert store.home.unscrubbed.exists()
    plan.finish_interrupted(store)
    assert not store.home.unscrubbed.exists()


def test_a_replica_knows_all_that_another_did_and_neither_has_files(alone, tmp_path):
    first, second = (alone().home("dev1", tmp_path / name) for name in ("first", "second"))
    (tmp_path / "secret.txt").write_text("correct-horse-battery")
    with Store(first) as store:
        feed.files(store, tmp_path, Transcript().turn(), Transcript("s2").turn())
        SessionErasure(store, "s1", "why").carry_out()
        secret.in_file(store, tmp_path / "secret.txt", "why").carry_out()
        bundling.save(store, "s2", tmp_path / "s2.bundle")
    assert verifying.verify_home(first, None, verifying.OFFLINE, True).ok
    assert bundling.verify(tmp_path / "s2.bundle").ok

    with Store(second) as store:
        feed.hook(store, hook("Notification", message="kept out"), feed.now_ms())
        feed.hook(store, hook("Notification", "s2", message="correct-horse-battery"), feed.now_ms())
        store.sign()
        kept = feed.every_byte(store)
        assert b"REDACTED:erased" in kept and b"correct-horse" not in kept
        assert b"kept out" not in kept
    assert memory.recall(second).result.ok
    assert not (first.path.exists() or second.path.exists())


def test_the_keys_are_wrapped(alone, tmp_path):
    Store(home := alone().home("dev1", tmp_path)).close()
    stored = in_data_files(alone.servers)
    assert home.secret.read_bytes() not in stored and home.signing_key.read_bytes() not in stored
    with pytest.raises(ProveviError, match="key doesn't open"):
        alone(b"x" * 32).home("dev1", tmp_path).key("any")


@pytest.mark.parametrize("steps", range(schema.FORMAT_VERSION))
def test_replicas_that_start_at_once_migrate_once(alone, tmp_path, steps):
    if steps:
        with closing(Store(alone().home("dev1", tmp_path))) as new:
            db, log = new.ledger.db, new.ledger.log()
            tables = set(db.tables()) - {"notes", "format"}
            db.run(f"DROP TABLE {', '.join(tables)}")
            db.define("".join(schema.STEPS[:steps]))
            db.set_format(steps)
            db.execute("INSERT INTO logs VALUES (1, ?, ?, ?, ?)", log[2:6])

    def start(cluster):
        with Store(cluster.home("dev1", tmp_path)) as store:
            feed.hook(store, hook("Notification"), feed.now_ms())
            store.refresh()
            return store.ledger.log().verifier_key

    with ThreadPoolExecutor(4) as threads:
        assert len(set(threads.map(start, [alone() for _ in range(4)]))) == 1
    with Store(alone().home("dev1", tmp_path)) as store:
        assert (store.ledger.db.format, store.ledger.end()) == (schema.FORMAT_VERSION, 4)
        assert verifying.verify(store, deep=True).ok


def test_locks_hold_between_replicas_and_go_with_their_holder(store, distant, lines):
    with pytest.raises(ProveviError, match="unavailable"):  # noqa: SIM117
        with locks.holding(distant.home.lock("erase"), 0) as turn, distant.ledger.writing():
            assert turn is not None
            with locks.holding(store.home.lock("erase"), 0.05) as other:
                assert other is None
            with pytest.raises(database.Busy), store.ledger.writing(20):
                pass
            distant.ledger.append(bytes(16), blocks.seal([b"never acknowledged"]))
            lines["database"].cut()
    with locks.holding(store.home.lock("erase"), 10) as turn, store.ledger.writing():
        assert turn is not None and store.ledger.end() == 0


def test_a_reader_keeps_its_blocks_while_another_packs(store, distant, monkeypatch):
    monkeypatch.setattr("provevi.ledger.reading.PAGE_BYTES", 1)
    for number in range(3):
        with store.ledger.writing():
            store.ledger.append(bytes(16), blocks.seal([b"%d" % number]))
    entries = store.ledger.entries_from(0)
    assert next(entries).body == b"0"
    packing.pack(distant.ledger)
    with store.ledger.writing():
        assert store.ledger.db.execute("SELECT count(*) FROM blocks").get == 1
    assert [entry.body for entry in entries] == [b"1", b"2"]


def test_a_transaction_with_a_failed_statement_doesnt_seem_committed(store):
    with pytest.raises(ProveviError, match="given up"), store.ledger.writing():  # noqa: SIM117
        with pytest.raises(ProveviError):
            store.ledger.db.execute("SELECT nothing FROM logs")


def test_a_team_is_asked_over_a_few_connections(servers, bucket, cluster, tmp_path):
    few = Cluster(servers["url"], bucket, cluster.key, prefix="few", connections=4)
    with closing(few), Hub(tmp_path / "hub", cluster=few) as hub:
        for name in (names := [f"m{number}" for number in range(6)]):
            hub.members.add(name)
            give(hub, name, Transcript(name).turn())
        with hub.store(hub.members.named("m2")) as behind:
            feed.hook(behind, hook("UserPromptSubmit", "late", prompt="Hello."), feed.now_ms())
        with opened(hub, hub.members.all()) as asked:
            chosen = asked.select(Filters()).values()
    found = [sorted(row.name for row in each.sessions.values()) for each in chosen]
    assert found == [["late", name] if name == "m2" else [name] for name in names]


def test_round_trips_dont_grow_with_a_batch(local, distant, lines, tmp_path):
    def round_trips(turns):
        for _ in range(turns):
            session.turn()
        feed.files(local, tmp_path, session)
        rig.sync(local, relay)
        start = lines["database"].round_trips
        mirror.take(distant, relay.batches.pop())
        mirror.finish(distant)
        assert not relay.batches
        return lines["database"].round_trips - start

    session = Transcript()
    with closing(rig.Hub(tmp_path / "relay")) as relay:
        rig.share(local, relay)
        round_trips(1)
        few, many, more = round_trips(1), round_trips(50), round_trips(100)
    assert few <= 45
    assert more <= many + 5 <= 100  # Many rows go by COPY.


@pytest.mark.parametrize("change", ["UPDATE rollups SET output = 9", "DELETE FROM words"])
def test_a_deep_check_finds_an_edited_index(store, tmp_path, change):
    feed.files(store, tmp_path, Transcript().turn())
    store.index.db.execute(change)
    assert "reindex" in verifying.verify(store, deep=True).problems[0].what
