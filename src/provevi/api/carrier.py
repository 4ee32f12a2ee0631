"""Carry one signal to one destination: each activity once, when it has settled."""

import time
from collections.abc import Callable, Collection, Iterator
from typing import NamedTuple, Self

from provevi.api import exporting
from provevi.api.store import Store
from provevi.export import logs, spans
from provevi.export.attributes import Style
from provevi.export.destinations import Destination, Signal
from provevi.export.journal import Journal, Pending
from provevi.export.outbox import Item, Outbox
from provevi.index import excerpts, live, settling
from provevi.index.excerpts import Window
from provevi.index.nodes import Node
from provevi.index.selection import SessionRow, session_row
from provevi.index.settling import NEVER, Settling
from provevi.model.delivery import Excerpt, SpanId
from provevi.model.runs import RUN

POLL_MS = 1000  # Nothing is recorded when an agent is killed, so its process is looked for.
SLICE_SECONDS = 0.5  # After this long on a backlog, what is new gets its turn.


class Terms(NamedTuple):
    grace_ms: int = settling.GRACE_MS
    has_ended: bool = False  # Its agent is known to be gone.
    with_aside: bool = False  # Also what was set aside.
    again: bool = False  # Also what the destination has.


class _Wait(NamedTuple):
    entry: int
    until_ms: int
    is_live: bool


class Carrier:
    """The caller holds the channel's lock. Sending raises `Unavailable`, and loses nothing."""

    def __init__(self, store: Store, destination: Destination, signal: Signal, journal: Journal):
        self.journal = journal
        self.known = 0  # How many activities it has passed over, since the destination has them.
        self.outbox = Outbox(destination.endpoints[signal], signal, journal)
        self._store, self._signal = store, signal
        veil = exporting.veil(store.home, destination.content, destination.most_text_bytes)
        self._style = Style(veil, destination.resource, destination.old_cache_name_only)
        self._prices, self._since_ms = store.prices(), 0
        self._waits: dict[int, _Wait] = {}
        self._gathered_runs: set[int] = set()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.outbox.close()
        self.journal.close()

    def catch_up(
        self, terms: Terms, only: Collection[int] | None, stopped: Callable[[], bool]
    ) -> int | None:
        """Send what has changed and is due. Return when to look again if nothing more changes."""
        self._note_changes()
        self._since_ms = self.journal.state().since_ms
        waits, self._waits, self._gathered_runs = self._waits, {}, set()
        slice_end = time.monotonic() + SLICE_SECONDS
        pending = [each for each in self.journal.pending() if only is None or each.session in only]
        for each in pending:
            if (
                (wait := waits.get(each.session))
                and not terms.has_ended
                and self._holds(wait, each)
            ):
                self._waits[each.session] = wait
            elif stopped() or time.monotonic() > slice_end:
                self.outbox.flush()
                return 0
            elif wait := self.carry(each, terms):
                self._waits[each.session] = wait
        self.outbox.flush()
        self.journal.note_level()
        now_ms = time.time_ns() // 1_000_000
        times = (
            min(w.until_ms, now_ms + POLL_MS) if w.is_live else w.until_ms
            for w in self._waits.values()
        )
        return min(times, default=None)

    def carry(self, pending: Pending, terms: Terms) -> _Wait | None:
        """Hand one session's due activities to the outbox. Return what the others wait for."""
        index, excerpt = self._store.index, None
        with index.snapshot():
            row = session_row(index.db, pending.session)
            clock = row and settling.clock_of(index, row)
            if not row or not clock or self._is_history(row, clock):
                self.outbox.finish_session(pending.session, None)
                return None
            if terms.has_ended:
                clock = clock._replace(live_since_ms=None)
            is_live = clock.live_since_ms is not None
            if settling.is_mid_turn(index, row, clock, pending.since_ms):
                return _Wait(pending.entry, NEVER, is_live)
            window = Window(index, row, pending.since_ms)
            sent, unsent = self._unsent(window, terms)
            self.known += len(window.own) - len(unsent)
            times = Settling(index, clock, window.nodes, terms.grace_ms)
            waiting = [node for node in unsent if times.due_ms(node) > times.now_ms]
            due = [node for node in unsent if times.due_ms(node) <= times.now_ms]
            if due := self._recent(window, due):
                excerpt = window.excerpt(due, self._prices, sent)
        for item in self._items(excerpt, due) if excerpt else ():
            self.outbox.add(item)
        # A run's event is in every window, so it needn't keep this one open.
        left = (row.last_ms if node.is_run else node.at_ms for node in waiting)
        self.outbox.finish_session(row.id, min(left, default=None))
        return _Wait(pending.entry, min(map(times.due_ms, waiting)), is_live) if waiting else None

    def _note_changes(self) -> None:
        index = self._store.index
        with index.snapshot():
            first, end = self.journal.state().watermark, index.watermark
            if first != end:  # It is past the end if the ledger has been replaced.
                changes = excerpts.changes(index.db, first if first < end else 0)
                self.journal.note_changes(map(Pending._make, changes), end)

    def _holds(self, wait: _Wait, pending: Pending) -> bool:
        if wait.entry != pending.entry or time.time() * 1000 >= wait.until_ms:
            return False
        if not wait.is_live:
            return True
        with self._store.index.snapshot():
            db = self._store.index.db
            row = session_row(db, pending.session)
            return row is not None and live.live_since_ms(db, row, settling.SILENCE_MS) is not None

    def _is_history(self, row: SessionRow, clock: settling.Clock) -> bool:
        return row.last_ms < self._since_ms and clock.live_since_ms is None

    def _recent(self, window: Window, due: list[Node]) -> list[Node]:
        """Leave out the traces that were over before the channel began."""
        if not self._since_ms:
            return due
        recent = {
            node.root
            for node in window.nodes
            if max(node.at_ms, node.ended_ms or 0) >= self._since_ms
        }
        return [node for node in due if node.root in recent or node.is_run]

    def _unsent(self, window: Window, terms: Terms) -> tuple[dict[int, SpanId], list[Node]]:
        """An activity may have been sent under an id that has since become an alias."""
        names = {node: _names(node) for node in window.nodes}
        everyone = (name for found in names.values() for name in found)
        ids, done = self.journal.lookup(everyone, aside=not terms.with_aside)
        done = (set() if terms.again else done) | self._gathered_runs
        sent = {
            node.id: ids[name] for node, found in names.items() for name in found if name in ids
        }
        return sent, [node for node in window.own if done.isdisjoint(names[node])]

    def _items(self, excerpt: Excerpt, due: list[Node]) -> Iterator[Item]:
        style = self._style
        resource = spans.resource(excerpt.session, style)
        names = {f"{node.id:016x}": _names(node)[-1] for node in due}
        self._gathered_runs |= {_names(node)[-1] for node in due if node.is_run}
        found = (
            logs.logs(excerpt, style)
            if self._signal == "logs"
            else ((activity, span.id, [span]) for activity, span in spans.spans(excerpt, style))
        )
        for activity, ids, records in found:
            sizes = (measure.length for measure in excerpt.due[activity.id].values())
            text_bytes = sum(sizes) if style.veil.mode in ("redact", "raw") else 0
            yield Item(names[activity.id], ids, resource, records, text_bytes)


def _names(node: Node) -> list[int]:
    """The last is the present one. The sessions of a run share its span, which goes by its id."""
    if node.is_run:
        return [int(str(node.details[RUN]), 16) >> 1]
    return [*(former for claim in node.claims for former in claim.former), node.id]
