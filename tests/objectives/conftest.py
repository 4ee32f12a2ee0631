from datetime import timedelta

import pytest

from provevi import clock
from provevi.api import objectives
from tests.transcripts import START


@pytest.fixture
def mark(store, monkeypatch):
    """Open an objective, or with a result close it, so many seconds after the transcripts start."""

    def write(seconds, id, result=None, title=None, on=store):
        at = START + timedelta(seconds=seconds)
        with monkeypatch.context() as patched:
            patched.setattr(clock, "now_ms", lambda: round(at.timestamp() * 1000))
            return objectives.close(on, id, result) if result else objectives.open(on, id, title)

    return write
