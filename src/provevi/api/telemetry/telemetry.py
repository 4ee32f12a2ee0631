"""List the spans, log records and metrics that were received."""

from collections.abc import Iterator
from itertools import islice

from msgspec.structs import replace

from provevi.api.store import Store
from provevi.api.telemetry import catalog, unpacking
from provevi.api.telemetry.unpacking import Found
from provevi.index.selection import FOREVER_MS
from provevi.model.telemetry import TelemetryFilters, TelemetryList
from provevi.model.views import Filters

EVERYTHING = TelemetryFilters()
ENTRIES_AT_ONCE = 64


def telemetry(
    store: Store, filters: TelemetryFilters = EVERYTHING, limit: int | None = 50
) -> TelemetryList:
    """Return the newest items that match. A span that was sent twice is listed once."""
    store.refresh()
    since_ms, until_ms = 0, FOREVER_MS
    if filters.since or filters.until:
        period = store.select(Filters(since=filters.since, until=filters.until))
        since_ms, until_ms = period.since_ms, period.until_ms
    catalog.catch_up(store)
    filters = replace(filters, trace=filters.trace and filters.trace.lower())

    newest: dict[object, Found] = {}
    wanted = limit and limit + 1
    for batch, rest_ms in _batches(catalog.entries(store, filters, since_ms, until_ms)):
        for entry in store.ledger.entries_at(batch):
            for found in unpacking.unpack(entry):
                if _matches(found, filters) and since_ms <= found.at_us // 1000 < until_ms:
                    newest[_identity(found)] = found
        if wanted and len(newest) >= wanted:
            kept = _sorted(newest)[:wanted]
            newest = {_identity(found): found for found in kept}
            if kept[-1].at_us // 1000 >= rest_ms:
                break
    items = [unpacking.view(found) for found in _sorted(newest)[:limit]]
    return TelemetryList(items, len(newest) > len(items))


def _batches(rows: Iterator[tuple[int, int]]) -> Iterator[tuple[set[int], int]]:
    """Yield entries, and a time that nothing in those still to come is after."""
    while batch := list(islice(rows, ENTRIES_AT_ONCE)):
        yield {entry for entry, _ in batch}, batch[-1][1]


def _matches(found: Found, filters: TelemetryFilters) -> bool:
    return (
        filters.signal in (None, found.signal)
        and filters.service in (None, found.service)
        and (found.trace or "").startswith(filters.trace or "")
    )


def _identity(found: Found) -> object:
    if found.signal == "traces" and found.trace and (span := found.item.get("spanId")):
        return found.service, found.trace, str(span)
    return found.entry, found.number


def _sorted(found: dict[object, Found]) -> list[Found]:
    return sorted(found.values(), key=lambda each: each[:3], reverse=True)
