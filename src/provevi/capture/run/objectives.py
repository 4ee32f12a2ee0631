"""A run's hold on an objective. If the run is killed, whoever finds its folder lets go for it."""

from contextlib import suppress

from provevi import clock
from provevi.capture import markers
from provevi.home import RunHome
from provevi.ledger.ledger import Ledger
from provevi.model.objectives import Result
from provevi.model.signs import ObjectiveClosed, ObjectiveOpened

HELD = "objective"  # An empty file, whose time is the run's last sign of life.
BEAT_SECONDS = 2


def hold(ledger: Ledger, home: RunHome, id: str, at_ms: int) -> None:
    beat(home)
    markers.put(ledger, ObjectiveOpened(at_ms, home.run, id))


def beat(home: RunHome) -> None:
    with suppress(OSError):  # A run that isn't recorded may have no folder.
        (home.folder / HELD).touch(0o600)


def release(
    ledger: Ledger, home: RunHome, at_ms: int, result: Result, exit_status: int | None = None
) -> None:
    sign = ObjectiveClosed(at_ms, home.run, result, by_run=True, exit_status=exit_status)
    markers.put(ledger, sign, once=f"{HELD} {home.run}".encode())


def release_abandoned(ledger: Ledger, home: RunHome) -> None:
    """It died before its next beat, so the range loses none of its work."""
    with suppress(FileNotFoundError):
        missed_ms = round(((home.folder / HELD).stat().st_mtime + BEAT_SECONDS) * 1000)
        release(ledger, home, min(missed_ms, clock.now_ms()), "shutdown")
