"""A hub moves from its folder into PostgreSQL and a bucket."""

import os
import signal
import subprocess
import sys
from contextlib import closing

import psycopg
import pytest

from provevi import locks
from provevi.api.erasing.sessions import SessionErasure
from provevi.api.store import Store
from provevi.database import sqlite
from provevi.database.postgres import Cluster, copying
from provevi.errors import ProveviError
from provevi.hub import accesses, erasing, verifying
from provevi.hub.hub import SERVING_LOCK, Hub, default_folder
from provevi.hub.mirror import mirror
from provevi.hub.moving import moving
from provevi.hub.opening import cluster_from
from provevi.ledger import packing
from provevi.sync import joining
from tests import feed
from tests.sync import rig
from tests.transcripts import Transcript, hook


@pytest.fixture
def old(user, local, tmp_path):
    """A stopped hub. Its member's machine, `local`, has sent it full and loose blocks."""
    with closing(rig.Hub(default_folder())) as hub:
        long = Transcript("long").turn("Go.", os.urandom(600_000).hex())
        feed.files(local, tmp_path, long, Transcript().turn("a\0b"), Transcript("gone").turn())
        rig.sync(local, hub)
        hub.ask(lambda store: packing.pack(store.ledger))
        yield hub


def move(cluster):
    with moving.prepared(default_folder(), cluster) as plan:
        return plan.apply()


def can_be_used(cluster):
    try:
        with Hub(default_folder(), cluster=cluster) as hub:
            return bool(hub.members.all())
    except ProveviError as error:
        assert "provevi hub move" in str(error)
        return False


@pytest.fixture
def environment(servers, monkeypatch):
    with psycopg.connect(servers["url"], autocommit=True) as db:
        db.execute(f"CREATE DATABASE {(name := f'moved_{os.urandom(6).hex()}')}")
    s3 = servers["s3"]
    return {
        "PROVEVI_HUB_DATABASE_URL": f"{servers['url'].rpartition('/')[0]}/{name}",
        "PROVEVI_HUB_BUCKET": f"s3://{s3['name']}/{name}",
        "PROVEVI_HUB_KEY": "ab" * 32,
        "AWS_ACCESS_KEY_ID": s3["access_key"],
        "AWS_SECRET_ACCESS_KEY": s3["secret_key"],
        "AWS_ENDPOINT_URL_S3": s3["endpoint"],
    }


def test_all_carries_over_and_a_machine_goes_on(old, local, cluster, bucket, tmp_path):
    lead, left = old.real.members.add("lead", ["activity.read"]), old.real.members.add("left")
    old.real.members.revoke("left")
    erasing.set_retention(old.real.registry, 900, "root")
    old.real.record_read(lead.member, [old.member], "logged")
    old.real.accesses(old.member)
    old.real.record_read(lead.member, [old.member], "waiting")
    (tmp_path / "secret").write_text("correct-horse-battery")
    with old.open() as store:
        erasing.of_session(store, "root", "gone", "why").carry_out()
        erasing.of_secrets(store, "root", tmp_path / "secret", "why").carry_out()
        store.sign()
        state, usage, (log,) = mirror.state(store), rig.usage(store), store.ledger.logs()
    members = old.real.members.all()
    old.real.settings.set(config := b'[usage]\ntimezone = "Asia/Tokyo"\n')

    assert move(cluster).entries == log.size

    assert not can_be_used(None)
    old.move_to(cluster)
    hub = old.real
    assert hub.members.all() == members and erasing.retention_days(hub.registry) == 900
    assert hub.members.holder(lead.otlp_token)[1] == "otlp" and not hub.members.holder(left.token)
    with Hub(tmp_path / "elsewhere", cluster=cluster) as replica:
        assert replica.settings.text() == config
    with old.open() as store:
        assert (mirror.state(store), rig.usage(store)) == (state, usage)
        assert store.ledger.log().checkpoint == log.checkpoint
        assert len(bucket.sizes(store.home.bucket_folder)) > 1
        feed.hook(store, hook("Notification", "gone", message="kept out"), feed.now_ms())
    assert [each.what for each in hub.accesses(old.member).accesses[:2]] == ["waiting", "logged"]
    feed.files(local, tmp_path, Transcript("later").turn("Use correct-horse-battery."))
    report = joining.sync(local)
    assert report.bodies and not report.notes and "later" in old.sessions()
    assert not (old.holds("correct-horse") or old.holds("kept out"))
    assert [each.origin for each in old.ask(lambda store: store.ledger.logs())] == [log.origin]
    found = verifying.verify(hub)
    assert found.ok and not found.flags and not accesses.waiting(hub.registry) & {old.member.id}
    with Store(old.home) as left_behind:
        assert mirror.verify(left_behind).ok and left_behind.ledger.log() == log


