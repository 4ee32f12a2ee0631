"""Record a run: receive while its command lasts, then take in the rest and sign."""

import os
import select
import shlex
import socket
import sys
import threading
from collections.abc import Callable, Sequence

import msgspec

from provevi import clock
from provevi.api.store import Store
from provevi.capture import daemon, intake
from provevi.capture.gate import Gate
from provevi.capture.run import collecting, folders, notes
from provevi.capture.spool import Delivery
from provevi.home import Home, RunHome
from provevi.ledger import packing
from provevi.ledger.ledger import Ledger
from provevi.model.records import UNATTRIBUTED, Origin, Record
from provevi.model.runs import RUN, RunRecord
from provevi.recorder import logs
from provevi.recorder.hook_server import HookServer
from provevi.recorder.logs import log
from provevi.recorder.run.preparation import Doors
from provevi.recorder.run.sending import Sending

PAUSE_SECONDS = 0.5
HTTP_AFTER_SECONDS = 0.2  # A command that is over by then is spared the server's start.
IMPORT_SECONDS = 10
COMMAND_CHARACTERS = 4096

Session = tuple[str, str | None]  # An agent and its id.


class Collector:
    """For one thread. Whoever sets `ended` first puts the outcome into the record."""

    def __init__(
        self, home: RunHome, doors: Doors, record: RunRecord | None, sending: Sending
    ) -> None:
        """With no `record`, the run is off the record."""
        logs.configure(home, debug=False, to_stderr=False)
        sys.setswitchinterval(0.0005)  # A hook needs the interpreter a dozen times, each briefly.
        self._home, self._record, self._sending = home, record, sending
        self._store = Store(home)
        self._shared = Ledger(Home(home.path))  # For the inbox to which `setup` sends bodies.
        self._joined_ms: dict[Session, int] = {}
        first_entry = self._store.ledger.end()
        _spawn(HookServer(home, doors.hooks, lambda files: None).run)
        if listener := doors.telemetry:
            _spawn(lambda: self._serve_http(listener, doors.token))
        if record:
            sending.start(self._shared.home, (record.started_ms, first_entry))

    def collect(self, ended: threading.Event) -> list[Session]:
        """Return the run's sessions."""
        while not ended.wait(PAUSE_SECONDS):
            try:
                self._follow()
            except Exception:
                log.exception("Can't keep up with a run")
                ended.wait(10 * PAUSE_SECONDS)
        return self._finish()

    def _follow(self) -> None:
        if self._record:
            collecting.follow(self._store.ledger, self._home)
            self._mark([new for new in self._sessions(False) if new not in self._joined_ms])
            self._store.sign()
            self._sending.update(list(self._joined_ms))
        intake.drain_inboxes(self._shared)

    def _finish(self) -> list[Session]:
        ledger = self._store.ledger
        intake.wait_for_hooks(self._home)
        try:
            if self._record:
                collecting.finish(ledger, self._home, IMPORT_SECONDS)
                collecting.finish_abandoned(self._home)
            collecting.finish_shared(self._shared)
        finally:
            sessions = self._sessions(True)
            self._mark(sessions or [(UNATTRIBUTED, None)])
            self._store.sign()
        folders.remove(self._home)
        self._sending.update(sessions)
        self._sending.finish()
        if not daemon.find(self._home):
            packing.pack(ledger)
        return sessions

    def _sessions(self, final: bool) -> list[Session]:
        """Telemetry and bodies may name a mere thread, so they count only if nothing else does."""
        seen = notes.read(self._home)[0]
        sure = [note for note in seen if note.route in ("hook", "file")]
        rest = [note for note in seen if final and all(note.agent != s.agent for s in sure)]
        return list(dict.fromkeys((note.agent, note.id) for note in (*sure, *rest)))

    def _mark(self, sessions: Sequence[Session]) -> None:
        """Say in each session that it is part of the run, and how far that has got."""
        if self._record and sessions:
            with intake.passing(self._home):
                records = self._markers(msgspec.structs.replace(self._record), sessions)
                intake.deliver(self._store.ledger, Delivery(os.urandom(16), records), 10_000)
            intake.drain_spool(self._store.ledger)

    def _markers(self, record: RunRecord, sessions: Sequence[Session]) -> list[Record]:
        gate, records = Gate(self._home), []
        if gate.places.may_refuse:  # The arguments may hold a prompt for a refused session.
            record.command = os.path.basename(shlex.split(record.command)[0])
        command = gate.clean_name(record.command)  # Whole, since half a secret matches no pattern.
        record.command = command[:COMMAND_CHARACTERS]
        for agent, session in sessions:
            if gate.places.allows(session) is not False:
                at_ms = self._joined_ms.setdefault((agent, session), clock.now_ms())
                origin = Origin(agent, "hook", RUN, session or "", session, received_ms=at_ms)
                origin.marker, origin.run = RUN, self._home.run
                records.append(gate.clean(Record(origin, msgspec.json.encode(record))))
        return records

    def _serve_http(self, listener: socket.socket, token: str) -> None:
        select.select([listener], [], [], HTTP_AFTER_SECONDS)
        from provevi.recorder import http
        from provevi.web.receiver import create_run_app

        port = listener.getsockname()[1]
        http.serve(create_run_app(self._home, port, token, lambda: None), listener)


def _spawn(work: Callable[[], None]) -> None:
    def run() -> None:
        try:
            work()
        except Exception:
            log.exception("A run's receiver has failed")

    threading.Thread(target=run, daemon=True).start()
