"""The benchmark plans the right steps, and judges saved results rightly."""

from benchmarks import plan, report, targets
from benchmarks.parts import USUAL

SIZES = [30, 300, 3000]


def test_the_main_size_comes_first_and_has_the_parts_that_run_once():
    steps = plan.steps(SIZES, [*reversed(USUAL), "backfill"])

    assert list(dict.fromkeys(step.mb for step in steps)) == [300, 3000, 30]
    assert [step.mb for step in steps if step.part == "backfill"] == [300]
    at_largest = [step.part for step in steps if step.mb == 3000]
    assert at_largest == ["import", "commands", "server", "hooks", "pages"]


def test_a_large_history_is_imported_once_and_by_a_slow_peer_only_if_it_is_named():
    runs = {step.mb: step.runs for step in plan.steps(SIZES, ["import"])}

    assert runs[3000] == {"provevi": 1, "agentsview": 1}
    assert (runs[300]["agentsview"], runs[300]["claude-code-log"]) == (3, 1)
    assert plan.steps([3000], ["import"], ["claude-code-log"])[0].runs == {"claude-code-log": 1}


def results(wall_s, peak_mb, page_ms, exact=True):
    imported = {"wall_s": wall_s, "cpu_s": wall_s, "peak_mb": peak_mb, "exact": exact}
    return {
        "import": {"provevi": imported, "agentsview": {"wall_s": 9.0}},
        "pages": {"provevi": {"later_ms": {"/": 10.0, "/usage": page_ms}}},
    }


def test_an_unfinished_run_is_judged_at_the_main_size_and_from_there_to_the_largest():
    sizes = {"300": results(4.0, 200.0, 10.0), "3000": results(44.0, 220.0, 25.0, exact=False)}
    machine = {"date": "", "cores": 2, "processor": "", "python": "", "load": 0}
    run = {"machine": machine, "options": {"seed": 5}, "minutes": 1, "truths": {}, "versions": {}}

    shown = report.markdown(run | {"results": sizes, "main": "300", "steps": 6}).splitlines()

    assert {
        "**Unfinished: 4 of 6 steps.**",
        "| Import, times faster than agentsview | 4.00 | 9.0 | 2.25 | ≥ 2 | yes |",
        "| Import (s) | 4.00 | 44.0 | 11.0 | ≤ 12 | yes |",
        "| Import, peak memory (MB) | 200 | 220 | 1.10 | ≤ 1 | **no** |",
        "| Page `/usage` (ms) | 10.0 | 25.0 | 2.50 | ≤ 2 | **no** |",
    } <= set(shown)
    assert targets.failures(sizes) == ["Totals equal the generator's after each import"]
