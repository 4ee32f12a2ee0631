"""Put input through provevi's real routes, into a store that is thrown away."""

import os
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

from msgspec import Struct

from provevi.agents import registry
from provevi.agents.adapter import Adapter
from provevi.api import importing, receiving
from provevi.api.store import Store
from provevi.api.streaming import Recording
from provevi.capture import hooks, intake
from provevi.capture.gate import Gate
from provevi.home import Home
from provevi.model.records import Record
from provevi.model.views import SessionTree
from provevi.testing.inputs import Files, Hook, Input, Stream, Telemetry

START_MS = 1_767_225_600_000  # For input that has no time of its own.
PATIENCE_MS = 1000


class Outcome(Struct):
    sessions: list[SessionTree]  # By id, with content.
    records: list[Record]
    complaints: list[str]
    tokens: int | None
    spans: bytes  # Under `omit`.


def replay(adapter: Adapter, inputs: Sequence[Input], stepwise: bool = False) -> Outcome:
    """If `stepwise`, the index saves and restores each reader's state between any two inputs."""
    with _scratch_store(adapter) as store:
        complaints, gate = list[str](), Gate(store.home)
        for each in inputs:
            complaints += _deliver(store, gate, adapter.id, each)
            if stepwise:
                store.refresh()
        complaints += [notice.what for notice in importing.unread_entries(store)[2]]
        names = sorted(session.id for session in store.sessions().sessions)
        records = [Record.from_body(entry.body or b"") for entry in store.ledger.entries_from(0)]
        return Outcome(
            [store.show(name, content=True) for name in names],
            [record for record in records if record.origin.route != "marker"],
            list(dict.fromkeys(complaints)),
            store.usage().totals.tokens.total,
            b"".join(store.spans()),
        )


@contextmanager
def _scratch_store(adapter: Adapter) -> Iterator[Store]:
    """Neither the user's store nor any agent's own folders are in reach."""
    with (
        tempfile.TemporaryDirectory() as folder,
        patch.dict(registry.ADAPTERS, {adapter.id: adapter}),
        patch.dict(os.environ, {"HOME": folder, "PROVEVI_HOME": f"{folder}/store"}, clear=True),
        Store(Home(Path(folder, "store"))) as store,
    ):
        yield store


def _deliver(store: Store, gate: Gate, agent: str, given: Input) -> list[str]:
    """Return what a user would have been warned of."""
    warnings: list[str] = []
    match given:
        case Files(path):
            report = importing.import_files(store, [Path(path)])
            warnings += [notice.what for notice in report.notices]
            if not report.files:
                warnings.append(f"no session file was recognised at {path}")
        case Hook(event, payload, at_ms):
            size, at_ms = len(payload), at_ms or START_MS
            firing = hooks.Firing(
                os.urandom(16), at_ms, None, size, size, agent, "", payload, event=event
            )
            if delivery := hooks.admit(gate, firing)[0]:
                intake.deliver(store.ledger, delivery, PATIENCE_MS)
        case Telemetry(request, signal):
            receiving.receive(store, signal, request, "application/json", "")
        case Stream(data):
            recording = Recording(agent, warnings.append, home=store.home)
            recording.write(data, START_MS)
            recording.close()
    return warnings
