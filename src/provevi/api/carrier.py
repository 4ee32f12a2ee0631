"""Carry one signal to one destination: each activity once, when it has settled."""

import time
from collections.abc import Callable, Collection, Iterator
from typing import NamedTuple, Self

from provevi import database, locks
from provevi.api import document_veils
from provevi.api.store import Store
from provevi.clock import is_ahead, now_ms
from provevi.export import logs, spans
from provevi.export.attributes import Style
from provevi.export.client import NotSent
from provevi.export.destinations import Destination, Signal
from provevi.export.journal import RETIRED, Journal, Pending, Rest
from provevi.export.outbox import Item, Outbox
from provevi.index import excerpts, live, settling, stand_ins
from provevi.index.excerpts import Window
from provevi.index.nodes import Node
from provevi.index.selection import SessionRow, session_row
from provevi.index.settling import NEVER, Clock, Settling
from provevi.ledger import cursors
from provevi.model.delivery import Excerpt, SpanId

POLL_MS = 1000  # Nothing is recorded when an agent is killed, so its process is looked for.
SLICE_SECONDS = 0.5  # After this long on a backlog, what is new gets its turn.
FAULT_MS = 60_000  # The pause before another try at a session that provevi has failed on.
HALF_READ_MS = 6 * 3_600_000  # An import that was cut off may never be taken up again.
PRESENT_MS = 2 * settling.ABANDONED_MS  # Longer than anything waits to settle.
AT_ONCE = 0  # As the time to look again: there is more to do.


class Terms(NamedTuple):
    grace_ms: int = settling.GRACE_MS
    has_ended: bool = False  # Its agent is known to be gone.
    with_aside: bool = False  # Also what was set aside.
    again: bool = False  # Also what the destination has.


class _Wait(NamedTuple):
    entry: int
    until_ms: int
    is_live: bool


class _Imports(NamedTuple):
    """How the reading of files stood at one watermark of the index."""

    watermark: int
    is_under_way: bool
    half_read: set[int]


