"""docs/limits.md gives each limit as the code has it."""

import pkgutil
import re
from pathlib import Path

from provevi import limits

UNITS = {"": 1, " KiB": limits.KIB, " MiB": limits.MIB}
PAGE = Path(__file__).parents[1] / "docs/limits.md"
ROWS = [
    (figures, re.findall("`(.+?)`", names))
    for figures, names in re.findall(r"^\|[^|]*\|([^|]*)\|.*\|([^|]*)\|$", PAGE.read_text(), re.M)
]


def value(name):
    holder, _, last = (name if "." in name else f"limits.{name}").rpartition(".")
    return getattr(pkgutil.resolve_name(f"provevi.{holder}"), last)


def test_each_figure_is_that_of_its_constant():
    for figures, names in ROWS:
        found = re.findall(r"(\d[\d,]*)( [KM]iB|)", figures)
        stated = [int(digits.replace(",", "")) * UNITS[unit] for digits, unit in found]
        assert stated == list(map(value, names)), names


def test_no_limit_is_left_out():
    named = {name for _, names in ROWS for name in names}
    assert set(filter(str.isupper, vars(limits))) - named == {"KIB", "MIB"}
