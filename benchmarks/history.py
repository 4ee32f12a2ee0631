"""Write a home folder of Claude Code history from a seed, and return the truth about it.

One seed gives the same bytes on one Python build, and a history that is much alike on any other.
"""

import os
import random
from collections import Counter
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta

from benchmarks.text import Text
from benchmarks.transcript import Transcript, compact

START = datetime(2026, 6, 1, 8, tzinfo=UTC)
SPAN_DAYS = 120
PROJECTS = ("billing", "search", "gateway", "mobile", "infra", "ledger", "docs", "etl")
FORK_CHANCE = 0.08
MEDIAN_CALLS = 22
MAX_CALLS = 2500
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

    bytes: int = 0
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
        self.skill_listing = self.text.prose(90)

    def write(self, path, records, at):
        path.parent.mkdir(parents=True, exist_ok=True)
        data = "".join(f"{compact(record)}\n" for record in records).encode()
        self.truth.bytes += path.write_bytes(data)
        self.truth.files += 1
        os.utime(path, (at.timestamp(), at.timestamp()))

    def plant(self, place, session):
        """Return a word found nowhere else, space first, if one is due here; else nothing."""
        if place not in self.due:
            return ""
        self.due.remove(place)
        word = "zq" + "".join(self.rng.choices("bcdfghjklmnpqrtvwx", k=9))
        self.truth.planted.append({"word": word, "place": place, "session": session})
        return f" {word}"

    def add_session(self, bytes_left):
        rng = self.rng
        cwd = "/home/dev/src/" + PROJECTS[min(int(rng.expovariate(0.45)), len(PROJECTS) - 1)]
        clock = START + timedelta(seconds=rng.randrange(SPAN_DAYS * 86_400))
        session = Transcript(self, cwd, clock)
        forked = rng.random() < FORK_CHANCE
        session.plants = not forked  # A replayed word would belong to two sessions.
        session.run(self.text.size(MEDIAN_CALLS, 1.4, min(MAX_CALLS, 3 + bytes_left // 20_000)))
        session.save()
        if forked:
            fork = session.fork()
            fork.run(self.text.size(MEDIAN_CALLS / 2, 1.0, 200))
            fork.save()


def generate(root, size, seed):
    history, released = History(root, seed), 0
    while (written := history.truth.bytes) < size:
        # Spread the words over the first half, which leaves the rest to find each a place.
        reached = 1 + 2 * len(PLACES) * written // size
        history.due.update(PLACES[released:reached])
        released = reached
        history.add_session(size - written)
    return vars(history.truth)
