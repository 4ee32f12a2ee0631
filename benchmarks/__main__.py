"""Measure provevi beside its peers. Print the results as Markdown, and save them as JSON."""

import argparse
import compileall
import datetime
import itertools
import json
import os
import platform
import random
import re
import shutil
import sys
import time
from contextlib import closing
from pathlib import Path

import provevi
from benchmarks import peers, plan, report, stage, targets
from benchmarks.hub_engines import ENGINES
from benchmarks.parts import PARTS, USUAL
from benchmarks.subjects import SUBJECTS
from tests.live import sandbox


def parse_options():
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    add = parser.add_argument
    add("--parts", nargs="+", choices=[*PARTS, "all"], default=USUAL, help=f"({' '.join(USUAL)})")
    add("--subjects", nargs="+", choices=SUBJECTS, help="(all, but no slow one on a large history)")
    add("--mb", nargs="+", type=float, default=[30, 300, 3000], help="(%(default)s)")
    add("--seed", type=int, default=random.randrange(10**9), help="(a new one)")
    add("--rollout-mb", type=float, default=1000, help="the big rollout's size (%(default)s)")
    add("--tool-calls", type=int, default=200, help="how many to fire hooks for (%(default)s)")
    add("--spans", type=int, default=10_000, help="how many to send to a receiver (%(default)s)")
    add("--idle-seconds", type=float, default=40, help="(%(default)s)")
    add("--engine", choices=ENGINES, default="sqlite", help="the hub's (%(default)s)")
    add("--members", type=int, help="each has ten busy agents (100, or 50 on postgres)")
    add("--prefill", type=int, default=50_000, help="the hub's earlier entries (%(default)s)")
    add("--hub-seconds", type=float, default=60, help="how long its load lasts (%(default)s)")
    add("--json", type=Path, default=sandbox.CACHE / "benchmark.json", help="(%(default)s)")
    add("--prepare", action="store_true", help="only install the peers and write the histories")
    add("--report", action="store_true", help="only print the tables of the saved JSON")
    options = parser.parse_args()
    for name, value in (vars(options) | {"mb": min(options.mb)}).items():
        if name != "seed" and type(value) in (int, float) and value < 1:
            parser.error(f"--{name.replace('_', '-')} must be at least 1")
    if options.report and not options.json.is_file():
        parser.error(f"no run is saved in {options.json}")
    options.mb = sorted(set(options.mb))
    options.parts = list(PARTS) if "all" in options.parts else options.parts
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


def install(steps):
    """Return each package's version."""
    packages = sorted({SUBJECTS[name].package for step in steps for name in step.runs} - {None})
    if peers.NPM.keys() & packages and not shutil.which("npm"):
        sys.exit(f"Install npm, or leave out {', '.join(peers.NPM)} with --subjects.")
    for package in packages:
        peers.install(package)
    compileall.compile_dir(Path(provevi.__file__).parent, quiet=1)  # As pip did for the peers.
    return {"provevi": provevi.__version__} | {name: peers.VERSIONS[name] for name in packages}


def history_for(step, options):
    """Return its folder and the truth about it, if the part has one."""
    if name := PARTS[step.part].history:
        mb = options.rollout_mb if name == "rollout" else step.mb
        return stage.generate(name, mb, options.seed)
    return None, None


def measure(steps, options, run):
    """Add each step's results to the run, and save it."""
    began, main_mb = time.monotonic(), plan.main_size(options.mb)
    for mb, steps_of_size in itertools.groupby(steps, lambda step: step.mb):
        with closing(stage.Stage()) as homes:
            for step in steps_of_size:
                folder, truth = history_for(step, options)
                job = run["options"] | {"mb": mb, "part": step.part, "truth": truth}
                job["repeats"] = 1 if mb >= plan.LARGE_MB else 5
                job["idle_seconds"] /= 1 if mb == main_mb else 4
                results = homes.measure(job, folder, step.runs)
                run["results"].setdefault(f"{mb:g}", {})[step.part] = results
                if truth:
                    run["truths"][folder.name] = truth
                run["minutes"] = (time.monotonic() - began) / 60
                (draft := options.json.with_suffix(".tmp")).write_text(json.dumps(run, indent=1))
                draft.replace(options.json)


def main():
    options = parse_options()
    if options.report:
        run = json.loads(options.json.read_text())
    else:
        if not (steps := plan.steps(options.mb, options.parts, options.subjects)):
            return "None of these subjects does any of these parts."
        print(f"To repeat this run, add: --seed {options.seed}", file=sys.stderr)
        run = {"machine": describe_machine(), "versions": install(steps), "steps": len(steps)}
        run |= {"options": vars(options) | {"json": None}, "truths": {}, "results": {}}
        run["main"] = f"{plan.main_size(options.mb):g}"
        stage.histories(options.seed).mkdir(parents=True, exist_ok=True)
        for step in steps:
            history_for(step, options)
        if options.prepare:
            return print(f"Ready. Run it again without --prepare, and with --seed {options.seed}")
        try:
            measure(steps, options, run)
        except KeyboardInterrupt:
            return f"Stopped. --report prints what is saved in {options.json}."
        shutil.rmtree(stage.histories(options.seed))
    print(report.markdown(run))
    return f"Failed: {'; '.join(failed)}" if (failed := targets.failures(run["results"])) else 0


if __name__ == "__main__":
    sys.exit(main())
