import pytest
from hypothesis import given
from hypothesis import strategies as st

from provevi.ledger.note import Checkpoint, InvalidNote, Signer, Verifier

SIGNER = Signer("log.example/a", bytes(32))
CHECKPOINT = Checkpoint("log.example/a", 12, bytes(range(32)))
NOTE = SIGNER.sign(CHECKPOINT)


def test_a_note_opens_with_its_key_and_ignores_other_signers():
    cosignature = Signer("witness.example", b"w" * 32).sign(CHECKPOINT).rpartition("\n\n")[2]
    assert Verifier.from_text(SIGNER.verifier.text).open(NOTE + cosignature) == CHECKPOINT


def test_another_key_of_the_same_name_is_refused():
    with pytest.raises(InvalidNote, match="isn't signed by"):
        Signer("log.example/a", b"x" * 32).verifier.open(NOTE)


@given(st.integers(0, len(NOTE) - 1), st.text(max_size=2))
def test_no_edit_of_a_note_opens(at, text):
    edited = NOTE[:at] + text + NOTE[at + 1 :]
    if edited != NOTE:
        with pytest.raises(InvalidNote):
            SIGNER.verifier.open(edited)


@given(st.text())
def test_other_text_is_no_key(text):
    with pytest.raises(InvalidNote):
        Verifier.from_text(text)
