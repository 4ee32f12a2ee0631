"""Rollbacks and forks are reported and stay so. Copies and restores are told as what they are."""

import json
import os
import shutil

import pytest

from provevi.anchors import receipts
from provevi.api import anchoring
from provevi.api.backup import backup
from provevi.api.backup.restoring import prepared
from provevi.api.doctor import doctor
from provevi.api.store import Store
from provevi.home import Home
from tests.anchors import rig
from tests.anchors.rig import add, grow, said, step, verify


def named(keeper):
    if hasattr(keeper, "enrol"):
        return {"witnesses": [f"{keeper.key} {keeper.url}"]}
    return {"against": [keeper]}


def enrol(keeper, store):
    if hasattr(keeper, "enrol"):
        keeper.enrol(store)


def rolled_back(store, keeper, tmp_path, disguised):
    """The store has 5 entries again, and the anchor has seen 9."""
    add(store, keeper)
    old = rig.copy(store, tmp_path / "old")
    step(store, 4)
    return rig.roll_back(store, old, disguised=disguised)


@pytest.mark.parametrize("disguised", [True, False])
@pytest.mark.parametrize("since", [1, 4, 20])
def test_a_round_reports_a_rollback_for_good(store, keeper, tmp_path, disguised, since):
    with rolled_back(store, keeper, tmp_path, disguised) as store:
        (alarm,) = step(store, since).alarms
        assert ("forked" if disguised and since >= 4 else "rolled back") in alarm.what
        assert disguised or "older backup" in alarm.what

        assert step(store, 30).alarms
        anchoring.remove(store.home, anchoring.survey(store).anchors[0].name)
        assert verify(store, offline=True).verdict == "altered"
        checks = doctor.diagnose(store.home).checks
        assert ("anchors", "problem") in {(check.name, check.level) for check in checks}


@pytest.mark.parametrize("disguised", [True, False])
def test_verify_finds_a_rollback_before_any_round(store, keeper, tmp_path, disguised):
    with rolled_back(store, keeper, tmp_path, disguised) as store:
        result = verify(store)
        assert result.verdict == "altered" and "seen 9 entries, but this store has 5" in said(
            result
        )
        assert anchoring.alarms(store.home)


@pytest.mark.parametrize("since", [0, 4, 20])
def test_an_auditor_needs_nothing_that_a_forger_can_delete(store, keeper, tmp_path, since):
    with rolled_back(store, keeper, tmp_path, disguised=True) as store:
        grow(store, since)
        shutil.rmtree(store.home.anchors)
        store.home.config.unlink()

        assert verify(store).ok
        assert verify(store, **named(keeper)).verdict == "altered"
        assert not store.home.anchors.exists()


def test_a_dropped_log_is_found_by_its_pinned_key(store, keeper, tmp_path):
    add(store, keeper)
    with Store(rig.copy(store, tmp_path / "later")) as later:
        grow(later, 3)
        add(later, keeper)
        key = later.ledger.log().verifier_key

    result = verify(store, key=key, **named(keeper))
    assert not result.ok and "which this store lacks" in said(result)


def test_a_fork_is_found_under_later_checkpoints(store, folder, tmp_path):
    with rolled_back(store, folder, tmp_path, disguised=True) as store:
        step(store, 20)
        shutil.rmtree(store.home.anchors)

        assert "the first 9 entries aren't those" in said(verify(store))


@pytest.mark.parametrize("kind", ["witness", "authority", "folder"])
def test_a_ledger_made_anew_under_the_same_key_is_reported(store, request, kind):
    add(store, request.getfixturevalue(kind))
    store.close()
    store.home.ledger.unlink()
    with Store(store.home) as store:
        assert "which this store lacks" in step(store).alarms[0].what
        assert verify(store).verdict == "altered"
        assert not anchoring.accept(store, anchoring.alarms(store.home), "lost").alarms
        assert verify(store).ok


def test_an_alarm_ends_when_the_true_ledger_is_back(store, keeper, tmp_path):
    with rolled_back(store, keeper, tmp_path, disguised=True) as store:
        assert not verify(store).ok
        (true,) = tmp_path.glob("replaced-*")
    shutil.copy(true / "ledger.db", store.home.ledger)
    with Store(store.home) as store:
        assert verify(store).ok and not anchoring.alarms(store.home)


def test_an_alarm_on_a_witnesss_word_alone_ends_when_it_cosigns(store, witness):
    add(store, witness)
    witness.override = lambda *_: (409, b"1000\n")
    assert step(store).alarms and verify(store).verdict == "altered"
    witness.override = None
    assert not anchoring.now(store).alarms and verify(store).ok


