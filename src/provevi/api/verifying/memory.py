"""Remember how the last verification went, and have another process make the next."""

import subprocess
from contextlib import suppress
from datetime import UTC, datetime

import msgspec

from provevi import locks, saved
from provevi.capture import daemon
from provevi.errors import ProveviError
from provevi.home import Home
from provevi.model.evidence import Verification
from provevi.model.overview import Remembered

LONGEST_SECONDS = 3600


def recall(home: Home) -> Remembered | None:
    return saved.recall(home.verification, Remembered)


def remember(home: Home, result: Verification, options: list[str]) -> None:
    """A plain check mustn't hide what a stricter one has found."""
    now, before = Remembered(datetime.now(UTC), options, result), recall(home)
    for earlier in (before, before.unanswered) if before else ():
        if earlier and earlier.result.problems and not {*earlier.options} <= {*options}:
            now.unanswered = msgspec.structs.replace(earlier, unanswered=None)
    with suppress(OSError):  # A store that can only be read is verified all the same.
        saved.keep(home.verification, now)


def verify_elsewhere(home: Home) -> None:
    """Hashing a whole ledger here would hold up the hooks. Callers at one time share a run."""
    before = recall(home)
    with locks.holding(home.lock("verify"), LONGEST_SECONDS) as turn:
        if turn is not None and recall(home) == before:
            subprocess.run(
                daemon.command("verify", "--offline", "--json"),
                env=daemon.environment(home),
                stdin=subprocess.DEVNULL,
                capture_output=True,
            )
    if recall(home) == before:
        raise ProveviError("The check left no result. Run `provevi verify` to see why.")
