"""Keep an objective open for as long as a run's command lasts."""

import threading
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from signal import Signals

from provevi import clock
from provevi.capture.gate import Gate, cause_of
from provevi.capture.run import objectives
from provevi.home import RunHome
from provevi.ledger import checkpoints
from provevi.ledger.ledger import Ledger
from provevi.model.objectives import Result

SHUTDOWNS = {128 + number for number in (Signals.SIGHUP, Signals.SIGKILL, Signals.SIGTERM)}


def result_of(exit_status: int) -> Result:
    return "shutdown" if exit_status in SHUTDOWNS else "cancelled" if exit_status else "done"


class Hold:
    """A fault here is told, and never keeps the command from running."""

    def __init__(self, home: RunHome, id: str, say: Callable[[str], None]) -> None:
        self._home, self._say, self._since_ms = home, say, clock.now_ms()
        self._released = threading.Event()
        with self._marking("opened"), closing(Ledger(home)) as ledger:
            objectives.hold(ledger, home, Gate(home).clean_name(id), self._since_ms)

    def keep(self) -> None:
        """Call it once the command has started, as no thread may exist before."""
        threading.Thread(target=self._beat, daemon=True).start()

    def release(self, exit_status: int) -> None:
        self._released.set()
        at_ms = max(clock.now_ms(), self._since_ms) + 1  # A range doesn't include its end.
        with self._marking("closed"), closing(Ledger(self._home)) as ledger:
            objectives.release(ledger, self._home, at_ms, result_of(exit_status), exit_status)
            checkpoints.sign(ledger)

    def _beat(self) -> None:
        while not self._released.wait(objectives.BEAT_SECONDS):
            objectives.beat(self._home)

    @contextmanager
    def _marking(self, what: str) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            self._say(f"The objective may not be {what}: {cause_of(error)}.")