@pytest.mark.parametrize("disguised", [True, False])
@pytest.mark.parametrize("since", [0, 20])
def test_accepting_is_recorded_and_goes_on_in_a_new_log(store, keeper, tmp_path, disguised, since):
    with rolled_back(store, keeper, tmp_path, disguised) as store:
        grow(store, since)
        assert not verify(store).ok
        anchoring.accept(store, anchoring.alarms(store.home), "restored Monday's backup")
        enrol(keeper, store)

        found = step(store)
        assert not found.alarms and found.anchors[0].exposed == 0
        assert len(store.ledger.logs()) == 2
        assert any(b"Monday's" in (entry.body or b"") for entry in store.ledger.entries_from(0))
        result = verify(store)
        assert result.ok and "its owner accepted that" in said(result)
        # Whoever has the key can accept, so that settles nothing for an auditor.
        assert verify(store, **named(keeper)).verdict == "unchecked"
        assert doctor.diagnose(store.home).ok and store.sessions().sessions == []

        old = rig.copy(store, tmp_path / "again")
        step(store)
        with rig.roll_back(store, old, disguised=True) as store:
            assert verify(store).verdict == "altered"


@pytest.mark.parametrize("copy_first", [True, False])
@pytest.mark.parametrize("anchored_before", [True, False])
def test_two_honest_copies_share_an_anchor(store, keeper, tmp_path, copy_first, anchored_before):
    if anchored_before:
        add(store, keeper)
    with Store(rig.copy(store, tmp_path / "copy")) as other:
        for each in (other, store, other, store)[:: 1 if copy_first else -1]:
            grow(each, 3)
            found = add(each, keeper)
            assert not found.alarms and found.anchors[0].exposed == 0

        assert verify(store).ok and verify(other).ok
        assert "another copy's" in said(verify(other))
        assert verify(other, **named(keeper)).verdict == "unchecked"


def test_an_older_backup_restored_elsewhere_is_told_as_that(store, folder, tmp_path):
    add(store, folder)
    old = rig.copy(store, tmp_path / "elsewhere")
    step(store, 4)
    for path in folder.rglob("*.checkpoint"):
        os.utime(path, (1e9, 1e9))
    with Store(Home(old.path)) as restored:
        for since in (0, 2):
            (alarm,) = step(restored, since).alarms
            assert "older backup" in alarm.what and verify(restored).verdict == "unchecked"
        anchoring.accept(restored, [alarm], "a new laptop")
        assert verify(restored).ok


def accepted(store, keeper):
    assert not verify(store).ok
    anchoring.accept(store, anchoring.alarms(store.home), "restored Monday's backup")
    enrol(keeper, store)
    anchoring.now(store)


@pytest.mark.parametrize("is_given", [True, False])
def test_no_file_in_the_store_weakens_a_named_anchor(store, keeper, tmp_path, is_given):
    with rolled_back(store, keeper, tmp_path, disguised=True) as store:
        accepted(store, keeper)
        before, origin = verify(store, **named(keeper)), store.ledger.logs()[0].origin
        by = before.unchecked[0].what.partition(" has seen")[0]
        planted = {"by": by, "origin": origin, "size": 99, "note": None, "is_given": is_given}
        progress = store.home.anchors / "progress" / "planted.json"
        progress.write_text(json.dumps({"sent": {origin: planted}}))

        assert verify(store, **named(keeper)).unchecked == before.unchecked


@pytest.mark.parametrize("is_log_gone", [True, False])
def test_an_acceptance_is_told_with_no_anchor_left(store, folder, tmp_path, is_log_gone):
    origin = store.ledger.log().origin
    rolled_back(store, folder, tmp_path, disguised=True).close()
    if is_log_gone:
        store.home.ledger.unlink()
    with Store(store.home) as store:
        accepted(store, folder)
        shutil.rmtree(store.home.anchors)
        store.home.config.unlink()

        result = verify(store)
        assert result.ok and f"accepted that the log {origin} was rolled back" in said(result)


def test_a_pinned_key_shows_a_dropped_log_without_an_anchor(store, tmp_path):
    with Store(rig.copy(store, tmp_path / "later")) as later:
        grow(later)
        first, last = (log.verifier_key for log in later.ledger.logs())
        assert verify(later, key=first).ok and verify(later, key=last).ok

    assert verify(store, key=last).verdict == "unchecked"


def test_a_witness_named_with_its_address_must_be_asked(store, witness):
    add(store, witness)
    assert verify(store, offline=True, **named(witness)).verdict == "unchecked"
    assert verify(store, offline=True, witnesses=[witness.key]).ok


def test_a_restore_keeps_roots_receipts_and_alarms(store, authority, witness, tmp_path):
    backup.make(store.home, tmp_path / "saved.zip")
    add(store, authority)
    add(store, witness)
    witness.override = lambda *_: (409, b"1000\n")
    alarms, kept = step(store).alarms, receipts.kept(store.home)
    store.close()
    with prepared(store.home, tmp_path / "saved.zip") as restoration:
        restoration.apply()

    assert alarms and anchoring.alarms(store.home) == alarms
    assert kept and receipts.kept(store.home) == kept
    with Store(Home(store.home.path)) as store:
        anchoring.remove(store.home, "witness")
        assert step(store).anchors[0].error is None
        accepted(store, None)
        assert verify(store, tsa_roots=[authority.root]).ok
