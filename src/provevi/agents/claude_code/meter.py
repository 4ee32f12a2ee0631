"""What Claude Code counts for itself: a transcript's totals, and its telemetry's events."""

from collections.abc import Iterable

import msgspec
from msgspec import Struct

from provevi.agents.claude_code.lines import Line, Part
from provevi.agents.common import Count
from provevi.model.otlp import Item
from provevi.model.records import parse
from provevi.model.signs import Numbers, Total


class Spent(Part):
    input_tokens: Count = None
    output_tokens: Count = None
    cache_read_input_tokens: Count = None
    cache_creation_input_tokens: Count = None


_SPENT = msgspec.json.Decoder(dict[str, Spent] | None, strict=False)


class Meter(Struct):
    """A process that exits in good order adds its share to the total. A killed one doesn't."""

    processes: int = 0  # Since the last total.
    skips: bool = False
    interactive: bool = False
    last_ms: int = 0

    def request(self, line: Line, at_ms: int | None) -> None:
        self.processes += line.base is None
        self.last_ms = max(self.last_ms, at_ms or 0)

    def total(self, line: Line) -> Total | None:
        self.skips, self.processes = self.skips or self.processes > 1, 0
        spent = parse(_SPENT, line.model_usage)
        if spent is None or not line.start_time:
            return None
        tokens = {
            model: sum(count or 0 for count in msgspec.structs.astuple(counts))
            for model, counts in spent.items()
        }
        at_ms = max(self.last_ms, line.start_time)
        return Total(at_ms, line.start_time, tokens, self.interactive, self.skips)


def numbers(items: Iterable[Item]) -> list[Numbers]:
    runs: list[Numbers] = []
    for item in items:
        number, at_ms = item.count("event.sequence"), item.started_ms
        if number is None or not at_ms:
            continue
        if runs and runs[-1].last == number - 1:
            runs[-1] = Numbers(runs[-1].at_ms, at_ms, runs[-1].first, number)
        else:
            runs.append(Numbers(at_ms, at_ms, number, number))
    return runs