DYING = """
import itertools, os, sys
from provevi.database.postgres import copying
from provevi.hub import hub, opening
from provevi.hub.moving import marks, moving, stores

def die_after(module, name, steps=itertools.count()):
    def run(*arguments, function=getattr(module, name)):
        function(*arguments)
        if next(steps) == int(sys.argv[1]):
            os.kill(os.getpid(), 9)
    setattr(module, name, run)

die_after(marks, "put")
die_after(marks, "remove")
die_after(stores, "_copy_notes")
die_after(copying, "replace_rows")
with moving.prepared(hub.default_folder(), opening.cluster_from()) as plan:
    plan.apply()
"""


def test_it_can_be_killed_at_each_step(old, environment):
    def killed_at(step):
        command = [sys.executable, "-c", DYING, str(step)]
        return subprocess.call(command, env=os.environ | environment) == -signal.SIGKILL

    with closing(cluster_from(environment)) as cluster:
        usable = []
        for step in (0, 1, 2, 3, 4, 4):  # The last run finds the store copied.
            assert killed_at(step)
            usable.append((can_be_used(None), can_be_used(cluster)))
        assert usable == [(True, False), *[(False, False)] * 4, (False, True)]
        assert not move(cluster).applied
        with Hub(default_folder(), cluster=cluster) as hub:
            assert verifying.verify(hub).members["member"].entries == old.check().entries


def test_after_a_failure_the_folder_serves_and_its_changes_are_moved(
    old, cluster, bucket, monkeypatch
):
    lead = old.real.members.add("zed").member
    with old.real.store(lead) as store:
        old.real.accesses(lead)
        with closing(sqlite.connect(store.home.ledger)) as db:
            saved = db.execute("SELECT data FROM blocks").get
            db.execute("UPDATE blocks SET data = x'00'")
            with pytest.raises(ProveviError, match="record of zed isn't intact"):
                move(cluster)
            db.execute("UPDATE blocks SET data = ?", (saved,))
    assert can_be_used(None) and not can_be_used(cluster)
    old.real.settings.set(b"# Changed.")
    old.ask(lambda store: SessionErasure(store, "long", "why").carry_out())

    assert move(cluster).applied

    with Hub(default_folder(), cluster=cluster) as hub, hub.store(old.member) as store:
        assert hub.settings.text() == b"# Changed."
        assert rig.listed(store) == old.sessions() and "long" not in rig.listed(store)
        assert len(bucket.sizes(store.home.bucket_folder)) == 1


@pytest.mark.parametrize("change", ["DELETE FROM deliveries", "UPDATE blocks SET data = 'x'"])
def test_a_wrong_copy_is_noticed(old, cluster, monkeypatch, change):
    def badly(source, target):
        replace_rows(source, target)
        target.execute(f"{change} WHERE loose" if "blocks" in change else change)

    old.real.accesses(old.member)
    replace_rows = copying.replace_rows
    monkeypatch.setattr(copying, "replace_rows", badly)
    with pytest.raises(ProveviError, match="copy of the record of member fails"):
        move(cluster)
    assert can_be_used(None) and not can_be_used(cluster)


def test_it_refuses_a_serving_hub_another_hub_and_a_second_cluster(old, cluster, servers, bucket):
    with locks.holding(default_folder() / SERVING_LOCK, 0):  # noqa: SIM117
        with pytest.raises(ProveviError, match="is running"):
            move(cluster)
    with closing(Cluster(servers["url"], bucket, cluster.key, prefix="taken")) as taken:
        with Hub(default_folder(), cluster=taken) as other:
            other.members.add_first_admin()
        with pytest.raises(ProveviError, match="already holds a hub"):
            move(taken)
        assert can_be_used(taken) and can_be_used(None)
    move(cluster)
    with closing(Cluster(servers["url"], bucket, cluster.key, prefix="second")) as second:
        with pytest.raises(ProveviError, match="another database"):
            move(second)
        assert not second.has("registry")


def test_the_command_asks_first(old, cli, environment):
    named = {"env": os.environ | environment}
    assert "PROVEVI_HUB_KEY" in cli("hub", "move", status=2).stderr
    said = cli("hub", "move", status=1, **named).stderr
    assert "1 member" in said and "Nothing was changed" in said and can_be_used(None)
    assert cli.json("hub", "move", "--yes", **named)["entries"] == old.check().entries
    assert cli.json("hub", "verify", **named)["ok"]
    assert "fork its logs" in cli("hub", "serve", "--port", "0", status=1).stderr
