"""Filling a subject's store from the history, and the commands that read it."""

import json
import shlex
import subprocess
import time

from benchmarks import event_logs
from benchmarks.meters import cost, folder_mb, median_ms, shell
from tests.live.sandbox import HOME

RUNS = 5
EVENTS = 20_000


def measure_import(subject, job):
    before = folder_mb(HOME)
    results = cost(subject.first_import) | {"store_mb": folder_mb(HOME) - before}
    if subject.usage:
        results["exact"] = not _errors(subject, job)
    return results


def _errors(subject, job):
    """By how much each total in the usage report is off, if it is."""
    counted = subject.totals(json.loads(shell(subject.usage)))
    truth = job.truth["totals"] | job.truth["tokens"]
    errors = {name: counted[name] - truth[name] for name in truth.keys() & counted}
    return {name: error for name, error in errors.items() if error}


def measure_commands(subject, job):
    results = {}
    if subject.first_import:
        results["nothing_new_ms"] = median_ms(RUNS, shell, subject.refresh)
    if subject.usage:
        results["errors"] = _errors(subject, job)
        results["exact"] = not results["errors"]
        results["usage_ms"] = median_ms(RUNS, shell, subject.usage)
    if subject.verify:
        results |= {f"verify_{name}": value for name, value in cost(subject.verify).items()}
    return results


def measure_event_log(subject, job):
    script = shlex.quote(event_logs.__file__)
    command = f"{subject.event_log} -P {script} {job.subject} {EVENTS} {job.seed}"
    return json.loads(subprocess.check_output(command, shell=True))


def measure_secret_scan(subject, job):
    """This calls provevi's own code, as no command does nothing but scan."""
    from provevi.privacy.redactor import Redactor

    def megabytes_a_second(patterns):
        redactor, seconds = Redactor(bytes(32), patterns), 0
        for path in HOME.rglob("*.json*"):
            lines, start = path.read_bytes().splitlines(), time.process_time()
            for line in lines:
                redactor.redact(line)
            seconds += time.process_time() - start
        return sum(job.truth["bytes"].values()) / 1e6 / seconds

    return {"built_in": megabytes_a_second([]), "own_pattern": megabytes_a_second([r"ACME-\S+"])}
