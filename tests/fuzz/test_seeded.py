"""Each target's seeds, a little mutated, without atheris."""

from itertools import cycle, islice
from random import Random

import pytest

from tests.fuzz.targets import TARGETS

SLOW = ("sessions", "shards", "hooks", "batches", "editors")


@pytest.mark.parametrize("name", TARGETS)
def test_a_target_holds_for_mutations_of_its_seeds(name, tmp_path):
    seeds, mutate, check = TARGETS[name](tmp_path)
    chance = Random(name)
    for seed in islice(cycle(seeds), 10 if name in SLOW else 60):
        check(mutate(seed, chance))
