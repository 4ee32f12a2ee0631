"""The home folders in which the subjects are measured, at one size of history."""

import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.history import HISTORIES
from benchmarks.parts import PARTS
from benchmarks.subjects import SUBJECTS
from tests.live import sandbox

FILLING = "import"  # The part whose last store is kept for those that need a full one.


def histories(seed):
    return sandbox.CACHE / f"histories-{seed}"


def generate(name, mb, seed):
    """Return a history's folder and the truth about it. Each is written once."""
    folder = histories(seed) / f"{name}-{mb:g}"
    if not (truth := folder.parent / f"{folder.name}.json").exists():
        print(f"Generating {mb:,g} MB of history: {name}", file=sys.stderr)
        shutil.rmtree(folder, ignore_errors=True)
        truth.write_text(json.dumps(HISTORIES[name](folder, int(mb * 1e6), seed)))
    return folder, json.loads(truth.read_text())


class Stage:
    def __init__(self):
        # Not in the system's temporary folder, which may be memory, where a sync costs nothing.
        self._scratch = Path(tempfile.mkdtemp(prefix="benchmark-", dir=sandbox.CACHE))
        self._filled = {}

    def close(self):
        shutil.rmtree(self._scratch)

    def measure(self, job, history, runs):
        """Subjects take turns, so that a slow minute doesn't fall on one alone."""
        results = {name: [] for name in runs}
        for turn in range(max(runs.values())):
            for name in (name for name in runs if turn < runs[name]):
                results[name].append(self._measure_once(job | {"subject": name}, history))
        return {name: _medians(each) for name, each in results.items()}

    def _measure_once(self, job, history):
        name = job["subject"]
        has_store = bool(SUBJECTS[name].first_import)
        if PARTS[job["part"]].on_full_store and has_store:
            if name not in self._filled:
                self._measure_once(job | {"part": FILLING}, history)
            return _run(job, self._filled[name]) if name in self._filled else {"failed": True}
        home = tempfile.mkdtemp(dir=self._scratch)
        if history:  # A store knows its files by inode and time, and some parts append to them.
            copy = shutil.copy2 if has_store else os.link
            shutil.copytree(history, home, copy_function=copy, dirs_exist_ok=True)
        results = _run(job, home)
        if job["part"] == FILLING and "failed" not in results:
            home, self._filled[name] = self._filled.get(name), home
        if home:
            shutil.rmtree(home)
        return results


def _run(job, home):
    began = time.monotonic()
    os.sync()  # Keep earlier writing out of the subject's time.
    command = [sys.executable, "-m", "benchmarks.parts"]
    done = sandbox.run(home, command, input=json.dumps(job), stdout=subprocess.PIPE, text=True)
    took = time.monotonic() - began
    print(f"{job['mb']:,g} MB, {job['part']}, {job['subject']}: {took:.0f} s", file=sys.stderr)
    return {"failed": True} if done.returncode else json.loads(done.stdout)


def _medians(runs):
    if failed := [run for run in runs if "failed" in run]:
        return failed[0]
    if len(runs) == 1:
        return runs[0]
    medians = {name: statistics.median_low(run[name] for run in runs) for name in runs[0]}
    return medians | ({"exact": all(run["exact"] for run in runs)} if "exact" in medians else {})
