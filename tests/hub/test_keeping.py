"""Erasing, retention, verifying and backups."""

import asyncio
import json
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import closing
from datetime import UTC, datetime

import pytest

from provevi.api.overview import overview
from provevi.capture import intake
from provevi.errors import ProveviError
from provevi.hub import backup, erasing, jobs, verifying, worker
from provevi.hub.crew import Crew
from provevi.hub.hub import Hub, folder_of
from provevi.hub.tending import Tender
from provevi.model.hub import ErasureOrder
from tests import feed
from tests.hub.rig import turn

DEV1 = "/api/admin/members/dev1"
LONG_AGO = datetime(2020, 1, 1, tzinfo=UTC)


def work(hub, name, session, **options):
    with hub.store(hub.members.named(name)) as store:
        feed.otlp(store, turn(f"The task of {session}.", session, **options))
        store.sign()


def sessions(hub, name):
    with hub.store(hub.members.named(name)) as store:
        return sorted(each.id for each in store.sessions().sessions)


def reasons(hub, name):
    with hub.store(hub.members.named(name)) as store:
        return [each.reason for each in overview(store).erasures]


def test_an_admin_erases_by_name_and_reads_nothing(team):
    team.work("dev1", "Feed the zebrafinch.")
    order = {"session": "s1", "reason": "A customer's data"}

    planned = team.send("root", f"{DEV1}/erase", order | {"dry_run": True})
    assert planned.json()["entries"] and [*team.sessions("dev1")] == ["s1"]
    done = team.send("root", f"{DEV1}/erase", order)

    assert done.json()["erased"] and "zebrafinch" not in planned.text + done.text
    team.work("dev1", "Feed the zebrafinch again.")
    assert not team.sessions("dev1")
    assert reasons(team.hub, "dev1") == ["By root: A customer's data"]
    with team.hub.store(team.member("dev1")) as store:
        assert not any(b"zebra" in (each.body or b"") for each in store.ledger.entries_from(0))
    assert verifying.verify(team.hub).ok
    assert team.send("root", f"{DEV1}/erase", order | {"reason": " "}).status_code == 400


def test_an_erasure_that_waited_its_turn_lapses_with_its_admin(hub):
    dev1, root = hub.members.add("dev1").member, hub.members.add("root", ["admin"]).member
    work(hub, "dev1", "s1")
    hub.members.revoke("root")

    outcome = worker.perform(hub, (jobs.erase, dev1, (root, ErasureOrder("s1", "Why"))))

    assert "no admin any more" in str(outcome.error) and sessions(hub, "dev1") == ["s1"]


def test_pruning_keeps_usage_and_the_record_of_reads(team):
    team.work("dev1", "Mend the parser.", at=LONG_AGO)
    team.get("lead", "/members/dev1/sessions/s1")
    assert team.reads("dev1")

    assert team.send("root", f"{DEV1}/prune", {"older_than": "0s"}).json()["erased"]

    assert team.get("dev1", "/members/dev1/api/usage").json()["totals"]["tokens"]["output"] == 7
    assert (team.sessions("dev1"), team.reads("dev1")) == ({}, [("lead", "session s1")])


def test_the_retention_is_set_over_http(team):
    def put(body):
        return team.send("root", "/api/admin/retention", body, "PUT").status_code

    assert [*map(put, ({"days": 90}, {"days": 0}, {}))] == [200, 400, 400]
    assert team.get("root", "/api/admin/retention").json()["days"] == 90


def test_housekeeping_prunes_signs_and_packs_past_a_broken_store(hub):
    broken, dev1 = (hub.members.add(name).member for name in ("abe", "dev1"))
    folder_of(hub.folder, broken).mkdir()
    (folder_of(hub.folder, broken) / "ledger.db").write_bytes(b"no database" * 100)
    work(hub, "dev1", "old", at=LONG_AGO)
    for _ in range(3):
        work(hub, "dev1", "new", at=datetime.now(UTC))

    async def tend(tender):
        await tender.tidy()
        with hub.store(dev1) as store:
            assert store.ledger.db.execute("SELECT count(*) FROM blocks").get == 2
        await tender.prune()
        assert sessions(hub, "dev1") == ["new", "old"]
        erasing.set_retention(hub.registry, 30, "root")
        await tender.prune()

    with closing(Crew(hub, 0, lambda *_: None)) as crew, closing(Crew(hub, 0, print)) as chores:
        asyncio.run(tend(Tender(hub, crew, chores)))

    assert sessions(hub, "dev1") == ["new"]
    assert reasons(hub, "dev1") == ["By the hub: the retention of 30 days"]
    assert {name: each.ok for name, each in verifying.verify(hub).members.items()} == {
        "abe": False,
        "dev1": True,
    }


def test_a_clock_that_jumps_ahead_prunes_nothing_early(hub, later):
    hub.members.add("dev1")
    work(hub, "dev1", "new", at=datetime.now(UTC))
    erasing.set_retention(hub.registry, 30, "root")
    with closing(Crew(hub, 0, lambda *_: None)) as crew:
        asyncio.run(Tender(hub, crew, crew).prune())
        later(365 * 86_400)
        work(hub, "dev1", "old", at=LONG_AGO)
        asyncio.run(Tender(hub, crew, crew).prune())
    assert sessions(hub, "dev1") == ["new"]


