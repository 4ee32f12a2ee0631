"""Fill members' stores, and stand in for their machines."""

import tempfile
from datetime import UTC, datetime, timedelta
from pathlib import Path

from provevi.api.importing import import_files
from tests.transcripts import Transcript


def give(hub, name, *transcripts):
    with tempfile.TemporaryDirectory() as folder, hub.store(hub.members.named(name)) as store:
        for transcript in transcripts:
            transcript.write(Path(folder, "projects/-code-app"))
        import_files(store, [Path(folder)])
        store.refresh()


def lately(session, minutes=0.5, **options):
    return Transcript(session, start=datetime.now(UTC) - timedelta(minutes=minutes), **options)


def beat(team, name, machine="laptop", **states):
    known = {"agent": "claude-code", "project": None, "title": None, "last_active_at": None}
    sessions = [known | {"id": session, "state": state} for session, state in states.items()]
    response = team.send(name, "/sync/presence", {"machine": machine, "sessions": sessions})
    assert response.status_code == 200, response.text


def answer(team, caller, path, **query):
    response = team.get(caller, path, params=query)
    assert response.status_code == 200, response.text
    return response.json()
