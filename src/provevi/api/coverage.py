"""Note what ought to be recorded, and what stands in its way, for a later audit."""

import os
from collections.abc import Iterable
from contextlib import closing, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from provevi import clock
from provevi.agents.adapter import Adapter
from provevi.agents.registry import ADAPTERS
from provevi.api.store import Store
from provevi.capture import markers
from provevi.capture.discovery import text_of
from provevi.errors import ProveviError
from provevi.home import Home
from provevi.index import signs
from provevi.index.selection import SessionRow
from provevi.ledger.ledger import Ledger
from provevi.model.plans import Obstacle
from provevi.model.signs import Registered, Registration, Silenced

if TYPE_CHECKING:
    from provevi import install

InForce = Iterable["install.Registration"]


def note_change(home: Home, in_force: InForce) -> None:
    """For `setup` and `uninstall`. Hooks that vanish in any other way are still expected."""
    with suppress(*markers.FAULTS), closing(Ledger(home)) as ledger:
        _write(ledger, _describe(in_force))


def note_unannounced(store: Store, in_force: InForce) -> None:
    """Catch up with an administrator's registrations, and with a store that has no such marker."""
    noted = signs.load(store.index.db, Registered)
    before = set(noted[-1].sign.registrations if noted else ())
    found = _describe(in_force)
    if noted:
        found = {each for each in found if each.managed} | {e for e in before if not e.managed}
    if found != before:
        _write(store.ledger, found)


def note_obstacles(store: Store, sessions: Iterable[SessionRow]) -> None:
    """Only a file that hasn't changed since the session's last activity can have been its."""
    by_project: dict[tuple[str, str], list[tuple[Obstacle, int]]] = {}
    for row in sessions:
        if not row.project or row.agent not in ADAPTERS:
            continue
        if (place := (row.agent, row.project)) not in by_project:
            by_project[place] = _obstacles(ADAPTERS[row.agent], Path(row.project))
        for found, changed_ms in by_project[place]:
            noted = signs.load(store.index.db, Silenced, row.id)
            if changed_ms <= row.last_ms and all(each.sign.at_ms != changed_ms for each in noted):
                texts = map(text_of, (found.path, found.problem, found.fix))
                sign = Silenced(changed_ms, found.route, *texts)
                markers.write(store.ledger, sign, row.agent, row.name, f"{row.id} {sign}".encode())


def _obstacles(agent: Adapter, project: Path) -> list[tuple[Obstacle, int]]:
    """Each with its file's time. What is in no file is this process's, not the session's."""
    found = []
    with suppress(OSError, ValueError, ProveviError):  # A record can name any folder.
        for obstacle in agent.obstacles(project):
            if os.path.isabs(obstacle.path) and os.path.isfile(obstacle.path):
                found.append((obstacle, os.stat(obstacle.path).st_mtime_ns // 1_000_000))
    return found


def _describe(in_force: InForce) -> set[Registration]:
    return {
        Registration(
            each.agent,
            _real(Path(each.path).parent.parent) if each.scope == "project" else "",
            each.scope == "managed",
            tuple(sorted(each.events)),
            each.telemetry == "current",
            tuple(map(_real, ADAPTERS[each.agent].history_folders())),
        )
        for each in in_force
    }


def _write(ledger: Ledger, registrations: set[Registration]) -> None:
    markers.write(ledger, Registered(clock.now_ms(), tuple(sorted(registrations))))


def _real(path: Path) -> str:
    return text_of(os.path.realpath(path))
