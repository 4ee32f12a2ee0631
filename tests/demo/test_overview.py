"""What the evidence page and the inspector are told."""

import pytest

from provevi.api import activity, evidence, overview
from provevi.api.backup import zipping
from provevi.api.erasing import secret
from provevi.api.verifying import memory, verifying
from provevi.demo import history
from provevi.errors import NotFound
from tests import feed
from tests.transcripts import Transcript


def verify(store, **flags):
    return verifying.verify_home(store.home, None, verifying.given(**flags), deep=False)


def test_a_verification_is_remembered_with_what_came_since(store, tmp_path):
    feed.files(store, tmp_path, Transcript().turn())
    assert overview.overview(store).last is None
    result = verify(store)
    feed.files(store, tmp_path, Transcript("s2").turn())
    found = overview.overview(store)
    assert (found.last.result, found.entries_since) == (result, 5)


def test_the_note_stays_out_of_backups_and_may_be_damaged(store):
    verify(store)
    (note,) = store.home.path.glob("*verification*")
    assert not zipping.belongs(note.name)
    note.write_bytes(b"\xff{")
    assert overview.overview(store).last is None


def test_a_plain_check_does_not_hide_what_a_stricter_one_found(store, tmp_path):
    feed.files(store, tmp_path / "a", Transcript().turn())
    (good := tmp_path / "good").write_text(evidence.checkpoint(store))
    (bad := tmp_path / "bad").write_text(good.read_text().replace("\n5\n", "\n4\n"))
    assert verify(store, against=[bad]).problems
    for _ in range(2):
        assert verify(store).ok
        assert memory.recall(store.home).unanswered.options == ["--against"]
    assert verify(store, against=[good]).ok
    assert memory.recall(store.home).unanswered is None


def test_an_erased_secret_is_counted_and_its_entry_gives_no_record(store, tmp_path):
    feed.files(store, tmp_path / "a", Transcript().turn(output="the word is marmalade-sky-77"))
    (path := tmp_path / "secret").write_text("marmalade-sky-77")
    secret.in_file(store, path, "It leaked").carry_out()
    (erasure,) = overview.overview(store).erasures
    assert (erasure.reason, erasure.entries, erasure.replaced) == ("It leaked", 1, 1)
    erased = activity.entry(store, 3)
    assert erased.data is None and erased.proof and erased.entry.erased_by == erasure.seq
    cleaned = activity.entry(store, erased.entry.replaced_by).data
    assert b"the word is" in cleaned and b"marmalade" not in cleaned


def test_an_activity_is_the_same_alone_as_in_its_session(store, user):
    history.record(store, user)
    for session in store.sessions().sessions:
        for shown in store.show(session.id, content=True).activities:
            found = activity.activity(store, shown.id)
            assert (found.activity, found.session) == (shown, session.id)
            assert [entry.seq for entry in found.entries] == shown.entries
            assert len(found.ancestors) == shown.depth


@pytest.mark.parametrize("seq", [-1, 0, 2**70])
def test_an_entry_that_does_not_exist_is_not_found(store, seq):
    with pytest.raises(NotFound, match="There is no entry"):
        activity.entry(store, seq)
