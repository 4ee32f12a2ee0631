"""Real recorders sync with a real hub, while any of them is killed.

The seed fixes the order of events and the delays, though not where a process is by then.
Set FAULT_SEED to try another.
"""

import json
import os
import random
import subprocess
import time
from collections import Counter
from contextlib import ExitStack, suppress

import pytest

from provevi import database, locks
from provevi.api.store import Store
from provevi.export.answers import Unavailable
from provevi.hub import mirror
from provevi.hub.hub import Hub
from provevi.ledger.blocks import unpack
from provevi.model.records import Record
from provevi.sync import joining
from tests.faults.hub_process import HubProcess, family, strike
from tests.faults.machine import Machine
from tests.processes import eventually, recorder
from tests.sync.rig import is_sound

pytestmark = pytest.mark.faults

MACHINES = {"ann": ("desk", "laptop"), "bob": ("desk", "laptop"), "cy": ("desk",), "di": ("desk",)}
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
            eventually(lambda: _sync(store))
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
                    _check(store, machines, {w for each in machines for w in storm.words[each]})
    verified = storm.hub.command("verify")
    assert verified.returncode == 0, verified.stdout


def _check(store, machines, words):
    sessions = [(machine, each) for machine in machines for each in machine.sessions.values()]
    kept = [each for machine, each in sessions if each.session not in machine.erased]
    written = Counter(line["uuid"] for each in kept for line in each.lines)
    with suppress(AssertionError):  # The recorders must get there unaided. What differs shows next.
        eventually(lambda: _lines(store) == written and not _held(store, words))
    assert (_lines(store), _held(store, words)) == (written, set())

    on_machines, sizes = {}, []
    for machine in machines:
        assert machine.recorder.poll() is None, machine.output()
        machine.kill()
        with Store(machine.home) as own:
            eventually(lambda own=own: _sync(own))
            assert is_sound(own)
            assert not _held(own, words)
            on_machines |= _totals(own)
            sizes.append(own.ledger.end())
    assert _totals(store) == on_machines == {s.session: _served(s) for _, s in sessions}
    mirrored = mirror.machines(store)
    assert sorted(each.entries for each in mirrored) == sorted(sizes)
    assert not [flag for each in mirrored for flag in each.flags]
    assert all(log.is_cosigned for each in mirrored for log in each.logs)


def _sync(store):
    with suppress(Unavailable):
        return joining.sync(store)
    return None


def _lines(store):
    """From the ledger, as the index would hide a line that came twice."""
    with database.reading(store.ledger.db):
        entries = list(store.ledger.entries_at(range(store.ledger.end())))
    records = [Record.from_body(each.body) for each in entries if each.body]
    return Counter(json.loads(each.data)["uuid"] for each in records if each.origin.route == "file")


def _held(store, words):
    blocks = store.ledger.db.execute("SELECT data FROM blocks").fetchall()
    parts = [bytes(body) for (data,) in blocks for _, body in unpack(data)]
    # In another process: closing a database's file would drop this one's locks on it.
    found = subprocess.run(
        ["grep", "-rahoF", *(f"-e{word}" for word in ["zqnothing", *words]), store.home.path],
        capture_output=True,
    )
    return {word for word in words if word.encode() in b"\n".join([found.stdout, *parts])}


def _totals(store):
    rows = store.usage(by="session").rows
    return {row.key: (row.model_calls, row.tokens.output) for row in rows}


def _served(session):
    messages = [line["message"] for line in session.lines if line["type"] == "assistant"]
    outputs = {each["id"]: each["usage"]["output_tokens"] for each in messages}
    return len(outputs), sum(outputs.values())