class Carrier:
    """The caller holds the channel's lock. Sending raises `Unavailable`, and loses nothing."""

    def __init__(self, store: Store, destination: Destination, signal: Signal, journal: Journal):
        self.journal = journal
        self.known = 0  # How many activities it has passed over, since the destination has them.
        self.fault: str | None = None  # The last of provevi's own, with one session.
        self.outbox = Outbox(destination.endpoints[signal], signal, journal)
        self._store, self._signal = store, signal
        veil = document_veils.veil(store.home, destination.content, destination.most_text_bytes)
        self._style = Style(
            veil, destination.resource, destination.old_cache_name_only, destination.openinference
        )
        self._prices, self._since_ms = store.prices(), 0
        self._waits: dict[int, _Wait] = {}
        self._looked_ms = 0
        self._gathered_runs: set[int] = set()
        self._imports: _Imports | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.outbox.close()
        self.journal.close()

    def catch_up(
        self, terms: Terms, only: Collection[int] | None, stopped: Callable[[], bool]
    ) -> int | None:
        """Send what has changed and is due.

        Return when to look again if nothing more changes: `AT_ONCE`, a time, or None for never.
        """
        self._note_changes()
        self._since_ms = self.journal.state().since_ms
        waits, self._waits, self._gathered_runs = self._waits, {}, set()
        if is_ahead(self._looked_ms):
            waits.clear()  # They would last for as long as the clock was set back.
        self._imports, self._looked_ms = None, now_ms()
        slice_end = time.monotonic() + SLICE_SECONDS
        pending = [each for each in self.journal.pending() if only is None or each.session in only]
        pending.sort(key=lambda each: self.outbox.suspected.get(each.session, 0))
        for each in pending:
            if (
                (wait := waits.get(each.session))
                and not terms.has_ended
                and self._holds(wait, each)
            ):
                self._waits[each.session] = wait
            elif stopped() or time.monotonic() > slice_end:
                self.outbox.flush()
                return AT_ONCE
            elif wait := self.carry(each, terms):
                self._waits[each.session] = wait
        self.outbox.flush()
        self.journal.note_level()
        times = (
            min(w.until_ms, now_ms() + POLL_MS) if w.is_live else w.until_ms
            for w in self._waits.values()
        )
        return min(times, default=None)

    def carry(self, pending: Pending, terms: Terms) -> _Wait | None:
        """Hand one session's due activities to the outbox. Return what the others wait for."""
        try:
            return self._carry(pending, terms)
        except (NotSent, database.Busy, database.DatabaseError, OSError):
            raise
        except Exception as error:  # Its message may quote content.
            row = session_row(self._store.index.db, pending.session)
            self.fault = (
                f"provevi failed with {type(error).__name__} on the session "
                f"{row.name if row else pending.session}, which is held back."
            )
            self.journal.note_fault(pending.session, self.fault)
            return _Wait(pending.entry, now_ms() + FAULT_MS, False)

    def _carry(self, pending: Pending, terms: Terms) -> _Wait | None:
        index, excerpt = self._store.index, None
        with index.snapshot():
            row = session_row(index.db, pending.session)
            clock = row and settling.clock_of(index, row)
            if not row or not clock or self._ended_before_start(row, clock):
                self.outbox.finish_session(pending.session, None)
                return None
            if terms.has_ended:
                clock = clock._replace(live_since_ms=None)
            elif self._is_being_imported(row, clock, terms):
                return _Wait(pending.entry, now_ms() + POLL_MS, False)
            is_live = clock.live_since_ms is not None
            if not pending.waiting and settling.is_mid_turn(index, row, clock, pending.since_ms):
                return _Wait(pending.entry, NEVER, is_live)
            window = Window(index, row, pending.since_ms, pending.waiting)
            if window.has_stand_ins:
                self._recognise_stand_ins(window, row, pending.since_ms)
            sent, unsent = self._unsent(window, terms)
            self.known += len(window.own) - len(unsent)
            times = Settling(index, clock, window.nodes, terms.grace_ms)
            waiting = [node for node in unsent if times.due_ms(node) > times.now_ms]
            due = [node for node in unsent if times.due_ms(node) <= times.now_ms]
            if due := excerpts.without_seen_runs(self._recent(window, due), self._gathered_runs):
                excerpt = window.excerpt(due, self._prices, sent)
        for item in self._items(row.id, excerpt, due) if excerpt else ():
            self.outbox.add(item)
        self.outbox.finish_session(row.id, _rest(window, waiting, times) if waiting else None)
        return _Wait(pending.entry, min(map(times.due_ms, waiting)), is_live) if waiting else None

    def _note_changes(self) -> None:
        index = self._store.index
        with index.snapshot():
            first, end = self.journal.state().watermark, index.watermark
            if first not in (end, RETIRED):  # It is past the end if the ledger has been replaced.
                changes = excerpts.changes(index.db, first if first < end else 0)
                self.journal.note_changes(changes, first, end)

    def _holds(self, wait: _Wait, pending: Pending) -> bool:
        if wait.entry != pending.entry or now_ms() >= wait.until_ms:
            return False
        if not wait.is_live:
            return True
        with self._store.index.snapshot():
            db = self._store.index.db
            row = session_row(db, pending.session)
            return bool(row and live.live_since_ms(db, row, settling.ABANDONED_MS) is not None)

    def _ended_before_start(self, row: SessionRow, clock: Clock) -> bool:
        return self._is_history(row.last_ms) and clock.live_since_ms is None

    def _is_history(self, at_ms: int) -> bool:
        """If the clock is behind the channel's start, what has just happened still isn't."""
        is_present = abs(now_ms() - at_ms) < PRESENT_MS
        return at_ms < self._since_ms and not (is_present and is_ahead(self._since_ms))

    def _is_being_imported(self, row: SessionRow, clock: Clock, terms: Terms) -> bool:
        """A live session waits for its turns' ends anyway, and no import must hold it up."""
        if clock.live_since_ms is not None or "file" not in clock.routes:
            return False
        store = self._store
        if not self._imports or self._imports.watermark != store.index.watermark:
            self._imports = _imports(store)
        if self._imports.is_under_way and clock.is_imported and terms.grace_ms:
            return True  # It may have more files to come.
        is_recent = now_ms() < clock.recorded_ms + HALF_READ_MS
        return is_recent and settling.has_source(store.index, row, self._imports.half_read)

    def _recognise_stand_ins(self, window: Window, row: SessionRow, since_ms: int) -> None:
        """What takes the place of a stand-in that was sent counts as sent."""
        db = self._store.index.db
        if old := self.journal.lookup(stand_ins.displaced(db, row, since_ms), aside=True)[0]:
            sent = self._unsent(window, Terms())[0]
            new = (node for node in window.own if node.id not in sent)
            self.journal.rename(stand_ins.successors(db, row, old, new))

    def _recent(self, window: Window, due: list[Node]) -> list[Node]:
        """Leave out the traces that were over before the channel began."""
        if not self._since_ms:
            return due
        recent = {
            node.root
            for node in window.nodes
            if not self._is_history(max(node.at_ms, node.ended_ms or 0))
        }
        return [node for node in due if node.root in recent or node.is_run]

    def _unsent(self, window: Window, terms: Terms) -> tuple[dict[int, SpanId], list[Node]]:
        """An activity may have been sent under an id that has since become an alias."""
        names = {node: excerpts.names(node) for node in window.nodes}
        everyone = (name for found in names.values() for name in found)
        ids, done = self.journal.lookup(everyone, aside=not terms.with_aside)
        done = set() if terms.again else done
        sent = {
            node.id: ids[name] for node, found in names.items() for name in found if name in ids
        }
        return sent, [node for node in window.own if done.isdisjoint(names[node])]

    def _items(self, session: int, excerpt: Excerpt, due: list[Node]) -> Iterator[Item]:
        style = self._style
        resource = spans.resource(excerpt.session, style)
        names = {f"{node.id:016x}": excerpts.names(node)[-1] for node in due}
        found = (
            logs.logs(excerpt, style)
            if self._signal == "logs"
            else ((activity, span.id, [span]) for activity, span in spans.spans(excerpt, style))
        )
        for activity, ids, records in found:
            sizes = (measure.length for measure in excerpt.due[activity.id].values())
            text_bytes = sum(sizes) if style.veil.is_clear else 0
            yield Item(names[activity.id], ids, resource, records, text_bytes, session)


def _rest(window: Window, waiting: list[Node], times: Settling) -> Rest:
    """What waits from before the last turn goes by its id, so that the window can move on."""
    turns = [node for node in window.nodes if node.label[0] == "turn"]
    since_ms = max(node.at_ms for node in turns or window.nodes)
    # A run's event is in every window.
    kept = [node for node in waiting if node.at_ms < since_ms and not node.is_run]
    # Some parents are found by time, and the next prompt shows that a turn was left.
    kept += {up for node in kept for up in (*node.ancestors(), times.last_prompt) if up}
    return Rest(since_ms, sorted({node.id for node in kept}))


def _imports(store: Store) -> _Imports:
    watermark, is_under_way = store.index.watermark, False
    if (lock := store.home.lock("files")).exists():
        with locks.holding(lock, 0, shared=True) as held:
            is_under_way = held is None
    return _Imports(watermark, is_under_way, cursors.half_read(store.ledger.db, watermark))
