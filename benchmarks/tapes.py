"""Real batches, made beforehand by the product's own sender, so that a load costs little to play.

Each member of a hub has a store of their own, so any number of them can send the same tape.
"""

import itertools
import json
import os
import random
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from benchmarks.history import HISTORIES
from benchmarks.subjects import provevi_totals
from benchmarks.text import Text
from benchmarks.working import AGENT, Working
from provevi.api import objectives, receiving
from provevi.api.importing import import_files
from provevi.api.store import Store
from provevi.home import Home
from provevi.model.records import Record
from provevi.model.views import to_json
from provevi.recorder.syncing import BATCH_SECONDS
from provevi.sync import wire
from provevi.sync.link import Link
from provevi.sync.sender import Sender

AGENTS = 10  # On each machine.
BYTES_PER_ENTRY = 3200  # A little over what the generated history has, so a prefill is not short.
MOST_EARLIER_CALLS = 20
OBJECTIVE = "benchmark"


class Batch(NamedTuple):
    due: float  # Seconds into its stretch.
    data: bytes
    raw_bytes: int
    entries: int


class Tape:
    """One machine's `backlog`, and then stretches of its agents' live work."""

    def __init__(self, folder, hub, seed, entries):
        self._folder, self._text = folder, Text(random.Random(seed))
        self._store = Store(Home(folder / "store"))
        joined = hub.admit(self._store.home, hub.add(folder.name))
        self._link = _Taping(joined)
        self._sender = Sender(self._store, joined, self._link)
        self._agents = [self._start_agent() for _ in range(AGENTS)]
        self._events = {agent: _for_ever(agent) for agent in self._agents}
        self.sessions = [agent.session for agent in self._agents]

        objectives.open(self._store, OBJECTIVE)
        HISTORIES["mixed"](folder / "files", entries * BYTES_PER_ENTRY, seed)
        for agent in self._agents:
            agent.write(folder / "files/live")
        import_files(self._store, [folder / "files"])
        self.backlog = self._send(0)

    def stretch(self, seconds, bytes_a_second):
        """Agents' events are spread evenly over the moments at which a recorder sends."""
        events, size = [], 0
        while size < seconds * bytes_a_second:
            agent = self._text.rng.choice(self._agents)
            known, event = len(agent.lines), next(self._events[agent])
            lines = b"".join(json.dumps(line).encode() + b"\n" for line in agent.lines[known:])
            events.append((agent, event, lines))
            size += sum(map(len, (lines, *event.hooks, *(body for _, body in event.bodies))))
        moments, batches = round(seconds / BATCH_SECONDS), []
        for moment in range(moments):
            start, stop = (len(events) * each // moments for each in (moment, moment + 1))
            for each in events[start:stop]:
                self._record(*each)
            batches += self._send(moment * BATCH_SECONDS)
        return batches

    def finish(self):
        """Return the machine's own totals."""
        with self._store, self._link:
            return provevi_totals(json.loads(to_json(self._store.usage())))

    def _start_agent(self):
        agent = Working(self._text, "/code/app", datetime.now(UTC) - timedelta(minutes=3))
        return agent.work(self._text.rng.randint(1, MOST_EARLIER_CALLS))

    def _record(self, agent, event, lines):
        store, file = self._store, self._folder / f"files/live/{agent.session}.jsonl"
        (inbox := store.home.inbox(AGENT)).mkdir(parents=True, exist_ok=True)
        for name, body in event.bodies:
            (inbox / name).write_text(body)
            os.utime(inbox / name, (0, 0))  # Or it would wait for the agent to finish writing.
        for payload in event.hooks:
            receiving.receive_hook(store, AGENT, payload, "")
        if event.logs:
            receiving.receive(store, "logs", event.logs, "application/json", "")
        with file.open("ab") as opened:
            opened.write(lines)
        import_files(store, [file])

    def _send(self, due):
        self._store.refresh()
        while self._sender.step():
            pass
        taped, self._link.taped = self._link.taped, []
        return [_weighed(due, data) for data in taped]


class _Taping(Link):
    def __init__(self, joined):
        super().__init__(joined)
        self.taped = []

    def send(self, batch):
        held = super().send(batch)
        self.taped.append(batch)
        return held


def _for_ever(agent):
    return itertools.chain.from_iterable(agent.call() for _ in itertools.count())


def _weighed(due, data):
    batch, _ = wire.decode(data)
    records = [Record.from_body(body.data) for share in batch.shares for body in share.bodies]
    return Batch(due, data, sum(len(record.data) for record in records), len(records))
