"""Each target's seeds, and a few mutations of them, without atheris."""

from random import Random

import pytest

from tests.fuzz.targets import TARGETS

SLOW = ("sessions", "hooks", "batches", "editors")


@pytest.mark.parametrize("name", TARGETS)
def test_a_target_holds_for_mutations_of_its_seeds(name, tmp_path):
    seeds, mutate, check = TARGETS[name](tmp_path)
    chance = Random(name)
    for number in range(7 if name in SLOW else 60):
        check(mutate(seeds[number % len(seeds)], chance))
