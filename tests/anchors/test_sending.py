"""What each kind of anchor is sent, and what `verify` makes of its answers."""

import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from provevi.anchors import receipts, rounds, settings
from provevi.api import anchoring
from provevi.api.store import Store
from provevi.home import Home
from provevi.ledger.note import signed_text
from tests.anchors import rig
from tests.anchors.rig import add, grow, said, step, verify


def reach(result):
    return {each.kind: each.entries for each in sorted(result.anchors, key=lambda a: a.entries)}


def test_verify_uses_every_configured_anchor(store, any_witness, authority, folder):
    for each in (any_witness, authority, folder):
        add(store, each)
    for number in (1, 2, 300, 256):
        views = step(store, number).anchors
    grow(store, 3)

    assert [(view.anchored, view.error) for view in views] == [(564, None)] * 3
    assert [view.exposed for view in anchoring.survey(store).anchors] == [3] * 3
    result = verify(store)
    assert result.ok and reach(result) == dict.fromkeys(("kept", "witnessed", "timestamped"), 564)
    assert "the last 3 entries" in said(result) and "own anchors are independent" in said(result)
    assert "rolled back" not in said(result)
    assert said(result).count("timestamped it") == 2  # The first and the latest.


def test_openssl_accepts_a_kept_timestamp(store, authority):
    add(store, authority)
    (receipt,) = receipts.kept(store.home)
    (authority.folder / "text").write_bytes(signed_text(receipt.note))
    (authority.folder / "answer").write_bytes(receipt.token)

    assert b"OK" in authority.openssl("ts -verify -data text -in answer -CAfile root.pem")
    assert store.ledger.log().origin.encode() not in authority.requests[0][1]


def test_nothing_is_sent_when_nothing_has_changed(store, witness, authority, folder):
    for each in (witness, authority, folder):
        add(store, each)
    anchoring.now(store)
    verify(store, offline=True)

    assert len(witness.requests) == len(authority.requests) == 1
    assert len(list(folder.rglob("*.checkpoint"))) == 1


@pytest.mark.parametrize("kind", ["witness", "authority"])
@pytest.mark.parametrize(
    "answer", [(500, b"\x1b[2Jdown"), (200, b""), (200, b"\xff" * 70_000), (409, b"x"), (302, b"")]
)
def test_an_outage_delays_and_accuses_nobody(store, request, kind, answer):
    add(store, server := request.getfixturevalue(kind))
    server.override = lambda *_: answer

    found = step(store)
    assert found.anchors[0].error.isprintable() and found.anchors[0].exposed == 1
    assert not found.alarms and verify(store).ok
    server.override = None
    (view,) = anchoring.now(store).anchors
    assert (view.anchored, view.error) == (6, None)


def test_an_unreachable_witness_fails_only_a_verifier_who_named_it(store, witness):
    add(store, witness)
    witness.close()

    result = verify(store)
    assert result.ok and "can't be reached" in said(result) and reach(result) == {"witnessed": 5}
    assert verify(store, witnesses=[f"{witness.key} {witness.url}"]).verdict == "unchecked"
    result = verify(store, witnesses=[f"{witness.key} {witness.url}"], offline=True)
    assert result.verdict == "unchecked" and "wasn't asked" in said(result)


def test_a_witness_says_what_to_enrol(store, witness):
    (view,) = anchoring.add(store, None, anchoring.witness(witness.url, witness.key, 9)).anchors

    assert store.ledger.log().verifier_key in view.error and not view.anchored
    witness.enrol(store)
    assert anchoring.now(store).anchors[0].anchored == 5


def test_an_answer_under_another_key_or_root_is_not_kept(store, witness, authority, tmp_path):
    with closing(rig.Witness()) as other, closing(rig.Authority(tmp_path)) as other_authority:
        witness.key, authority.root = other.key, other_authority.root
        assert "Check the witness's key" in add(store, witness).anchors[0].error
        assert "leads to no root" in add(store, authority).anchors[0].error
    assert receipts.kept(store.home) == []


