"""What every erasure does, whatever it chooses."""

import glob
import os
from collections.abc import Iterable

import msgspec

from provevi import limits, locks
from provevi.api import importing, membership
from provevi.api.store import Store
from provevi.capture import intake
from provevi.capture.gate import Gate
from provevi.database import AMONG, among
from provevi.errors import ProveviError, WrongCall
from provevi.index.selection import SessionRow, to_time
from provevi.ledger import checkpoints
from provevi.model.erasure import AffectedSession, Erasure, ErasureReport
from provevi.model.records import Origin

OTHER_ERASURE_SECONDS = 600


class Plan:
    def __init__(self, store: Store, why: Erasure) -> None:
        most = limits.ERASURE_REASON_CHARACTERS
        if not (0 < len(why.reason.strip()) <= most and why.reason.isprintable()):
            raise WrongCall(f"Give a --reason: one line of at most {most:,} characters.")
        checkpoints.check_signing_key(store.ledger)
        self.report = ErasureReport()
        self._store, self._why = store, why

    def carry_out(self) -> ErasureReport:
        store, home = self._store, self._store.home
        with locks.holding(home.lock("erase"), OTHER_ERASURE_SECONDS) as turn:
            if turn is None:
                raise ProveviError("Another erasure doesn't finish. Nothing was changed.")
            self._shut_out()
            with intake.admitting(home, OTHER_ERASURE_SECONDS):
                pass  # What has passed the earlier rules is in now, and will be found.
            before, was_unfinished = home.size(), home.unscrubbed.exists()
            home.unscrubbed.touch(0o600)
            # Those who read files have the rules of their start, so none may be at work.
            with importing.files_lock(store):
                store.take_in()
                reason = Gate(home).clean_name(self._why.reason)
                self._destroy(msgspec.json.encode(Erasure(self._why.of, reason)))
            if self.report.erased or was_unfinished:
                _scrub(store)
            home.unscrubbed.unlink()
        store.refresh()
        self.report.freed_bytes = max(0, before - home.size())
        return self.report

    def _shut_out(self) -> None:
        """Keep what is about to go from being recorded again."""

    def _destroy(self, why: bytes) -> None:
        raise NotImplementedError

    def _describe(self, entries: Iterable[int], sessions: Iterable[SessionRow]) -> None:
        query = f"SELECT count(*), coalesce(sum(size), 0) FROM entries WHERE id {AMONG}"
        found = self._store.ledger.db.execute(query, among(entries)).get
        self.report.entries, self.report.bytes = found
        self.report.sessions = [
            AffectedSession(row.name, row.agent, row.project, row.title, to_time(row.last_ms))
            for row in sessions
        ]

    def _list_copies(self, origins: Iterable[Origin]) -> None:
        home = self._store.home
        names = {origin.name for origin in origins if origin.route == "file" and origin.name}
        copies = sorted(filter(os.path.exists, names))
        inboxes = home.inbox("").glob("*/*/")
        copies += [f"{folder}, until the agent that writes there ends" for folder in inboxes]
        replaced = home.path.parent.glob(f"{glob.escape(home.path.name)}.replaced-*")
        copies += [f"{folder}, the store that a restore replaced" for folder in sorted(replaced)]
        if home.may_have_destinations():
            from provevi.export import destinations

            copies += [f"What {each.name} was sent" for each in destinations.configured(home)]
        copies += membership.copies(home)
        copies.append("The agent's other files, such as its prompt history and its logs")
        copies.append(
            "Backups, bundles and exports made earlier, and what the model's provider has"
        )
        self.report.copies += copies


def finish_interrupted(store: Store) -> None:
    """An erasure that was killed may have left bytes in the databases' free space."""
    home = store.home
    with locks.holding(home.lock("erase"), 0) as turn:
        if turn is not None and home.unscrubbed.exists():
            _scrub(store)
            home.unscrubbed.unlink()


def _scrub(store: Store) -> None:
    store.progress("Clearing free space", 0, 0)
    store.index.clear()
    try:
        store.ledger.db.scrub("blocks")
        store.index.db.scrub()
    finally:  # A reader that holds up the database needn't hold up the bucket.
        store.ledger.db.shelf.sweep()
