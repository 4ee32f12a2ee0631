"""Keep the hub level and informed. It is a process of its own, so that no hook waits for it.

Heartbeats have their own thread and connection, so that no batch holds up a change of state.
"""

import os
import random
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

from provevi import config, locks
from provevi.api import membership
from provevi.api.membership import Membership
from provevi.api.store import Store
from provevi.errors import ProveviError
from provevi.export.answers import Unavailable
from provevi.home import Home
from provevi.model.presence import HEARTBEAT_SECONDS, Heartbeat
from provevi.model.sync import Conflict
from provevi.recorder import logs
from provevi.recorder.logs import log
from provevi.sync import joining
from provevi.sync.link import Link, OutOfStep
from provevi.sync.presence import Pulse
from provevi.sync.sender import Sender
from provevi.sync.sharing import Sharing

BATCH_SECONDS = 0.5  # From one live batch to the next. Each has a fixed cost on the hub.
PAUSE_SECONDS = 0.1
FIRST_RETRY_SECONDS = 0.25
LONGEST_RETRY_SECONDS = 30
REFUSED_SECONDS = 60
LAST_WORD_SECONDS = 1.5


class Syncing:
    """It holds to one membership, and falls silent as soon as that is changed."""

    def __init__(self, home: Home, joined: Membership) -> None:
        self._home, self._joined = home, joined
        self._stopped, self._doubt = threading.Event(), threading.Event()
        self._to_send, self._to_beat = threading.Event(), threading.Event()
        self._threads = [
            threading.Thread(target=work, daemon=True) for work in (self._send, self._beat)
        ]
        for thread in self._threads:
            thread.start()

    def wake(self) -> None:
        self._to_send.set()
        self._to_beat.set()

    def stop(self) -> None:
        self._stopped.set()
        self.wake()
        deadline = time.monotonic() + LAST_WORD_SECONDS
        for thread in self._threads:
            thread.join(max(0, deadline - time.monotonic()))

    def _is_current(self) -> bool:
        return joining.current(self._home) == self._joined

    def _send(self) -> None:
        with Store(self._home) as store, Link(self._joined) as link:
            sender, failures = Sender(store, self._joined, link), 0
            while not self._stopped.is_set():
                self._to_send.clear()
                began, sent = time.monotonic(), sender.report.bytes
                try:
                    has_more, failures = self._step(sender), 0
                except Exception as error:
                    if not (failures or isinstance(error, OutOfStep)):
                        log.exception("Can't sync with %s", self._joined.url)
                    self._stopped.wait(_retry_seconds(error, failures))
                    failures += 1
                    continue
                is_live = not has_more and sender.report.bytes > sent
                rest = began + BATCH_SECONDS - time.monotonic() if is_live else 0
                self._stopped.wait(max(rest, 0.01))  # A command may be waiting for its turn.
                if not (has_more or self._stopped.is_set()):
                    self._to_send.wait()

    def _step(self, sender: Sender) -> bool:
        with locks.holding(self._home.lock("sync"), 0) as turn:
            if self._doubt.is_set():
                self._doubt.clear()
                sender.forget()
            if turn is None:  # A command is at work, and sends what is live too.
                return not self._stopped.wait(PAUSE_SECONDS)
            return self._is_current() and sender.step()

    def _beat(self) -> None:
        sharing = None
        with suppress(config.ConfigError):
            sharing = Sharing(self._home, self._joined.choice)
        with Store(self._home) as store, Link(self._joined) as link:
            pulse, told, due, failures = Pulse(store), None, 0.0, 0
            while not self._stopped.is_set() and self._is_current():
                self._to_beat.clear()
                try:
                    heartbeat = pulse.take(sharing)
                    if _states(heartbeat) != told or time.monotonic() >= due:
                        link.beat(heartbeat)
                        told, due = _states(heartbeat), time.monotonic() + HEARTBEAT_SECONDS
                    failures = 0
                except Exception as error:
                    if not failures:  # The hub may come back with less than it had.
                        self._doubt.set()
                        self._to_send.set()
                    self._stopped.wait(_retry_seconds(error, failures, HEARTBEAT_SECONDS))
                    told, failures = None, failures + 1
                    continue
                self._stopped.wait(PAUSE_SECONDS)
                if not self._stopped.is_set():
                    self._to_beat.wait(due - time.monotonic())


def _states(heartbeat: Heartbeat) -> set[tuple[str, str, str]]:
    return {(each.agent, each.id, each.state) for each in heartbeat.sessions}


def _retry_seconds(
    error: Exception, failures: int, longest: float = LONGEST_RETRY_SECONDS
) -> float:
    """With jitter, so that a team doesn't come back all at once."""
    if isinstance(error, Conflict):
        return REFUSED_SECONDS
    backoff = min(FIRST_RETRY_SECONDS * 2.0 ** min(failures, 10), longest) * random.uniform(0.5, 1)
    return max(backoff, (error.retry_after_seconds or 0) if isinstance(error, Unavailable) else 0)


def _give_up(failure: threading.ExceptHookArgs) -> None:
    log.error("Syncing has failed", exc_info=failure.exc_value)
    os._exit(1)  # The recorder starts it again.


def _sync_until_stdin_closes(home: Home) -> None:
    logs.configure(home, debug=False, to_stderr=False)
    os.nice(5)  # A backlog must not slow an agent or its hooks.
    syncing, threading.excepthook = None, _give_up
    try:
        syncing = (joined := membership.load(home)) and Syncing(home, joined)
    except ProveviError:
        log.exception("Can't sync")
    while os.read(0, 4096):
        if syncing:
            syncing.wake()
    if syncing:
        syncing.stop()


if __name__ == "__main__":
    _sync_until_stdin_closes(Home(Path(sys.argv[1])))
