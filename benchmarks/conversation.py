"""What the generated threads of every agent share: a clock, a growing context, and turns."""

import json
from datetime import timedelta

from benchmarks.tool_uses import Json, Tools

SYSTEM_TOKENS = 14_000
COMPACT_AT_TOKENS = 170_000
CHARS_PER_TOKEN = 4


class Conversation:
    """A subclass writes one agent's format, with `turn`, `fork` and `save`."""

    agent: str

    def __init__(self, history, cwd, clock):
        self.history, self.cwd, self.clock = history, cwd, clock
        self.rng, self.text, self.truth = history.rng, history.text, history.truth
        self.tools = Tools(self.text, cwd, self.plant)
        self.session_id, self.agent_id = self.text.uuid(), None
        self.records = []
        self.cached_tokens, self.fresh_tokens = 0, SYSTEM_TOKENS
        self.plants = True

    def plant(self, place: str) -> str:
        place = f"subagent_{place}" if self.agent_id else place
        return self.history.plant(place, self) if self.plants else ""

    def run(self, calls: int) -> None:
        """Spend the given number of model calls on turns of uneven length."""
        while calls:
            steps = self.text.size(5, 1.0, calls)
            self.tick(120)
            self.truth.totals["prompts"] += 1
            self.turn(self.text.prose(self.text.size(2, 0.9, 40)) + self.plant("prompt"), steps)
            calls -= steps

    def tick(self, median_seconds: float) -> str:
        self.clock += timedelta(milliseconds=self.text.size(median_seconds * 1000, 0.9, 900_000))
        return self.clock.isoformat(timespec="milliseconds").replace("+00:00", "Z")

    def feed(self, text: str) -> None:
        self.fresh_tokens += len(text) // CHARS_PER_TOKEN + 10

    def spend(self, written: str) -> tuple[int, int, int]:
        """Advance the context by one call; return its fresh, cached and output tokens."""
        output = len(written) // CHARS_PER_TOKEN + 20
        fresh, cached = self.fresh_tokens, self.cached_tokens
        self.cached_tokens, self.fresh_tokens = cached + fresh, output
        return fresh, cached, output

    def outgrown(self) -> bool:
        """Tell whether the context needs compacting, and if so start it afresh."""
        if self.cached_tokens + self.fresh_tokens < COMPACT_AT_TOKENS:
            return False
        self.cached_tokens, self.fresh_tokens = 0, SYSTEM_TOKENS
        return True

    def reply(self) -> str:
        return self.text.prose(self.text.size(6, 0.8, 60)) + self.plant("reply")


def compact(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def text_block(text: str) -> Json:
    return {"type": "text", "text": text}
