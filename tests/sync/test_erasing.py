import pytest

from provevi.api.erasing import plan
from provevi.api.erasing.secret import SecretErasure
from provevi.api.erasing.sessions import Pruning, SessionErasure
from provevi.export.answers import Unavailable
from provevi.hub import worker
from provevi.sync import joining
from tests import feed
from tests.hub.rig import bearing
from tests.sync.rig import is_sound, sync, usage
from tests.transcripts import Transcript


@pytest.fixture
def talk(store, hub, tmp_path):
    found = Transcript().turn("Zanzibar and Quokka")
    feed.files(store, tmp_path, found, Transcript("other").turn())
    sync(store, hub)
    return found


def erase_text(store, text):
    return SecretErasure(store, "it leaked", {text.encode(): 1}).carry_out()


ERASURES = {
    "session": lambda store: SessionErasure(store, "s1", "Wombat asked").carry_out(),
    "secret": lambda store: erase_text(store, "Zanzibar"),
    "age": lambda store: Pruning(store, "1d").carry_out(),
}


@pytest.mark.parametrize("projects", [None, []], ids=["shared", "narrowed"])
@pytest.mark.parametrize("kind", ERASURES)
def test_an_erasure_reaches_the_hub_and_its_totals_stay(store, hub, talk, kind, projects):
    before = hub.ask(usage)
    assert hub.holds("Zanzibar")
    ERASURES[kind](store)
    sync(store, hub, projects)
    assert (hub.holds("Zanzibar"), hub.holds("Wombat"), hub.ask(usage)) == (False, False, before)
    assert hub.holds("Quokka") == (kind == "secret")
    assert hub.check().erased
    assert is_sound(store)


def test_what_came_after_narrowing_isnt_told_by_an_erasure(store, hub, talk, tmp_path):
    before = hub.ask(usage)
    feed.files(store, tmp_path, talk.turn("Zanzibar and Wombat"))
    for kind in ("secret", "session"):
        ERASURES[kind](store)
        sync(store, hub, [])
        assert (hub.ask(usage), hub.holds("Wombat")) == (before, False)


def test_what_was_amended_before_it_was_shared_arrives_as_it_is_read(store, hub, tmp_path):
    feed.files(store, tmp_path, Transcript().turn("Zanzibar and Quokka"), Transcript("gone").turn())
    SessionErasure(store, "gone", "why").carry_out()
    for text in ("Zanzibar", "Quokka"):
        erase_text(store, text)
        sync(store, hub)
        assert (hub.ask(usage), hub.holds(text)) == (usage(store), False)
        assert hub.ask(feed.outline) == feed.outline(store)
        hub.check()


def test_a_hub_gets_no_replacement_by_claiming_to_hold_the_original(store, hub, talk, tmp_path):
    sync(store, hub, [])
    feed.files(
        store, tmp_path, talk.turn("Zanzibar Wombat"), Transcript("own").turn("Zanzibar Wombat")
    )
    sync(store, hub, [])
    hub.ask(lambda own: own.ledger.db.execute("UPDATE mirror_sources SET stop = 999").fetchall())
    ERASURES["secret"](store)
    assert sync(store, hub, []).bodies == 1


def test_erase_lists_the_hub_among_the_copies(store, hub, talk):
    assert f"{hub.url}, until the next" in " ".join(SessionErasure(store, "s1", "x").report.copies)
    joining.leave(store.home)
    assert f"{hub.url}: join it again" in " ".join(SessionErasure(store, "s1", "x").report.copies)


def test_a_scrub_that_was_cut_short_is_finished_before_the_state_is_told(store, hub, talk):
    ERASURES["session"](store)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(plan, "finish_interrupted", lambda store: None)
        patch.setattr(joining, "TRIES", 1)
        with pytest.raises(Unavailable, match="being finished"):
            sync(store, hub)
    assert hub.home.unscrubbed.exists()
    assert hub.answer("GET", "/sync/state", bearing(hub.token), b"").is_success
    assert not (hub.home.unscrubbed.exists() or hub.holds("Zanzibar"))


def test_an_ingest_worker_leaves_an_erasures_rebuild_to_housekeeping(store, hub, talk, monkeypatch):
    def noting(real, job, perform=worker.perform):
        outcome = perform(real, job)
        done.append((job[0].__name__, hub.ask(lambda own: own.index.is_level())))
        return outcome

    done = []
    ERASURES["session"](store)
    monkeypatch.setattr(worker, "perform", noting)
    sync(store, hub)
    assert done[done.index(("sync_entries", False)) + 1] == ("finish", True)


@pytest.mark.parametrize("kind", ERASURES)
def test_what_an_admin_erased_doesnt_come_back(store, hub, talk, tmp_path, kind):
    hub.ask(ERASURES[kind])
    if kind != "age":
        helper = Transcript(agent_id="helper").turn("Zanzibar for a helper")
        feed.files(store, tmp_path, talk.turn("Zanzibar again"), helper)
    erase_text(store, "Quokka")  # Its replacement holds the rest of that prompt.
    sync(store, hub)
    assert not (hub.holds("Zanzibar") or hub.holds("Quokka"))
    if kind != "session":
        assert hub.ask(usage) == usage(store)
    hub.check()


def test_a_members_erasure_takes_an_admins_cleaned_copy_too(store, hub, talk):
    hub.ask(ERASURES["secret"])
    ERASURES["session"](store)
    sync(store, hub)
    assert (hub.holds("Quokka"), hub.ask(usage)) == (False, usage(store))
    hub.check()
