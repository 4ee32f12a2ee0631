"""Measure provevi beside its peers. Print the results as Markdown, and save them as JSON."""

import argparse
import compileall
import datetime
import json
import os
import platform
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

import provevi
from benchmarks import peers, report
from benchmarks.history import HISTORIES
from benchmarks.hub_engines import ENGINES
from benchmarks.parts import PARTS
from benchmarks.subjects import SUBJECTS
from tests.live import sandbox


def parse_options():
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    add = parser.add_argument
    add("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    add("--subjects", nargs="+", choices=SUBJECTS, default=list(SUBJECTS))
    add("--mb", type=float, default=300, help="the size of each history (%(default)s)")
    add("--rollout-mb", type=float, default=1000, help="the big rollout's size (%(default)s)")
    add("--seed", type=int, default=1)
    add("--tool-calls", type=int, default=200, help="how many to fire hooks for (%(default)s)")
    add("--spans", type=int, default=10_000, help="how many to send to a receiver (%(default)s)")
    add("--idle-seconds", type=float, default=40)
    add("--engine", choices=ENGINES, default="sqlite", help="the hub's (%(default)s)")
    add("--members", type=int, help="each has ten busy agents (100, or 50 on postgres)")
    add("--prefill", type=int, default=50_000, help="the hub's earlier entries (%(default)s)")
    add("--hub-seconds", type=float, default=20, help="how long its load lasts (%(default)s)")
    add("--json", type=Path, default=sandbox.CACHE / "benchmark.json", help="(%(default)s)")
    options = parser.parse_args()
    for name, value in vars(options).items():
        if name != "seed" and isinstance(value, int | float) and value < 1:
            parser.error(f"--{name.replace('_', '-')} must be at least 1")
    return options


def describe_machine():
    named = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return {
        "date": str(datetime.date.today()),
        "cores": len(os.sched_getaffinity(0)),
        "processor": named[1] if named else platform.machine(),
        "python": platform.python_version(),
        "load": os.getloadavg()[0],
    }


def prepare(name, run, scratch):
    """Generate a history when a part first needs it. Return the truth about it."""
    if name and name not in run["truths"]:
        mb = run["rollout_mb" if name == "rollout" else "mb"]
        print(f"Generating {mb:,.0f} MB of history: {name}", file=sys.stderr)
        run["truths"][name] = HISTORIES[name](scratch / name, int(mb * 1e6), run["seed"])
    return run["truths"].get(name)


def measure_once(job, scratch):
    print(f"{job['part']}: {job['subject']}", file=sys.stderr)
    with tempfile.TemporaryDirectory(dir=scratch) as home:
        if name := PARTS[job["part"]].history:
            shutil.copytree(scratch / name, home, dirs_exist_ok=True)
        os.sync()  # Keep the copy's write-back out of the subject's time.
        command = [sys.executable, "-m", "benchmarks.parts"]
        done = sandbox.run(home, command, input=json.dumps(job), stdout=subprocess.PIPE, text=True)
    return {"failed": True} if done.returncode else json.loads(done.stdout)


def measure(job, subjects, scratch):
    """Subjects take turns, so that a slow minute doesn't fall on one alone."""
    rounds = [
        {name: measure_once(job | {"subject": name}, scratch) for name in subjects}
        for _ in range(PARTS[job["part"]].runs)
    ]
    return {name: medians([each[name] for each in rounds]) for name in subjects}


def medians(runs):
    if failed := [run for run in runs if "failed" in run]:
        return failed[0]
    return {name: statistics.median_low(run[name] for run in runs) for name in runs[0]}


def main():
    options = parse_options()
    plan = {
        part: [name for name in options.subjects if PARTS[part].suits(SUBJECTS[name])]
        for part in options.parts
    }
    packages = sorted({SUBJECTS[name].package for part in plan for name in plan[part]} - {None})
    if peers.NPM.keys() & packages and not shutil.which("npm"):
        sys.exit(f"Install npm, or leave out {', '.join(peers.NPM)} with --subjects.")
    run = {name: value for name, value in vars(options).items() if name != "json"}
    run |= {"machine": describe_machine(), "truths": {}}
    run["versions"] = {"provevi": provevi.__version__} | {p: peers.VERSIONS[p] for p in packages}
    for package in packages:
        peers.install(package)
    compileall.compile_dir(Path(provevi.__file__).parent, quiet=1)  # As pip did for the peers.

    # Not in the system's temporary folder, which may be memory, where a sync costs nothing.
    sandbox.CACHE.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="benchmark-", dir=sandbox.CACHE) as name:
        scratch, results = Path(name), {}
        for part, subjects in plan.items():
            truth = prepare(PARTS[part].history, run, scratch)
            results[part] = measure(run | {"part": part, "truth": truth}, subjects, scratch)

    run |= {"results": results, "targets": [*report.targets(results)]}
    run["checks"] = report.checks(results)
    options.json.write_text(json.dumps(run, indent=1) + "\n")
    print(report.markdown(run))
    failed = [f"{p} of {name}" for p in plan for name in plan[p] if "failed" in results[p][name]]
    failed += [label for label, met in run["checks"].items() if not met]
    return f"Failed: {'; '.join(failed)}" if failed else 0


if __name__ == "__main__":
    sys.exit(main())
