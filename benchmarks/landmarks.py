"""Two sessions that questions and pages are asked about, on top of the history."""

import json
from datetime import timedelta
from pathlib import Path

from benchmarks.history import MEDIAN_CALLS, START, History
from benchmarks.meters import shell
from benchmarks.tool_uses import ToolUse
from benchmarks.transcript import Transcript
from benchmarks.working import Working
from tests.live.sandbox import HOME, PROJECT

CALLS = 150
SECRETS = 20
HUGE_MB, HUGE_SHARE = 33, 0.11  # Beside a small history, it is smaller.
MADE = HOME / "landmarks.json"
FILE = PROJECT / "stats.py"


class Landmarks:
    """It adds them to the store, once. `long` has 150 calls, and `huge` is one large file."""

    def __init__(self, job):
        if not MADE.exists():
            history = History(HOME, f"landmarks {job.seed}")
            size = 1e6 * min(HUGE_MB, job.mb * HUGE_SHARE)
            MADE.write_text(json.dumps([_long(history), _huge(history, size)]))
        self.long, self.huge = json.loads(MADE.read_text())
        self.huge_mb = self.file(self.huge).stat().st_size / 1e6
        shell("provevi import")
        shown = json.loads(shell(f"provevi show {self.long} --json"))["activities"]
        self.call = [each["id"] for each in shown if each["kind"] == "model_call"][-1]

    def file(self, session) -> Path:
        return next(HOME.glob(f".claude/projects/*/{session}.jsonl"))


def _long(history):
    """It prints secrets, and writes and commits a file."""
    text = history.text
    session = Working(text, PROJECT, START + timedelta(days=60))

    def run(command, output):
        list(session.call(ToolUse(text.token("toolu_"), "Bash", {"command": command}, output, {})))

    for _ in range(SECRETS):
        session.work(CALLS // SECRETS - 1)
        run("cat .env", f"GITHUB_TOKEN=ghp_{text.rng.randbytes(18).hex()}")
    PROJECT.mkdir()
    FILE.write_text(content := "".join(f"{text.name()} = {n}\n" for n in range(200)))
    written = {"file_path": str(FILE), "content": content}
    list(session.call(ToolUse(text.token("toolu_"), "Write", written, "File created.", {})))
    commit = "git -c user.name=provevi -c user.email=provevi@localhost commit -m 'Add stats'"
    run(commit, shell(f"cd {PROJECT} && git init -q && git add . && {commit}"))
    session.work(CALLS - session.calls).write(HOME / ".claude/projects/-project")
    return session.session


def _huge(history, size):
    session, written, counted = history.start_session(Transcript), 0, 0
    while written < size:
        session.run(MEDIAN_CALLS)
        written += sum(len(json.dumps(record)) for record in session.records[counted:])
        counted = len(session.records)
    session.save()
    return session.session_id
