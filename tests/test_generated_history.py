"""The benchmark's histories hold what their generator says they do."""

import pytest

from benchmarks.history import HISTORIES
from benchmarks.subjects import provevi_totals


@pytest.mark.parametrize("name", ["mixed", "rollout"])
def test_an_import_gives_the_generators_totals(cli, user, name):
    truth = HISTORIES[name](user, 8_000_000 if name == "mixed" else 1_000_000, seed=1)

    imported = cli.json("import")
    assert (imported["unreadable"], imported["unknown"]) == (0, 0)

    expected, counted = {**truth["totals"], **truth["tokens"]}, provevi_totals(cli.json("usage"))
    assert {name: counted[name] for name in expected} == expected
    assert expected["nested_tool_calls"]
