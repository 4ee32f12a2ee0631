import os
import time
from contextlib import ExitStack

import pytest

from provevi.api import delivery
from provevi.api.carrier import AT_ONCE, Carrier, Terms
from provevi.export import destinations
from tests.sink import Sink


@pytest.fixture
def sink():
    with Sink() as found:
        yield found


def genai_span(name, service="app", **attributes):
    """A request from another program. Underscores in pairs stand for dots."""

    def listed(found):
        return [
            {"key": k.replace("__", "."), "value": {"stringValue": v}} for k, v in found.items()
        ]

    ids = {"traceId": os.urandom(16).hex(), "spanId": os.urandom(8).hex()}
    times = dict.fromkeys(("startTimeUnixNano", "endTimeUnixNano"), str(time.time_ns()))
    span = {**ids, **times, "name": name, "attributes": listed(attributes)}
    resource = {"attributes": listed({"service.name": service})}
    return {"resourceSpans": [{"resource": resource, "scopeSpans": [{"spans": [span]}]}]}


class Backend:
    """A configured destination, and a way to look once for what is due, as the courier does."""

    def __init__(self, store, sink, stack, settings="", history=True):
        self.sink, self._store, self._stack, self._carriers = sink, store, stack, {}
        store.home.config.write_text(f'[destinations.sink]\nurl = "{sink.url}"\n{settings}')
        store.home.stopped.touch()
        (self.destination,) = destinations.configured(store.home)
        delivery.register(store.home, self.destination, history)

    def look(self, signal="spans"):
        """Return the names of the spans that have arrived with this look."""
        if signal not in self._carriers:
            journal = delivery.open_journal(self._store, self.destination, signal)
            carrier = Carrier(self._store, self.destination, signal, journal)
            self._carriers[signal] = self._stack.enter_context(carrier)
        before = len(self.sink.spans)
        while self._carriers[signal].catch_up(Terms(), None, lambda: False) == AT_ONCE:
            pass
        return [span["name"].split()[0] for span in self.sink.spans[before:]]

    def progress(self):
        return delivery.progress(self._store.home, self.destination)[0]

    def assert_whole(self):
        """Each span came once, and each parent that one names came too, in its trace."""
        traces = {span["spanId"]: span["traceId"] for span in self.sink.spans}
        assert len(traces) == len(self.sink.spans)
        for span in self.sink.spans:
            assert traces[span.get("parentSpanId") or span["spanId"]] == span["traceId"]


@pytest.fixture
def backend(store, sink):
    with ExitStack() as stack:
        yield lambda *words, **options: Backend(store, sink, stack, *words, **options)
