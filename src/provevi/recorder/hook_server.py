"""Answer the hook client once its payload is on disk or left out, or have it spool that."""

import os
import re
import socket
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

import provevi
from provevi.capture import attribution, daemon, hook_client, hooks, intake
from provevi.capture.gate import Gate
from provevi.capture.hooks import FAILED, LEFT_OUT, ON_DISK, Firing
from provevi.home import Home
from provevi.ledger.ledger import Ledger
from provevi.recorder.logs import log

CLIENT_SECONDS = 5
HEAD_BYTES = 8192
KEPT_THREADS = 2


class HookServer:
    def __init__(
        self, home: Home, listener: socket.socket, recorded: Callable[[Sequence[Path]], None]
    ) -> None:
        """`recorded` gets the files that the agent is about to change."""
        self._home, self._socket, self._recorded = home, listener, recorded
        self._gate: Gate | None = None
        self._ledger = Ledger(home)
        # Other connections do that, off the agent's path.
        self._ledger.db.execute("PRAGMA wal_autocheckpoint = 0").fetchall()
        self._turn = threading.Lock()
        self._waiting: set[int] = set()  # The threads that are free for the next hook.

    def run(self) -> None:
        """Each hook has a thread to itself. Two are kept, as a new one has to make its codecs."""
        while len(self._waiting) < KEPT_THREADS:
            try:
                connection = self._accept()
            except OSError:
                log.exception("Can't accept a hook")
                time.sleep(1)
                continue
            if not self._waiting:
                with suppress(RuntimeError):  # Then the next hook waits for this one.
                    threading.Thread(target=self.run, daemon=True).start()
            try:
                self._answer(connection)
            except Exception:
                log.exception("Can't answer a hook")

    def _accept(self) -> socket.socket:
        self._waiting.add(own := threading.get_ident())
        try:
            return self._socket.accept()[0]
        finally:
            self._waiting.remove(own)

    def _answer(self, connection: socket.socket) -> None:
        with connection, suppress(OSError):
            connection.settimeout(CLIENT_SECONDS)
            firing = _receive(connection)
            # A newer client's slow path replaces this recorder.
            answer, files = (
                self._record(firing) if firing and not _is_newer(firing.client) else (FAILED, ())
            )
            if firing and "answer" in firing.variables:  # Spares the client loading adapters.
                text = attribution.answer(firing.agent, firing.payload, firing.event)
                answer += f"={text}\0".encode()
            try:
                connection.sendall(answer)
            finally:
                self._recorded(files)

    def _record(self, firing: Firing) -> tuple[bytes, Sequence[Path]]:
        try:
            if hooks.keep_out(self._home, firing):
                return LEFT_OUT, ()
            with intake.passing(self._home):
                gate = self._gate = self._gate.current() if self._gate else Gate(self._home)
                delivery, context = hooks.admit(gate, firing)
                if delivery:
                    with self._turn:
                        intake.deliver(self._ledger, delivery, patience_ms=0)
        except Exception:
            log.exception("Can't record a hook")
            return FAILED, ()
        took_ms = time.time() * 1000 - firing.at_ms
        log.debug("Hook of %d bytes, kept: %s, %.1f ms", firing.sent_bytes, bool(delivery), took_ms)
        whole = delivery and not firing.is_cut
        return ON_DISK if whole else LEFT_OUT, context.files if delivery else ()


def _receive(connection: socket.socket) -> Firing | None:
    """Return None if the client gave up before it had sent all."""
    message = b""
    while message.count(b"\0") < hooks.HEAD_FIELDS:
        if len(message) > HEAD_BYTES or not (part := connection.recv(HEAD_BYTES)):
            return None
        message += part
    try:
        firing = Firing.from_message(message)
    except ValueError:
        return None
    if not len(firing.payload) <= firing.sent_bytes <= hook_client.PAYLOAD_BYTES:
        return None
    with connection.makefile("rb") as stream:
        payload = firing.payload + stream.read(firing.sent_bytes - len(firing.payload))
    return firing._replace(payload=payload) if len(payload) == firing.sent_bytes else None


def _is_newer(client: str) -> bool:
    path = os.path.join(client.rsplit("/", 2)[0], "__init__.py")
    try:
        return _declares_newer(path, os.stat(path).st_ctime_ns)
    except OSError:
        return False


@lru_cache(8)
def _declares_newer(path: str, changed_ns: int) -> bool:
    found = re.search(rb'__version__ = "([ -~]+)"', Path(path).read_bytes())
    return bool(found and daemon.is_older(provevi.__version__, found[1].decode()))
