"""One Claude Code session, recorded as it happens: what its bodies take, and if it gets dearer."""

import json
import os
import random
import time
from datetime import UTC, datetime
from unittest.mock import patch

import httpx

from benchmarks.conversation import CHARS_PER_TOKEN, COMPACT_AT_TOKENS
from benchmarks.meters import cpu_seconds, shell
from benchmarks.report import row
from benchmarks.subjects import provevi_totals
from benchmarks.targets import NOISE
from benchmarks.text import Text
from benchmarks.working import AGENT, Working
from provevi.api.store import Store
from provevi.capture import hook_client
from provevi.home import Home
from provevi.ledger.blocks import REPETITIVE_PLAIN_BYTES
from tests.live.sandbox import HOME, STORE, wait_for
from tests.transcripts import encode, hook

SHORT_CALLS = 150
SHORT_OUTPUT_CHARS = 200  # With these, its bodies come to 15 MB, as a real session's did.
LONG_CALLS = 5000
CALL_SECONDS = 0.3  # Slow enough for each call to be recorded and indexed alone.
MOST_WAITING_FILES = 200


class Agent:
    """It reports by every route, to a running recorder."""

    def __init__(self, subject, seed):
        (folder := HOME / ".claude/projects/-code-app").mkdir(parents=True)
        shell(subject.register.format(agent=AGENT))
        otlp = json.loads(shell(subject.status))["otlp"]
        headers = otlp["headers"] | {"Content-Type": "application/json"}
        self._client = httpx.Client(base_url=otlp["endpoint"], headers=headers, trust_env=False)
        self.work = Working(Text(random.Random(seed)), "/code/app", datetime.now(UTC))
        self._file, self._inbox = folder / f"{self.work.session}.jsonl", Home(STORE).inbox(AGENT)
        self._inbox.mkdir(parents=True, exist_ok=True)
        self._lines = self.bytes = 0

    def send_requests_only(self, use):
        request, *_ = self.work.call(use)
        self._drop(request.bodies)

    def fill_context(self, call_seconds=0):
        """Work until the context is full, and compact it."""
        work, size = self.work, 0
        while size < COMPACT_AT_TOKENS * CHARS_PER_TOKEN:
            due = time.monotonic() + call_seconds
            for event in work.call():
                size = max([size, *(len(body) for _, body in event.bodies)])
                self._emit(event)
            time.sleep(max(0, due - time.monotonic()))
            wait_for(lambda: len(os.listdir(self._inbox)) < MOST_WAITING_FILES, "the inbox")
        self._fire(hook("PreCompact", work.session, trigger="auto"))
        work.compact(work.text.prose(60))
        self._fire(hook("SessionStart", work.session, source="compact"))

    def wait_until_kept(self, *, packed=False):
        loose = "SELECT total(plain_bytes) FROM blocks WHERE loose"
        with Store(Home(STORE)) as store:
            wait_for(lambda: not os.listdir(self._inbox) and store.index.is_level(), "the index")
            if packed:
                most = REPETITIVE_PLAIN_BYTES * NOISE
                wait_for(lambda: store.ledger.db.execute(loose).get < most, "the packer", 300)

    def _emit(self, event):
        lines, self._lines = encode(self.work.lines[self._lines :]), len(self.work.lines)
        with self._file.open("ab") as file:
            self.bytes += file.write(lines) + len(event.logs)
        for payload in event.hooks:
            self._fire(payload)
        self._drop(event.bodies)
        if event.logs:
            self._client.post("/v1/logs", content=event.logs, timeout=60).raise_for_status()

    def _fire(self, payload):
        """It bears the session's time, as the lines do: so many calls take hours."""
        self.bytes += len(payload)
        with patch("time.time_ns", return_value=int(self.work.clock.timestamp() * 1e9)):
            hook_client.deliver(str(STORE), AGENT, str(os.getpid()), payload=payload)

    def _drop(self, bodies):
        for name, body in reversed(bodies):  # The line that names a response comes after it.
            with (self._inbox / name).open("ab") as file:
                self.bytes += file.write(body.encode())


def measure_bodies(subject, job):
    agent = Agent(subject, job.seed)
    before = _at_rest()
    shell("provevi up --yes --no-browser")
    for _ in range(SHORT_CALLS):
        use = agent.work.tools.draw(may_delegate=False)
        use.output = use.output[:SHORT_OUTPUT_CHARS]
        agent.send_requests_only(use)
    agent.wait_until_kept()
    stored = _at_rest() - before
    kept = shell("provevi log --raw").count('"tools":')
    rows = [
        row("As written (MB)", agent.bytes / 1e6),
        row("In the ledger and the index (KB)", stored / 1e3),
    ]
    head = f"The request bodies of {SHORT_CALLS} calls"
    verdicts = {"times_smaller": agent.bytes / stored, "all_recorded": kept == SHORT_CALLS}
    return {"head": head, "rows": rows, **verdicts}


def _at_rest():
    shell("provevi stop; provevi usage")  # The last to close it ends the write-ahead logs.
    return Home(STORE).size()


def measure_long(subject, job):
    agent = Agent(subject, job.seed)
    agent.fill_context()  # The recorder loads its code meanwhile.
    early = _cost_of_a_context(agent)
    while agent.work.calls < LONG_CALLS:
        agent.fill_context()
    late = _cost_of_a_context(agent)
    calls = agent.work.calls
    rows = [
        row("CPU for each MB captured, early / late (ms)", early[0], late[0]),
        row("… for each call (ms)", early[1], late[1]),
    ]
    head = f"A live session of {calls:,} calls and {agent.bytes / 1e6:,.0f} MB"
    counted = provevi_totals(json.loads(shell(subject.usage)))
    exact = counted["model_calls"] == counted["tool_calls"] == calls
    return {"head": head, "rows": rows, "late_to_early": late[0] / early[0], "exact": exact}


def _cost_of_a_context(agent):
    """Return milliseconds of CPU for each MB, and for each call."""
    agent.wait_until_kept(packed=True)
    cpu, size, calls = cpu_seconds(), agent.bytes, agent.work.calls
    agent.fill_context(CALL_SECONDS)
    agent.wait_until_kept(packed=True)
    cpu_ms = 1000 * (cpu_seconds() - cpu)
    return cpu_ms / (agent.bytes - size) * 1e6, cpu_ms / (agent.work.calls - calls)
