"""What each anchor has been sent, and the alarms that stand. This loads no cryptography."""

import os
from hashlib import sha256
from pathlib import Path
from typing import TypeVar

from msgspec import Struct
from msgspec.structs import replace

from provevi import saved
from provevi.home import Home
from provevi.ledger.ledger import Ledger, Log
from provevi.model.anchors import Alarm, Sighting

T = TypeVar("T")


class Progress(Struct):
    sent: dict[str, Sighting] = {}  # The latest of each log, by its origin.
    ended: set[str] = set()  # Earlier logs, of which there is nothing more to send.
    tried_ms: int = 0
    error: str | None = None

    def __post_init__(self) -> None:
        self.sent = {origin: _own(each) for origin, each in self.sent.items()}

    def is_behind(self, log: Log, is_latest: bool) -> bool:
        """A log that has ended is shown once more, since a restore is one way for it to end."""
        if not is_latest:
            return log.size > 0 and log.origin not in self.ended
        return log.size != (self.sent[log.origin].size if log.origin in self.sent else 0)

    def place_of(self, origin: str) -> str | None:
        """Return where a log grew when it was last anchored."""
        return self.sent[origin].place if origin in self.sent else "unknown"

    def waiting(self, ledger: Ledger) -> list[Log]:
        logs = ledger.logs()
        return [log for log in logs if self.is_behind(log, log is logs[-1])]


def progress(home: Home, anchor: str) -> Progress:
    return saved.recall(home.anchors / "progress" / f"{anchor}.json", Progress) or Progress()


def all_progress(home: Home) -> list[Progress]:
    """Also that of anchors which were removed."""
    return _read_all(home.anchors / "progress", Progress)


def save_progress(home: Home, anchor: str, reached: Progress) -> None:
    _write(home.anchors / "progress" / f"{anchor}.json", reached)


def alarms(home: Home) -> list[Alarm]:
    found = _read_all(alarm_folder(home), Alarm)
    return [replace(alarm, sighting=_own(alarm.sighting)) for alarm in found]


def alarm_folder(home: Home) -> Path:
    return home.anchors / "alarms"


def raise_alarm(home: Home, alarm: Alarm) -> None:
    if saved.recall(path := _alarm_path(home, alarm.sighting), Alarm) != alarm:
        _write(path, alarm)


def withdraw_alarm(home: Home, sighting: Sighting) -> None:
    _alarm_path(home, sighting).unlink(missing_ok=True)


def place(home: Home) -> str:
    """Tell a store from its copies, by a name that says nothing of the machine or the path."""
    where = os.fsencode(f"{os.uname().nodename}\n{home.path.resolve()}")
    return home.digest("place", where)[:4].hex() if home.secret.exists() else ""


def _own(sighting: Sighting) -> Sighting:
    """No file in the store speaks for the verifier."""
    return replace(sighting, is_given=False)


def _alarm_path(home: Home, sighting: Sighting) -> Path:
    name = sha256(os.fsencode(f"{sighting.by}\n{sighting.origin}")).hexdigest()[:16]
    return alarm_folder(home) / f"{name}.json"


def _read_all(folder: Path, kind: type[T]) -> list[T]:
    """A damaged file is passed over, as the anchor still has what it said."""
    return [
        found for path in sorted(folder.glob("[!.]*.json")) if (found := saved.recall(path, kind))
    ]


def _write(path: Path, value: Struct) -> None:
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    saved.keep(path, value)
