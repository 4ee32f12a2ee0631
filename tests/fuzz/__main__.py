"""Fuzz with atheris, one target after another. `make fuzz` installs it and runs this.

Inputs that reach new code are kept in .cache/fuzz/TARGET, where more can be put. The first input
for each fault is kept in .cache/fuzz/found, and `--replay` checks one again.
"""

import argparse
import os
import re
import subprocess
import sys
import tempfile
import traceback
from hashlib import sha1
from pathlib import Path
from random import Random

CACHE = Path(".cache/fuzz")
FOUND = CACHE / "found"
INPUT_BYTES = 300_000
OURS = re.compile("/(src/provevi|tests)/")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("targets", nargs="*", help="By default, all.")
    parser.add_argument("--seconds", type=int, default=60, help="For each target.")
    parser.add_argument("--replay", type=Path, help="A file in .cache/fuzz/found.")
    parser.add_argument("--inside", type=Path, help=argparse.SUPPRESS)
    given = parser.parse_args()
    if given.inside:
        return (replay if given.replay else instrumented)(given, *given.targets)
    from tests.fuzz.targets import TARGETS

    FOUND.mkdir(parents=True, exist_ok=True)
    more, status = [f"--seconds={given.seconds}"], 0
    if given.replay:
        given.targets, more = [given.replay.name.partition("-")[0]], [f"--replay={given.replay}"]
    for name in given.targets or TARGETS:
        with tempfile.TemporaryDirectory() as folder:
            clean = {"HOME": folder, "PROVEVI_HOME": f"{folder}/store", "PATH": os.defpath}
            command = [sys.executable, "-m", "tests.fuzz", name, f"--inside={folder}", *more]
            status |= subprocess.call(command, env=clean)
    found = [] if given.replay else sorted(FOUND.iterdir())
    return "\n".join(["Faults:", *map(str, found)]) if found else bool(status)


def replay(given, name):
    from tests.fuzz.targets import TARGETS

    TARGETS[name](given.inside)[2](given.replay.read_bytes())


def instrumented(given, name):
    import atheris

    with atheris.instrument_imports(include=["provevi"]):  # To the end: much is imported late.
        fuzz(atheris, given, name)


def fuzz(atheris, given, name):
    from tests.fuzz.targets import TARGETS

    seeds, mutate, check = TARGETS[name](given.inside)
    (corpus := CACHE / name).mkdir(exist_ok=True)
    for seed in seeds:
        (corpus / sha1(seed).hexdigest()).write_bytes(seed)

    def shake(data, chance):
        return atheris.Mutate(data, len(data) + 16)

    def mutator(data, most_bytes, seed):
        return mutate(data, Random(seed), shake)[:most_bytes]

    def run(data):
        """Go on after a fault, so that one run finds many."""
        try:
            check(data)
        except Exception as error:
            frames = traceback.extract_tb(error.__traceback__)
            last = [each for each in frames if OURS.search(each.filename)][-1]
            place = f"{type(error).__name__}-{Path(last.filename).stem}-{last.lineno}"
            if not (path := FOUND / f"{name}-{place}").exists():
                path.write_bytes(data)
                traceback.print_exception(error, limit=-6)

    options = [
        *(f"-max_total_time={given.seconds}", f"-max_len={INPUT_BYTES}", "-timeout=20"),
        *(f"-artifact_prefix={FOUND}/{name}-", "-verbosity=0", "-print_final_stats=1"),
        "-cross_over=0",
    ]
    print(f"Fuzzing {name}", flush=True)
    atheris.Setup([name, str(corpus), *options], run, custom_mutator=mutator)
    atheris.Fuzz()


sys.exit(main())
