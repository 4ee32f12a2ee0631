"""The rate table, and the forms of a model's name that it answers to."""

import re
from datetime import date

from msgspec import Struct

from provevi.model.facts import Usage

FAST = ":fast"  # Ends the name of the entry for a model's fast mode.


class Rates(Struct, array_like=True, frozen=True, gc=False):
    """US dollars for a million tokens, and for a thousand web searches. Unknown is None."""

    input: float | None = None
    output: float | None = None
    cache_read: float | None = None
    cache_write: float | None = None
    cache_write_1h: float | None = None
    web_searches: float | None = None

    def cost(self, usage: Usage) -> float | None:
        """Return US dollars, or None if something was used that has no rate."""
        hour_writes = usage.cache_write_1h or 0
        total = 0.0
        for count, rate in (
            (usage.input_uncached, self.input),
            (usage.output, self.output),
            (usage.cache_read, self.cache_read),
            (max((usage.cache_write or 0) - hour_writes, 0), self.cache_write),
            (hour_writes, self.cache_write_1h),
            ((usage.web_searches or 0) * 1000, self.web_searches),
        ):
            if count:
                if rate is None:
                    return None
                total += count * rate
        return total / 1e6


class Step(Struct, array_like=True, frozen=True, gc=False):
    """The rates from a day on, for prompts in a context band or above it."""

    since: date
    context_band: int
    rates: Rates


class Table(Struct):
    names: dict[str, str]  # A model's id or alias, and the entry that prices it.
    entries: dict[str, list[Step]]  # The first step that applies is the right one.

    def find(self, model: str) -> str | None:
        name = model.removesuffix("[1m]")
        return self.names.get(name) or self.names.get(family(name))


def family(name: str) -> str:
    """Return a name without the parts that only say which snapshot or region serves the model."""
    if bedrock := re.fullmatch(r"(?:(\w+)\.)?(anthropic\.claude-.+?)(?:-v\d(?::\d)?)?", name):
        region, name = bedrock.groups("regional")
        if region in ("us", "eu", "apac", "au", "jp"):
            region = "regional"
        name = f"{region}.{name}"
    return re.sub(r"(?:-latest|-20\d\d-\d\d-\d\d|-20\d{6}|(?:-v\d)?@20\d{6})\Z", "", name)
