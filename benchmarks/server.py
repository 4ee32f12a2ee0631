"""A subject's server on a full store: at rest, searching, and following a session."""

import json
import subprocess
import time
import urllib.request
from contextlib import suppress
from functools import partial

from benchmarks.meters import cpu_seconds, median_ms, percentile, resident_mb, shell, timed
from tests.live.sandbox import HOME, wait_for

COMMON_WORD = "return"
START_SECONDS = 3600  # One peer builds its search index first.
SETTLING_SECONDS, RESTING_PERCENT = 30, 10
DEBOUNCE_SECONDS = 6  # Longer than any subject holds back a second change to a file.


def measure(subject, job):
    quiet = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
    server = subprocess.Popen(f"exec {subject.server}", shell=True, **quiet)  # Ends with us.
    wait_for(partial(_answers, server, subject.ready_url), "the server", START_SECONDS)
    token = json.loads(shell(subject.status))["token"] if subject.status else None
    searches = {way: partial(_search, line, token) for way, line in subject.searches.items()}
    results = _rest(job.idle_seconds)
    for way, search in searches.items():
        found = _search_history(search, job.truth["planted"], job.repeats)
        results |= {f"{way}_{name}": value for name, value in found.items()}
    if subject.follows:
        results["live_ms"] = _follow(searches["http"])
    return results


def _get(url, token=None):
    headers = {"Authorization": f"Bearer {token}"} if token else {}
    with urllib.request.urlopen(urllib.request.Request(url, headers=headers)) as response:
        return response.read().decode()


def _answers(server, url):
    if server.poll() is not None:
        raise RuntimeError(f"{server.args}: exit {server.returncode}")
    with suppress(OSError):
        return _get(url)


def _search(template, token, word):
    line = template.replace("{word}", word)
    return _get(line, token) if line.startswith("http") else shell(line)


def _rest(seconds):
    for _ in range(SETTLING_SECONDS // 2):  # Let the work of starting finish.
        if _cpu_percent(2) < RESTING_PERCENT:
            break
    return {"idle_cpu_percent": _cpu_percent(seconds), "idle_mb": resident_mb()}


def _cpu_percent(seconds):
    before = cpu_seconds()
    time.sleep(seconds)
    return 100 * (cpu_seconds() - before) / seconds


def _search_history(search, planted, repeats):
    def is_found(plant):
        answer = search(plant["word"])
        return any(owner in answer for owner in plant["owners"])

    missed = [plant["place"] for plant in planted if not is_found(plant)]
    return {
        "missed": missed,
        "found": f"{len(planted) - len(missed)} of {len(planted)}",
        "rare_ms": percentile([timed(search, plant["word"]) for plant in planted * repeats], 50),
        "common_ms": median_ms(9, search, COMMON_WORD),
    }


def _follow(search):
    """Append prompts to a mid-sized session. Return the median time until one is found."""
    sessions = sorted(HOME.glob(".claude/projects/*/*.jsonl"), key=lambda path: path.stat().st_size)
    path = sessions[len(sessions) // 2]
    first, *_, last = map(json.loads, path.read_bytes().splitlines())

    def append_and_find(record):
        with path.open("a") as file:
            file.write(json.dumps(record) + "\n")
        word = record["message"]["content"]
        wait_for(lambda: path.stem in search(word), "the appended line", pause=0.01)

    delays = []
    for letter in "abc":
        line_id = last["uuid"][:-4] + letter * 4
        last = first | {
            "parentUuid": last["uuid"],
            "uuid": line_id,
            "promptId": line_id,
            "timestamp": last["timestamp"],
            "message": {"role": "user", "content": f"zqlive{letter}"},
        }
        time.sleep(DEBOUNCE_SECONDS if delays else 0)
        delays.append(timed(append_and_find, last))
    return percentile(delays, 50)
