"""Choose the bodies of the next batch. It counts them as sent, so a failure ends its use."""

from collections import OrderedDict, defaultdict
from collections.abc import Container
from itertools import groupby

from provevi.api.store import Store
from provevi.index import holdings
from provevi.index.sessions import Sessions
from provevi.ledger import header, unsent
from provevi.ledger.header import EntryKind
from provevi.ledger.unsent import Readable
from provevi.limits import BATCH_ENTRIES
from provevi.model.records import Record
from provevi.model.sync import Body, HeldSource, Share, may_travel
from provevi.sync.sharing import Sharing

BODY_BYTES = 500  # What a body costs besides its data. It bounds how many a batch has.
MENDING = 8  # Replacements get so many times the room, as the hub scrubs after each such batch.


class Outbox:
    """The caller holds a snapshot of an index that has all the entries in question."""

    def __init__(
        self,
        store: Store,
        sharing: Sharing | None,
        earlier: list[tuple[Sharing, int]],
        set_aside: Container[int],
    ) -> None:
        """With no `sharing`, as under a broken config, only headers go.

        `earlier` are the choices before it, each with the entry at which it ended.
        """
        self._store, self._ledger = store, store.ledger
        self._sharing, self._earlier_choices, self._set_aside = sharing, earlier, set_aside
        self.damaged: set[int] = set()  # They are passed over.
        self._held: dict[bytes, HeldSource] = {}
        self._keys: dict[int, bytes] = {}
        self._next: dict[int, int] = {}  # Of each source, the first entry not yet considered.
        self._queue = OrderedDict[int, None]()  # The most urgent is last.
        self._kept = defaultdict[int, set[int]](set)  # Sources that news of a session may free.
        self._seen: int | None = None

    @property
    def has_more(self) -> bool:
        return bool(self._queue)

    def note(self, held: list[HeldSource]) -> None:
        self._held |= {each.key: each for each in held}

    def mend(self, start: int, headers: list[bytes], room: int) -> tuple[int, list[Share]]:
        """A replacement of what the hub holds goes with its header, whatever is shared by now.

        Return how many of the headers can go on those terms, and the bodies.
        """
        kinds = enumerate(map(header.kind, headers), start)
        replacements = [seq for seq, kind in kinds if kind == EntryKind.REPLACEMENT]
        chosen, stop, room = list[Readable](), start + len(headers), room * MENDING
        for each in unsent.replaced_by(self._ledger, replacements) if replacements else ():
            held = self._held.get(header.source(each.header))
            is_due = held and held.start <= each.id < held.stop
            if each.id >= start or (is_due and (room <= 0 or not self._sharing)):
                stop = each.holder
                break
            if is_due and each.holder not in self._set_aside:
                chosen.append(each)
                room -= each.size + BODY_BYTES
        chosen.sort(key=lambda each: (header.source(each.header), each.id))
        groups = groupby(chosen, lambda each: header.source(each.header))
        found = (self._read(self._ever_shared(key, list(group)))[0] for key, group in groups)
        return stop - start, [Share(bodies) for bodies in found if bodies]

    def fill(self, end: int, room: int) -> list[Share]:
        """Return bodies from before `end`. What has just happened goes ahead of any backlog."""
        if not (sharing := self._sharing):
            return []
        self._look(end)
        db, shares = self._store.index.db, list[Share]()
        states = Sessions(db)
        while self._queue and room > 0:
            source, _ = self._queue.popitem()
            is_shared, kin = sharing.of_source(db, states, source)
            if is_shared:
                chosen, is_full = self._choose(source, end, room, not shares)
            elif holdings.is_only_markers(db, source):
                earlier = self._earlier(source)
                chosen, is_full = self._choose(source, end, room, not shares)
                chosen = [
                    each
                    for each in earlier + chosen
                    if header.recorded_ms(each.header) >= sharing.since_ms
                ]
            else:
                for session in holdings.named_in(db, [source]).union(kin):
                    self._kept[session].add(source)
                continue
            room -= sum(each.size + BODY_BYTES for each in chosen)
            bodies, missed = self._read(chosen)
            if missed is not None:  # It has just been amended, and the source will come up again.
                self._next[source] = missed
            elif is_full:
                self._queue[source], room = None, 0
            shares += [Share(bodies, sorted(kin.values()))] if bodies else []
        return shares

    def _ever_shared(self, key: bytes, wanted: list[Readable]) -> list[Readable]:
        """The hub's word that it holds an entry isn't enough, or it could ask for any."""
        db, source = self._store.index.db, self._ledger.source(key) or 0
        present = [(self._sharing, self._ledger.end())] if self._sharing else []
        states, is_markers = Sessions(db), holdings.is_only_markers(db, source)
        terms = [
            (sharing.since_ms if is_markers else 0, end)
            for sharing, end in present + self._earlier_choices
            if is_markers or sharing.of_source(db, states, source).is_shared
        ]
        return [
            each
            for each in wanted
            if any(each.id < end and header.recorded_ms(each.header) >= ms for ms, end in terms)
        ]

    def _look(self, end: int) -> None:
        if self._seen is None:
            for source, key, first, last in unsent.sources(self._ledger):
                held = self._held.get(key)
                if not held or first < held.start or last >= held.stop:
                    self._queue[source] = None
        elif self._seen < end:
            fresh = unsent.sources_between(self._ledger, self._seen, end)
            sessions = holdings.named_in(self._store.index.db, fresh)
            related = {source for each in sessions for source in self._kept.pop(each, ())}
            fresh = [*related.difference(fresh), *fresh]
            for source in sorted(fresh, key=lambda each: each not in self._queue):
                self._queue[source] = None
                self._queue.move_to_end(source)
        self._seen = end

    def _held_of(self, source: int) -> HeldSource:
        if source not in self._keys:
            self._keys[source] = unsent.key_of(self._ledger, source)
        return self._held.get(key := self._keys[source]) or HeldSource(key, 0, 0)

    def _earlier(self, source: int) -> list[Readable]:
        """Markers go by their own time, so a choice of more history reaches behind those sent."""
        if source in self._next:
            return []
        found = unsent.readable(self._ledger, source, 0, self._held_of(source).start)
        return list(found)[-BATCH_ENTRIES // 4 :]

    def _choose(
        self, source: int, end: int, room: int, is_first: bool
    ) -> tuple[list[Readable], bool]:
        """Also return whether room ran out. A body that is larger than all of it goes alone."""
        start = max(self._next.get(source, 0), self._held_of(source).stop)
        chosen: list[Readable] = []
        for each in unsent.readable(self._ledger, source, start, end):
            self._next[source] = each.id
            if each.holder >= end or each.holder in self._set_aside:
                return chosen, False
            if each.size > room and (chosen or not is_first):
                return chosen, True
            chosen.append(each)
            room -= each.size + BODY_BYTES
        self._next[source] = end
        return chosen, False

    def _read(self, chosen: list[Readable]) -> tuple[list[Body], int | None]:
        """Stop at the first that has just been erased, and return its id too."""
        holders = (each.holder for each in chosen)
        stored = {entry.id: entry for entry in self._ledger.entries_at(holders, as_stored=True)}
        bodies: list[Body] = []
        for each in chosen:
            entry = stored[each.holder]
            salt, body = entry.salt or b"", entry.body or b""
            if not self._sharing or entry.erased_by is not None:
                return bodies, each.id
            if header.commit(salt, body) != entry.header[header.COMMITMENT]:
                self.damaged.add(entry.id)
            elif _may_travel(body):
                bodies.append(self._sharing.body(entry.id, salt, body))
        return bodies, None


def _may_travel(body: bytes) -> bool:
    try:
        return may_travel(Record.from_body(body))
    except ValueError:
        return False
