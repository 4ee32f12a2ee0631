"""Objectives under redaction, erasure, pruning and syncing."""

import msgspec
import pytest

from provevi.api import objectives
from provevi.api.erasing import secret
from provevi.api.erasing.sessions import Pruning
from provevi.api.store import Store
from provevi.api.verifying import verifying
from provevi.errors import ProveviError
from provevi.home import Home
from provevi.model import signs
from provevi.model.records import Origin, Record
from provevi.model.sync import may_travel
from tests import feed
from tests.sync import rig
from tests.transcripts import Transcript

TOKEN = "ghp_" + "aB3dE5" * 6


@pytest.fixture
def erase(store, tmp_path):
    def run(text):
        (tmp_path / "secret.txt").write_text(text)
        return secret.in_file(store, tmp_path / "secret.txt", "it leaked").carry_out()

    return run


@pytest.fixture
def hub(tmp_path):
    started = rig.Hub(tmp_path / "hub")
    yield started
    started.close()


def test_a_secret_in_an_id_or_a_title_is_never_stored(store, mark):
    mark(0, f"rotate {TOKEN}", title=f"It is {TOKEN}")
    closed = mark(1, f"rotate {TOKEN}", "done")

    assert closed.id.startswith("rotate [REDACTED") and closed.result == "done"
    assert objectives.show(store, closed.id).id == closed.id
    assert TOKEN.encode() not in feed.everything_stored(store.home)


def test_an_erased_secret_leaves_the_range_and_it_can_still_be_closed(store, mark, erase):
    mark(0, "Swordfish7", title="Rotate Swordfish7 now")
    erase("Swordfish7")
    closed = mark(9, "Swordfish7", "done")

    assert (closed.took_ms, objectives.listing(store).total) == (9000, 1)
    assert "Swordfish7" not in f"{closed.id} {closed.title}"
    assert verifying.verify(store, deep=True).ok


def test_an_erasure_never_breaks_a_marker(store, mark, erase):
    erase("reassigned")
    mark(0, "A")
    assert mark(1, "A", "reassigned").result == "reassigned"
    mark(2, "A", "cancelled")
    with pytest.raises(ProveviError, match="part of the structure"):
        erase("cancelled")


def test_a_pattern_added_meanwhile_does_not_leave_it_open(store, mark):
    mark(0, "ACME-123456")
    store.home.config.write_text("[privacy]\npatterns = ['ACME-[0-9]+']\n")
    assert mark(1, "ACME-123456", "done").state == "closed"


def test_pruning_keeps_an_objective_and_its_cost(store, tmp_path, mark):
    feed.files(store, tmp_path, Transcript().turn().turn())
    mark(5.5, "A", title="Ship it")
    before = mark(60, "A", "done")

    assert Pruning(store, "0s").carry_out().erased

    found = objectives.show(store, "A")
    assert objectives.listing(store).objectives == [before] and before.totals.model_calls == 2
    assert [(each.is_erased, each.title, each.turns) for each in found.sessions] == [
        (True, None, [])
    ]


def test_two_machines_of_a_member_make_one_objective_on_the_hub(store, tmp_path, mark, hub, erase):
    with Store(Home(tmp_path / "desktop")) as desktop:
        feed.files(store, tmp_path / "a", Transcript("a").turn())
        feed.files(desktop, tmp_path / "b", Transcript("b").turn())
        mark(0, "A", title="Rotate Swordfish7")
        mark(20, "A", on=desktop)
        mark(30, "A", "done", on=desktop)
        rig.sync(desktop, hub)
    rig.sync(store, hub)
    erase("Swordfish7")
    rig.sync(store, hub)

    found = hub.ask(lambda member: objectives.show(member, "A"))
    assert (found.result, found.took_ms, found.totals.sessions) == ("done", 30_000, 2)
    assert found.title.startswith("Rotate [") and not hub.holds("Swordfish7")
    hub.check()


@pytest.mark.parametrize("wrong", [{}, {"at_ms": 0}, {"at_ms": 2**60}, {"id": ""}, {"id": 5}])
def test_only_a_marker_that_can_be_shown_travels(wrong):
    fields = msgspec.to_builtins(signs.ObjectiveOpened(1, "opening", "A")) | wrong
    origin = Origin(signs.OWN, "marker", signs.SIGN, "", marker="objectiveopened")
    assert may_travel(Record(origin, msgspec.json.encode(fields))) == (not wrong)
