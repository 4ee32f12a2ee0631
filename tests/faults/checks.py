"""Whether a member's store on the hub has all that their machines' agents wrote, and once."""

import json
import subprocess
from collections import Counter
from contextlib import suppress

from provevi import database
from provevi.api.store import Store
from provevi.export.answers import Unavailable
from provevi.hub.mirror import mirror
from provevi.ledger.blocks import unpack
from provevi.model.records import Record
from provevi.sync import joining
from tests.processes import eventually
from tests.sync.rig import is_sound


def check(store, machines, words):
    sessions = [(machine, each) for machine in machines for each in machine.sessions.values()]
    kept = [each for machine, each in sessions if each.session not in machine.erased]
    written = Counter(line["uuid"] for each in kept for line in each.lines)
    with suppress(AssertionError):  # The recorders must get there unaided. What differs shows next.
        eventually(lambda: _lines(store) == written and not _held(store, words))
    assert (_lines(store), _held(store, words)) == (written, set())

    on_machines, sizes = {}, []
    for machine in machines:
        assert machine.recorder.poll() is None, machine.output()
        machine.kill()
        with Store(machine.home) as own:
            eventually(lambda own=own: sync(own))
            assert is_sound(own)
            assert not _held(own, words)
            on_machines |= _totals(own)
            sizes.append(own.ledger.end())
    assert _totals(store) == on_machines == {s.session: _served(s) for _, s in sessions}
    mirrored = mirror.machines(store)
    assert sorted(each.entries for each in mirrored) == sorted(sizes)
    assert not [flag for each in mirrored for flag in each.flags]
    assert all(log.is_cosigned for each in mirrored for log in each.logs)


def sync(store):
    with suppress(Unavailable):
        return joining.sync(store)
    return None


def _lines(store):
    """From the ledger, as the index would hide a line that came twice."""
    with database.reading(store.ledger.db):
        entries = list(store.ledger.entries_at(range(store.ledger.end())))
    records = [Record.from_body(each.body) for each in entries if each.body]
    return Counter(json.loads(each.data)["uuid"] for each in records if each.origin.route == "file")


def _held(store, words):
    rows = (db := store.ledger.db).execute("SELECT id, data FROM blocks").fetchall()
    parts = [bytes(body) for row in rows for _, body in unpack(db.shelf.get(*row))]
    # In another process: closing a database's file would drop this one's locks on it.
    found = subprocess.run(
        ["grep", "-rahoF", *(f"-e{word}" for word in ["zqnothing", *words]), store.home.path],
        capture_output=True,
    )
    return {word for word in words if word.encode() in b"\n".join([found.stdout, *parts])}


def _totals(store):
    rows = store.usage(by="session").rows
    return {row.key: (row.model_calls, row.tokens.output) for row in rows}


def _served(session):
    messages = [line["message"] for line in session.lines if line["type"] == "assistant"]
    outputs = {each["id"]: each["usage"]["output_tokens"] for each in messages}
    return len(outputs), sum(outputs.values())
