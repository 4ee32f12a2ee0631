"""Write sessions out as OpenTelemetry spans."""

from collections.abc import Iterator, Mapping

from provevi.api.document_veils import veil
from provevi.api.store import EVERYTHING, Store
from provevi.export import spans, wire
from provevi.export.attributes import Style
from provevi.export.content import ContentMode as ContentMode
from provevi.index import live
from provevi.index.excerpts import Window, without_seen_runs
from provevi.index.selection import SessionRow
from provevi.model.views import Filters


def trace_request(
    store: Store,
    filters: Filters = EVERYTHING,
    content: ContentMode = "omit",
    resource: Mapping[str, str] = {},
) -> Iterator[bytes]:
    """Return the pieces of one OTLP/JSON request, with each matching session whole."""
    style = Style(veil(store.home, content), dict(resource))
    return wire.to_json("spans", _groups(store, store.matching(filters), style))


def _groups(store: Store, rows: list[SessionRow], style: Style) -> Iterator[wire.Group]:
    index, prices, seen_runs = store.index, store.prices(), set[int]()
    for row in rows:
        with index.snapshot():
            window = Window(index, row)
            since_ms = live.live_since_ms(index.db, row, live.SILENCE_MS)
            due = without_seen_runs(window.own, seen_runs)
            excerpt = window.excerpt(due, prices, live_since_ms=since_ms)
        found = (span for _, span in spans.spans(excerpt, style))
        yield spans.resource(excerpt.session, style), found
