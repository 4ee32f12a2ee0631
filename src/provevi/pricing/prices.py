"""The price of a model's usage: the user's own, else the provider's, else none."""

from collections.abc import Mapping, Sequence
from datetime import date
from functools import cached_property
from pathlib import Path

from msgspec.structs import asdict

from provevi.config import Price
from provevi.model.facts import Usage
from provevi.pricing.cache import load, stamp
from provevi.pricing.rates import FAST, Rates, Step, Table


class Prices:
    def __init__(self, own: Mapping[str, Price], cache: Path) -> None:
        self._own = own
        self._cache, self._edition = cache, (own, stamp())
        self._steps: dict[tuple[str, bool], Sequence[Step]] = {}

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Prices) and self._edition == other._edition

    def entry(self, model: str) -> str | None:
        """Return the name of the entry that prices a model, or None if it is unpriced."""
        if model in self._own:
            return f'prices."{model}"'
        entry = self._table.find(model)
        return entry if entry in self._table.entries else None

    def cost(self, model: str, usage: Usage, context_band: int, day: date) -> float | None:
        """Return US dollars, or None if the model, its mode or anything it used has no rate.

        `usage` may be a sum over calls that share the model, `fast`, the band and the day.
        """
        key = (model, usage.fast)
        if (steps := self._steps.get(key)) is None:
            steps = self._steps[key] = self._find_steps(model, FAST if usage.fast else "")
        for step in steps:
            if step.since <= day and step.context_band <= context_band:
                return step.rates.cost(usage)
        return None

    def _find_steps(self, model: str, mode: str) -> Sequence[Step]:
        if price := self._own.get(model + mode):
            return [Step(date.min, 0, Rates(**asdict(price)))]
        entry = self._table.find(model)
        return self._table.entries.get(entry + mode, ()) if entry else ()

    @cached_property
    def _table(self) -> Table:
        return load(self._cache)
