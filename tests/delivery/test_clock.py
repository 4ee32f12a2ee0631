"""A clock that is set back holds up no span."""

from datetime import UTC, datetime

import pytest

from provevi import clock
from tests import feed
from tests.transcripts import Transcript, hook

HOURS = 5 * 3600


def turn():
    return Transcript(start=datetime.fromtimestamp(clock.now_ms() / 1000 - 20, UTC)).turn()


@pytest.mark.parametrize("was_waiting", [True, False])
def test_a_turn_that_ended_before_the_jump_is_sent(backend, store, tmp_path, later, was_waiting):
    to, transcript = backend(), turn()
    feed.files(store, tmp_path, transcript)
    feed.hook(store, hook("Stop", prompt_id=transcript.prompt_id), clock.now_ms())
    assert not (was_waiting and to.look())
    later(-HOURS)
    assert len(to.look()) == 4


def test_a_turn_after_the_jump_is_not_taken_for_history(backend, store, tmp_path, later):
    to = backend(history=False)
    later(-HOURS)
    feed.files(store, tmp_path, turn(), Transcript("old").turn())
    assert len(to.look()) == 4
