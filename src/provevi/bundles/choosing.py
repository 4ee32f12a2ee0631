"""Decide which chains a session's bundle holds, and which of their bodies stay out of it."""

from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

import msgspec

from provevi.anchors import acceptance, state
from provevi.database import AMONG, among
from provevi.errors import WrongCall
from provevi.index import claims, holdings
from provevi.index.holdings import Share
from provevi.index.index import Index
from provevi.index.selection import SessionRow
from provevi.ledger.header import EntryKind, kind
from provevi.ledger.ledger import Entry
from provevi.model.bundles import Disclosure
from provevi.model.erasure import Erasure
from provevi.model.records import origin_in
from provevi.model.wording import count

ECHOES_NAMED = 20


class Choice(NamedTuple):
    agent: str
    session: str
    content: bool
    sources: list[int]
    end: int  # The entries from here on haven't been judged, and are left out.
    withheld: set[int]  # With `content`. Without, all are.
    notes: list[str]  # For the sender.


def choose(index: Index, row: SessionRow, disclosure: Disclosure) -> Choice:
    """The caller holds a snapshot of the index."""
    return _Chooser(index, row).choose(disclosure)


class _Chooser:
    def __init__(self, index: Index, row: SessionRow) -> None:
        self._db, self._ledger, self._row, self._end = index.db, index.ledger, row, index.watermark
        self._shares = holdings.shares(index.db, row)
        self._sources = [share.source for share in self._shares]
        self._notes: list[str] = []

    def choose(self, disclosure: Disclosure) -> Choice:
        withheld = self._asked_for(disclosure.withhold)
        if disclosure.content:
            self._warn_of_echoes(disclosure.withhold)
            withheld |= self._of_others(disclosure.history) | self._reasons(disclosure.reasons)
        query = f"SELECT replaced_by FROM entries WHERE replaced_by IS NOT NULL AND id {AMONG}"
        withheld |= {entry for (entry,) in self._ledger.db.execute(query, among(withheld))}
        accepted = self._acceptances()
        if not disclosure.reasons:
            withheld.update(entry for entry, _ in self._kinds(accepted))
        row, content, sources = self._row, disclosure.content, [*self._sources, *accepted]
        return Choice(row.agent, row.name, content, sources, self._end, withheld, self._notes)

    def _acceptances(self) -> list[int]:
        """Return their sources. A rollback bears on every session."""
        self._notes += [
            f"An anchor disagrees with the store. {alarm.sentence} See `provevi anchor list`."
            for alarm in state.alarms(self._ledger.home)
        ]
        entries = sorted(acceptance.all_in(self._ledger).values())
        self._notes += [
            f"It holds entry {entry:,}, which accepts a rollback or a fork. The reason goes in "
            "only with --with-reasons."
            for entry in entries
        ]
        return [entry.source for entry in self._ledger.entries_at(entries)]

    def _asked_for(self, wanted: frozenset[int]) -> set[int]:
        query = f"SELECT id FROM entries WHERE id {AMONG} AND source {AMONG}"
        rows = self._ledger.db.execute(query, (*among(wanted), *among(self._sources)))
        if strangers := wanted - {entry for (entry,) in rows}:
            raise WrongCall(
                f"Entry {min(strangers)} isn't one of this session's. "
                f"`provevi log --session {self._row.name}` lists them."
            )
        return set(wanted)

    def _warn_of_echoes(self, withheld: frozenset[int]) -> None:
        """Each route has its own record of an activity, and a request repeats all before it."""
        if not withheld:
            return
        told = self._claimed("session = ?", self._row.id)
        echoes = sorted({e for entries in told if entries & withheld for e in entries} - withheld)
        if echoes:
            named = ", ".join(map(str, echoes[:ECHOES_NAMED])) + ", …" * (
                len(echoes) > ECHOES_NAMED
            )
            self._notes.append(f"These entries tell of the same activities, and are in it: {named}")
        self._notes.append(
            "Other entries, such as later requests to the model, may repeat what you withheld. "
            "To remove a text from all of them, use `provevi erase --matching-file`."
        )

    def _of_others(self, with_history: bool) -> set[int]:
        session, found = self._row.id, set[int]()
        held = "id IN (SELECT activity FROM holders WHERE session = ?1) AND session != ?1"
        inherited = set[int]().union(*self._claimed(held, session))
        mixed = [share for share in self._shares if share.others]
        if not (mixed or inherited):
            return found
        own = set[int]().union(*self._claimed("session = ?", session))
        if mixed:
            sharers = f"SELECT session FROM session_sources WHERE source {AMONG}"
            neighbours = f"session != ? AND session IN ({sharers})"
            sources = among(share.source for share in mixed)
            theirs = set[int]().union(*self._claimed(neighbours, session, *sources))
            found.update(entry for share in mixed for entry in self._foreign(share, own, theirs))
        if found:
            self._notes.append(
                f"It shares chains with other sessions, so {count(len(found), 'body', 'bodies')} "
                "that may be theirs stayed out. Their headers are in it."
            )
        if replayed := set(self._replayed(inherited, own)):
            self._warn_of_history(len(replayed), with_history)
        return found if with_history else found | replayed

    def _foreign(self, share: Share, own: set[int], theirs: set[int]) -> Iterator[int]:
        """What can't be told to be this session's is taken to be another's."""
        for entry in self._ledger.entries_of([share.source]):
            origin = origin_in(entry.body)
            is_own = entry.id in own or (origin and origin.session in share.own)
            if entry.body is not None and (entry.id in theirs or not is_own):
                yield entry.id

    def _replayed(self, inherited: set[int], own: set[int]) -> Iterator[int]:
        """A copied history also has lines that are no activity. It lasts until the fork's first."""
        query = f"SELECT DISTINCT source FROM entries WHERE id {AMONG} AND source {AMONG}"
        for (source,) in self._ledger.db.execute(query, (*among(inherited), *among(self._sources))):
            records = [entry for entry, found in self._kinds([source]) if found == EntryKind.RECORD]
            last = max(inherited.intersection(records), default=-1)
            resumed = min((e for e in records if e > last and e in own), default=self._end)
            opening = records[:1] if self._is_opening(records[:1]) else []
            yield from (
                entry
                for entry in records
                if entry < resumed
                and (entry in inherited or not (entry in own or entry in opening))
            )

    def _is_opening(self, first: list[int]) -> bool:
        """Whether a file's first line is about the fork itself, so that its reader needs it."""
        query = "SELECT 1 FROM signs WHERE session = ? AND entry = ?"
        return any(self._db.execute(query, (self._row.id, entry)).get for entry in first)

    def _warn_of_history(self, entries: int, is_included: bool) -> None:
        names = ", ".join(other.name for other in holdings.sharing(self._db, self._row.id))
        copied = f"It repeats {count(entries, 'entry', 'entries')} of {names}"
        self._notes.append(
            f"{copied}. They are in it, and the recipient's totals will count them."
            if is_included
            else f"{copied}. They stayed out; --with-history adds them. What its own entries "
            "quote of that history, as its requests to the model do, is in it."
        )

    def _reasons(self, are_wanted: bool) -> set[int]:
        found = {entry for entry, each in self._kinds(self._sources) if each == EntryKind.ERASURE}
        if are_wanted:
            shared = {share.source for share in self._shares if share.others}
            erasures = self._ledger.entries_at(found, as_stored=True)
            return {each.id for each in erasures if each.source in shared or _ended_another(each)}
        if found:
            number = count(len(found), "erasure")
            self._notes.append(f"The reason for {number} stayed out; --with-reasons adds it.")
        return found

    def _kinds(self, sources: list[int]) -> Iterator[tuple[int, int]]:
        query = f"SELECT id, CAST(header AS BLOB) FROM entries WHERE source {AMONG} ORDER BY id"
        for entry, header in self._ledger.db.execute(query, among(sources)):
            yield entry, kind(header)

    def _claimed(self, condition: str, *values: int | str) -> Iterator[set[int]]:
        """Yield the entries behind each of these activities."""
        for (saved,) in self._db.execute(
            f"SELECT claims FROM activities WHERE {condition}", values
        ):
            yield {entry for claim in claims.decode(saved) for entry in claim.entries}


def _ended_another(erasure: Entry) -> bool:
    """A session that was erased isn't the one at hand, and the index no longer ties it here."""
    with suppress(msgspec.DecodeError):
        return msgspec.json.decode(erasure.body or b"", type=Erasure).of == "session"
    return True
