"""Real recorders sync with a real hub, while any of them is killed.

The seed fixes the order of events and the delays, though not where a process is by then.
Set FAULT_SEED to try another.
"""

import os
import random
import time
from collections import Counter
from contextlib import ExitStack

import pytest

from provevi import locks
from provevi.api.store import Store
from provevi.hub.hub import Hub
from tests.faults.checks import check, sync
from tests.faults.hub_process import HubProcess, family, strike
from tests.faults.machine import Machine
from tests.processes import eventually, recorder

pytestmark = pytest.mark.faults

MACHINES = {
    "dev1": ("desk", "laptop"),
    "dev2": ("desk", "laptop"),
    "dev3": ("desk",),
    "di": ("desk",),
}
ROUNDS = 2
STRIKES = 2  # How many erasures must be cut off, on machines and on the hub.
WATCH_SECONDS = 10


class Storm:
    def __init__(self, hub, machines, seed):
        self.hub, self.machines, self.rng = hub, machines, random.Random(seed)
        self.struck, self.words = Counter(), {machine: set() for machine in machines}

    def rage(self):
        faults = [self.kill_hub, self.kill_workers, self.kill_recorder, self.kill_recorder]
        faults += [self.erase_on_a_dying_machine, self.erase_on_a_dying_hub]
        for fault in self.rng.sample(faults * ROUNDS, len(faults) * ROUNDS):
            self.work()
            fault()
        eventually(lambda: self.struck["machine"] >= STRIKES or self.erase_on_a_dying_machine())
        eventually(lambda: self.struck["hub"] >= STRIKES or self.erase_on_a_dying_hub())

    def work(self):
        """It ends while batches are under way."""
        for machine in self.rng.choices(self.machines, k=12):
            output = self.rng.randbytes(self.rng.choice([10, 1000, 50_000])).hex()
            machine.work(self.rng.choice("abc"), "Go on.", output)
            time.sleep(self.rng.uniform(0, 0.05))

    def kill_hub(self):
        self.hub.kill(workers_too=self.rng.random() < 0.5)
        self.work()
        self.hub.start()

    def kill_workers(self):
        strike(eventually(lambda: family(self.hub.process)[1:]))

    def kill_recorder(self):
        machine = self.rng.choice(self.machines)
        machine.kill(children_too=self.rng.random() < 0.5)
        machine.start()

    def erase_on_a_dying_machine(self):
        machine, order = self._leak()
        erasing = machine.spawn(*order)
        victims = family(erasing) + family(machine.recorder)
        self._cut_off("machine", machine.home, victims, lambda: erasing.poll() is None)
        erasing.wait()
        machine.kill()
        machine.start()
        machine.spawn(*order).wait()  # As its user is told to. It may find nothing left.

    def erase_on_a_dying_hub(self):
        machine, order = self._leak()
        with Store(machine.home) as store:
            eventually(lambda: sync(store))
        with Hub(self.hub.folder / "hub") as hub, hub.store(hub.members.named(machine.member)) as s:
            home = s.home
        with locks.holding(machine.home.lock("sync"), 60):  # The recorder sends it after this.
            assert machine.spawn(*order).wait() == 0, machine.output()
            victims, deadline = family(self.hub.process), time.monotonic() + WATCH_SECONDS
        self._cut_off("hub", home, victims, lambda: time.monotonic() < deadline)
        self.hub.kill()
        self.hub.start()

    def _leak(self):
        machine, word = self.rng.choice(self.machines), f"zq{self.rng.randbytes(6).hex()}"
        self.words[machine].add(word)
        if self.rng.random() < 0.5:
            order = machine.order_to_erase(session=machine.work(len(machine.sessions), word, word))
        else:
            for topic in "abc":
                machine.work(topic, f"Use {word} here.", f"It took {word} well.")
            order = machine.order_to_erase(word=word)
        machine.record_now()
        return machine, order

    def _cut_off(self, place, home, victims, may_come):
        """A store has this mark from an erasure's start until its free space is cleared."""
        while may_come() and not home.unscrubbed.exists():
            time.sleep(0.0005)
        time.sleep(self.rng.uniform(0, 0.1) * self.rng.random() ** 4)
        strike(victims)
        self.struck[place] += home.unscrubbed.exists()


@pytest.fixture
def storm(tmp_path):
    with ExitStack() as running:
        hub, machines = running.enter_context(HubProcess(tmp_path / "hub")), []
        for member, names in MACHINES.items():
            token = hub.add(member)
            for name in names:
                machines.append(machine := Machine(tmp_path / f"{member}-{name}", member, name))
                hub.admit(machine.home, token)
                machine.start()
                running.callback(machine.kill)
        for machine in machines:
            recorder(machine.home)
        yield Storm(hub, machines, os.environ.get("FAULT_SEED", "1"))


def test_killing_the_hub_or_a_machine_loses_and_doubles_nothing(storm):
    storm.rage()

    with Hub(storm.hub.folder / "hub") as hub:
        for member in hub.members.all():
            if machines := [each for each in storm.machines if each.member == member.name]:
                with hub.store(member) as store:
                    check(store, machines, {w for each in machines for w in storm.words[each]})
    verified = storm.hub.command("verify")
    assert verified.returncode == 0, verified.stdout
