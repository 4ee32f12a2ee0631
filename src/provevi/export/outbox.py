"""Gather one signal's records into requests, and get each through or set it aside."""

import time
from collections.abc import Callable, Sequence
from itertools import groupby
from typing import Any, NamedTuple

from provevi.export import wire
from provevi.export.attributes import Attributes
from provevi.export.client import Accepted, Client, NotSent, Refused, TooBig, Unavailable
from provevi.export.endpoints import Endpoint, Signal
from provevi.export.journal import Journal
from provevi.export.logs import Log
from provevi.export.spans import Span
from provevi.limits import MIB
from provevi.model.delivery import SpanId

BATCH_ITEMS = 1000
BATCH_BYTES = 2 * MIB
ITEM_BYTES = 1000  # About the size of a record without its texts.
SUSPECT_AFTER = 3  # So many answers of 500 in a row may be due to one span.


class Item(NamedTuple):
    """What one activity has for one signal."""

    activity: int
    ids: SpanId
    resource: Attributes
    records: Sequence[Span] | Sequence[Log]
    text_bytes: int


class Outbox:
    """`add` and `flush` raise `Unavailable`, and what was gathered is then dropped, not lost."""

    def __init__(self, endpoint: Endpoint, signal: Signal, journal: Journal) -> None:
        self.deadline: float | None = None  # By the monotonic clock.
        # It may wait, and says whether to try the same request again.
        self.retry: Callable[[Unavailable, int], bool] = lambda error, failures: False
        self.set_aside = 0
        self._client, self._signal, self._journal = Client(endpoint), signal, journal
        self._items: list[Item] = []
        self._finished: list[tuple[int, int | None]] = []
        self._through: set[int] = set()  # Of the batch that is being sent.
        self._bytes, self._most_bytes, self._faults = 0, BATCH_BYTES, 0

    def close(self) -> None:
        self._client.close()

    def add(self, item: Item) -> None:
        if self._items and self._bytes + _size([item]) > self._most_bytes:
            self.flush()
        self._items.append(item)
        self._bytes += _size([item])
        if len(self._items) >= BATCH_ITEMS:
            self.flush()

    def finish_session(self, session: int, since_ms: int | None) -> None:
        """Once all that was added is through, the session has nothing left before this time."""
        self._finished.append((session, since_ms))

    def flush(self) -> None:
        items, finished = self._items, self._finished
        self._items, self._finished, self._bytes, self._through = [], [], 0, set()
        try:
            self._send(items)
        except Unavailable:
            if self._faults < SUSPECT_AFTER or not self._single_out(self._unsent(items)):
                raise
        self._faults = 0
        self._journal.advance(finished)

    def _send(self, items: list[Item], checked: bool = False) -> None:
        try:
            self._post(items)
        except (TooBig, Refused) as error:
            if not checked:
                self._check()
            if isinstance(error, TooBig) and len(items) > 1:
                self._most_bytes = min(self._most_bytes, max(_size(items) // 2, 16 * ITEM_BYTES))
            if len(items) == 1:
                self._set_aside(items[0], error)
            for half in _halves(items):
                self._send(half, checked=True)

    def _check(self) -> None:
        """A backend that refuses even an empty request has something against the settings."""
        try:
            self._client.check(self._seconds_left())
        except (TooBig, Refused) as error:
            if not self._journal.state().sent:  # Some only dislike empty requests.
                raise Unavailable(f"{error} It refuses every request.") from None

    def _single_out(self, items: list[Item]) -> bool:
        """Set aside those that make the backend fail, if it takes others meanwhile."""
        failed: list[tuple[Item, NotSent]] = []
        stack, is_well = _halves(items)[::-1], False
        while stack and (is_well or len(failed) < SUSPECT_AFTER):
            try:
                self._send(part := stack.pop())
                is_well = True
            except Unavailable as error:
                if error.status != 500:
                    raise
                stack += _halves(part)[::-1]
                failed += [(part[0], error)] if len(part) == 1 else []
                is_well = is_well and len(failed) < 4 * SUSPECT_AFTER
        for item, cause in failed if is_well else ():
            self._set_aside(item, cause)
        return is_well

    def _unsent(self, items: list[Item]) -> list[Item]:
        return [item for item in items if item.activity not in self._through]

    def _set_aside(self, item: Item, cause: NotSent) -> None:
        self._journal.set_aside(item.activity, item.ids, str(cause))
        self._through.add(item.activity)
        self.set_aside += 1

    def _post(self, items: list[Item]) -> None:
        if not items:
            return
        records = sum(len(item.records) for item in items)
        answer = self._insist(self._encode(items)) if records else Accepted()
        dropped = min(records, answer.rejected)
        self._journal.note_sent((item[:2] for item in items), records, dropped, answer.message)
        self._through.update(item.activity for item in items)
        self.set_aside += dropped

    def _insist(self, body: bytes) -> Accepted:
        failures = 0
        while True:
            try:
                answer = self._client.post(body, self._seconds_left())
            except Unavailable as error:
                self._faults = self._faults + 1 if error.status == 500 else 0
                if self._faults >= SUSPECT_AFTER or not self.retry(error, failures):
                    raise
                failures += 1
            else:
                return answer

    def _encode(self, items: list[Item]) -> bytes:
        groups: list[Any] = [
            (resource, [record for item in found for record in item.records])
            for resource, found in groupby(items, lambda item: item.resource)
        ]
        if self._client.endpoint.protocol == "json":
            return b"".join(wire.to_json(self._signal, groups))
        return wire.to_protobuf(self._signal, groups)

    def _seconds_left(self) -> float | None:
        return None if self.deadline is None else self.deadline - time.monotonic()


def _size(items: list[Item]) -> int:
    return sum(item.text_bytes + ITEM_BYTES * len(item.records) for item in items)


def _halves(items: list[Item]) -> list[list[Item]]:
    return [items[: len(items) // 2], items[len(items) // 2 :]] if len(items) > 1 else []
