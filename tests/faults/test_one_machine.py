"""The fault run for one machine. docs/reliability.md has the method."""

import math
import random
import shutil
import subprocess
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from itertools import chain

import pytest

from tests.faults import damage, full_disk, oracle, plants, victim
from tests.faults.rig import Rig
from tests.faults.storm import MIX, Storm, Tally, new_erasure, note_erased
from tests.faults.traffic import Traffic
from tests.processes import eventually, hook_command

pytestmark = [
    pytest.mark.faults,
    pytest.mark.skipif(sys.platform != "linux", reason="The rig uses Linux's timers and pidfds."),
]

STORE_KILLS = 50  # Then comes a new store, as each check reads all of one.
ROUND_KILLS = 200  # For each so many, the other faults have another round.
AGENTS = 50
HOUR, YEAR = 3600, 365 * 86_400


@pytest.fixture
def rounds(kills):
    return math.ceil(kills / ROUND_KILLS)


@pytest.fixture
def rig(nursery, tmp_path):
    with Rig(nursery, tmp_path) as made:
        made.start_recorder()
        yield made


@pytest.fixture
def traffic(rig, seed):
    return Traffic(rig, seed)


def test_kills_lose_and_double_nothing(nursery, tmp_path, kills, seed, report):
    kinds, tally = MIX * math.ceil(kills / len(MIX)), Tally()
    for at in range(0, len(kinds), STORE_KILLS):
        with Rig(nursery, tmp_path / str(at)) as rig:
            Storm(rig, f"{seed}-{at}", tally).rage(kinds[at : at + STORE_KILLS])
        shutil.rmtree(rig.folder)
    report(tally)
    assert sum(counts["inside"] for counts in tally.kills.values()) >= kills


def test_a_full_disk_loses_nothing_that_was_acknowledged(tmp_path, seed, rounds, report, request):
    if subprocess.run([*full_disk.NAMESPACE, "true"]).returncode:
        pytest.skip("This system allows no private mounts.")
    command = [*full_disk.NAMESPACE, sys.executable, "-m", full_disk.__name__]
    ended = subprocess.run(
        [*command, tmp_path, seed, str(rounds)],
        cwd=request.config.rootpath,
        stdout=subprocess.PIPE,
        text=True,
    )
    report(ended.stdout)
    assert ended.returncode == 0


def test_a_damaged_index_is_made_again(rig, traffic, seed, rounds, report):
    def ask():
        assert not (faults := oracle.total_faults(traffic)), faults
        rig.run("show", agent.name)
        rig.run("search", "garta")

    rng, agent, outcomes, misled = random.Random(seed), traffic.agent(), Counter(), []
    rig.run("import", traffic.history(30).path)
    for way in damage.WAYS * rounds:
        traffic.turn(agent)
        if not (is_running := rng.random() < 0.6):
            rig.recorder.end()
        rig.run("sessions")
        way(rig.home.index, rng)
        traffic.turn(agent)
        rig.start_recorder()
        oracle.check_ledger(traffic)
        try:
            ask()
        except AssertionError as error:  # SQLite has no checksums, so noise may pass for a value.
            misled.append((way, is_running, error))
            assert rig.attempt("verify", "--deep").status != 0, misled
        is_whole = rig.attempt("verify", "--deep").status == 0
        outcomes["mended unaided" if is_whole else "found by verify --deep"] += 1
        if not is_whole:
            rig.run("reindex")
            ask()
        oracle.verify(rig, "--deep")
    assert len(misled) <= rounds, misled
    oracle.check(traffic)
    report(dict(outcomes) | {"misled a query": len(misled)})


def test_a_clock_that_jumps_destroys_and_holds_up_nothing(rig, traffic, seed, rounds):
    def have_the_retention_applied():
        """An ancient session shows when it has been."""
        rig.recorder.end()
        rig.run("import", (ancient := traffic.history(1, days_ago=30 * 365)).path)
        ancient.is_erased = True
        rig.start_recorder()
        oracle.check_ledger(traffic)
        eventually(lambda: not rig.home.unscrubbed.exists())

    with rig.home.config.open("a") as config:
        config.write("\n[retention]\ndays = 30\n")
    rig.run("import", traffic.history(2, days_ago=29.9).path)
    have_the_retention_applied()
    rng, lasting = random.Random(seed), traffic.agent()
    jumps = [rng.sample([5 * HOUR, -5 * HOUR, 10 * YEAR, -10 * YEAR], 4) for _ in range(rounds)]
    for seconds in (*chain(*jumps), 0):
        traffic.turn(lasting)
        rig.ahead.value = seconds
        traffic.turn(passing := traffic.agent())
        traffic.hook(passing, "SessionEnd")
        oracle.check_sink(traffic)
        have_the_retention_applied()
    rig.run("prune", "--older-than", "30d", "--yes")
    oracle.check(traffic)


def test_fifty_agents_at_once(rig, traffic, rounds, report):
    def work(agent):
        for _ in range(rounds):
            traffic.turn(agent)

    agents = [traffic.agent() for _ in range(AGENTS)]
    traffic.hook_command = hook_command(rig.home)
    with ThreadPoolExecutor(AGENTS) as pool:
        list(pool.map(work, agents))
    oracle.check(traffic)
    report(dict(traffic.counts()))


@pytest.mark.parametrize(("plant", "faults", "finding"), plants.FOUND_BY)
def test_the_oracle_finds_a_planted_fault(nursery, tmp_path, seed, plant, faults, finding):
    with Rig(nursery, tmp_path, plant=f"{plants.__name__}:{plant.__name__}") as rig:
        traffic, rng = Traffic(rig, seed), random.Random(seed)
        rig.start_recorder(victim.WITHOUT_COURIER)
        traffic.turn(traffic.agent())
        rig.run(*(order := new_erasure(traffic, rng, "session"))[0])
        note_erased(traffic, order)
        rig.run("import", traffic.history(1).path)
        rig.run("export", "--to", "sink")
        assert any(finding in fault for fault in faults(traffic))
