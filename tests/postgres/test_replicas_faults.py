"""Real recorders sync with two replicas, while a replica, PostgreSQL and S3 fail in turn."""

import os
import random
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

import httpx
import pytest

from provevi.hub.hub import Hub
from provevi.hub.opening import cluster_from
from tests.faults import cluster
from tests.faults.checks import check
from tests.faults.hub_process import HubProcess
from tests.faults.machine import Machine
from tests.hub.rig import bearing
from tests.processes import eventually, recorder

MACHINES = {"dev1": ("desk", "laptop"), "dev2": ("desk", "laptop"), "dev3": ("desk",)}
FULL_BLOCK = 300_000  # Random bytes whose hex digits go straight to the bucket.


class Storm:
    def __init__(self, folder, running):
        self.rng = random.Random(os.environ.get("FAULT_SEED", "1"))
        self.servers = running.enter_context(cluster.own_servers())

        def replica(name):
            options = ("--workers", "1")
            return running.enter_context(HubProcess(folder / name, self.servers.variables, options))

        with ThreadPoolExecutor() as threads:
            self.replicas = list(threads.map(replica, ("first", "second")))
        (self.admin,) = (each for each in self.replicas if each.admin_token)
        self.balancer = running.enter_context(cluster.balancing([r.port for r in self.replicas]))
        self.machines, self.words = [], {member: set() for member in MACHINES}
        for member, names in MACHINES.items():
            token = self.admin.add(member)
            for name in names:
                self.machines.append(machine := Machine(folder / f"{member}-{name}", member, name))
                self.admin.admit(machine.home, token, self.balancer.url)
                machine.start()
                running.callback(machine.kill)
        for machine in self.machines:
            recorder(machine.home)

    def work(self):
        """It ends while batches are under way."""
        for machine in self.rng.choices(self.machines, k=12):
            output = self.rng.randbytes(self.rng.choice([10, 1000, 50_000])).hex()
            machine.work(self.rng.choice("abc"), "Go on.", output)
            time.sleep(self.rng.uniform(0, 0.1))

    def count(self, status):
        answers = self.balancer.answers.copy().items()
        return sum(n for key, n in answers if key[1:] == ("/sync/entries", status))

    def until_a_batch_gets(self, status):
        before, deadline = self.count(status), time.monotonic() + 60
        self.work()
        while self.count(status) == before:
            assert time.monotonic() < deadline, self.balancer.answers
            self.rng.choice(self.machines).work("a", "Go on.", "Done.")
            time.sleep(0.3)

    def statuses(self, path):
        def get(replica):
            headers = bearing(self.admin.admin_token)
            return httpx.get(replica.url + path, headers=headers, trust_env=False, timeout=30)

        with ThreadPoolExecutor() as threads:
            return {each.status_code for each in threads.map(get, self.replicas)}

    def kill_a_replica(self):
        """An erasure is on its way just then."""
        machine, word = self.rng.choice(self.machines), f"zq{self.rng.randbytes(6).hex()}"
        machine.work("a", f"Use {word} here.", f"{self.rng.randbytes(FULL_BLOCK).hex()} {word}")
        self.until_a_batch_gets(200)
        machine.record_now()
        self.words[machine.member].add(word)
        assert machine.spawn(*machine.order_to_erase(word=word)).wait() == 0, machine.output()
        time.sleep(self.rng.uniform(0, 0.3))
        (victim := self.rng.choice(self.replicas)).kill()
        self.until_a_batch_gets(200)
        victim.start()

    def restart_the_database(self):
        self.servers.database.stop()  # At once, so it has to recover from its log.
        assert (self.statuses("/api/me"), self.statuses("/healthz")) == ({503}, {200})
        self.work()
        self.servers.database.start()
        eventually(lambda: self.statuses("/api/me") == {200})

    def pause_the_database(self):
        with cluster.paused(self.servers.database):
            assert (self.statuses("/api/me"), self.statuses("/healthz")) == ({503}, {200})

    def pause_the_bucket(self):
        with cluster.paused(self.servers.bucket):
            for machine in self.machines:
                machine.work("b", "Go on.", self.rng.randbytes(FULL_BLOCK).hex())
            self.until_a_batch_gets(503)
            assert self.statuses("/api/me") == {200}


@pytest.fixture
def storm(tmp_path):
    with ExitStack() as running:
        yield Storm(tmp_path, running)


def test_no_fault_of_a_replica_the_database_or_the_bucket_loses_or_doubles_anything(storm):
    faults = storm.kill_a_replica, storm.restart_the_database, storm.pause_the_database
    for fault in (*faults, storm.pause_the_bucket):
        storm.until_a_batch_gets(200)
        fault()

    first = storm.replicas[0]
    with (
        closing(cluster_from(storm.servers.variables)) as shared,
        Hub(first.folder, cluster=shared) as hub,
    ):
        for member, words in storm.words.items():
            with hub.store(hub.members.named(member)) as store:
                check(store, [each for each in storm.machines if each.member == member], words)
                assert store.ledger.db.execute("SELECT count(*) FROM blocks WHERE NOT loose").get
    verified = first.command("verify")
    assert verified.returncode == 0, verified.stdout
    answers = storm.balancer.answers
    assert not {status for *_, status in answers} & {401, 500}
    assert all(answers[each.port, "/sync/entries", 200] for each in storm.replicas)
    assert not [each for each in storm.replicas if each.folder.exists()]