def test_a_replayed_timestamp_is_not_kept(store, authority):
    add(store, authority)
    authority.override = lambda *_: (200, receipts.kept(store.home)[0].token)

    assert "nonce" in add(store, authority).anchors[0].error
    assert "other bytes" in step(store).anchors[0].error


def test_an_answer_that_was_never_saved_is_no_fork(store, keeper, tmp_path):
    add(store, keeper)
    shutil.copytree(store.home.anchors, tmp_path / "before")
    step(store, 4)
    shutil.rmtree(store.home.anchors)
    shutil.copytree(tmp_path / "before", store.home.anchors)

    assert verify(store).ok
    for number in (0, 2):
        found = step(store, number)
        assert not found.alarms and found.anchors[0].exposed == 0


def test_a_witness_may_show_an_old_checkpoint(store, witness):
    add(store, witness)
    late = dict(witness.shown)
    step(store, 3)
    witness.shown = late

    assert reach(verify(store)) == {"witnessed": 8}


def test_anchoring_recording_and_verifying_at_once_raise_no_alarm(store, witness, folder):
    add(store, witness)
    add(store, folder)

    def work(_):
        with Store(Home(store.home.path)) as own:
            return [not step(own).alarms and verify(own).ok for _ in range(5)]

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(work, range(4))) == [[True] * 5] * 4
    assert [view.anchored for view in anchoring.now(store).anchors] == [25, 25]


def test_a_slow_anchor_holds_up_no_other(store, witness, folder):
    add(store, witness)
    add(store, folder)
    grow(store)
    release = threading.Event()
    witness.override = lambda *request: release.wait(60) and witness.answer(*request)

    notes = list(anchoring.after_run(store.home, 1))
    assert "witness lacks this run" in notes[0]
    rig.eventually(lambda: [v.exposed for v in anchoring.survey(store).anchors] == [1, 0])
    release.set()
    rounds.run(store.home, settings.configured(store.home)[0])
    assert [view.exposed for view in anchoring.survey(store).anchors] == [0, 0]


def test_a_folder_is_only_added_to_and_may_hold_anything(store, folder, tmp_path):
    add(store, folder)
    with Store(Home(tmp_path / "other")) as other:
        grow(other, 50)
        add(other, folder)
    step(store)
    *_, latest = sorted(folder.glob(f"*/{store.ledger.log().origin[-24:]}/*"))
    whole = latest.read_bytes()
    for length in range(len(whole) - 1):
        latest.with_name(f"{999:012}-{length}.checkpoint").write_bytes(whole[:length])
    latest.with_name("forged").write_bytes(whole.replace(b"\n6\n", b"\n7\n"))
    latest.with_name("binary").write_bytes(bytes(range(256)) * 1000)
    latest.with_name("gone").symlink_to("nowhere")
    latest.write_bytes(whole[:50])
    before = {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}

    assert reach(verify(store)) == reach(verify(store, against=[folder])) == {"kept": 5}
    assert not add(store, folder).alarms
    assert reach(verify(store)) == {"kept": 6}
    assert all(path.read_bytes() == data for path, data in before.items())


def test_a_folder_that_is_not_mounted_is_not_made(store, folder):
    add(store, folder)
    shutil.rmtree(folder)

    assert "isn't there" in step(store).anchors[0].error and not folder.exists()
    assert (result := verify(store)).ok and "can't be read" in said(result)


def test_thinning_keeps_the_first_receipt_and_the_last_of_each_day(home):
    start, quarter = 20_000 * receipts.DAY_MS, receipts.HOUR_MS // 4
    times = [start + day * receipts.DAY_MS + n * quarter for day in range(20) for n in range(12)]
    for at_ms in times:
        receipts.keep(home, receipts.Receipt("timestamped", f"log\n{at_ms}"), "one", at_ms)
    receipts.keep(home, receipts.Receipt("timestamped", f"log\n{start}"), "other", start + 1)

    left = [int(each.note[4:]) for each in receipts.kept(home)]
    assert left[:2] == [start, start] and {*times[11::12], *times[-4:]} <= set(left)
    assert len(left) < 20 + 7 * 3 + 6
