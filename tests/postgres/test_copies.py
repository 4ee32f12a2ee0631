"""A copy of the database harms neither the original's blocks nor its log."""

import os
import sys
import tempfile
from contextlib import closing
from pathlib import Path

import psycopg
import pytest

from provevi.api.erasing import plan
from provevi.api.erasing.sessions import SessionErasure
from provevi.api.verifying import verifying
from provevi.database.postgres import Cluster
from provevi.database.postgres import cluster as clusters
from provevi.errors import Unavailable
from provevi.hub.hub import Hub
from provevi.hub.opening import cluster_from
from tests import feed
from tests.faults.cluster import variables
from tests.postgres.engine import KEY
from tests.postgres.servers import postgres, wait_for
from tests.postgres.test_outages import large, objects


def database(servers, like="template0"):
    name = f"copies_{os.urandom(6).hex()}"
    with psycopg.connect(servers["url"], autocommit=True) as db:
        db.execute(f"CREATE DATABASE {name} TEMPLATE {like}")
    return name, f"{servers['url'].rpartition('/')[0]}/{name}"


def use(monkeypatch, url, servers):
    for name, value in variables(url, servers["s3"]).items():
        monkeypatch.setenv(name, value)


def opened(url, servers, monkeypatch):
    use(monkeypatch, url, servers)
    return closing(cluster_from())


def test_a_copy_deletes_nothing_until_it_claims_the_bucket(servers, cli, tmp_path, monkeypatch):
    name, url = database(servers)
    with opened(url, servers, monkeypatch) as first, Hub(tmp_path, cluster=first) as hub:
        member = hub.members.add("dev1", ()).member
        with hub.store(member) as store:
            feed.files(store, tmp_path, large("s1"))
    _, other = database(servers, like=name)
    with (
        opened(url, servers, monkeypatch) as first,
        opened(other, servers, monkeypatch) as second,
        Hub(tmp_path, cluster=first) as original,
        Hub(tmp_path, cluster=second) as copy,
        original.store(member) as ours,
        copy.store(member) as theirs,
    ):
        feed.files(ours, tmp_path, large("s2"))
        for attempt in (copy.check, theirs.ledger.db.shelf.sweep):
            with pytest.raises(Unavailable, match="another copy of this database"):
                attempt()
        with pytest.raises(Unavailable, match="another copy of this database"):
            SessionErasure(theirs, "s1", "why").carry_out()
        assert verifying.verify(ours).ok and len(objects(ours, first.bucket)) == 2

        cli("hub", "bucket", "claim", status=1)
        cli("hub", "bucket", "claim", "--yes")
        copy.check()
        plan.finish_interrupted(theirs)
        assert not objects(theirs, second.bucket)
        with pytest.raises(Unavailable, match="another copy of this database"):
            original.check()


def test_no_object_is_deleted_during_a_backup(store, bucket, tmp_path, monkeypatch):
    monkeypatch.setattr(clusters, "HOLD_SECONDS", 0.01)
    feed.files(store, tmp_path, large())
    with store.home.keeping_objects():
        with pytest.raises(Unavailable, match="A backup holds"):
            SessionErasure(store, "s1", "why").carry_out()
        assert objects(store, bucket)
    plan.finish_interrupted(store)
    assert not objects(store, bucket)


def test_a_hold_lasts_as_long_as_its_command(servers, cli, monkeypatch):
    use(monkeypatch, database(servers)[1], servers)
    cli("hub", "member", "add", "dev1")
    count = "SELECT count(*) FROM pg_locks JOIN pg_database ON oid = database "
    count += "WHERE locktype = 'advisory' AND datname = current_database()"
    script = (
        "import os, psycopg; db = psycopg.connect(os.environ['PROVEVI_HUB_DATABASE_URL']); "
        f"raise SystemExit(40 + db.execute({count!r}).fetchone()[0])"
    )
    cli("hub", "bucket", "hold", sys.executable, "-c", script, status=41)
    assert "can't be run" in cli("hub", "bucket", "hold", "no-such-command", status=2).stderr


def test_a_promoted_standby_inherits_the_bucket_and_starts_a_new_log(bucket, tmp_path):
    started = []
    with (
        tempfile.TemporaryDirectory() as folder,
        postgres(Path(folder), "--wal_level=replica", started=started.append) as server,
        closing(Cluster(url := database(server)[1], bucket, KEY)) as cluster,
        Hub(tmp_path, cluster=cluster) as hub,
        hub.store(hub.members.add("dev1", ()).member) as store,
    ):
        feed.files(store, tmp_path, large("s1"))
        started[0].stop()
        (Path(server["data"]) / "recovery.signal").touch()
        with (Path(server["data"]) / "postgresql.auto.conf").open("a") as settings:
            settings.write("restore_command = 'false'\nhot_standby = off\n")
        started[0].start()
        wait_for(store.ledger.end, Unavailable, Path(folder) / "postgres.log")

        url = url.replace("127.0.0.1", "localhost")
        with (
            closing(Cluster(url, bucket, KEY)) as elsewhere,
            Hub(tmp_path, cluster=elsewhere) as copy,
            pytest.raises(Unavailable, match="another copy of this database"),
        ):
            copy.check()
        hub.check()
        feed.files(store, tmp_path, large("s2"))
        assert len(store.ledger.logs()) == 2
        assert verifying.verify(store).ok