def test_verifying_names_the_member_whose_record_was_altered_or_deleted(hub):
    for name in ("dev1", "dev2", "dev5"):
        hub.accesses(hub.members.add(name).member)
        work(hub, name, "s1")
    with hub.store(hub.members.named("dev2")) as store:
        store.ledger.db.execute("UPDATE blocks SET data = x'00'")
    hub.close()
    shutil.rmtree(folder_of(hub.folder, hub.members.named("dev5")))

    found = verifying.verify(hub)

    assert not found.ok
    assert [each.verdict for each in found.members.values()] == ["intact", "altered", "altered"]


def test_the_evidence_page_verifies_on_the_hub(team):
    team.work("dev1", "Mend the parser.")
    headers = team.cookie("dev1") | {"Provevi-Action": "1"}

    assert team.http.post("/members/dev1/evidence/verification", headers=headers).status_code == 204
    assert "verdict good" in team.get("dev1", "/members/dev1/evidence").text


@pytest.fixture
def saved(hub, tmp_path):
    """The backup's file, and a token that held when it was made."""
    token = hub.members.add("dev1").token
    hub.members.add("dev2")
    (hub.folder / "config.toml").write_text('[usage]\ntimezone = "Asia/Tokyo"\n')
    work(hub, "dev1", "s1")
    assert backup.make(hub, tmp_path / "hub.zip").members == 2
    return tmp_path / "hub.zip", token


def test_a_backup_makes_a_new_hub(saved, tmp_path):
    with backup.prepared(tmp_path / "new", saved[0]) as restoration:
        restoration.apply()

    with Hub(tmp_path / "new") as new:
        work(new, "dev1", "s2")
        assert sessions(new, "dev1") == ["s1", "s2"] and verifying.verify(new).ok
        assert new.members.holder(saved[1])[0].name == "dev1"
        assert new.settings.current()[0].usage.timezone == "Asia/Tokyo"


def test_restoring_over_the_same_hub_brings_no_token_back(hub, saved):
    hub.members.add("dev5")
    for name in ("dev1", "dev5"):
        work(hub, name, "later")
    hub.members.revoke("dev1")
    hub.close()

    with backup.prepared(hub.folder, saved[0]) as restoration:
        assert "dev1: The backup lacks 1 entry of the present store." in restoration.warnings()
        restoration.apply()

    assert (sessions(hub, "dev1"), sessions(hub, "dev5")) == (["s1"], ["later"])
    assert hub.members.holder(saved[1]) is None


def test_a_damaged_backup_or_another_hubs_changes_nothing(hub, saved, tmp_path):
    with Hub(tmp_path / "other") as other:
        other.members.add("dev1")
    with pytest.raises(ProveviError, match="another hub"), backup.prepared(other.folder, saved[0]):
        pass
    data = bytearray(saved[0].read_bytes())
    data[len(data) // 2] ^= 1
    saved[0].write_bytes(data)

    with pytest.raises(ProveviError, match="damaged"), backup.prepared(hub.folder, saved[0]):
        pass

    assert sessions(hub, "dev1") == ["s1"]


@pytest.mark.parametrize("what", ["secret", "session"])
def test_an_erasure_takes_in_telemetry_that_passed_the_earlier_rules(
    team, tmp_path, monkeypatch, what
):
    hub, member, deliver = team.hub, team.member("dev1"), intake.deliver
    team.work("dev1", "Feed the zebrafinch.")
    (file := tmp_path / "secret").write_text("zebrafinch")
    admitted, go_on = threading.Event(), threading.Event()

    def late(*arguments):
        admitted.set()
        go_on.wait()
        deliver(*arguments)

    def erase():
        with hub.store(member) as store:
            if what == "secret":
                return erasing.of_secrets(store, "root", file, "why").carry_out()
            return erasing.of_session(store, "root", "s1", "why").carry_out()

    monkeypatch.setattr(intake, "deliver", late)
    request = "logs", json.dumps(turn("The zebrafinch again.")).encode(), "application/json", ""
    with ThreadPoolExecutor() as threads:
        sent = threads.submit(worker.perform, hub, (jobs.receive, member, request))
        assert admitted.wait(30)
        wait([erased := threads.submit(erase)], 1)
        go_on.set()

    assert erased.result().erased and not sent.result().error
    with hub.store(member) as store:
        bodies = [entry.body or b"" for entry in store.ledger.entries_from(0)]
    assert b"zebrafinch" not in b"".join(bodies)


def test_telemetry_outwaits_another_writer(team):
    member = team.member("dev1")
    request = "logs", json.dumps(turn("Hello.")).encode(), "application/json", ""
    with ThreadPoolExecutor() as threads, team.hub.store(member) as store, store.ledger.writing():
        wait([sent := threads.submit(worker.perform, team.hub, (jobs.receive, member, request))], 1)

    assert not sent.result().error and sessions(team.hub, "dev1") == ["s1"]
