"""An older schema is brought up to date with its data, and a newer one is refused."""

from contextlib import closing

import psycopg
import pytest

from provevi.api.store import Store
from provevi.api.verifying import verifying
from provevi.database.postgres import Cluster, dialect
from provevi.errors import ProveviError
from provevi.hub import registry
from provevi.hub.hub import Hub
from provevi.ledger import schema
from tests import feed
from tests.transcripts import Transcript

LATER = "CREATE TABLE later (id INTEGER PRIMARY KEY, note TEXT);"


def test_a_ledger_of_the_last_format_keeps_its_entries(store, tmp_path):
    feed.files(store, tmp_path, Transcript().turn("Go.", "long " * 200_000))
    db, usage, log = store.ledger.db, store.usage().totals, store.ledger.log()
    db.run(f"DROP TABLE {', '.join(each for each in db.tables() if each.startswith(('ma', 'mi')))}")
    db.set_format(2)

    with Store(store.home) as again:
        assert again.ledger.db.format == schema.FORMAT_VERSION
        assert again.ledger.db.has_table("mirror_entries")
        assert (again.usage().totals, again.ledger.log()) == (usage, log)
        assert verifying.verify(again, deep=True).ok


def test_a_newer_ledger_is_refused(store):
    store.ledger.db.set_format(schema.FORMAT_VERSION + 1)
    with pytest.raises(ProveviError, match="Upgrade provevi"):
        Store(store.home)


def test_a_registry_takes_a_step_whole_or_not_at_all(cluster, tmp_path, monkeypatch):
    with Hub(tmp_path, cluster=cluster) as hub:
        token = hub.members.add("dev1").token
    step = f"{LATER} ALTER TABLE members ADD COLUMN team TEXT;"
    with monkeypatch.context() as patch:
        steps = registry.STEPS
        patch.setattr(registry, "STEPS", (*steps, f"{step} DROP TABLE absent;"))
        with pytest.raises(ProveviError):
            Hub(tmp_path, cluster=cluster)
        patch.setattr(registry, "STEPS", (*steps, step))
        with Hub(tmp_path, cluster=cluster) as hub, hub.registry.reading() as db:
            assert hub.members.holder(token)[0].name == "dev1" and "team" in db.tables()["members"]
    with pytest.raises(ProveviError, match="later provevi"):
        Hub(tmp_path, cluster=cluster)


def test_the_shared_schema_takes_steps_too(servers, bucket, monkeypatch):
    with psycopg.connect(servers["url"], autocommit=True) as db:
        db.execute(f"CREATE DATABASE {(name := f'steps_{feed.now_ms()}')}")

    def start():
        url = f"{servers['url'].rpartition('/')[0]}/{name}"
        with closing(Cluster(url, bucket, bytes(32))) as cluster:
            cluster.prepare()
            return cluster.connect(dialect.SHARED).has_table("later")

    assert not start()
    with monkeypatch.context() as patch:
        patch.setattr(dialect, "SHARED_STEPS", (*dialect.SHARED_STEPS, LATER))
        assert start()
    with pytest.raises(ProveviError, match="later provevi"):
        start()
