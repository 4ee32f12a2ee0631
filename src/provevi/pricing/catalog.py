"""Fill the rate table from genai-prices, which is slow to import and matches names loosely."""

from collections.abc import Iterator
from datetime import UTC, date, datetime, time
from decimal import Decimal

from genai_prices import types
from genai_prices.data import providers

from provevi.pricing.rates import FAST, Rates, Step, Table, family

Rate = Decimal | types.TieredPrices

# In the order of the fields of `Rates`.
_SEARCHES = "web_searches_kcount"
_KEYS = (
    "input_mtok",
    "output_mtok",
    "cache_read_mtok",
    "cache_write_mtok",
    "cache_write_1h_mtok",
    _SEARCHES,
)
_FAST_REQUESTS = ({"speed": "fast"}, {"service_tier": "fast"})

# Withdrawn fast modes, which genai-prices doesn't list: $30 in and $150 out, against $5 and $25.
_FAST_MULTIPLES = {"claude-opus-4-6": 6, "claude-opus-4-7": 6}


def build() -> Table:
    table = Table({}, {})
    for model, names in models():
        table.names.update(dict.fromkeys(names, model.id))
        days = sorted({date.min, *_changes(model)}, reverse=True)
        for entry, rates_on in ((model.id, _standard), (model.id + FAST, _fast)):
            if steps := [step for day in days for step in _steps(day, rates_on(model, day))]:
                table.entries[entry] = steps
    return table


def models() -> Iterator[tuple[types.ModelInfo, list[str]]]:
    """Yield each model that we price, with its exact names."""
    for provider in providers:
        for model in provider.models:
            claude = "claude" in model.id
            if provider.id == "aws" and claude:
                yield model, [model.id, family(model.id)]
            # Google's copies of Claude's prices are Anthropic's with some rates left out.
            elif provider.id in ("anthropic", "openai") or (provider.id == "google" and not claude):
                aliases = (name for name in _spelled(model.match) if name != model.id)
                yield model, [model.id, *(a for a in aliases if provider.find_model(a) is model)]


def _spelled(rule: types.MatchLogic) -> Iterator[str]:
    """Yield the names that a rule spells out, and none of the longer ones that it would match."""
    match rule:
        case types.ClauseOr(clauses) | types.ClauseAnd(clauses):
            for clause in clauses:
                yield from _spelled(clause)
        case (
            types.ClauseEquals(name)
            | types.ClauseStartsWith(name)
            | types.ClauseEndsWith(name)
            | types.ClauseContains(name)
        ):
            yield name


def _changes(model: types.ModelInfo) -> Iterator[date]:
    constraints = [variant.constraint for variant in _fast_variants(model)]
    if isinstance(model.prices, list):
        constraints += [price.constraint for price in model.prices]
    return (c.start_date for c in constraints if isinstance(c, types.StartDateConstraint))


def _fast_variants(model: types.ModelInfo) -> list[types.PriceVariant]:
    return [variant for variant in model.price_variants or () if variant.when in _FAST_REQUESTS]


def _standard(model: types.ModelInfo, day: date) -> dict[str, Rate]:
    return _known(model.get_prices(datetime.combine(day, time(), UTC)))


def _fast(model: types.ModelInfo, day: date) -> dict[str, Rate]:
    # Not `get_prices`: it fills each gap in a variant with the standard rate.
    standard = _standard(model, day)
    rates: dict[str, Rate] = {}
    if multiple := _FAST_MULTIPLES.get(model.id):
        rates = {key: _times(rate, multiple) for key, rate in standard.items() if key != _SEARCHES}
    for variant in reversed(_fast_variants(model)):
        if not variant.constraint or variant.constraint.active(datetime.combine(day, time(), UTC)):
            rates |= _known(variant.prices)
    if rates and _SEARCHES in standard:
        rates.setdefault(_SEARCHES, standard[_SEARCHES])
    return rates


def _known(prices: types.ModelPrice) -> dict[str, Rate]:
    return {key: rate for key in _KEYS if (rate := vars(prices).get(key)) is not None}


def _times(rate: Rate, multiple: int) -> Rate:
    if isinstance(rate, Decimal):
        return rate * multiple
    tiers = [types.Tier(tier.start, tier.price * multiple) for tier in rate.tiers]
    return types.TieredPrices(rate.base * multiple, tiers)


def _steps(day: date, rates: dict[str, Rate]) -> Iterator[Step]:
    if not rates:
        return
    tiered = (rate for rate in rates.values() if isinstance(rate, types.TieredPrices))
    for band in sorted({0, *(tier.start for rate in tiered for tier in rate.tiers)}, reverse=True):
        yield Step(day, band, Rates(*(_in_band(rates.get(key), band) for key in _KEYS)))


def _in_band(rate: Rate | None, band: int) -> float | None:
    if isinstance(rate, types.TieredPrices):
        rate = next((tier.price for tier in reversed(rate.tiers) if tier.start <= band), rate.base)
    return None if rate is None else float(rate)
