import subprocess
import sys
from datetime import UTC, date, datetime
from pathlib import Path

import genai_prices
import pytest
from genai_prices.data import providers
from hypothesis import given, settings
from hypothesis import strategies as st

from provevi.config import Price
from provevi.model.facts import CONTEXT_BANDS, Usage
from provevi.pricing import catalog
from provevi.pricing.prices import Prices

DAY = date(2026, 12, 30)
MILLION = 1_000_000


@pytest.fixture(scope="module")
def cache(tmp_path_factory: pytest.TempPathFactory) -> Path:
    path = tmp_path_factory.mktemp("prices") / "prices.cache"
    Prices({}, path).entry("any")
    return path


@pytest.fixture(scope="module")
def prices(cache: Path) -> Prices:
    return Prices({}, cache)


@pytest.mark.parametrize(
    ("usage", "dollars"),
    [
        (Usage(input_uncached=MILLION), 5),
        (Usage(output=MILLION, reasoning=MILLION // 2), 25),
        (Usage(cache_read=MILLION), 0.5),
        (Usage(cache_write=MILLION), 6.25),
        (Usage(cache_write=MILLION, cache_write_1h=MILLION), 10),
        (Usage(cache_write=2 * MILLION, cache_write_1h=MILLION), 16.25),
        (Usage(web_searches=3), 0.03),
        (Usage(), 0),
    ],
)
def test_each_class_has_its_own_rate(prices: Prices, usage: Usage, dollars: float) -> None:
    assert prices.cost("claude-opus-4-5", usage, 0, DAY) == pytest.approx(dollars)


def test_a_cost_equals_what_claude_code_reported(prices: Prices) -> None:
    usage = Usage(input_uncached=2387, cache_read=31047, cache_write=3701, output=675)
    assert prices.cost("claude-opus-5-6", usage, 0, DAY) == pytest.approx(0.0477624)


@pytest.mark.parametrize(
    ("model", "entry"),
    [
        ("claude-opus-4-5-20251101", "claude-opus-4-5"),
        ("claude-opus-4-20250514", "claude-opus-4-0"),
        ("claude-sonnet-4-20250514", "claude-sonnet-4-0"),
        ("claude-3-5-haiku-20241022", "claude-3-5-haiku-latest"),
        ("claude-3-5-sonnet-latest", "claude-3-5-sonnet"),
        ("claude-3-5-sonnet-v2@20241022", "claude-3-5-sonnet"),
        ("claude-opus-4-5@20251101", "claude-opus-4-5"),
        ("claude-sonnet-4-5-20250929[1m]", "claude-sonnet-4-5"),
        ("us.anthropic.claude-opus-4-5-20251101-v1:0", "regional.anthropic.claude-opus-4-5-v1:0"),
        ("anthropic.claude-opus-4-6-v1", "regional.anthropic.claude-opus-4-6-v1:0"),
        ("global.anthropic.claude-opus-4-6-v1[1m]", "global.anthropic.claude-opus-4-6-v1:0"),
        ("gpt-5-codex", "gpt-5"),
        ("gpt-4o-2024-05-13", "gpt-4o-2024-05-13"),
        ("gemini-2.5-pro", "gemini-2.5-pro"),
    ],
)
def test_explicit_aliases_find_their_entry(prices: Prices, model: str, entry: str) -> None:
    assert prices.entry(model) == entry


@pytest.mark.parametrize(
    "model",
    [
        "claude-opus-4-5-mini",
        "claude-opus-4-9",
        "claude-opus-4-50",
        "claude-opus-4-5-mini-20251101",
        "reseller/claude-opus-4-5",
        "us.anthropic.claude-opus-4-9-v1:0",
        "mars.anthropic.claude-opus-4-5-20251101-v1:0",
        "gemini-2.5-pro-ultra",
        "model-of-next-year",
        "<synthetic>",
        "sonnet",
        "",
    ],
)
def test_a_similar_name_is_unpriced(prices: Prices, model: str) -> None:
    assert prices.entry(model) is None
    assert prices.cost(model, Usage(output=1000), 0, DAY) is None


def test_a_bedrock_region_costs_more(prices: Prices) -> None:
    usage = Usage(input_uncached=MILLION)
    assert prices.cost("eu.anthropic.claude-opus-4-5-20251101-v1:0", usage, 0, DAY) == 5.5
    assert prices.cost("global.anthropic.claude-opus-4-5-20251101-v1:0", usage, 0, DAY) == 5


def test_vertex_lists_the_same_rates_for_claude(prices: Prices) -> None:
    google = next(provider for provider in providers if provider.id == "google")
    for model in (model for model in google.models if "claude" in model.id):
        usage = Usage(input_uncached=1000, cache_read=2000, cache_write=3000, output=4000)
        listed = model.calc_price(
            genai_prices.Usage(
                input_tokens=6000,
                cache_read_tokens=2000,
                cache_write_tokens=3000,
                output_tokens=4000,
            ),
            google,
            genai_request_timestamp=datetime(2026, 12, 30, tzinfo=UTC),
        )
        cost = prices.cost(f"{model.id}@20260101", usage, 0, DAY)
        assert cost == pytest.approx(float(listed.total_price)), model.id


@pytest.mark.parametrize(("tokens", "rate"), [(200_000, 3), (200_001, 6), (900_000, 6)])
def test_a_long_prompt_pays_the_higher_tier(prices: Prices, tokens: int, rate: float) -> None:
    usage = Usage(input_uncached=tokens)
    cost = prices.cost("claude-sonnet-4-5", usage, usage.context_band, DAY)
    assert cost == pytest.approx(tokens * rate / MILLION)


def test_every_tier_starts_at_a_context_band() -> None:
    starts = {step.context_band for steps in catalog.build().entries.values() for step in steps}
    assert {100_000, 200_000, 272_000} <= starts <= set(CONTEXT_BANDS)


def test_no_two_entries_share_a_name() -> None:
    ids = [model.id for model, _ in catalog.models()]
    assert len(ids) == len(set(ids))


def test_a_price_changes_on_its_day(prices: Prices) -> None:
    usage = Usage(input_uncached=MILLION)
    assert prices.cost("claude-opus-4-6", usage, 200_000, date(2026, 3, 12)) == 10
    assert prices.cost("claude-opus-4-6", usage, 200_000, date(2026, 3, 13)) == 5


@pytest.mark.parametrize(
    ("model", "day", "dollars"),
    [
        ("claude-opus-5-6", DAY, 48.01),
        ("claude-opus-4-6", DAY, 180.01),
        ("claude-sonnet-4-5", DAY, None),
        ("gpt-5", DAY, 22.51),
        ("gpt-5", date(2026, 10, 11), None),
        ("gpt-5.6-sol", date(2026, 11, 30), 48.01),
        ("gpt-5.6-sol", date(2026, 12, 1), 70.01),
    ],
)
def test_fast_mode_has_its_own_rates_or_none(
    prices: Prices, model: str, day: date, dollars: float | None
) -> None:
    usage = Usage(input_uncached=MILLION, output=MILLION, web_searches=1, fast=True)
    assert prices.cost(model, usage, 0, day) == pytest.approx(dollars)


def test_a_used_class_without_a_rate_is_unpriced(prices: Prices) -> None:
    assert prices.cost("claude-2", Usage(output=MILLION, cache_read=0), 0, DAY) == 24
    assert prices.cost("claude-2", Usage(output=MILLION, cache_read=1), 0, DAY) is None


def test_own_prices_win_by_exact_name(cache: Path) -> None:
    own = {"claude-opus-4-5": Price(1, 2), "local": Price(0, 0), "local:fast": Price(7, 9)}
    prices = Prices(own, cache)
    usage = Usage(output=MILLION)

    assert prices.entry("claude-opus-4-5") == 'prices."claude-opus-4-5"'
    assert prices.cost("claude-opus-4-5", usage, 200_000, DAY) == 2
    assert prices.cost("claude-opus-4-5-20251101", usage, 0, DAY) == 25
    assert prices.cost("claude-opus-4-5", Usage(cache_read=1), 0, DAY) is None
    assert prices.cost("claude-opus-4-5", Usage(output=1, fast=True), 0, DAY) is None
    assert prices.cost("local", usage, 0, DAY) == 0
    assert prices.cost("local", Usage(output=MILLION, fast=True), 0, DAY) == 9


@settings(derandomize=True, max_examples=50, deadline=None, database=None)
@given(st.lists(st.tuples(*[st.integers(0, 10**7)] * 6), min_size=1, max_size=5))
def test_the_cost_of_a_sum_is_the_sum_of_the_costs(
    prices: Prices, calls: list[tuple[int, ...]]
) -> None:
    def cost(fresh: int, read: int, short: int, hour: int, output: int, searches: int) -> float:
        usage = Usage(fresh, read, short + hour, output, None, hour, searches)
        dollars = prices.cost("claude-sonnet-4-5", usage, 200_000, DAY)
        assert dollars is not None
        return dollars

    total = cost(*map(sum, zip(*calls, strict=True)))
    assert total == pytest.approx(sum(cost(*call) for call in calls))


def test_a_warm_lookup_imports_nothing_slow(cache: Path) -> None:
    program = (
        "import pathlib, sys; from provevi.pricing.prices import Prices;"
        "print(Prices({}, pathlib.Path(sys.argv[1])).entry('claude-opus-4-5'),"
        "{'genai_prices', 'importlib.metadata'} & set(sys.modules))"
    )
    output = subprocess.check_output([sys.executable, "-c", program, cache], text=True, env={})
    assert output == "claude-opus-4-5 set()\n"


@pytest.mark.parametrize("damage", ["empty", "cut", "binary", "stale"])
def test_a_bad_cache_is_replaced(cache: Path, tmp_path: Path, damage: str) -> None:
    good = cache.read_bytes()
    path = tmp_path / "prices.cache"
    path.write_bytes(
        {
            "empty": b"",
            "cut": good[:-100],
            "binary": good.replace(b"opus", b"\xff\xfe"),
            "stale": b'[]\n{"names": {}, "entries": {}}',
        }[damage]
    )

    assert Prices({}, path).cost("claude-opus-4-5", Usage(output=MILLION), 0, DAY) == 25
    assert path.read_bytes() == good
    assert path.stat().st_mode & 0o777 == 0o600


def test_an_unwritable_cache_is_no_obstacle(cache: Path, tmp_path: Path) -> None:
    for path in (tmp_path, tmp_path / "missing" / "prices.cache", cache / "below-a-file"):
        assert Prices({}, path).entry("gpt-5") == "gpt-5"
