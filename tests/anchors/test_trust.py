"""Receipts are hostile input, and only the verifier's own keys say who made them."""

import random
from contextlib import closing

import pytest
from msgspec.structs import replace

from provevi.anchors import receipts
from provevi.anchors.receipts import Receipt
from provevi.anchors.trust import Trust, attest
from provevi.api.verifying import verifying
from provevi.errors import WrongCall
from provevi.ledger.verdict import Verdict
from tests.anchors import rig
from tests.anchors.rig import add, said, step, verify


@pytest.fixture
def trust(store, witness, authority):
    add(store, witness)
    add(store, authority)
    return verifying.given(witnesses=[witness.key], tsa_roots=[authority.root]).trust


def test_named_keys_stand_in_for_the_settings(store, witness, authority, trust):
    for keep_settings in (True, False):
        if not keep_settings:
            store.home.config.unlink()
        result = verify(store, witnesses=[witness.key], tsa_roots=[authority.root])
        assert result.ok and {each.by for each in result.anchors} == {
            "the witness witness.example/w",
            "the authority CN=test-root",
        }
        assert "own anchors" not in said(result)


def test_a_forgers_own_anchors_do_not_pass_for_the_named_ones(store, trust, tmp_path):
    with closing(rig.Witness()) as true, closing(rig.Authority(tmp_path)) as true_authority:
        assert verify(store, witnesses=[true.key]).verdict == "unchecked"
        assert verify(store, tsa_roots=[true_authority.root]).verdict == "unchecked"
    assert verify(store, against=[tmp_path]).verdict == "unchecked"


def test_a_cosigned_note_may_be_given_as_a_file(store, witness, trust, tmp_path):
    note = next(each.note for each in receipts.kept(store.home) if not each.token)
    (tmp_path / "note").write_bytes(note.replace("\n", "\r\n").encode())
    for path in store.home.anchors.glob("receipts/*"):
        path.unlink()

    result = verify(store, against=[tmp_path / "note"], witnesses=[witness.key], offline=True)
    assert result.ok and {each.kind for each in result.anchors} == {"kept", "witnessed"}


def test_receipts_without_a_key_are_noted_and_prove_nothing(store, trust):
    verdict, kept = Verdict(), receipts.kept(store.home)

    assert attest([*kept, Receipt("kept", kept[0].note)], Trust(), verdict) == []
    assert len(verdict.not_established) == 2 and verdict.conclude().ok


def test_a_receipt_moved_to_another_checkpoint_is_a_forgery(store, trust):
    early = receipts.kept(store.home)
    step(store)
    later = store.ledger.log().checkpoint
    for each in early:
        verdict = Verdict()
        moved = replace(each, note=later + "".join(each.note.splitlines(True)[5:]))
        assert attest([moved], trust, verdict) == [] and "forged" in verdict.problems[0].what


def test_no_damage_to_a_receipt_changes_what_it_proves(store, trust):
    chance = random.Random(5)

    def damaged(data):
        at = chance.randrange(len(data))
        return data[:at] + chance.randbytes(chance.choice([0, 1, 1, 1, 9])) + data[at + 1 :]

    def proved(receipt, verdict):
        return [(a.note.split("\n\n")[0], a.by, a.at_ms) for a in attest([receipt], trust, verdict)]

    for receipt in receipts.kept(store.home):
        true, caught = proved(receipt, Verdict()), 0
        for number in range(600):
            if receipt.token and number % 4:
                changed = replace(receipt, token=damaged(receipt.token))
            else:
                note = damaged(receipt.note.encode()).decode(errors="surrogateescape")
                changed = replace(receipt, note=note)
            verdict = Verdict()
            assert proved(changed, verdict) in ([], true)
            caught += bool(verdict.problems)
        assert true and caught > 100


def test_a_damaged_receipt_file_is_reported(store, trust):
    next(store.home.anchors.glob("receipts/*")).write_text("[" * 100_000)

    assert verify(store).verdict == "unchecked"


def test_unusable_flags_are_refused(store, witness):
    for flags in (
        {"witnesses": [store.ledger.log().verifier_key]},
        {"witnesses": [f"{witness.key} ftp://localhost"]},
        {"witnesses": ["x" * 5000]},
        {"tsa_roots": [store.home.secret]},
        {"tsa_roots": [store.home.path]},
        {"against": [store.home.path / "nothing"]},
    ):
        with pytest.raises(WrongCall):
            verifying.given(**flags)
