"""Put the lines of one stream into the store, and the files of its sessions after them."""

import os
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from itertools import count

from provevi import database, limits, locks, losses
from provevi.agents.registry import ADAPTERS
from provevi.agents.streams import Line, Splitter
from provevi.capture import forks, intake, spool, wide_text
from provevi.capture.files import FileRecorder
from provevi.capture.gate import Gate, cause_of
from provevi.capture.spool import Delivery
from provevi.errors import ProveviError
from provevi.home import Home
from provevi.ledger.ledger import Ledger
from provevi.model.records import Origin, Record
from provevi.model.runs import OFF_VARIABLE
from provevi.privacy.places import Places

PATIENCE_MS = 100  # For the ledger. The spool takes what can't wait.
FILES_SECONDS = 30  # How long the end of a stream waits for another import.
LOOK_SECONDS = 1  # How often files are asked where a session works.

UNPLACED = "the stream names no folder, and some are excluded; pass --folder"
UNTRACED = "it is a fork, and may be of a session that is kept out"
STORE_FAULTS = (OSError, ProveviError, database.DatabaseError)

SAMPLE_LINES = 20


Source = tuple[str | None, str]  # A session and a format.


class StreamRecorder:
    """For one thread. A fault of the store raises nothing: lines wait, and then count as lost."""

    def __init__(
        self,
        home: Home,
        agent: str,
        splitter: Splitter,
        began_ms: int,
        folder: str | None,
        warn: Callable[[str], None],
    ) -> None:
        self._home, self._agent, self._splitter = home, agent, splitter
        self._began_ms, self._folders, self._warn = began_ms, [folder] if folder else [], warn
        # Each recording has sources of its own, so a reader always starts where its stream did.
        self._name, self._numbers = os.urandom(12), count()
        self._waiting: dict[Source, list[tuple[Line, int]]] = {}
        self._waiting_bytes = 0
        self._sessions: set[str] = set()
        self._hooked: set[str | None] = set()
        self._told: set[str] = set()
        self._looked = 0.0
        self._is_wide = False
        self._nameless: list[bytes] = []  # The first lines that belong to no session, and should.
        self._off_the_record = bool(os.environ.get(OFF_VARIABLE))
        self._gate: Gate | None = None
        self._ledger: Ledger | None = None

    @property
    def is_waiting(self) -> bool:
        return bool(self._waiting)

    def take(self, data: bytes, full_bytes: int | None, at_ms: int) -> None:
        if not self._is_wide and wide_text.is_in(data):
            self._is_wide = True
            self.lose(wide_text.REFUSAL)
        if not (self._is_wide and b"\0" in data):
            self._add(self._splitter.take(data, full_bytes), at_ms)

    def _add(self, lines: Iterable[Line], at_ms: int) -> None:
        for line in lines:
            if not (line.session or line.placeless) and len(self._nameless) < SAMPLE_LINES:
                self._nameless.append(line.data)
            self._waiting.setdefault((line.session, line.format or ""), []).append((line, at_ms))
            self._waiting_bytes += line.size

    def commit(self, last: bool = False) -> None:
        self._sessions.update(session for session, _ in self._waiting if session)
        try:
            if self._off_the_record:
                self._keep_out()
            self._deliver_all(last)
            cause = UNPLACED if self._gate and self._gate.places else UNTRACED
        except STORE_FAULTS as error:
            cause = cause_of(error)
            self._close_ledger()
        if self._waiting and (last or self._waiting_bytes > limits.STREAM_WAITING_BYTES):
            self._waiting, self._waiting_bytes = {}, 0
            self.lose(cause)

    def finish(self, at_ms: int) -> None:
        self._add(self._splitter.finish(), at_ms)
        if self._nameless and not self._splitter.session and not self._is_wide:
            self._tell(f"The stream names no session, so it isn't counted. {self._advice()}")
        self.commit(last=True)
        try:
            if self._sessions and not self._off_the_record:
                self._join_files(self._open_gate(), FILES_SECONDS)
        except STORE_FAULTS as error:
            self._tell(f"The session's files weren't recorded ({cause_of(error)}).")
        self._close_ledger()

    def lose(self, cause: str) -> None:
        losses.note(self._home.path, f"lines of a stream were lost ({cause})")
        self._told.add(f"The session's files weren't recorded ({cause}).")
        self._tell(f"Lines of the stream weren't recorded ({cause}).")

    def _tell(self, message: str) -> None:
        if message not in self._told:
            self._told.add(message)
            self._warn(message)

    def _advice(self) -> str:
        for other in ADAPTERS.values():
            if other.id != self._agent and (splitter := other.splitter()):
                lines = (line for data in self._nameless for line in splitter.take(data))
                if any(line.session for line in lines):
                    return f"It is {other.title}'s: use `provevi record {other.id}`."
        if any(data.strip(b"\xef\xbb\xbf \r") in (b"{", b"[") for data in self._nameless):
            return "Each message must be on one line, as `jq -c` writes it."
        return f"Is it {ADAPTERS[self._agent].title}'s JSON output, from its first line on?"

    def _keep_out(self) -> None:
        sources, self._waiting, self._waiting_bytes = self._waiting, {}, 0
        for session in filter(None, (session for session, _ in sources)):
            Places(self._home, ()).keep_out(session)

    def _deliver_all(self, last: bool) -> None:
        if not self._waiting:
            return
        gate = self._open_gate()
        if gate.places.may_refuse and (last or time.monotonic() > self._looked + LOOK_SECONDS):
            # The files know of folders and parents that the stream doesn't name.
            self._looked = time.monotonic()
            with suppress(*STORE_FAULTS):
                self._join_files(gate, FILES_SECONDS if last else 0)
        ledger = self._open_ledger()
        for source, waiting in list(self._waiting.items()):
            with intake.passing(self._home):
                gate = self._open_gate()
                if allowed := self._allows(gate, source[0], [line for line, _ in waiting]):
                    self._deliver(gate, ledger, source, waiting)
            # Until a thread is named, an app-server's messages belong nowhere.
            if allowed is not None or all(line.placeless for line, _ in waiting):
                self._waiting_bytes -= sum(line.size for line, _ in self._waiting.pop(source))

    def _allows(self, gate: Gate, session: str | None, lines: list[Line]) -> bool | None:
        if session and gate.places.may_refuse:
            parents = {line.continues for line in lines if line.continues}
            forks.trace(gate.places, ADAPTERS[self._agent], session, parents)
        folders = {folder for line in lines for folder in line.folders}
        return gate.places.allows(session, [*self._folders, *folders])

    def _deliver(
        self, gate: Gate, ledger: Ledger | None, source: Source, lines: list[tuple[Line, int]]
    ) -> None:
        session, format = source
        name = f"{session or ''}/{self._name.hex()}"
        hooked = any(line.is_hook for line, _ in lines) and self._is_hooked(ledger, session)
        records = []
        for line, at_ms in lines:
            if not (line.is_hook and hooked) and not (line.placeless and gate.places):
                origin = Origin(self._agent, "stream", format, name, session, received_ms=at_ms)
                origin.full_bytes = line.full_bytes
                records.append(gate.clean(Record(origin, line.data)))
        # Within a millisecond, the spool goes by the order of these ids.
        delivery = Delivery(self._name + next(self._numbers).to_bytes(4), records)
        if records and ledger:
            intake.deliver(ledger, delivery, PATIENCE_MS)
        elif records:
            spool.put(self._home, delivery)

    def _is_hooked(self, ledger: Ledger | None, session: str | None) -> bool:
        """Whether registered hooks have fired in this run, as they do before its first prompt."""
        if ledger and session and session not in self._hooked:
            source = self._open_gate().clean_name(session)
            key = intake.source_key(self._home, Origin(self._agent, "hook", "hook", source))
            for entry in ledger.entries_of(filter(None, [ledger.source(key)]), last=1):
                fired_ms = Record.from_body(entry.body).origin.received_ms if entry.body else None
                if fired_ms and fired_ms >= self._began_ms:
                    self._hooked.add(session)
        return session in self._hooked

    def _join_files(self, gate: Gate, seconds: float) -> None:
        paths = [os.path.realpath(path) for path in self._splitter.files(self._sessions)]
        with locks.holding(self._home.lock("files"), seconds) as turn:
            if turn is None:
                raise ProveviError("another import is running")
            self._ledger = self._ledger or Ledger(self._home)
            files = FileRecorder(self._ledger)
            for change in files.changes(paths):
                files.record(gate, change)
            files.commit()

    def _open_gate(self) -> Gate:
        self._gate = self._gate.current() if self._gate else Gate(self._home)
        return self._gate

    def _open_ledger(self) -> Ledger | None:
        """Return None if only the spool is left."""
        try:
            ledger = self._ledger = self._ledger or Ledger(self._home)
            if spool.waiting(self._home):
                with suppress(database.Busy):
                    with ledger.writing(PATIENCE_MS):
                        pass  # Draining would wait a minute for a ledger that is busy.
                    intake.drain_spool(ledger)
        except STORE_FAULTS:
            self._close_ledger()
        return self._ledger

    def _close_ledger(self) -> None:
        if self._ledger:
            self._ledger.close()
        self._ledger = None
