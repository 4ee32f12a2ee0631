"""Keep the rate table in a file, so that a command doesn't pay for importing genai-prices."""

import os
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path

import msgspec

from provevi.home import write_private
from provevi.pricing.rates import Table


def load(path: Path) -> Table:
    """Return the table, building it again if the file is missing, stale or damaged."""
    current = stamp()
    with suppress(OSError, ValueError, msgspec.DecodeError, RecursionError):
        written_stamp, _, data = path.read_bytes().partition(b"\n")
        if written_stamp == current:
            return msgspec.json.decode(data, type=Table)

    from provevi.pricing.catalog import build

    table = build()
    with suppress(OSError):
        write_private(path, current + b"\n" + msgspec.json.encode(table))
    return table


def stamp() -> bytes:
    """Return a line that changes with the prices, and with the code that shapes the table."""
    here = os.path.dirname(__file__)
    sources = [os.path.join(here, "rates.py"), os.path.join(here, "catalog.py")]
    if (library := find_spec("genai_prices")) and library.origin:
        sources.append(os.path.join(os.path.dirname(library.origin), "data.py"))
    found = (os.stat(source) for source in sources if os.path.exists(source))
    return msgspec.json.encode([(stat.st_size, stat.st_mtime_ns) for stat in found])
