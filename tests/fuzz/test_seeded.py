"""Each target without atheris, so that none goes stale."""

from random import Random

import pytest

from tests.fuzz.targets import TARGETS

SLOW = ("sessions", "shards", "hooks", "batches", "editors")


@pytest.mark.parametrize("name", TARGETS)
def test_a_target_takes_its_seeds_and_holds_for_some_mutations(name, tmp_path):
    seeds, mutate, check = TARGETS[name](tmp_path)
    chance = Random(name)

    assert [seed[:100] for seed in seeds if not check(seed)] == []
    for seed in chance.choices(seeds, k=2 if name in SLOW else 50):
        check(mutate(seed, chance))
