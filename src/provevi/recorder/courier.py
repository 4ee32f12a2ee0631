"""Deliver to destinations: a thread for each signal of each, so that none holds up another."""

import os
import sys
import threading
import time
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from pathlib import Path

from provevi.api import delivery
from provevi.api.carrier import AT_ONCE, Carrier, Terms
from provevi.api.store import Store
from provevi.database import DatabaseError
from provevi.export import destinations
from provevi.export.client import Unavailable
from provevi.export.destinations import Destination, Signal
from provevi.home import Home
from provevi.recorder import logs
from provevi.recorder.dispatch import stamp
from provevi.recorder.logs import log

FAULT_SECONDS = 10  # The pause after a fault of provevi's own.
LAST_REQUEST_SECONDS = 15  # The wait for one that is under way at a stop.

Sessions = Callable[[], Collection[int] | None]  # Those to deliver. None is all.
Start = tuple[int, int] | None  # The time and entry from which a new channel sends. None is now.


class _Settings:
    """Tells whether a destination is still configured as it was. A `run` outlives any change."""

    def __init__(self, home: Home, destination: Destination) -> None:
        self._home, self._id, self._stamp = home, destination.id, stamp(home.config)
        self._first = self._present = self._load()

    def have_changed(self) -> bool:
        if (present := stamp(self._home.config)) != self._stamp:
            self._stamp, self._present = present, self._load()
        return self._present != self._first

    def _load(self) -> list[Destination]:
        return [each for each in destinations.configured(self._home) if each.id == self._id]


class Channel(threading.Thread):
    def __init__(
        self, home: Home, destination: Destination, signal: Signal, only: Sessions, start: Start
    ) -> None:
        super().__init__(daemon=True)
        self.destination, self.woken = destination, threading.Event()
        self.error: str | None = "It didn't take everything in time."  # None once it is level.
        self._home, self._signal, self._only, self._start = home, signal, only, start
        self._settings, self._stopped = _Settings(home, destination), threading.Event()
        self._last_call: float | None = None

    def stop(self) -> None:
        self._stopped.set()
        self.woken.set()

    def finish(self, deadline: float) -> None:
        """Send all that the sessions have, since their agents are gone, and then end."""
        self._last_call = deadline
        self.stop()

    def run(self) -> None:
        while True:
            try:
                with Store(self._home) as store:
                    journal = delivery.open_journal(
                        store, self.destination, self._signal, start=self._start
                    )
                    with Carrier(store, self.destination, self._signal, journal) as carrier:
                        return self._carry(carrier)
            except Exception:
                log.exception("Can't deliver to %s", self.destination.name)
                if self._stopped.wait(FAULT_SECONDS):
                    return None

    def _carry(self, carrier: Carrier) -> None:
        failures, is_last = 0, False
        while True:
            self.woken.clear()  # First, so that a stop from here on is either seen or wakes it.
            if self._is_over():
                return
            if not is_last and self._last_call is not None:
                failures, is_last = 0, True
            try:
                again_ms, failures = self._attempt(carrier, is_last), 0
            except Unavailable as error:
                carrier.journal.note_error(str(error))
                self.error, pause = str(error), delivery.retry_seconds(error, failures)
                if is_last and not delivery.is_worth_retrying(error, failures):
                    return
                failures += 1
                time.sleep(pause) if is_last else self._stopped.wait(pause)
                continue
            except Exception as error:
                with suppress(DatabaseError):
                    carrier.journal.note_error(f"provevi failed with {type(error).__name__}.")
                raise
            if not is_last:
                self.woken.wait(None if again_ms is None else again_ms / 1000 - time.time())
            elif again_ms != AT_ONCE:
                self.error = self._shortfall(carrier)
                return

    def _attempt(self, carrier: Carrier, is_last: bool) -> int | None:
        with delivery.turn(self._home, self.destination, self._signal, 0.2) as turn:
            if turn is None:
                return AT_ONCE
            if self._settings.have_changed():
                return None
            carrier.outbox.deadline = self._last_call if is_last else None
            terms = Terms(0, has_ended=True) if is_last else Terms()
            again_ms = carrier.catch_up(terms, self._only(), self._is_over)
        if again_ms == AT_ONCE:
            time.sleep(0.01)  # Another process may be waiting for its turn.
        return again_ms

    def _shortfall(self, carrier: Carrier) -> str | None:
        if self._settings.have_changed():
            return "It was changed or removed meanwhile."
        if carrier.outbox.set_aside:
            return f"Some of it was set aside: {carrier.journal.state().refusal}"
        return carrier.fault

    def _is_over(self) -> bool:
        if self._last_call is not None:
            return time.monotonic() > self._last_call
        return self._stopped.is_set()


class Courier:
    def __init__(
        self,
        home: Home,
        to: Sequence[Destination],
        only: Sessions = lambda: None,
        start: Start = None,
    ) -> None:
        self._channels = [
            Channel(home, d, signal, only, start) for d in to for signal in d.endpoints
        ]
        for channel in self._channels:
            channel.start()

    def wake(self) -> None:
        for channel in self._channels:
            channel.woken.set()

    def stop(self) -> None:
        for channel in self._channels:
            channel.stop()
        self._join(time.monotonic() + LAST_REQUEST_SECONDS)

    def finish(self, seconds: float) -> list[tuple[Destination, str]]:
        """Return those that lack something, each with the cause."""
        deadline = time.monotonic() + seconds
        for channel in self._channels:
            channel.finish(deadline)
        self._join(deadline + 0.2)
        failed = {c.destination.id: (c.destination, c.error) for c in self._channels if c.error}
        return list(failed.values())

    def _join(self, deadline: float) -> None:
        for channel in self._channels:
            channel.join(max(0, deadline - time.monotonic()))


def _deliver_until_stdin_closes(home: Home) -> None:
    logs.configure(home, debug=False, to_stderr=False)
    os.nice(5)  # A backlog must not slow an agent or its hooks.
    courier = Courier(home, destinations.configured(home))
    while os.read(0, 4096):
        courier.wake()
    courier.stop()


if __name__ == "__main__":
    _deliver_until_stdin_closes(Home(Path(sys.argv[1])))
