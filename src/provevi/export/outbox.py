"""Gather one signal's records into requests, and get each through or set it aside."""

import struct
import time
from collections.abc import Callable, Sequence
from itertools import groupby
from typing import Any, NamedTuple

from provevi.export import wire
from provevi.export.attributes import Attributes
from provevi.export.client import Accepted, Client, NotSent, Refused, TooBig, Unavailable
from provevi.export.endpoints import Endpoint, Signal
from provevi.export.journal import Journal, Rest
from provevi.export.logs import Log
from provevi.export.spans import Span
from provevi.limits import MIB
from provevi.model.delivery import SpanId

BATCH_ITEMS = 1000
BATCH_BYTES = 2 * MIB
ITEM_BYTES = 1000  # About the size of a record without its texts.
SUSPECT_AFTER = 3  # So many answers of 500 in a row may be due to what was sent.
HOPELESS_AFTER = 12  # So many spans of a session that fail alone, in a row, stand for all of it.
AMBIGUOUS = (400, 500)  # The statuses of an outage that may instead be due to what was sent.


class Item(NamedTuple):
    """What one activity has for one signal."""

    activity: int
    ids: SpanId
    resource: Attributes
    records: Sequence[Span] | Sequence[Log]
    text_bytes: int
    session: int


class Outbox:
    """`add` and `flush` raise `Unavailable`, and what was gathered is then dropped, not lost."""

    def __init__(self, endpoint: Endpoint, signal: Signal, journal: Journal) -> None:
        self.deadline: float | None = None  # By the monotonic clock.
        # It may wait, and says whether to try the same request again.
        self.retry: Callable[[Unavailable, int], bool] = lambda error, failures: False
        self.set_aside = 0
        self.suspected: dict[int, float] = {}  # When each session last failed by itself.
        self._client, self._signal, self._journal = Client(endpoint), signal, journal
        self._items: list[Item] = []
        self._finished: list[tuple[int, Rest | None]] = []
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

    def finish_session(self, session: int, rest: Rest | None) -> None:
        """Say what the session has left, once all that was added is through."""
        self._finished.append((session, rest))

    def flush(self) -> None:
        items, finished = self._items, self._finished
        self._items, self._finished, self._bytes, self._through = [], [], 0, set()
        try:
            self._journal.note_offered(item[:2] for item in items)
            self._send(items)
        except Unavailable:
            if self._faults >= SUSPECT_AFTER:
                self._single_out(self._unsent(items))
            if self._unsent(items):
                raise
        finally:
            behind = {item.session for item in self._unsent(items)}
            self._journal.advance([each for each in finished if each[0] not in behind])
        self._faults = 0

    def _send(self, items: list[Item], checked: bool = False) -> None:
        try:
            self._post(items)
        except (TooBig, Refused) as error:
            if not checked or len(items) == 1:
                self._check(error)
            if isinstance(error, TooBig) and len(items) > 1:
                self._most_bytes = min(self._most_bytes, max(_size(items) // 2, 16 * ITEM_BYTES))
            if len(items) == 1:
                self._set_aside(items[0], error)
            for half in _halves(items):
                self._send(half, checked=True)

    def _check(self, refusal: NotSent) -> None:
        """A refusal says nothing of the content if an empty request gets it too."""
        try:
            self._client.check(self._seconds_left())
        except (TooBig, Refused) as error:
            if type(error) is type(refusal):
                self._faults = SUSPECT_AFTER  # Some only dislike empty requests.
                raise Unavailable(f"{refusal} It refuses every request.", status=400) from None

    def _single_out(self, items: list[Item]) -> None:
        """Set aside those that make the backend fail, if it takes others meanwhile."""
        self._post([item for item in items if not item.records])  # They can show nothing.
        suspects: list[list[Item]] = []
        is_well = False
        for session, found in groupby(self._unsent(items), lambda item: item.session):
            if not self._fails(part := list(found)):
                is_well = True
                continue
            self.suspected[session] = time.monotonic()
            suspects.append(part)
            if len(suspects) == SUSPECT_AFTER:
                break
        for part in suspects:
            if not (is_well := self._sift(self._unsent(part), is_well)):
                break

    def _sift(self, items: list[Item], is_well: bool) -> bool:
        """Halve one session's items. Return whether the backend is still known to be well."""
        stack, failed = _halves(items)[::-1] or [items], list[tuple[Item, NotSent]]()
        while stack and len(failed) < (HOPELESS_AFTER if is_well else SUSPECT_AFTER):
            if not (error := self._fails(part := stack.pop())):
                for item, cause in failed:  # They may have met an outage that has just ended.
                    self._set_aside(item, cause) if is_well else stack.append([item])
                failed, is_well = [], True
            elif len(part := self._unsent(part)) == 1:
                failed.append((part[0], error))
                stack.reverse()  # Its neighbours are the likeliest to fail too.
            else:
                stack += _halves(part)[::-1]
        if is_well and not stack:
            for item, cause in failed:
                self._set_aside(item, cause)
        elif is_well and len(self._unsent(items)) == len(items):
            for item in items:
                self._set_aside(item, failed[0][1])
        return is_well and not stack

    def _fails(self, items: list[Item]) -> Unavailable | None:
        try:
            self._send(items)
        except Unavailable as error:
            if error.status not in AMBIGUOUS:
                raise
            return error
        return None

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
        try:
            if self._client.endpoint.protocol == "json":
                return b"".join(wire.to_json(self._signal, groups))
            return wire.to_protobuf(groups)
        except (ValueError, TypeError, OverflowError, struct.error) as error:
            raise Refused(f"provevi can't encode it ({type(error).__name__}).") from error

    def _seconds_left(self) -> float | None:
        return None if self.deadline is None else self.deadline - time.monotonic()


def _size(items: list[Item]) -> int:
    return sum(item.text_bytes + ITEM_BYTES * len(item.records) for item in items)


def _halves(items: list[Item]) -> list[list[Item]]:
    return [items[: len(items) // 2], items[len(items) // 2 :]] if len(items) > 1 else []
