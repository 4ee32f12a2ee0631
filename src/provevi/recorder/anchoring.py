"""Start each anchor's round when it is due, and log how it went.

A round is a process of its own, so that no hook waits for its imports and a hung disk can be left.
"""

import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from provevi import clock
from provevi.anchors import settings, state
from provevi.anchors.settings import Anchor
from provevi.capture import daemon
from provevi.home import Home
from provevi.ledger.ledger import Ledger
from provevi.recorder.logs import log

LOOK_SECONDS = 5
ROUND_SECONDS = 300


class _Running(NamedTuple):
    anchor: Anchor
    process: subprocess.Popen[bytes]
    deadline: float


class Schedule:
    def __init__(self, home: Home) -> None:
        self._home = home
        self._running: dict[str, _Running] = {}
        self._not_before: dict[Anchor, float] = {}
        self._anchors: list[Anchor] = []
        self._settings: bytes | None = None
        self._told: dict[str, str | None] = {}

    def look(self) -> None:
        """Call this every second."""
        try:
            self._read_settings()
            self._collect()
            for anchor in self._anchors:
                if anchor.id not in self._running and self._is_due(anchor):
                    self._start(anchor)
            for alarm in state.alarms(self._home):
                if self._is_news(alarm.sighting.by + alarm.sighting.origin, alarm.verdict):
                    log.error("ALARM. %s See `provevi anchor list`", alarm.sentence)
        except Exception as error:
            if self._is_news("", type(error).__name__):
                log.exception("Can't anchor")

    def close(self) -> None:
        for each in self._running.values():
            each.process.kill()

    def _read_settings(self) -> None:
        written = self._home.config.read_bytes() if self._home.may_have_anchors() else b""
        if written != self._settings:
            self._settings, self._anchors = written, []
            for name, found in settings.survey(self._home).items():
                if isinstance(found, str):
                    log.warning("The anchor %s gets nothing. %s", name, found)
                else:
                    self._anchors.append(found)

    def _is_due(self, anchor: Anchor) -> bool:
        if time.monotonic() < self._not_before.get(anchor, 0):
            return False
        every = anchor.table.every_seconds
        self._not_before[anchor] = time.monotonic() + min(every, LOOK_SECONDS)
        progress = state.progress(self._home, anchor.id)
        if 0 <= clock.now_ms() - progress.tried_ms < every * 1000:  # The clock may be set back.
            return False
        with closing(Ledger(self._home)) as ledger:
            return bool(progress.waiting(ledger))

    def _start(self, anchor: Anchor) -> None:
        # Also if the round can't note that it was tried, as on a full disk.
        self._not_before[anchor] = time.monotonic() + anchor.table.every_seconds
        process = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__, str(self._home.path), anchor.id],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            env=daemon.environment(self._home),
        )
        self._running[anchor.id] = _Running(anchor, process, time.monotonic() + ROUND_SECONDS)

    def _collect(self) -> None:
        for anchor, process, deadline in list(self._running.values()):
            if (status := process.poll()) is None:
                if time.monotonic() > deadline:
                    process.kill()
                continue
            del self._running[anchor.id]
            error = state.progress(self._home, anchor.id).error
            error = f"Its round ended with status {status}." if status else error
            if self._is_news(anchor.id, error):
                log.warning("The anchor %s: %s", anchor.name, error or "It works again.")

    def _is_news(self, subject: str, news: str | None) -> bool:
        before, self._told[subject] = self._told.get(subject), news
        return before != news


def _run_round(home: Home, anchor_id: str) -> None:
    from provevi.anchors import rounds

    for anchor in settings.configured(home):
        if anchor.id == anchor_id:
            rounds.run(home, anchor)


if __name__ == "__main__":
    _run_round(Home(Path(sys.argv[1])), sys.argv[2])
