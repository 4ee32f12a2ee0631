"""Write a home folder of agents' history from a seed, and return the truth about it.

One seed gives the same bytes on one Python build, and a history that is much alike on any other.
"""

import os
import random
from collections import Counter
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from functools import partial

from benchmarks.conversation import compact
from benchmarks.rollout import Rollout
from benchmarks.text import Text
from benchmarks.transcript import Transcript

START = datetime(2026, 6, 1, 8, tzinfo=UTC)
SPAN_DAYS = 120
PROJECTS = ("billing", "search", "gateway", "mobile", "infra", "ledger", "docs", "etl")
FORK_CHANCE = 0.08
MEDIAN_CALLS = 22
MAX_CALLS = 2500
# Sentences of text that an agent repeats in every session.
BOILERPLATE = {"skills": 90, "instructions": 200, "tools": 250, "permissions": 60}
PLACES = (
    "subagent_tool_output",
    "prompt",
    "reply",
    "tool_input",
    "tool_output",
    "tool_output_tail",
    "file_read",
)


@dataclass
class Truth:
    """Each thing counts once, however often forks repeat it."""

    bytes: Counter = field(default_factory=Counter)  # By agent.
    files: int = 0
    totals: Counter = field(default_factory=Counter)
    tokens: Counter = field(default_factory=Counter)
    planted: list = field(default_factory=list)


class History:
    def __init__(self, root, seed):
        self.root = root
        self.rng = random.Random(seed)
        self.text = Text(self.rng)
        self.truth = Truth()
        self.due = set()
        self.boilerplate = {name: self.text.prose(size) for name, size in BOILERPLATE.items()}

    @property
    def size(self):
        return self.truth.bytes.total()

    def write(self, path, records, writer):
        """Add the records to a file."""
        path.parent.mkdir(parents=True, exist_ok=True)
        self.truth.files += not path.exists()
        data = "".join(f"{compact(record)}\n" for record in records).encode()
        with path.open("ab") as file:
            self.truth.bytes[writer.agent] += file.write(data)
        os.utime(path, (writer.clock.timestamp(),) * 2)

    def plant(self, place, writer):
        """Return a word found nowhere else, space first, if one is due here; else nothing."""
        if (writer.agent, place) not in self.due:
            return ""
        self.due.remove((writer.agent, place))
        word = "zq" + "".join(self.rng.choices("bcdfghjklmnpqrtvwx", k=9))
        # Some tools list a subagent as a session of its own.
        owners = [writer.session_id, writer.agent_id or writer.session_id]
        self.truth.planted.append(
            {"word": word, "place": f"{writer.agent} {place}", "owners": owners}
        )
        return f" {word}"

    def start_session(self, kind):
        rng = self.rng
        self.truth.totals["sessions"] += 1
        cwd = "/code/" + PROJECTS[min(int(rng.expovariate(0.45)), len(PROJECTS) - 1)]
        return kind(self, cwd, START + timedelta(seconds=rng.randrange(SPAN_DAYS * 86_400)))

    def add_session(self, kind, bytes_left):
        session = self.start_session(kind)
        forked = self.rng.random() < FORK_CHANCE
        session.plants = not forked  # A replayed word would belong to two sessions.
        session.run(self.text.size(MEDIAN_CALLS, 1.4, min(MAX_CALLS, 3 + bytes_left // 20_000)))
        session.save()
        if forked:
            self.truth.totals["sessions"] += 1
            fork = session.fork()
            fork.run(self.text.size(MEDIAN_CALLS / 2, 1.0, 200))
            fork.save()


def many_sessions(root, size, seed, shares):
    """`shares` gives each kind of conversation its part of the bytes."""
    history, released = History(root, seed), 0
    plants = [(kind.agent, place) for place in PLACES for kind in shares]
    while (written := history.size) < size:
        # Spread the words over the first half, which leaves the rest to find each a place.
        reached = 1 + 2 * len(plants) * written // size
        history.due.update(plants[released:reached])
        released = reached
        behind = min(shares, key=lambda kind: history.truth.bytes[kind.agent] / shares[kind])
        history.add_session(behind, size - written)
    return vars(history.truth)


def one_rollout(root, size, seed):
    history = History(root, seed)
    session = history.start_session(Rollout)
    session.delegates = False
    while history.size < size:
        session.run(MEDIAN_CALLS)
        session.save()
    return vars(history.truth)


HISTORIES = {
    "mixed": partial(many_sessions, shares={Transcript: 0.7, Rollout: 0.3}),
    "codex": partial(many_sessions, shares={Rollout: 1}),
    "rollout": one_rollout,
}
