"""An index that is damaged under an open store is made again."""

import random

import pytest

from provevi.api.store import Store
from provevi.home import Home
from tests import feed
from tests.faults import damage
from tests.transcripts import Transcript


@pytest.mark.parametrize("way", damage.WAYS)
def test_old_and_new_readers_get_the_same_answers(tmp_path, way):
    home = Home(tmp_path / "store")
    with Store(home) as staying:
        feed.files(staying, tmp_path, *(Transcript(f"s{n}").turn() for n in range(20)))
        before = feed.totals(staying)
        way(home.index, random.Random(1))
        with Store(home) as new:
            assert feed.totals(new) == before
            feed.files(new, tmp_path, Transcript("later").turn())
        staying.follow_index()
        assert not staying.index.db.is_deleted()
        assert feed.totals(staying).prompts == before.prompts + 1
