"""How long each question takes as a command, on the whole history."""

import json

from benchmarks.landmarks import CALLS, FILE, SECRETS, Landmarks
from benchmarks.meters import median_ms, shell
from benchmarks.report import row
from tests.live.sandbox import PROJECT

RUNS = 3
LIMIT_MS = 200
REGEX_LIMIT_MS = 2000
NO_LITERAL = r"[a-z]{9}_[a-z]{9}\d{7}"  # No index helps, and as nothing fits, all is read.
FORMATS = ("markdown", "jsonl", "html")


def measure(subject, job):
    marks, rows, wrong = Landmarks(job), [], []
    names = {"LONG": marks.long, "HUGE": marks.huge, "FILE": str(FILE), "FOLDER": str(PROJECT)}
    names |= {"RARE": job.truth["planted"][-1]["word"], "PATTERN": f"'{NO_LITERAL}'"}

    def command(shown):
        return " ".join(["provevi", *(names.get(word, word) for word in shown.split())])

    for shown, is_right in _questions(job):
        if not is_right(json.loads(shell(f"{command(shown)} --json"))):
            wrong.append(shown)
        forms = (f"{command(shown)} {form} > answer" for form in ("", "--json"))
        limit = REGEX_LIMIT_MS if "--regex" in shown else LIMIT_MS
        rows.append(row(f"`{shown}`", *(median_ms(RUNS, shell, f) for f in forms), under=limit))
    for session, limit, runs in (("LONG", LIMIT_MS, RUNS), ("HUGE", None, 1)):
        for shown in (f"export {session} --format {format}" for format in FORMATS):
            took_ms = median_ms(runs, shell, f"{command(shown)} > answer")
            rows.append(row(f"`{shown}`", took_ms, under=limit))
    head = f"Text / JSON (ms). `LONG` has {CALLS} calls, and `HUGE` {marks.huge_mb:.0f} MB"
    return {"head": head, "rows": rows, "wrong": wrong}


def _questions(job):
    """Each comes with a test of its answer, so that no empty one is timed."""

    def is_certain(found):
        return found["matches"][0]["confidence"] == "certain"

    def is_planted(found):
        return {hit["session"] for hit in found["hits"]} == {job.truth["planted"][-1]["owners"][0]}

    def has(field):
        return lambda found: found[field]

    return {
        "context LONG": lambda found: found["source"] == "rebuilt",
        "context HUGE": has("parts"),
        "approvals -n 30": lambda found: found["total"] > job.truth["totals"]["tool_calls"],
        "approvals --session LONG": lambda found: found["total"] == CALLS,
        "approvals --decision denied": lambda found: not found["total"],
        "blame FILE": is_certain,
        "blame --commit HEAD -C FOLDER": is_certain,
        "secrets": lambda found: len(found["secrets"]) >= SECRETS,
        "usage --by subagent": has("rows"),
        "usage --by tool": has("rows"),
        "search RARE": is_planted,
        "search return": has("hits"),
        "search '\"return self\"'": has("hits"),
        "search return --tool Bash --agent claude-code": has("hits"),
        "search --file FILE": has("hits"),
        "search --error": lambda found: "hits" in found,
        "search --regex PATTERN": lambda found: not found["more"],
    }.items()
